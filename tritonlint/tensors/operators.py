"""Every operator on tensors, by its name in torch's ATen. Each raises Refusal where the real library would."""

from tritonlint.tensors import composite, layers, layout, pointwise
from tritonlint.tensors.calls import Operators

OPERATORS = Operators({**composite.OPERATORS, **pointwise.OPERATORS, **layout.OPERATORS, **layers.OPERATORS})
