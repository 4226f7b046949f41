"""Reads the header of a TensorRT plan, the only part of it whose layout is known (NVIDIA/TensorRT issue 3073)."""

from __future__ import annotations

import re
from typing import NamedTuple

from tritonlint.errors import Unreadable
from tritonlint.files import File

_HEADER_BYTES = 28
_VERSION_OFFSET = 24
_PLAUSIBLE_MAJORS = range(8, 20)
_PLAUSIBLE_MINORS = range(32)
_BUILD = "build a plan from it with trtexec, on the server's GPU model and TensorRT"
_OTHER_FORMATS = (
    (
        rb"(?s).{4}\{\s*\"",
        "a plan behind a block of JSON, as Ultralytics exports it",
        "cut off the first 4 bytes and that JSON",
    ),
    (rb"\x08[\x01-\x20][\x12-\x42]", "an ONNX model", f'{_BUILD}; or serve it with backend: "onnxruntime"'),
    (rb"PK\x03\x04", "a zip archive, such as a PyTorch model", f"export it to ONNX, and {_BUILD}"),
    (rb"\s*<[!h]", "a web page", "download it again"),
)


class PlanVersion(NamedTuple):
    major: int
    minor: int
    patch: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


def read_plan(file: File) -> PlanVersion | None:
    """The TensorRT that built a plan, if the header tells. Raises Unreadable for anything but a plan."""
    head = file.head(_HEADER_BYTES + 1)
    if head[1:4] != b"trt":  # the first letter varies with the serialization format
        for pattern, description, help in _OTHER_FORMATS:
            if re.match(pattern, head):
                raise Unreadable(f"{file.name} is {description}, which TensorRT cannot load", help)
        raise Unreadable(f"{file.name} is not a TensorRT plan", "put the file that trtexec --saveEngine wrote there")
    if len(head) <= _HEADER_BYTES:
        raise Unreadable(f"{file.name} is cut short: it ends within its header")
    version = PlanVersion(*head[_VERSION_OFFSET : _VERSION_OFFSET + 3])
    plausible = head.startswith(b"ftrt") and version.major in _PLAUSIBLE_MAJORS and version.minor in _PLAUSIBLE_MINORS
    return version if plausible else None
