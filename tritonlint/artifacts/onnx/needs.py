"""What the first layers' weights demand of an input whose axes the graph leaves symbolic."""

from collections import defaultdict
from functools import cached_property
from typing import Any

from tritonlint.artifacts.onnx.constants import Constants

_MOST_STEPS = 200
SAME_SHAPE = frozenset(
    {"Cast", "Identity", "Relu", "LeakyRelu", "Sigmoid", "Tanh", "Clip", "Dropout", "Abs", "Neg", "Log", "Exp", "Sqrt"}
    | {"Gelu", "Erf", "Softmax", "QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"}
)
BROADCASTING = frozenset({"Add", "Sub", "Mul", "Div", "Pow"})
_POOLING = frozenset({"MaxPool", "AveragePool", "LpPool", "GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"})
Origins = tuple[int | None, ...]  # the input's axis behind each of a tensor's own, if it still has that size


class Needs:
    def __init__(self, graph: Any) -> None:
        self.graph = graph
        self.weights = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
        self.stretched: set[int] = set()  # the axes of the last input that a weight is broadcast along
        self.readers: dict[str, list[Any]] = defaultdict(list)
        for node in graph.node:
            if node.domain not in ("", "ai.onnx") or not node.output:
                continue
            inputs = list(node.input)
            if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t"):
                self.weights[node.output[0]] = tuple(node.attribute[0].t.dims)
            elif node.op_type in SAME_SHAPE and inputs and inputs[0] in self.weights:
                self.weights[node.output[0]] = self.weights[inputs[0]]
            for name in inputs[:2]:
                self.readers[name].append(node)

    @cached_property
    def constants(self) -> Constants:
        return Constants(self.graph)

    def of(self, name: str, rank: int) -> dict[int, tuple[int, str]]:
        """For each axis of an input that some layer fixes: the size, and the reason."""
        needs: dict[int, tuple[int, str]] = {}
        self.stretched = set()
        pending: list[tuple[str, Origins]] = [(name, tuple(range(rank)))]
        for _ in range(_MOST_STEPS):
            if not pending:
                break
            tensor, axes = pending.pop(0)
            for node in self.readers.get(tensor, ()):
                if demand := self._demand(node, tensor, rank):
                    if (axis := axes[demand[0]]) is not None:
                        needs.setdefault(axis, demand[1:])
                elif (following := self._follow(node, tensor, axes)) is not None:
                    pending.append((node.output[0], following))
        return needs

    def _demand(self, node: Any, tensor: str, rank: int) -> tuple[int, int, str] | None:
        if len(node.input) < 2 or node.input[0] != tensor or not (weight := self.weights.get(node.input[1])):
            return None
        kind = node.op_type
        if kind in ("Conv", "ConvInteger") and len(weight) == rank > 2:
            axis, size = 1, weight[1] * attribute(node, "group", 1)
        elif kind in ("ConvTranspose", "BatchNormalization", "InstanceNormalization") and rank > 1:
            axis, size = 1, weight[0]
        elif kind in ("MatMul", "MatMulInteger") and rank:
            axis, size = -1, weight[-2:][0]
        elif kind == "Gemm" and len(weight) == rank == 2:
            axis, size = 0 if attribute(node, "transA", 0) else 1, weight[1 if attribute(node, "transB", 0) else 0]
        elif kind in ("LSTM", "GRU", "RNN", "LayerNormalization") and rank and weight[-1] > 1:
            axis, size = -1, weight[-1]
        else:
            return None
        return (axis, size, f"its first {kind} has weights of {'×'.join(map(str, weight))}") if size > 0 else None

    def _follow(self, node: Any, tensor: str, axes: Origins) -> Origins | None:
        if node.op_type in SAME_SHAPE and node.input[0] == tensor:
            return axes
        if node.op_type in _POOLING and node.input[0] == tensor:
            return (*axes[:2], *[None] * (len(axes) - 2))
        if node.op_type == "Pad" and node.input[0] == tensor and not any(node.input[3:]):
            stored = self.constants.of(node.input[1]) if len(node.input) > 1 else None
            pads = stored.values if stored else next((a.ints for a in node.attribute if a.name == "pads"), ())
            if len(pads) == 2 * len(axes):
                return tuple(None if sum(pads[index :: len(axes)]) else axis for index, axis in enumerate(axes))
        if node.op_type == "Transpose":
            order = next((list(a.ints) for a in node.attribute if a.name == "perm"), range(len(axes))[::-1])
            return tuple(axes[index] for index in order) if sorted(order) == list(range(len(axes))) else None
        if node.op_type in BROADCASTING:
            others = [self.weights.get(name) for name in node.input if name != tensor]
            if all(other is not None and len(other) <= len(axes) for other in others):
                sizes = (pair for other in others for pair in zip(axes[::-1], (other or ())[::-1], strict=False))
                self.stretched.update(axis for axis, size in sizes if size > 1 and axis is not None)
                return axes
        return None


def attribute(node: Any, name: str, default: int) -> int:
    return next((int(each.i) for each in node.attribute if each.name == name), default)
