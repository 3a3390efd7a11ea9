"""Experiments on models, and questions about a log."""
