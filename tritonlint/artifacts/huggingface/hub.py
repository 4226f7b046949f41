"""Finds a hub repository in the local Hugging Face cache. The network is never used."""

import os
import re

from tritonlint.errors import Unreadable
from tritonlint.storage.disk import on_disk
from tritonlint.storage.files import File

_HUB_ID = re.compile(r"(?:\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)
_REVISION = re.compile(r"\w[\w./-]{0,254}", re.ASCII)


def is_hub_id(name: str) -> bool:
    """Whether `name` has the form `model` or `owner/model`. A relative path may have it too."""
    return bool(_HUB_ID.fullmatch(name)) and "--" not in name and ".." not in name


def hub_cache() -> File:
    """The cache directory, chosen as huggingface_hub chooses it."""
    variable = os.environ.get
    home = variable("HF_HOME") or os.path.join(variable("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = variable("HF_HUB_CACHE") or variable("HUGGINGFACE_HUB_CACHE") or os.path.join(home, "hub")
    return on_disk(os.path.expandvars(os.path.expanduser(cache)))


def find_snapshot(hub_id: str, revision: str = "main", cache: File | None = None) -> File | None:
    """The cached directory of a branch, tag or commit."""
    if not is_hub_id(hub_id) or not _REVISION.fullmatch(revision) or ".." in revision:
        return None
    repository = (cache or hub_cache()) / f"models--{hub_id.replace('/', '--')}"
    try:
        commit = (repository / f"refs/{revision}").head(256).decode("ascii", "replace").strip()
    except Unreadable:
        commit = revision
    snapshot = repository / f"snapshots/{commit}"
    return snapshot if commit.isalnum() and snapshot.is_directory else None
