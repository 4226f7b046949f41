"""What the server knows and does, as data and pure functions."""
