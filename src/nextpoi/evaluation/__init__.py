"""Protocols, metrics and the leak check."""
