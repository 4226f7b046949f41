"""Writes that are atomic, and that never clobber a file which they were not meant for."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress

from tritonlint.errors import UsageError


def refuse_if_changed(path: str, expected: bytes) -> None:
    with suppress(FileNotFoundError), open(path, "rb") as stream:
        if stream.read(len(expected) + 1) == expected:
            return
    raise UsageError(f"{os.path.relpath(path)} changed while it was being checked, so it was left alone: run again")


def refuse_if_present(path: str) -> None:
    if os.path.lexists(path):
        raise UsageError(f"{os.path.relpath(path)} already exists, and was left as it is")


def create_file(path: str, data: bytes) -> None:
    refuse_if_present(path)
    with open(path, "xb") as stream:
        stream.write(data)


def move(origin: str, target: str) -> None:
    refuse_if_present(target)
    if os.path.islink(origin) and os.path.dirname(origin) != os.path.dirname(target):
        # A relative link would lead elsewhere from its new directory.
        destination = os.path.join(os.path.dirname(origin), os.readlink(origin))
        os.symlink(os.path.relpath(destination, os.path.dirname(target)), target)
        os.unlink(origin)
    else:
        os.rename(origin, target)


def replace_file(path: str, data: bytes) -> None:
    """Put `data` at `path` in one step, with the mode and owner of the file that is there. A link is not followed."""
    temporary = os.path.join(os.path.dirname(path), f".tritonlint-{os.urandom(8).hex()}")
    try:
        with open(temporary, "xb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if os.path.isfile(path):
            with suppress(PermissionError, AttributeError):
                os.chown(temporary, os.stat(path).st_uid, os.stat(path).st_gid)
            shutil.copymode(path, temporary)
        os.replace(temporary, path)
    except OSError as error:
        raise UsageError(f"cannot write {os.path.relpath(path)}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            os.unlink(temporary)
