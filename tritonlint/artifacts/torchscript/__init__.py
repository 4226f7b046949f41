"""Reads a TorchScript archive without torch, and without its weights."""
