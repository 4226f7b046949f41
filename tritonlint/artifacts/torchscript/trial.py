"""Tries given inputs on forward(), and looks for the nearest ones that work where they do not."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from tritonlint.artifacts.torchscript.flow import Flow, Passage, Shape, Spec
from tritonlint.tensors.calls import Refusal

_MOST_ATTEMPTS = 16
_USUAL_DTYPES = ("TYPE_FP32", "TYPE_INT64", "TYPE_FP16", "TYPE_FP64")

Inputs = Mapping[str, Spec]


class Fitting(NamedTuple):
    """What comes of some inputs.

    Attributes:
        outcomes: For each batch size that was tried; for size 0 alone, without batching.
        failure: Why no batch size works with the inputs as given.
        amended: Inputs that work in place of those given, if there is a failure and any were found.
        scrambled: The examples of inputs that work, but with the example's axes in another order.
    """

    outcomes: Mapping[int, Passage]
    failure: Refusal | None
    amended: Inputs
    scrambled: Inputs

    @property
    def outputs(self) -> tuple[Spec | None, ...]:
        """What holds at every batch size that works."""
        results = [outcome.outputs for outcome in self.outcomes.values() if outcome.failure is None]
        return tuple(map(_shared, results[0], results[-1])) if results else ()


def try_inputs(
    flow: Flow, inputs: Inputs, batch_sizes: Sequence[int], unbatched: set[str], examples: Inputs
) -> Fitting:
    """The first axis of each input is the batch, unless it is `unbatched` or the batch size is 0."""

    def attempt(specs: Inputs) -> dict[int, Passage]:
        return {
            size: flow.run({name: _batch(spec, 0 if name in unbatched else size) for name, spec in specs.items()})
            for size in batch_sizes
        }

    outcomes, batched = attempt(inputs), int(batch_sizes[0] > 0)
    failure = outcomes[batch_sizes[0]].failure
    if failure is None or not all(outcome.failure for outcome in outcomes.values()):
        scrambled = {}
        for name, axis in islice(_reordered(inputs, examples, batched), 0 if failure else _MOST_ATTEMPTS):
            # A model that takes other sizes too, as an image of any height, may well be meant to take these.
            shape = tuple(size and size * (1 + (index == axis)) for index, size in enumerate(inputs[name].shape))
            if all(run.failure for run in attempt({**inputs, name: inputs[name]._replace(shape=shape)}).values()):
                scrambled[name] = examples[name]
        return Fitting(outcomes, None, {}, scrambled)

    def mends(changes: Inputs) -> bool:
        """A failure of the other kind is a second fault, which shows once this one is mended."""
        others = attempt({**inputs, **changes}).values()
        return any(outcome.failure is None or outcome.failure.kind != failure.kind for outcome in others)

    options = _retyped(inputs, examples) if failure.kind == "dtype" else _reshaped(inputs, examples, batched)
    changes = next(filter(mends, islice(filter(None, options), _MOST_ATTEMPTS)), {})
    for name in list(changes)[:_MOST_ATTEMPTS]:
        fewer = {other: spec for other, spec in changes.items() if other != name}
        changes = fewer if mends(fewer) else changes
    return Fitting(attempt({**inputs, **changes}), failure, changes, {})


def _reordered(inputs: Inputs, examples: Inputs, batched: int) -> Iterator[tuple[str, int]]:
    """The inputs that have their example's sizes in another order, each with an axis that has moved."""
    for name in (name for name in inputs if name in examples):
        ours, theirs = inputs[name].shape, examples[name].shape
        sizes, traced = ([size or 0 for size in shape[batched:] if size != 1] for shape in (ours, theirs))
        if len(ours) == len(theirs) and sizes != traced and sorted(sizes) == sorted(traced):
            yield name, next(axis for axis in range(batched, len(ours)) if ours[axis] not in (1, theirs[axis]))


def _batch(spec: Spec, size: int) -> Spec:
    return spec._replace(shape=(size, *spec.shape[1:])) if size and spec.ranked else spec


def _shared(one: Spec | None, other: Spec | None) -> Spec | None:
    if one == other:
        return one
    if one is None or other is None:
        return Spec()
    sizes = [a if a == b else None for a, b in zip(one.shape[::-1], other.shape[::-1], strict=False)]
    ranked = one.ranked and other.ranked and len(one.shape) == len(other.shape)
    return Spec(one.dtype if one.dtype == other.dtype else None, tuple(sizes[::-1]), ranked, one.origin)


def _retyped(inputs: Inputs, examples: Inputs) -> Iterator[Inputs]:
    traced = {name: spec.dtype for name, spec in examples.items()}
    options: list[Mapping[str, str | None]] = [traced, *(dict.fromkeys(inputs, dtype) for dtype in _USUAL_DTYPES)]
    options += [{name: dtype} for name in inputs for dtype in ("TYPE_INT64", "TYPE_BOOL", "TYPE_FP32")]
    for dtypes in options:
        yield {
            name: spec._replace(dtype=dtypes[name])
            for name, spec in inputs.items()
            if spec.dtype not in (None, "TYPE_STRING") and dtypes.get(name, spec.dtype) != spec.dtype
        }


def _reshaped(inputs: Inputs, examples: Inputs, batched: int) -> Iterator[Inputs]:
    shapes = {name: spec.shape for name, spec in inputs.items() if spec.ranked}
    for name, shape in shapes.items():
        for order in _channels_moved(shape, int(batched or len(shape) > 3)):
            yield {name: inputs[name]._replace(shape=order)}
    traced = {name: (None,) * batched + spec.shape[batched:] for name, spec in examples.items() if name in shapes}
    yield {name: inputs[name]._replace(shape=shape) for name, shape in traced.items() if shape != shapes[name]}


def _channels_moved(shape: Shape, first: int) -> list[Shape]:
    head, rest = shape[:first], shape[first:]
    orders = [(*head, *rest[-1:], *rest[:-1]), (*head, *rest[1:], *rest[:1])]
    return [order for order in dict.fromkeys(orders) if order != shape]
