"""The models that the two papers compare with, one to a file, and three common peers."""
