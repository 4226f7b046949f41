"""The rules of the ONNX Runtime backend."""
