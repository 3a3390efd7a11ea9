"""The model contract, the training loop and the models."""
