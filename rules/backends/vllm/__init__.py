"""The rules of the vLLM backend."""
