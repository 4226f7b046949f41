"""Reads the header of a TensorRT plan, the only part of it whose layout is known (NVIDIA/TensorRT issue 3073)."""

from typing import NamedTuple

from tritonlint.artifacts.identify import Content, identify
from tritonlint.errors import Unreadable
from tritonlint.storage.files import File

_HEADER_BYTES = 28
_VERSION_OFFSET = 24
_PLAUSIBLE_MAJORS = range(8, 20)
_PLAUSIBLE_MINORS = range(32)
_BUILD = "build a plan from it with trtexec, on the server's GPU model and TensorRT"
_CURES = {
    Content.WRAPPED_PLAN: "cut off the first 4 bytes and that JSON",
    Content.ONNX: f'{_BUILD}; or serve it with backend: "onnxruntime"',
    Content.WEB_PAGE: "download it again",
}


class PlanVersion(NamedTuple):
    major: int
    minor: int
    patch: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


def read_plan(file: File) -> PlanVersion | None:
    """The TensorRT that built a plan, if the header tells. Raises Unreadable for anything but a plan."""
    head = file.head(_HEADER_BYTES + 1)
    if (content := identify(head)) is None:
        raise Unreadable(f"{file.name} is not a TensorRT plan", "put the file that trtexec --saveEngine wrote there")
    if content is not Content.PLAN:
        help = _CURES.get(content, f"export it to ONNX, and {_BUILD}")
        raise Unreadable(f"{file.name} is {content}, which TensorRT cannot load", help)
    if len(head) <= _HEADER_BYTES:
        raise Unreadable(f"{file.name} is cut short: it ends within its header")
    version = PlanVersion(*head[_VERSION_OFFSET : _VERSION_OFFSET + 3])
    plausible = head.startswith(b"ftrt") and version.major in _PLAUSIBLE_MAJORS and version.minor in _PLAUSIBLE_MINORS
    return version if plausible else None
