"""Files and frames to and from a log: the only package that knows table formats."""
