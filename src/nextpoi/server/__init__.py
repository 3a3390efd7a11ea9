"""The HTTP service and its map page: a thin layer over a recommender and a store."""
