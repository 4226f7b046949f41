"""Builds the requests that a config describes."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tritonclient.utils import triton_to_np_dtype

from tritonlint import limits
from tritonlint.errors import Unknown
from tritonlint.repository.model import Model
from tritonlint.repository.pipeline import dependencies, pipeline
from tritonlint.smoke.data import given_values
from tritonlint.smoke.verdicts import Untried
from tritonlint.tensors.signature import Dim
from tritonlint.triton.schema import config_schema
from tritonlint.wording import quote

# Unequal, so that a transposition shows. Images get sizes that survive five halvings.
_FREE_SIZES = (8, 12, 16, 20)
_IMAGE_SIZES = (64, 96, 32, 128)
_DEEPEST_ENSEMBLE = 4
_TYPE_NAMES = {number: name for name, number in config_schema().fields["input"].fields["data_type"].enum.items()}
_ZERO_IS_VALID = re.compile(r"token_type|segment|speaker|^sid$|offset", re.IGNORECASE)
_IS_A_LENGTH = re.compile(r"len(gth)?s?(_|$)", re.IGNORECASE)


class Values(NamedTuple):
    name: str
    wire_type: str
    values: NDArray[Any]


class Request(NamedTuple):
    """`batch` is None for a model that does not batch. `sequence` holds the client's sequence arguments."""

    tensors: list[Values]
    batch: int | None
    sequence: dict[str, Any]

    def __str__(self) -> str:
        return (
            ", ".join(f"{quote(tensor.name)} {list(tensor.values.shape)}" for tensor in self.tensors[:6]) or "no inputs"
        )


def wire_type(tensor: Any) -> str:
    return _TYPE_NAMES.get(tensor.data_type, "").removeprefix("TYPE_").replace("STRING", "BYTES")


def build_requests(
    model: Model, config: Any, shapes: Mapping[str, Sequence[int]], data: Mapping[str, Any], with_optional: bool
) -> Iterator[Request]:
    """Batches of 1 and 2; for a sequence model, a sequence of one request. `config` is the server's ModelConfig."""
    inputs = [t for t in config.input if with_optional or not t.optional or t.name in data or t.name in shapes]
    # Without batching, a free leading axis usually is the batch.
    leads = not config.max_batch_size and any(len(t.dims) > 1 and t.dims[0] == -1 for t in inputs)
    dims = {
        t.name: tuple(shapes.get(t.name) or _sized(tuple(t.dims), _needed_sizes(model, t.name), leads)) for t in inputs
    }
    length = next(
        (size for t in inputs for size, dim in zip(dims[t.name], t.dims, strict=False) if dim == -1 != size), 1
    )
    for batch, sequence in _rounds(model, config, leads):
        tensors = []
        for tensor in inputs:
            dtype = np.dtype(triton_to_np_dtype(wire_type(tensor)))
            dtype_or_object = object if dtype.kind == "O" else dtype
            if tensor.name in data:
                item = given_values(
                    tensor.name, data[tensor.name], dtype_or_object, shapes.get(tensor.name) or tensor.dims
                )
            else:
                rows = 1 if data or shapes else batch
                item = _made_up(
                    tensor.name, dtype, [rows if size == -1 else size for size in dims[tensor.name]], length
                )
            batched = config.max_batch_size and not tensor.is_shape_tensor
            tensors.append(Values(tensor.name, wire_type(tensor), np.stack([item] * batch) if batched else item))
        yield Request(tensors, batch if config.max_batch_size else None, sequence)


def _rounds(model: Model, config: Any, leads: bool) -> list[tuple[int, dict[str, Any]]]:
    batchers = [
        m.config["sequence_batching"] for m in (model, *dependencies(model)) if "sequence_batching" in m.config.fields
    ]
    if not batchers:
        return [(1, {}), (2, {})] if config.max_batch_size > 1 or leads else [(1, {})]
    controls = [control for batcher in batchers for entry in batcher["control_input"] for control in entry["control"]]
    number = int.from_bytes(os.urandom(3)) + 1  # unlikely to be a sequence that a live server is in the middle of
    identifier = str(number) if any(control["data_type"].value == "TYPE_STRING" for control in controls) else number
    return [(1, {"sequence_id": identifier, "sequence_start": True, "sequence_end": True})]


def _sized(dims: tuple[int, ...], needed: Sequence[Dim], leads: bool) -> tuple[int, ...]:
    """`dims` with a size for each -1, except a leading one that stands for the batch."""
    wanted = ([None] * len(dims) + list(needed))[-len(dims) :]
    is_image = len(dims) - leads > 2 and dims[leads:].count(-1) > 1
    free = iter((_IMAGE_SIZES if is_image else _FREE_SIZES) * len(dims))
    sizes = []
    for index, (size, need) in enumerate(zip(dims, wanted, strict=False)):
        # A size that the config pins on another axis is not borrowed, or a transposition would pass.
        if size == -1 and isinstance(need, int) and (need == 1 or dims.count(need) < wanted.count(need)):
            size = need
        sizes.append(next(free) if size == -1 and not (leads and index == 0) else size)
    return tuple(sizes)


def _needed_sizes(model: Model, name: str, depth: int = 0) -> Sequence[Dim]:
    """The last axes that an input must have, from the artifact or from the steps that read it."""
    with suppress(Unknown):
        if not model.is_ensemble:
            pairs = model.latest.pairing.pairs
            return next(
                (t.shape or () for p, t in pairs if p.role == "input" and p.name == name and "reshape" not in p.node),
                (),
            )
        for reader in pipeline(model).readers.get(name, []) if depth < _DEEPEST_ENSEMBLE else ():
            if reader.step is not None and reader.owner is not None:
                inner = _needed_sizes(reader.owner, reader.known["name"].text, depth + 1)
                padded = ([None] * len(reader.dims) + list(inner))[-len(reader.dims) :]
                sizes = [need if size == -1 else size for size, need in zip(reader.dims, padded, strict=True)]
                if any(isinstance(size, int) for size in sizes):
                    return sizes
    return ()


def _made_up(name: str, dtype: np.dtype[Any], shape: list[int], length: int) -> NDArray[Any]:
    """Ones, which are valid as token ids, masks and pixels. The text "1" also parses as a number and as JSON."""
    if prod(shape) > limits.MADE_UP_ELEMENTS:
        raise Untried(f"input {quote(name)} would have {prod(shape):,} elements", "give it a smaller --shape")
    value: object = b"1" if dtype.kind == "O" else 1
    if dtype.kind in "iu":
        value = (
            0 if _ZERO_IS_VALID.search(name) else min(length, np.iinfo(dtype).max) if _IS_A_LENGTH.search(name) else 1
        )
    return np.full(shape, value, dtype)
