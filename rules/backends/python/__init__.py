"""The rules of the Python backend."""
