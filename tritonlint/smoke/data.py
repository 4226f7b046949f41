"""Reads input values from perf_analyzer's JSON: {"data": [{"INPUT": [1, 2]}]}, or with content, b64 and shape."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tritonlint.errors import Unreadable, UsageError
from tritonlint.storage.disk import on_disk
from tritonlint.wording import quote


def read_data(path: str) -> dict[str, Any]:
    """The first step of the first stream, by input name."""
    try:
        step = on_disk(path).read_json()["data"][0]
        step = step[0] if isinstance(step, list) else step
        return dict(step.items())
    except Unreadable as error:
        raise UsageError(f"--data: {error.message}") from error
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        raise UsageError(f'--data: {path} is not of the form {{"data": [{{"INPUT": [1, 2]}}]}}') from error


def given_values(name: str, entry: Any, dtype: Any, dims: Sequence[int]) -> NDArray[Any]:
    """One item of an input. A single -1 in `dims` takes the size that the values leave for it."""
    try:
        entry = entry if isinstance(entry, dict) else {"content": entry}
        content = entry.get("content", entry)
        if isinstance(content, dict):
            raw = base64.b64decode(content["b64"], validate=True)
            values = np.array([raw], dtype=object) if dtype is object else np.frombuffer(raw, dtype)
        else:
            values = np.array(content, dtype=dtype)
        return values.reshape(entry.get("shape", values.shape if values.ndim == len(dims) > 1 else dims))
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise UsageError(
            f"--data: the values of {quote(name)} do not suit its type and dims {list(dims)}: {error}"
        ) from error
