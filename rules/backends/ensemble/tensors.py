"""Types and shapes at the two ends of an ensemble's tensors.

Source: the core's ensemble_utils.cc and ensemble_scheduler.cc.
"""

from contextlib import suppress
from itertools import combinations
from math import prod
from typing import NamedTuple

from tritonlint.ruleset import End, Expectation, Model, Problem, Problems, Remedy, Step, Unknown, Where, compatible
from tritonlint.ruleset import diagnose, error, list_literal, pipeline, quote, remove, set_to, show_dims, show_shape
from tritonlint.ruleset import warning

from ...crosscheck._clashes import fits
from ...crosscheck.shapes import batch_dim_in_dims, shape_mismatch, transposed_shape
from ...crosscheck.signature import dtype_mismatch
from .steps import step_batch_size, steps

_MOST_COMPARED = 20  # distinct shapes of one tensor


def _tensors(model: Model) -> list[list[End]]:
    """The ends of each tensor, as the server orders them. A tensor with two writers is left to ensemble-wiring."""
    graph = pipeline(model)
    return [
        [end for end in ends if end.declaration is not None]
        for name, ends in graph.ends.items()
        if len(graph.writers.get(name, ())) <= 1
    ]


def _related(field: str, *ends: End) -> list[tuple[Where, str]]:
    """Each step's declaration: in its config or, if auto-completed, in its artifact."""
    places: list[tuple[Where, str]] = []
    for end in ends:
        if end.step is not None and end.owner is not None:
            places.append((end.known[field] if end.known.written else end.owner.latest.witness, end.label))
    return places


@dtype_mismatch.check(each=_tensors)
def types_between_steps(model: Model, ends: list[End]) -> Problems:
    typed = [end for end in ends if not end.known["data_type"].hidden and end.known["data_type"].text != "TYPE_INVALID"]
    types = {end.known["data_type"].text: end for end in reversed(typed)}
    if len(types) < 2:
        return
    first = typed[0]
    other = next(end for end in typed if end.known["data_type"].text != first.known["data_type"].text)
    ours, theirs = first.known["data_type"], other.known["data_type"]
    message = f"{first.label} is {ours.text}, but {other.label} is {theirs.text}"
    if first.step is None:
        agreed = other.step is not None and all(
            end.known["data_type"].text == theirs.text for end in typed if end.step is not None
        )
        related = [(other.at, "joined here"), *_related("data_type", other)]
        if advice := _unpinned(other):
            yield error(ours, message, advice, related)
        else:
            fix = set_to(ours, theirs.text) if agreed else None
            yield error(ours, message, f"write data_type: {theirs.text}", related, fix)
    else:
        help = "an ensemble converts nothing: cast in one of the models, or add a step that does"
        help = _unpinned(first, other) or help
        yield error(other.at, message, help, [(first.at, "the other end"), *_related("data_type", first, other)])


class Conflict(NamedTuple):
    kind: str
    at: Where
    message: str
    help: str
    related: list[tuple[Where, str]]
    fix: Remedy | None = None


def _agree(one: End, other: End) -> bool:
    return compatible(one.dims, other.dims) or compatible(one.full_dims, other.full_dims)


def _shaped(ends: list[End]) -> list[End]:
    """One end for each shape that is known, valid, and not already found wrong against the step's own artifact."""
    distinct: dict[object, End] = {}
    for end in ends:
        with suppress(Unknown):
            at_fault = end.owner is not None and not fits(end.owner, end.known)
            if all(size > 0 or size == -1 for size in end.dims) and not at_fault:
                distinct.setdefault((end.dims, end.max_batch_size > 0), end)
    return list(distinct.values())[:_MOST_COMPARED]


def _find_conflicts(model: Model) -> list[Conflict]:
    found = []
    for ends in _tensors(model):
        shaped = _shaped(ends)
        # The server compares each end with the first; two others that batch alike can still never both be met.
        for one, other in ((a, b) for index, a in enumerate(shaped) for b in shaped[index + 1 :]):
            comparable = one is ends[0] or (one.max_batch_size > 0) == (other.max_batch_size > 0)
            if comparable and not _agree(one, other):
                alone = (
                    other.step is not None
                    and len(shaped) == 2
                    and not any(end.step and _is_like(end, one) for end in ends)
                )
                found.append(_conflict(one, other, alone))
                break
    return found


def _is_like(end: End, other: End) -> bool:
    with suppress(Unknown):
        return end.dims == other.dims and end.full_dims == other.full_dims
    return True


def _shown(end: End) -> str:
    return show_dims(end.dims, end.max_batch_size > 0)


def _reconcile(one: End, other: End, kind: str) -> str:
    """Advice on two steps that disagree."""
    if one.side == other.side == "input":
        return "no tensor fits both steps: feed each a tensor of its own, or change one model"
    if kind == "transposed":
        return "an ensemble moves no axes: transpose in one of the models, or add a step that does"
    if one.dims.count(-1) == other.dims.count(-1) and prod(one.dims) == prod(other.dims):
        return "an ensemble reshapes nothing: give the reader dims as the writer has them, and a reshape"
    return "an ensemble resizes nothing: change one of the models, or add a step between them"


def _unpinned(*ends: End) -> str | None:
    """Advice where a step pins one version, while the server holds it to what it completes from another."""
    for end in ends:
        if end.step and end.owner and not end.known.written:
            pinned, latest, name = end.step.node["model_version"].value, end.owner.latest, quote(end.step.name)
            if any(each.number == pinned and each.signature != latest.signature for each in end.owner.versions):
                return (
                    f"the step pins version {pinned}, but the server checks it against version {latest.number}: "
                    f"have the version_policy of {name} serve only {pinned}, or make that a model of its own"
                )
    return None


def _conflict(one: End, other: End, alone: bool) -> Conflict:
    message = f"{one.label} is {_shown(one)}, but {other.label} is {_shown(other)}"
    expected = Expectation(tuple(None if size == -1 else size for size in other.full_dims))
    mismatch = diagnose(one.dims, one.max_batch_size, expected)
    kind = mismatch.kind if mismatch and mismatch.kind in ("batch-repeated", "transposed") else "different"
    if one.step is not None:
        help = _unpinned(one, other) or _reconcile(one, other, kind)
        kind = kind if kind == "transposed" else "different"
        return Conflict(kind, other.at, message, help, [(one.at, "the other end"), *_related("dims", one, other)])
    related = [(other.at, "joined here"), *_related("dims", other)]
    if advice := _unpinned(other):
        return Conflict(kind, one.shape_node, message, advice, related)
    if "reshape" in one.known:
        needless = alone and compatible(one.known["dims"].numbers, other.dims)
        help = (
            "remove reshape: steps are compared by their dims"
            if needless
            else f"make reshape {list_literal(other.dims)}"
        )
        return Conflict(
            "different", one.shape_node, message, help, related, remove(one.known["reshape"]) if needless else None
        )
    dims = mismatch.dims if mismatch and mismatch.kind != "batch-fixed" and mismatch.dims else other.dims
    if kind == "batch-repeated":
        message = f"dims repeats the batch axis: {message}"
    fix = set_to(one.shape_node, dims, kind == "batch-repeated") if alone else None
    return Conflict(kind, one.shape_node, message, f"write dims: {list_literal(dims)}", related, fix)


def _conflicts(model: Model, kind: str) -> Problems:
    return (error(*conflict[1:]) for conflict in model.derived(_find_conflicts) if conflict.kind == kind)


@batch_dim_in_dims.check()
def repeated_batch_axis(model: Model) -> Problems:
    yield from _conflicts(model, "batch-repeated")


@transposed_shape.check()
def transposed_between_steps(model: Model) -> Problems:
    yield from _conflicts(model, "transposed")


@transposed_shape.check(each=_tensors)
def transposed_behind_wildcards(model: Model, ends: list[End]) -> Problems:
    """[-1, 3, -1] passes for [-1, -1, 3], but only a tensor with 3 on both axes fits the two."""
    for one, other in combinations(_shaped(ends), 2):
        batch_alike = (one.max_batch_size > 0) == (other.max_batch_size > 0)
        if batch_alike and one.dims != other.dims and sorted(one.dims) == sorted(other.dims) and _agree(one, other):
            both = show_shape(tuple(map(max, one.dims, other.dims)))
            message = (
                f"{one.label} is {_shown(one)}, but {other.label} is {_shown(other)}: "
                f"that seems transposed, and only {both} fits both"
            )
            if one.step is None:
                help = f"write {one.shape_node.field.name}: {list_literal(other.dims)}"
                yield warning(one.shape_node, message, help, [(other.at, "joined here"), *_related("dims", other)])
            else:
                related = [(one.at, "the other end"), *_related("dims", one, other)]
                yield warning(other.at, message, "give both the axes in one order", related)
            return


@shape_mismatch.check()
def shapes_between_steps(model: Model) -> Problems:
    yield from _conflicts(model, "different")


@step_batch_size.check(each=steps)
def batch_axis_between_steps(model: Model, step: Step) -> Problems:
    """These load, and fail only on some batch sizes. A step gets one finding, however many inputs show it."""
    problems: list[Problem] = []
    for reader in step.reads:
        for writer in pipeline(model).writers.get(reader.tensor, [])[:1]:
            with suppress(Unknown):
                problems += _batch_axis(model, writer, reader)
    yield from sorted(problems, key=lambda problem: problem.severity != "error")[:1]


def _batch_axis(model: Model, writer: End, reader: End) -> Problems:
    if bool(writer.max_batch_size) == bool(reader.max_batch_size) or not _agree(writer, reader) or reader.step is None:
        return
    limit, name, related = model.config["max_batch_size"], quote(reader.step.name), _related("dims", reader)
    if not reader.max_batch_size:
        if writer.step is None and not compatible(writer.dims, reader.dims) and reader.dims[0] > limit.number:
            message = (
                f"{reader.label} needs {reader.dims[0]} rows, but the ensemble takes batches of at most {limit.number}"
            )
            yield error(
                reader.at,
                message,
                "set the ensemble's max_batch_size to 0, and write the whole shape in its dims",
                related,
            )
        elif limit.number > 1 and not (compatible(writer.full_dims, reader.dims) and reader.dims[0] == -1):
            message = (
                f"the ensemble takes batches of {limit.number}, "
                f"but {name} does not batch and takes {show_shape(reader.dims)}, so only a batch of one works"
            )
            help = f"turn batching on in {name}, or give the ensemble max_batch_size: 1"
            # Only the ensemble itself and ONNX Runtime hold a tensor to its dims; others may send one that fits.
            held = writer.step is None or (writer.owner is not None and writer.owner.backend == "onnxruntime")
            report = error if held or set(reader.dims) != {-1} else warning
            yield report(reader.step.node["model_name"], message, help, [(limit, "the ensemble's limit")])
    elif not compatible(writer.dims, reader.dims) and writer.dims[0] > reader.max_batch_size:
        message = (
            f"the first axis of {writer.label}, {writer.dims[0]}, becomes the batch of {name}, "
            f"which takes at most {reader.max_batch_size}"
        )
        yield error(reader.at, message, f"raise the max_batch_size of {name} to {writer.dims[0]}", related)
