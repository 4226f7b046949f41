"""Reads a model.py without running it."""
