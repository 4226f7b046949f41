"""Works out the output shapes of a graph of dense layers.

onnx's own inference takes a third of a run just to start, so it is not asked where this confirms what the file states.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from tritonlint import limits
from tritonlint.artifacts.onnx.needs import BROADCASTING, SAME_SHAPE, attribute
from tritonlint.artifacts.signature import Dim

Shape = tuple[Dim, ...]


def dense_shapes(graph: Any, inputs: Mapping[str, Shape]) -> Mapping[str, Shape]:
    """The shape of each tensor, up to the first node of another kind."""
    shapes = {**{tensor.name: tuple(tensor.dims) for tensor in graph.initializer}, **inputs}
    for node in graph.node:
        operands = [shapes.get(name) for name in node.input]
        known = [shape for shape in operands if shape is not None]
        result = _result(node, known) if known and len(known) == len(operands) and not node.domain else None
        if result is None or len(result) > limits.AXES or not node.output:
            break
        shapes[node.output[0]] = result
    return shapes


def _result(node: Any, operands: Sequence[Shape]) -> Shape | None:
    kind, first, second = node.op_type, operands[0], operands[-1] if len(operands) < 3 else operands[1]
    if kind in SAME_SHAPE:
        return first
    if kind in BROADCASTING:
        axes = [{a, b} - {1} or {1} for a, b in zip_longest(first[::-1], second[::-1], fillvalue=1)]
        return tuple(axis.pop() for axis in axes)[::-1] if all(len(axis) == 1 for axis in axes) else None
    is_product = kind == "MatMul" or (kind == "Gemm" and len(first) == 2)
    if is_product and len(first) >= len(second) == 2 and not attribute(node, "transA", 0):
        rows, columns = second[::-1] if attribute(node, "transB", 0) else second
        return (*first[:-1], columns) if first[-1] == rows else None
    if kind == "Gather" and first and not attribute(node, "axis", 0):
        return (*second, *first[1:])
    return None
