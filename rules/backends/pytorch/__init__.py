"""The rules of the PyTorch backend."""
