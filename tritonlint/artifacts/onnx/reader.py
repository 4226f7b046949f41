"""The signature of an ONNX graph, as ONNX Runtime would report it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tritonlint.artifacts.onnx.dense import dense_shapes
from tritonlint.artifacts.onnx.load import all_graphs, inferred_graph, load_graph
from tritonlint.artifacts.onnx.needs import Needs
from tritonlint.artifacts.signature import Dim, Signature, Tensor, show_shape
from tritonlint.errors import Unreadable
from tritonlint.files import File
from tritonlint.submodules import load_alone

# TensorProto.DataType in onnx.proto.
_TYPES = dict(enumerate("""FP32 UINT8 INT8 UINT16 INT16 INT32 INT64 STRING BOOL FP16 FP64 UINT32 UINT64""".split(), 1))
_TYPES[16] = "BF16"
_RUNTIME_DOMAINS = ("ai.onnx", "com.microsoft", "com.ms.", "org.pytorch.aten", "trt.plugins")
# ONNX Runtime folds constants before it reports shapes, so after these it may know more than onnx does.
_FOLDABLE = frozenset(
    {"Reshape", "Expand", "Resize", "Upsample", "Slice", "Tile", "Pad", "Range", "ConstantOfShape", "Split"}
    | {"Squeeze", "Unsqueeze", "TopK", "OneHot", "If", "Loop", "Scan"}
)
_COUNTING = frozenset({"NonZero", "NonMaxSuppression", "Compress", "Unique"})
ANONYMOUS = "?"


class ExternalFile(NamedTuple):
    location: str
    least_bytes: int


class Graph(NamedTuple):
    """What the rules need beyond the signature."""

    file: File
    ir_version: int
    opsets: dict[str, int]
    custom_operators: list[str]
    external_files: list[ExternalFile]
    not_tensors: dict[str, str]  # inputs and outputs that are sequences, maps or optionals
    counted_outputs: set[str]  # those whose first axis is a number of things found


def read_onnx(file: File) -> Signature:
    model = load_graph(file)
    try:
        return _signature(file, model)
    except UnicodeDecodeError as error:
        raise Unreadable(f"{file.name} is damaged: it holds a name that is not text", "export it again") from error


def _signature(file: File, model: Any) -> Signature:
    graph = model.graph
    constants = {tensor.name for tensor in graph.initializer} | {t.values.name for t in graph.sparse_initializer}
    nodes = [node for inner in all_graphs(graph) for node in inner.node]
    operators = {(_text(node.domain), _text(node.op_type)) for node in nodes}
    functions = {(function.domain, function.name) for function in model.functions}
    details = Graph(
        file=file,
        ir_version=model.ir_version,
        opsets={_text(opset.domain) or "ai.onnx": opset.version for opset in model.opset_import},
        custom_operators=sorted(
            f"{domain}::{name}"
            for domain, name in operators - functions
            if domain and not domain.startswith(_RUNTIME_DOMAINS)
        ),
        external_files=_external_files(graph),
        not_tensors={
            _text(value.name): kind.removesuffix("_type")
            for value in (*graph.input, *graph.output)
            if (kind := value.type.WhichOneof("value")) not in ("tensor_type", None)
        },
        counted_outputs=_counted(graph) if any(name in _COUNTING for _, name in operators) else set(),
    )
    # From IR 4, an input that has an initializer may be overridden; before, it is only a constant.
    fed = [value for value in graph.input if value.name not in constants or model.ir_version >= 4]
    inputs = tuple(_inputs(graph, fed, constants))
    outputs = [(_text(value.name), _dtypes(value), _shape(value)) for value in graph.output]
    uncertain = any(name in _FOLDABLE or domain not in ("", "ai.onnx", "ai.onnx.ml") for domain, name in operators)
    symbols = {axis for tensor in inputs for axis in tensor.declared or () if isinstance(axis, str)} - {ANONYMOUS}
    implied: Mapping[str, tuple[Dim, ...] | None] = dense_shapes(
        graph, {t.name or "": t.declared for t in inputs if t.declared}
    )
    if any(stated is None or implied.get(name) != stated for name, _, stated in outputs):
        inferred = inferred_graph(model)
        implied = {value.name: _shape(value) for value in inferred.output} if inferred is not None else {}
        uncertain |= inferred is None
    return Signature(
        inputs,
        tuple(_output(*output, implied.get(output[0]), symbols, uncertain) for output in outputs),
        details=details,
    )


def _text(value: str | bytes) -> str:
    """protobuf hands over a string that is not UTF-8 as bytes."""
    return value if isinstance(value, str) else value.decode()


def _dtypes(value: Any) -> tuple[str, ...]:
    number = value.type.tensor_type.elem_type
    if number in _TYPES:
        return (f"TYPE_{_TYPES[number]}",)
    names = load_alone("onnx.onnx_ml_pb2").TensorProto.DataType
    return (names.Name(number),) if number and number in names.values() else ()


def _shape(value: Any) -> tuple[Dim, ...] | None:
    tensor = value.type.tensor_type
    if not tensor.HasField("shape"):
        return None
    return tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else _text(dim.dim_param) or ANONYMOUS
        for dim in tensor.shape.dim
    )


def _inputs(graph: Any, values: list[Any], constants: set[str]) -> Iterator[Tensor]:
    needs = None
    for value in values:
        declared = _shape(value)
        shape, evidence = (
            declared,
            "" if declared is not None else "the graph gives it no shape, so it counts as a scalar",
        )
        if declared and any(isinstance(axis, str) for axis in declared[1:]):
            needs = needs or Needs(graph)
            demands = {
                axis: need
                for axis, need in needs.of(value.name, len(declared)).items()
                if isinstance(declared[axis], str)
            }
            shape = tuple(demands[index][0] if index in demands else axis for index, axis in enumerate(declared))
            evidence = next((reason for _, reason in demands.values()), "")
        yield Tensor(
            _text(value.name),
            _dtypes(value),
            shape,
            declared=declared or (),
            optional=value.name in constants,
            shape_evidence=evidence,
        )


def _output(
    name: str,
    dtypes: tuple[str, ...],
    stated: tuple[Dim, ...] | None,
    implied: tuple[Dim, ...] | None,
    symbols: set[str],
    uncertain: bool,
) -> Tensor:
    """Merge the shape that the file states with the one that inference implies, as ONNX Runtime does."""
    if stated is not None and implied is not None and len(stated) != len(implied):
        return Tensor(name, dtypes, shape_evidence="the file states another rank than its layers give")
    if stated is None and implied is None:
        return Tensor(name, dtypes, declared=None if uncertain else ())
    axes: list[Dim] = []
    evidence = ""
    for said, found in zip(stated or implied or (), implied or stated or (), strict=True):
        if isinstance(said, int) and isinstance(found, int) and said != found:
            evidence = (
                f"the file says {show_shape(stated or ())}, but its layers give {found}, "
                "so the runtime leaves that axis open"
            )
            axes.append(ANONYMOUS)
        elif isinstance(said, int) or isinstance(found, int):
            evidence = evidence or ("" if isinstance(said, int) else f"the runtime infers {found} for the axis {said}")
            axes.append(said if isinstance(said, int) else found)
        elif found in symbols or said in symbols:
            axes.append(found if found in symbols else said)
        else:
            axes.append(None if uncertain else said if stated is not None else ANONYMOUS)
    return Tensor(name, dtypes, tuple(axes), declared=tuple(axes), shape_evidence=evidence)


def _external_files(graph: Any) -> list[ExternalFile]:
    ends: dict[str, int] = {}
    for tensor in (tensor for inner in all_graphs(graph) for tensor in inner.initializer if tensor.data_location):
        entries = {entry.key: _text(entry.value) for entry in tensor.external_data}
        sizes = [entries.get(key, "") for key in ("offset", "length")]
        location = entries.get("location", "")
        ends[location] = max(
            ends.get(location, 0), sum(int(size[:20]) for size in sizes if size.isascii() and size.isdigit())
        )
    return [ExternalFile(*item) for item in ends.items()]


def _counted(graph: Any) -> set[str]:
    """The tensors whose length along the first axis depends on the data."""
    counted: set[str] = set()
    lists_of_indices: set[str] = set()  # NonZero counts along its second axis, until it is transposed
    for node in graph.node:
        first, second = [*node.input, None, None][:2]
        if node.op_type == "NonZero":
            lists_of_indices.update(node.output)
        elif (
            node.op_type in _COUNTING
            or (node.op_type in ("Transpose", "Squeeze") and first in lists_of_indices)
            or (node.op_type in ("Cast", "Identity") and first in counted)
            or (node.op_type in ("Gather", "GatherND") and second in counted and not any(a.i for a in node.attribute))
        ):
            counted.update(node.output[:1])
    return counted
