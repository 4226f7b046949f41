"""What a change deletes from under a Python model."""

from __future__ import annotations

import os
import re

from tritonlint.ruleset import File, Model, Problems, Source, Unreadable, as_deletion, asked_tree, error, is_under
from tritonlint.ruleset import limits

from ...layout.artifact import artifact_missing


@artifact_missing.check()
def deleted_module(model: Model) -> Problems:
    """Without git, an import that is not found beside the model would pass for an installed package."""
    tree = asked_tree(model.directory) if model.is_checkout else None
    for version in model.versions if tree and tree.deleted else ():
        assert tree is not None
        gone = {
            name: path
            for path in sorted(tree.deleted)
            for home in (model.directory, version.directory)
            if path.endswith(".py") and is_under(path, home.path)
            if (name := _module_name(path, home)) and not _is_importable(name, model.directory, version.directory)
        }
        for file in (file for file in version.directory.children() if gone and file == version.artifact):
            try:
                source = Source(file, file.read(limits.PYTHON_BYTES))
            except Unreadable:
                continue
            for match in re.finditer(r"(?m)^(?:from|import) +(\w[\w.]*)", source.text):
                if path := gone.get(match[1]):
                    at, message = source.place(*match.span(1), match[1]), f"{file.name} imports {match[1]}"
                    yield as_deletion(error(at, message, "remove the import"), path)


def _module_name(path: str, home: File) -> str:
    return os.path.relpath(path, home.path).removesuffix(".py").removesuffix(f"{os.sep}__init__").replace(os.sep, ".")


def _is_importable(name: str, *homes: File) -> bool:
    relative = name.replace(".", "/")
    return any(
        (home / f"{relative}.py").exists or any(f.name.endswith(".py") for f in (home / relative).children())
        for home in homes
    )
