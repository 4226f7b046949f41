"""Reads an ONNX graph without its weights."""
