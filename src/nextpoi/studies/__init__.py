"""Questions about a log, apart from predicting it."""
