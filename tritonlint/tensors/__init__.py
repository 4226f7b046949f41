"""Element types, abstract tensors, and the operators that both interpreters apply to them."""
