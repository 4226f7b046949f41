"""The outputs of a graph as ONNX Runtime reports them: what the file states, merged with what its layers give."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tritonlint.artifacts.onnx.load import inferred_outputs
from tritonlint.tensors.signature import Dim, Evidence, Tensor, show_shape

# ONNX Runtime folds constants before it reports shapes, so after these it may know more than onnx does.
_FOLDABLE = frozenset(
    {"Reshape", "Expand", "Resize", "Upsample", "Slice", "Tile", "Pad", "Range", "ConstantOfShape", "Split"}
    | {"Squeeze", "Unsqueeze", "TopK", "OneHot", "If", "Loop", "Scan"}
)

ANONYMOUS = "?"


def text(value: str | bytes) -> str:
    """protobuf hands over a string that is not UTF-8 as bytes."""
    return value if isinstance(value, str) else value.decode()


def stated_shape(value: Any) -> tuple[Dim, ...] | None:
    tensor = value.type.tensor_type
    if not tensor.HasField("shape"):
        return None
    return tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else text(dim.dim_param) or ANONYMOUS
        for dim in tensor.shape.dim
    )


def _merged(
    name: str,
    dtypes: tuple[str, ...],
    stated: tuple[Dim, ...] | None,
    implied: tuple[Dim, ...] | None,
    symbols: set[str],
    uncertain: bool,
    opaque: bool,
) -> Tensor:
    """Merge the shape that the file states with the one that inference implies, as ONNX Runtime does."""
    if stated is not None and implied is not None and len(stated) != len(implied):
        return Tensor(name, dtypes, shape_evidence=Evidence("the file states another rank than its layers give"))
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
        elif said in symbols and opaque and axes:  # the runtime follows operators that onnx cannot
            axes.append(None)
        elif found in symbols or said in symbols:
            axes.append(found if found in symbols else said)
        else:
            axes.append(None if uncertain else said if stated is not None else ANONYMOUS)
    return Tensor(name, dtypes, tuple(axes), declared=tuple(axes), shape_evidence=Evidence(evidence))


class GraphOutputs(NamedTuple):
    """`types` has the element type that the layers give each, where that is certain.

    `afresh` has the shapes for a runtime that ignores what the file states; it is None if inference failed.
    """

    tensors: tuple[Tensor, ...]
    types: dict[str, int]
    afresh: dict[str, tuple[Dim, ...] | None] | None


def read_outputs(
    model: Any, stated: Sequence[Tensor], inputs: Sequence[Tensor], operators: set[tuple[str, str]]
) -> GraphOutputs:
    """Changes `model`."""
    inferred = inferred_outputs(model) if _is_sorted(model.graph) else None
    opaque = inferred is None or any(domain not in ("", "ai.onnx", "ai.onnx.ml") for domain, _ in operators)
    implied = {name: _most_definite(list(map(stated_shape, values))) for name, values in (inferred or {}).items()}
    types = {name: values[0].type.tensor_type.elem_type for name, values in (inferred or {}).items()}
    uncertain = opaque or any(name in _FOLDABLE for _, name in operators)
    symbols = {axis for tensor in inputs for axis in tensor.declared or () if isinstance(axis, str)} - {ANONYMOUS}
    merged = (
        _merged(t.name or "", t.dtypes, t.shape, implied.get(t.name or ""), symbols, uncertain, opaque) for t in stated
    )
    afresh = None if inferred is None else {name: stated_shape(values[0]) for name, values in inferred.items()}
    return GraphOutputs(tuple(merged), {} if opaque else types, afresh)


def _is_sorted(graph: Any) -> bool:
    """ONNX Runtime sorts the nodes itself, but onnx's inference needs them in order."""
    later: set[str] = set()
    for node in reversed(graph.node):
        later.update(filter(None, node.output))
        if not later.isdisjoint(node.input):
            return False
    return True


def _most_definite(shapes: Sequence[tuple[Dim, ...] | None]) -> tuple[Dim, ...] | None:
    """The first shape, with its open axes fixed where a later one fixes them."""
    known = [shape for shape in shapes if shape is not None]
    axes = zip(*(shape for shape in known if len(shape) == len(known[0])), strict=True)
    return tuple(next((size for size in sizes if isinstance(size, int)), sizes[0]) for sizes in axes) if known else None
