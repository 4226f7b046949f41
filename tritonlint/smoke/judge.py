"""Holds a reply against the config, and a server's error against what that server can know."""

import re
from typing import Any

from tritonlint.pbtxt.edits import list_literal
from tritonlint.smoke.client import Reply
from tritonlint.smoke.requests import Request, wire_type
from tritonlint.smoke.verdicts import Failed, Untried
from tritonlint.tensors.diagnosis import compatible
from tritonlint.tensors.signature import show_shape
from tritonlint.wording import quote

# What an error says when the server, not the model, lacks something.
_SERVER_LACKS = (
    (r"(?:ModuleNotFoundError|ImportError): [^\n|]*", "the server's Python lacks an import"),
    (r"unable to find (?:backend library|'libtriton_)[^\n]*", "the server lacks the backend"),
    (r"no GPUs are available|does not support GPUs|unsupported gpu id \d+", "the server lacks the GPU"),
    (
        r"Found no NVIDIA driver|not compiled with CUDA|No CUDA GPUs|CUDA driver version is insufficient",
        "the server lacks a GPU",
    ),
    (r"explicit model load / unload is not allowed[^\n]*", "the server is not in --model-control-mode=explicit"),
)


def judge_reply(config: Any, request: Request, reply: Reply, streamed: bool) -> None:
    """Raises Failed. One of a stream's replies may hold any of the outputs, and any part of the batch."""
    for output in config.output:
        name = quote(output.name)
        if output.name not in reply:
            if streamed:
                continue
            raise Failed(
                f"the reply lacks output {name}",
                "return it, or remove it from the config",
                ("output", output.name, "name"),
            )
        dtype, shape = reply[output.name]
        if dtype != wire_type(output):
            actual = "TYPE_" + dtype.replace("BYTES", "STRING")
            reason = f"output {name} came back as {actual}, which is not its data_type"
            raise Failed(
                reason, f"write data_type: {actual}, or cast it in the model", ("output", output.name, "data_type")
            )
        batch = [] if request.batch is None or output.is_shape_tensor else [-1 if streamed else request.batch]
        expected = (*batch, *output.dims)
        if not compatible(expected, shape) and not (streamed and compatible(tuple(output.dims), shape)):
            reason = (
                f"output {name} came back as {show_shape(shape)}, "
                f"but the config promises {show_shape(expected)} for {request}"
            )
            if batch and not compatible((batch[0],), shape[:1]):
                help = "return one row for each item of the batch, or set max_batch_size: 0"
            else:
                help = f"write dims: {list_literal(shape[len(batch) :] or (1,))}, with -1 for a size that varies"
            raise Failed(reason, help, ("output", output.name, "dims"))


def server_shortcoming(message: str) -> Untried | None:
    for pattern, reason in _SERVER_LACKS:
        if match := re.search(pattern, message):
            return Untried(f"{reason}: {match.group()[:200]}")
    return None


def blamed_tensor(message: str, names: dict[str, str]) -> tuple[str, str, str] | None:
    """The route to the first tensor that an error names. `names` maps each tensor to its side."""
    mentions = [
        (match.start(), name)
        for name in names
        if (match := re.search(rf"(?<![\w/.-]){re.escape(name)}(?![\w/-])", message))
    ]
    quoted = [(start, name) for start, name in mentions if message[start - 1 : start] in ("'", '"')]
    if not (candidates := quoted or [(start, name) for start, name in mentions if name not in ("input", "output")]):
        return None
    name = min(candidates)[1]
    field = (
        "data_type"
        if re.search("data.?type|dtype", message)
        else "dims"
        if re.search("shape|dim|rank", message)
        else "name"
    )
    return names[name], name, field


def tidy(message: str) -> str:
    """A server's error on one line, with only the first frame of a Python traceback."""
    head, _, frames = message.partition("\n\nAt:\n")
    places = (match.group() for match in re.finditer(r"\S+\.py\(\d+\): \S+", frames))
    own = [place for place in places if "site-packages" not in place and "/backends/" not in place]
    if "Traceback (most recent call last)" in head:  # TorchScript's own, whose last line is the error
        head = head.strip().splitlines()[-1]
    return " ".join(head.split())[:700] + (f" (at {own[0]})" if own else "")
