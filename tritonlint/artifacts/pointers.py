"""Recognises what stands in a checkout where a large file should be: Git LFS and DVC pointers, and dangling links."""

import re
from typing import NamedTuple

from tritonlint import limits
from tritonlint.errors import Unreadable
from tritonlint.storage.files import File

_LFS_BYTES = 1024
_LFS_VERSION = rb"version https?://(?:git-lfs\.github\.com|hawser\.github\.com|git-media\.io)/"
_DVC_LEVELS = 4  # the file, its version, its model and the repository


class Pointer(NamedTuple):
    """`digest` is `sha256:…` or `md5:…`, of the file or directory that the pointer `covers`."""

    description: str
    cure: str
    digest: str | None = None
    covers: File | None = None


def find_pointer(file: File) -> Pointer | None:
    if file.is_file:
        try:
            pointer = lfs_pointer(file.head(_LFS_BYTES))
            return pointer and pointer._replace(covers=file)
        except Unreadable:
            return None
    if file.kind == "dangling":
        return Pointer("a link that leads nowhere", "restore its target, or put the file itself here")
    return None if file.exists else _dvc_pointer(file)


def lfs_pointer(head: bytes) -> Pointer | None:
    if not (head.startswith(b"version ") and re.match(_LFS_VERSION, head)):
        return None
    digest = re.search(rb"^oid (sha256:\w+)", head, re.M)
    cure = "run git lfs pull (in actions/checkout, set lfs: true)"
    return Pointer("a Git LFS pointer", cure, digest and digest[1].decode())


def _dvc_pointer(file: File) -> Pointer | None:
    tracked = file
    for _ in range(_DVC_LEVELS):
        pointer = tracked.parent / f"{tracked.name}.dvc"
        if pointer.is_file:
            return Pointer("tracked by DVC and not pulled", "run dvc pull", _dvc_digest(pointer), tracked)
        tracked = tracked.parent
    return None


def _dvc_digest(pointer: File) -> str | None:
    try:
        text = pointer.read(limits.CONFIG_BYTES)
    except Unreadable:
        return None
    digest = re.search(rb"\bmd5: (\w{32}(?:\.dir)?)\s", text.partition(b"outs:")[2] + b"\n")
    return digest and f"md5:{digest[1].decode()}"
