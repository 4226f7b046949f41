"""Which files there are, and where."""
