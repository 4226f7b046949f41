"""Writes tritonlint.lock. Unlike a lint, this reads whole weights."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tritonlint import limits
from tritonlint.errors import Unknown
from tritonlint.files import File, Storage
from tritonlint.repository.discovery import discover
from tritonlint.repository.lock import LOCK_NAME, Locked, UnknownFormat, dump_lock
from tritonlint.repository.model import Model
from tritonlint.repository.version import Version
from tritonlint.settings import Settings
from tritonlint.writing import replace_file


class LockResult(NamedTuple):
    model: Model
    outcome: str
    failed: bool = False


def lock_models(paths: Sequence[str], settings: Settings) -> Iterator[LockResult]:
    for repository, names, _ in discover(paths or settings.paths, settings, Storage()):
        for name in names:
            try:
                yield _lock(repository.model(name))
            except Unknown:
                yield LockResult(
                    repository.model(name), "not locked: the config does not tell which file it serves", True
                )


def _lock(model: Model) -> LockResult:
    if model.is_ensemble or not model.latest.adapter.lockable:
        return LockResult(model, "needs no lock")
    old = model.lock if isinstance(model.lock, dict) else {}
    # A version whose weights are not on this machine keeps its record.
    entries = {
        number: locked for number, locked in old.items() if not model.version_numbers or number in model.version_numbers
    }
    obstacles = []
    for version in model.versions:
        signature, pointer, damage, unchecked = version.reading
        if unchecked is not None:
            return LockResult(model, f"needs no lock: {unchecked}")
        if signature is not None:
            entries[version.number] = Locked(model.backend, version.artifact_name, *_identity(version), signature)
        elif not version.from_lock:
            state = f"is {pointer.description}" if pointer else "does not exist"
            obstacles.append(damage.message if damage else f"{version.artifact_name} {state}")
    if obstacles or not entries:
        return LockResult(model, f"not locked: {obstacles[0] if obstacles else 'it has no version'}", True)
    if entries == old:
        return LockResult(model, "up to date")
    if isinstance(model.lock, UnknownFormat):
        return LockResult(model, f"not locked: {model.lock.message}", True)
    replace_file((model.directory / LOCK_NAME).path, dump_lock(entries).encode())
    return LockResult(model, f"wrote {LOCK_NAME}")


def _identity(version: Version) -> tuple[int, tuple[str, ...]]:
    """The size, and the digests that Git LFS and DVC would record. A directory has neither."""
    artifact: File = version.witness
    if not artifact.is_file:
        return 0, ()
    digests = hashlib.sha256(), hashlib.md5(usedforsecurity=False)
    with artifact.open() as stream:
        while block := stream.read(limits.MIB):
            for digest in digests:
                digest.update(block)
    return artifact.size, tuple(f"{digest.name}:{digest.hexdigest()}" for digest in digests)
