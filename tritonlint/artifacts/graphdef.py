"""Reads a frozen TensorFlow graph, which does not say which of its nodes are meant as inputs and outputs."""

import re
import struct
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from tritonlint.artifacts.identify import HEAD_BYTES, identify
from tritonlint.artifacts.tensorflow_proto import TRITON_TYPES, decoded, read_message
from tritonlint.errors import Unreadable
from tritonlint.storage.files import File
from tritonlint.tensors.dtypes import INT32, INT64
from tritonlint.tensors.signature import Dim, Evidence, Signature, Tensor, Trait

FROZEN = Trait("frozen")
PLACEHOLDER = "Placeholder"
# The attribute that holds the type of an operation's first result.
_TYPE_ATTRIBUTES = {
    op: attribute
    for attribute, ops in {
        "dtype": "Const Placeholder PlaceholderWithDefault",
        "DstT": "Cast",
        "output_type": "ArgMax ArgMin",
        "out_type": "Shape Size StringToNumber",
        "Tparams": "Gather GatherV2 GatherNd",
        "T": """Abs Add AddN AddV2 AvgPool BatchMatMul BatchMatMulV2 BiasAdd ConcatV2 Conv2D DepthwiseConv2dNative Elu
        Exp ExpandDims FusedBatchNorm FusedBatchNormV3 Identity LeakyRelu Log LogSoftmax MatMul Max MaxPool Maximum
        Mean Merge Min Minimum Mul Neg Pack Pad Pow Prod RealDiv Relu Relu6 Reshape Rsqrt Select SelectV2 Selu Sigmoid
        Slice Softmax Softplus Sqrt Square SquaredDifference Squeeze StopGradient StridedSlice Sub Sum Tanh Tile
        TopKV2 Transpose Ceil Erf Floor OneHot Round Sign""",
    }.items()
    for op in ops.split()
}
_TESTS = frozenset("Equal Greater GreaterEqual Less LessEqual LogicalAnd LogicalNot LogicalOr NotEqual".split())
# The optimizer may cut off what lies behind these: a branch that is not taken, or a tensor whose shape is known.
_MAY_NOT_READ = frozenset("Merge OnesLike Rank Shape ShapeN Size ZerosLike".split())


class Operation:
    def __init__(self, message: Any) -> None:
        self.name, self.op = decoded(message.name), decoded(message.op)
        self._message = message

    @cached_property
    def attributes(self) -> dict[str, Any]:
        return {decoded(entry.key): entry.value for entry in self._message.attributes}

    @cached_property
    def operands(self) -> list[str]:
        """The tensors that it reads. A node's first result goes by the node's name."""
        return [decoded(name).removesuffix(":0") for name in self._message.inputs if not name.startswith(b"^")]

    @property
    def sources(self) -> list[str]:
        """The nodes that must run before it."""
        return [decoded(name).lstrip("^").partition(":")[0] for name in self._message.inputs]

    @property
    def dtypes(self) -> tuple[str, ...]:
        if self.op in _TESTS:
            return ("TYPE_BOOL",)
        if self.op == "AsString":
            return ("TYPE_STRING",)
        attribute = self.attributes.get(_TYPE_ATTRIBUTES.get(self.op, ""))
        number = attribute.dtype if attribute else INT64.tensorflow if self.op in ("ArgMax", "ArgMin") else 0
        return (TRITON_TYPES[number],) if number in TRITON_TYPES else ()

    @property
    def stated_shape(self) -> tuple[Dim, ...] | None:
        """Of a placeholder or a constant. Old graphs write a placeholder of any shape as a scalar."""
        if self.op == "Const":
            shape = self.attributes["value"].constant.shape if "value" in self.attributes else None
            return None if shape is None else tuple(axis.size for axis in shape.axes)
        axes = self.attributes["shape"].shape.axes if "shape" in self.attributes else ()
        return tuple(axis.size if axis.size >= 0 else "-1" for axis in axes) or None

    @property
    def integers(self) -> list[int] | None:
        """The values of a small integer constant. A single one stands for all, and zeros may be left out."""
        constant = self.attributes["value"].constant if self.op == "Const" and "value" in self.attributes else None
        code = {INT32.tensorflow: "<i", INT64.tensorflow: "<q"}.get(constant.dtype) if constant else None
        if constant is None or code is None or len(constant.content) % struct.calcsize(code):
            return None
        values = [value for (value,) in struct.iter_unpack(code, constant.content)]
        return values or [*constant.int32s, *constant.int64s] or [0]

    @property
    def tensor(self) -> Tensor:
        return Tensor(self.name, self.dtypes, dtype_evidence=Evidence(f"its operation is {self.op}"))


class FrozenGraph:
    def __init__(self, operations: Iterable[Operation]) -> None:
        self.nodes = {operation.name: operation for operation in operations}

    def needed_for(self, outputs: Iterable[str]) -> list[Operation]:
        """The nodes that certainly run to give these, each after those that it reads."""
        order, seen = [], set()
        pending = [(name, False) for name in outputs]
        while pending:
            name, is_ready = pending.pop()
            if is_ready:
                order.append(self.nodes[name])
            elif name in self.nodes and name not in seen:
                seen.add(name)
                node = self.nodes[name]
                pending += [(name, True), *((source, False) for source in node.sources if node.op not in _MAY_NOT_READ)]
        return order


def read_graphdef(file: File) -> Signature:
    """The placeholders, which only some outputs may need, and the nodes that nothing reads.

    The details are the FrozenGraph.
    """
    message = read_message(file, "GraphDef")
    if message is None or not message.nodes:
        raise _not_a_graph(file)
    graph = FrozenGraph(map(Operation, message.nodes))
    read = {source for node in graph.nodes.values() for source in node.sources}
    inputs = tuple(replace(node.tensor, optional=True) for node in graph.nodes.values() if node.op == PLACEHOLDER)
    ends = (node for node in graph.nodes.values() if node.name not in read and node.op not in (PLACEHOLDER, "Const"))
    outputs = tuple(node.tensor for node in ends)
    return Signature(inputs, outputs, all_outputs=False, traits=(FROZEN,), details=graph)


def _not_a_graph(file: File) -> Unreadable:
    head = file.head(HEAD_BYTES)
    if re.match(rb"\s*(#|(node|versions|library)\s*:?\s*[{<])", head):
        message = f"{file.name} is a graph in text format, but the backend reads only the binary one"
        return Unreadable(message, "write it again with tf.io.write_graph(…, as_text=False)")
    if (model := read_message(file, "SavedModel")) and any(graph.HasField("info") for graph in model.meta_graphs):
        help = 'serve its directory as model.savedmodel, with platform: "tensorflow_savedmodel"'
        return Unreadable(f"{file.name} is the graph of a SavedModel, not a frozen one", help)
    if content := identify(head):
        return Unreadable(f"{file.name} is not a GraphDef but {content}", "freeze the model, or change the platform")
    return Unreadable(f"{file.name} is cut short, or is not a GraphDef", "export or copy it again")
