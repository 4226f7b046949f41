"""A model's own test requests: smoke.json or --data, in perf_analyzer's JSON."""

import base64
import io
import os
from collections.abc import Collection, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tritonlint import limits
from tritonlint.errors import Unreadable, UsageError
from tritonlint.smoke.values import Tolerance
from tritonlint.smoke.verdicts import Failed
from tritonlint.storage.files import File
from tritonlint.wording import quote

SMOKE_NAME = "smoke.json"
_FORM = '{"data": [{"INPUT": [1, 2]}], "validation_data": [{"OUTPUT": [3]}]}'


class Example(NamedTuple):
    """One request's inputs and the outputs that it should get, by name and as the file has them."""

    number: int
    inputs: dict[str, Any]
    expected: dict[str, Any]


class Suite(NamedTuple):
    """`streams` are lists of steps; to a sequence model, each is one sequence. Files lie in one of `homes`."""

    file: File
    document: dict[str, Any]
    streams: list[list[Example]]
    tolerance: Tolerance
    homes: Sequence[File]

    @property
    def steps(self) -> list[Example]:
        return [step for stream in self.streams for step in stream]

    def for_model(self, home: File, inputs: Collection[str], outputs: Collection[str]) -> "Suite":
        """What a file for several models says to this one."""

        def own(step: Example) -> Example:
            expected = {name: value for name, value in step.expected.items() if name in outputs}
            return Example(
                step.number, {name: value for name, value in step.inputs.items() if name in inputs}, expected
            )

        streams = [[each for each in map(own, stream) if each.inputs] for stream in self.streams]
        return self._replace(streams=[stream for stream in streams if stream], homes=[home, *self.homes])

    def array(self, name: str, entry: Any, dtype: np.dtype[Any], dims: Sequence[int] | None) -> NDArray[Any]:
        """One item of a tensor. A single -1 in `dims` takes the size that the values leave for it."""
        try:
            entry = entry if isinstance(entry, dict) else {"content": entry}
            values = self._values(entry.get("repeat", entry.get("content", entry)), dtype)
            if "repeat" in entry:
                if prod(entry["shape"]) > limits.MADE_UP_ELEMENTS:
                    raise ValueError(f"they are over the limit of {limits.MADE_UP_ELEMENTS:,} elements")
                return np.resize(values, entry["shape"])
            stands = dims is None or values.ndim == len(dims) > 1
            return values.reshape(entry.get("shape", values.shape if stands else dims))
        except (KeyError, TypeError, ValueError, OverflowError, EOFError, Unreadable) as error:
            message = f"{self.file.name}: the values of {quote(name)} do not suit {dtype} {list(dims or ())}: {error}"
            raise Failed(message, 'correct them, or state their "shape"', at=self.file) from error

    def _values(self, content: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
        if isinstance(content, dict) and str(content.get("file")).endswith(".npy"):
            return np.asarray(np.load(io.BytesIO(self._bytes(content)), allow_pickle=False), dtype)
        if dtype.kind == "O":
            items = np.array(content if isinstance(content, list) else [content], dtype=object)
            return np.array([self._bytes(item) for item in items.flat], dtype=object).reshape(items.shape)
        if isinstance(content, dict):
            return np.frombuffer(self._bytes(content), dtype)
        values = np.array(content, dtype=dtype)
        if dtype.kind in "iu" and not np.array_equal(values, np.array(content)):
            raise ValueError("they are not whole numbers of that range")
        return values

    def _bytes(self, item: Any) -> bytes:
        if isinstance(item, str | int | float):
            return str(item).encode()
        if "b64" in item:
            return base64.b64decode(item["b64"], validate=True)
        for file, home in ((home / str(item["file"]), home) for home in self.homes):
            if file.exists and file.is_within(home):
                return file.read(limits.UPLOAD_BYTES)
        raise ValueError(f"there is no file {quote(item['file'])} inside the model's directory")


def read_suite(file: File) -> Suite:
    name = os.path.relpath(file.path)
    try:
        document = file.read_json()
        data, checks = (_as_streams(document.get(key, [])) for key in ("data", "validation_data"))
        tolerance = Tolerance(**{key: float(value) for key, value in document.get("tolerance", {}).items()})
    except Unreadable as error:
        raise UsageError(f"{name}: {error.message}") from error
    except (TypeError, ValueError, AttributeError) as error:
        raise UsageError(f'{name} is not of the form {_FORM}, with perhaps "tolerance": {{"rtol", "atol"}}') from error
    if unknown := document.keys() - {"data", "validation_data", "tolerance"}:
        raise UsageError(f"{name} has the unknown key {quote(min(unknown))}; its form is {_FORM}")
    if not any(data):
        raise UsageError(f"{name} has no step; its form is {_FORM}")
    streams, number = [], 0
    for index, stream in enumerate(data):
        expected = [*(checks[index] if index < len(checks) else ())]
        if len(expected) > len(stream) or len(checks) > len(data):
            raise UsageError(f"{name} has more validation_data than steps")
        expected += [{}] * (len(stream) - len(expected))
        streams.append([Example(number := number + 1, *pair) for pair in list(zip(stream, expected, strict=True))])
    return Suite(file, document, streams, tolerance, [file.parent])


def _as_streams(entries: Any) -> list[list[dict[str, Any]]]:
    streams = entries if entries and all(isinstance(each, list) for each in entries) else [entries]
    if not isinstance(entries, list) or not all(isinstance(step, dict) for stream in streams for step in stream):
        raise TypeError(entries)
    return streams
