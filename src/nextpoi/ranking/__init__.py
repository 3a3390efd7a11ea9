"""From scores to ranked places: the one path that evaluation and serving share."""
