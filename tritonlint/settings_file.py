"""Reads tritonlint.toml, or [tool.tritonlint] of pyproject.toml.

These files arrive with a stranger's pull request, so no key runs, fixes or writes anything.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tritonlint import limits
from tritonlint.errors import Unreadable, UsageError
from tritonlint.files import File
from tritonlint.report import FORMATS
from tritonlint.settings import SEVERITIES, Override, Settings
from tritonlint.wording import nearest, quote, series

_LIST, _TABLE, _TEXT, _FLAG = "a list of strings", "a table of strings", "a string in quotes", "true or false"
_MODES = ("required", "optional")
_SHARED: dict[str, str | tuple[str, ...]] = {
    "ignore": _LIST,
    "severity": _TABLE,
    "define": _TABLE,
    "artifacts": _MODES,
    "triton-version": _TEXT,
}
_OVERRIDE_KEYS = {"models": _LIST, **_SHARED}
_KEYS = {
    **_SHARED,
    "paths": _LIST,
    "select": _LIST,
    "exclude": _LIST,
    "fail-on": SEVERITIES,
    "path-map": _TABLE,
    "disable-auto-complete-config": _FLAG,
    "model-config-name": _TEXT,
    "baseline": _TEXT,
    "format": FORMATS,
    "color": ("auto", "always", "never"),
}
_FLAGS_ONLY = {
    "fix",
    "unsafe-fixes",
    "diff",
    "smoke",
    "server",
    "image",
    "url",
    "upload",
    "embedded",
    "output",
    "write-baseline",
}


def find_settings_file(paths: Sequence[str]) -> str | None:
    """The nearest settings file at or above the directory that the paths have in common."""
    directory = File(os.path.commonpath([os.path.abspath(path) for path in paths or ["."]]))
    while True:
        own, project = directory / "tritonlint.toml", directory / "pyproject.toml"
        if own.is_file:
            return own.path
        if project.is_file and "tritonlint" in _text(project) and _table(project) is not None:
            return project.path
        if directory.parent == directory:
            return None
        directory = directory.parent


def _text(file: File) -> str:
    try:
        return file.read(limits.CONFIG_BYTES).decode("utf-8-sig")
    except Unreadable as error:
        raise UsageError(f"the settings file {error.message}") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{os.path.relpath(file.path)} is not UTF-8, as TOML requires: save it as UTF-8") from error


def _table(file: File) -> Any:
    import tomllib

    text = _text(file)
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        shown = ": " + quote(text.split("\n")[int(line[1]) - 1]) if line else ""
        raise UsageError(f"{os.path.relpath(file.path)} is not valid TOML: {error}{shown}") from error
    tools = document.get("tool")
    nested = tools.get("tritonlint") if isinstance(tools, dict) else None
    return nested if nested is not None or file.name == "pyproject.toml" else document


def load_settings(path: str, defaults: Settings) -> tuple[Settings, Mapping[str, str]]:
    """The settings in a file, with its paths made absolute, and its `format` and `color`."""
    file = File(os.path.abspath(path))
    name, table = os.path.relpath(path), _table(file)
    if not isinstance(table, dict):
        raise UsageError(f"{name} has no [tool.tritonlint] table")
    overrides = table.pop("overrides", [])
    if not isinstance(overrides, list) or not all(isinstance(item, dict) and "models" in item for item in overrides):
        raise UsageError(f"{name}: write each override as [[overrides]], with a list of models")
    values = _checked(table, _KEYS, name)
    presentation: dict[str, str] = {key: values.pop(key) for key in ("format", "color") if key in values}

    def absolute(relative: str) -> str:
        return (file.parent / relative).path

    values["paths"] = [absolute(item) for item in values.get("paths", ())]
    values["exclude"] = [
        absolute(glob) if "/" in glob.rstrip("/") and not glob.startswith("**/") else glob
        for glob in values.get("exclude", ())
    ]
    values["path_map"] = {container: absolute(local) for container, local in values.get("path_map", {}).items()}
    if "baseline" in values:
        values["baseline"] = absolute(values["baseline"])
    checked = [Override(**_checked(item, _OVERRIDE_KEYS, name)) for item in overrides]
    return replace(defaults, **values, overrides=checked), presentation


def _checked(table: dict[str, Any], keys: Mapping[str, str | tuple[str, ...]], name: str) -> dict[str, Any]:
    values = {}
    for key, value in table.items():
        if key in _FLAGS_ONLY:
            raise UsageError(f"{name}: {key} can only be given on the command line, as --{key}")
        if key not in keys:
            meant = nearest(key, [*keys, "overrides"], 0.5)
            raise UsageError(
                f"{name}: unknown key {key!r}: "
                + (f"did you mean {meant}?" if meant else f"the keys are {series(keys, most=20)}")
            )
        if key == "define" and isinstance(value, dict):
            value = {k: str(v).lower() if isinstance(v, int) else v for k, v in value.items()}
        if not _is(value, kind := keys[key]):
            raise UsageError(
                f"{name}: {key} takes {kind if isinstance(kind, str) else series(kind, 'or')}, not {value!r:.60}"
            )
        values[key.replace("-", "_")] = value
    return values


def _is(value: object, kind: str | tuple[str, ...]) -> bool:
    if kind == _LIST:
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    if kind == _TABLE:
        return isinstance(value, dict) and all(isinstance(item, str) for item in value.values())
    if kind == _FLAG:
        return isinstance(value, bool)
    return isinstance(value, str) and (kind == _TEXT or value in kind)
