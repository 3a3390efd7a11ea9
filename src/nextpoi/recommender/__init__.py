"""A fitted model with its ids and histories: training, requests, saving and loading."""
