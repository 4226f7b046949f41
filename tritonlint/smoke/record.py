"""Writes a model's requests and today's answers to its smoke.json."""

import base64
import io
import json
import os
import re
from collections.abc import Container
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tritonlint.smoke.exchange import Exchange
from tritonlint.smoke.made_up import PERIOD
from tritonlint.smoke.requests import Request, Requests
from tritonlint.smoke.steps import SMOKE_NAME, Example, Suite
from tritonlint.smoke.values import Answer, Tolerance, difference
from tritonlint.smoke.verdicts import Failed, Untried
from tritonlint.storage.files import File
from tritonlint.storage.writing import replace_file
from tritonlint.wording import quoted

_MOST_INLINE = 4096  # values; an output with more goes into a file of its own
_FOLDER = "smoke"
_ROW = 8


def record(exchange: Exchange, requests: Requests) -> str:
    """Returns what was done. The user's steps stay as they are, and so does an expectation that still holds."""
    model, suite = exchange.model, requests.suite
    boundary, folder = model.repository.boundary, model.directory / _FOLDER
    if not (boundary.holds(model.directory) and boundary.holds(folder)):
        raise Untried("it leads out of the tree, so nothing is recorded", f"name {model.directory.real}")
    streams = (
        [[requests.make(step) for step in stream] for stream in suite.streams]
        if suite
        else [_varied(exchange, requests)]
    )
    tolerance = suite.tolerance if suite else Tolerance()
    first, second = (_answers(exchange, requests, streams) for _ in range(2))
    pairs = [pair for both in zip(first, second, strict=True) for pair in zip(*both, strict=True)]
    unsteady = {
        name for one, two in pairs for name in one if name not in two or difference(one[name], two[name], tolerance)
    }
    steps = iter(suite.steps if suite else (Example(number, {}, {}) for number in range(1, len(streams[0]) + 1)))
    files: dict[str, bytes] = {}

    def expectation(step: Example, name: str, values: NDArray[Any]) -> Any:
        with suppress(Failed):
            if (
                suite
                and name in step.expected
                and not difference(suite.array(name, step.expected[name], values.dtype, None), values, tolerance)
            ):
                return step.expected[name]
        if values.size <= _MOST_INLINE or values.dtype == object:
            return _entry(values)
        path, buffer = _file_for(step, name, model.directory, suite, files), io.BytesIO()
        np.save(buffer, values)
        files[path] = buffer.getvalue()
        return {"file": path}

    checks = [
        [
            {
                name: step.expected[name] if name in unsteady else expectation(step, name, values)
                for name, values in answer.items()
                if name not in unsteady or name in step.expected
            }
            for answer, step in zip(answers, steps, strict=False)
        ]
        for answers in first
    ]
    is_nested = suite is not None and isinstance(suite.document["data"][0], list)
    data = suite.document["data"] if suite else [_inputs(request, requests) for request in streams[0]]
    document = {"tolerance": tolerance._asdict(), **(suite.document if suite else {})}
    document |= {"data": data, "validation_data": checks if is_nested else checks[0]}
    varying = f", but for {quoted(sorted(unsteady))}, which varies" if unsteady else ""
    if not files and suite and suite.document.get("validation_data") == document["validation_data"]:
        return f"{SMOKE_NAME} is up to date{varying}"
    for path, content in {**files, SMOKE_NAME: f"{_dump(document)}\n".encode()}.items():
        os.makedirs((model.directory / path).parent.path, exist_ok=True)
        replace_file((model.directory / path).path, content)
    return f"wrote {SMOKE_NAME}{varying}"


def _file_for(step: Example, name: str, home: File, suite: Suite | None, taken: Container[str]) -> str:
    """The file that was recorded for this output and serves nothing else, or else a new one."""
    ending = f"-{re.sub(r'[^A-Za-z0-9_]', lambda m: f'-{ord(m[0]):x}', name)}.npy"
    own = str(entry.get("file")) if isinstance(entry := step.expected.get(name), dict) else ""
    if suite and re.fullmatch(rf"{_FOLDER}/\d+{re.escape(ending)}", own) and str(suite.document).count(own) == 1:
        return own
    paths = (f"{_FOLDER}/{number}{ending}" for number in count(step.number))
    return next(path for path in paths if path not in taken and not (home / path).exists)


def _varied(exchange: Exchange, requests: Requests) -> list[Request]:
    """Two callers' inputs, which show more than ones do; or ones, if the model takes nothing else."""
    varied = [requests.make(variant=variant) for variant in (1, 2)]
    try:
        _answers(exchange, requests, [varied])
    except Failed:
        return [requests.make()]
    return varied if _inputs(varied[0], requests) != _inputs(varied[1], requests) else varied[:1]


def _answers(exchange: Exchange, requests: Requests, streams: list[list[Request]]) -> list[list[Answer]]:
    """Without their batch axis."""
    batched = exchange.config.max_batch_size and not exchange.streamed
    answers = [[exchange.send(request) for request in requests.in_sequence(stream)] for stream in streams]
    return [
        [
            {name: values[0] if batched and values.ndim > 1 else values for name, values in each.items()}
            for each in stream
        ]
        for stream in answers
    ]


def _inputs(request: Request, requests: Requests) -> dict[str, Any]:
    shapes = {tensor.name for tensor in requests.config.input if tensor.is_shape_tensor}
    items = {t.name: t.values[0] if request.batch and t.name not in shapes else t.values for t in request.tensors}
    return {name: _entry(values, is_input=True) for name, values in items.items()}


def _entry(values: NDArray[Any], is_input: bool = False) -> Any:
    flat, shape = values.ravel(), list(values.shape)
    if is_input and flat.size > 4 * PERIOD:
        if np.array_equal(np.resize(flat[:PERIOD], flat.size), flat):
            return {"repeat": list(map(_plain, flat[:PERIOD])), "shape": shape}
        if values.dtype != object:
            return {"b64": base64.b64encode(flat.tobytes()).decode(), "shape": shape}
    content = list(map(_plain, flat))
    return content if len(shape) == 1 else {"content": content, "shape": shape}


def _plain(value: Any) -> Any:
    if not isinstance(value, bytes):
        return float(f"{value:.6g}") if isinstance(value, np.floating) else value.item()
    with suppress(UnicodeDecodeError):
        if b"\0" not in value:
            return value.decode()
    return {"b64": base64.b64encode(value).decode()}


def _dump(value: Any, indent: str = "") -> str:
    """JSON with a few values to a line, so that a diff shows which have changed."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = [f"{json.dumps(key)}: {_dump(item, inner)}" for key, item in value.items()]
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        lines = [_dump(item, inner) for item in value]
    elif isinstance(value, list) and len(value) > _ROW:
        lines = [
            json.dumps(value[start : start + _ROW], ensure_ascii=False)[1:-1] for start in range(0, len(value), _ROW)
        ]
    else:
        return json.dumps(value, ensure_ascii=False)
    opener, closer = "{}" if isinstance(value, dict) else "[]"
    return f"{opener}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{closer}"
