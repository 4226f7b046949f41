"""Every operator on tensors, by its name in torch's ATen. Each raises Refusal where the real library would."""

from tritonlint.tensors import composites, layers, layout, numpy_forms, pointwise
from tritonlint.tensors.calls import Operators

OPERATORS = Operators(
    {**numpy_forms.OPERATORS, **composites.OPERATORS, **pointwise.OPERATORS, **layout.OPERATORS, **layers.OPERATORS}
)
