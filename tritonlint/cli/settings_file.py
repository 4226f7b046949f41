"""Reads tritonlint.toml, or [tool.tritonlint] of pyproject.toml.

These files arrive with a stranger's pull request, so no key runs, fixes or writes anything.
"""

import os
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from tritonlint import limits
from tritonlint.engine.validation import check_value, validate
from tritonlint.errors import Unreadable, UsageError
from tritonlint.report import FORMATS
from tritonlint.ruleset.registry import BUILTIN
from tritonlint.settings import Override, Scopes, Settings
from tritonlint.storage.boundary import Boundary
from tritonlint.storage.disk import on_disk
from tritonlint.storage.files import File
from tritonlint.storage.sources import mount_of
from tritonlint.wording import nearest, quote, series

_PRESENTATION = {"format": FORMATS, "color": ("auto", "always", "never")}
_FLAGS_ONLY = "fix unsafe-fixes diff smoke server image url upload embedded output write-baseline".split()


class FileScopes(Scopes):
    """Each directory gets the nearest settings file, up to the top of its git work tree, unless `config` names one.

    `with_flags` lays the command line over a file's settings. `presentation` is the main file's format and color.
    """

    def __init__(
        self, paths: Sequence[str], config: str | None, defaults: Settings, with_flags: Callable[[Settings], Settings]
    ) -> None:
        super().__init__(validate(with_flags(defaults), BUILTIN))
        self._config = config
        self._defaults = defaults
        self._with_flags = with_flags
        self._loaded: dict[str | None, tuple[Settings, dict[str, str]]] = {None: (self.main, {})}
        self._nearest: dict[str, File | None] = {}
        start = on_disk(os.path.commonpath([os.path.abspath(path) for path in paths or ["."]]))
        self._disk = start.storage
        file = start / os.path.abspath(config) if config else self._find(start)
        self.file = file.path if file else None
        self.main, self.presentation = self._load(file)

    def at(self, directory: File) -> Settings:
        if mount := mount_of(directory):
            return self._as_shipped(self.at(File(os.path.dirname(mount.root), self._disk)))
        file = None if self._config else self._find(directory)
        return self._load(file)[0] if file else self.main

    def _as_shipped(self, settings: Settings) -> Settings:
        """No build completes an archive or a bucket, so only --artifacts makes their files optional."""
        overrides = [replace(override, artifacts=None) for override in settings.overrides]
        return replace(settings, artifacts=self._with_flags(Settings()).artifacts, overrides=overrides)

    def _find(self, directory: File) -> File | None:
        below = []
        while directory.path not in self._nearest:
            below.append(directory.path)
            # A model's own directory is listed anyway; those above may be huge.
            names = {child.name for child in directory.children()} if not below[1:] else None
            files = [
                directory / name
                for name in ("tritonlint.toml", "pyproject.toml", ".git")
                if names is None or name in names
            ]
            found = next(
                (file for file in files if file.name != ".git" and file.is_file and self._is_settings(file)), None
            )
            if found or directory.parent == directory or any(file.name == ".git" and file.exists for file in files):
                self._nearest[directory.path] = found
            else:
                directory = directory.parent
        self._nearest |= dict.fromkeys(below, self._nearest[directory.path])
        return self._nearest[directory.path]

    def _is_settings(self, file: File) -> bool:
        if file.name == "tritonlint.toml":
            return True
        try:
            mentions = b"tritonlint" in file.read(limits.CONFIG_BYTES)
        except Unreadable:
            return False
        return mentions and self._guarded(file, _table) is not None

    def _load(self, file: File | None) -> tuple[Settings, dict[str, str]]:
        if file is not None and file.path not in self._loaded:
            self._loaded[file.path] = self._guarded(file, self._read)
            self.files.append(file.path)
        return self._loaded[file.path if file else None]

    def _guarded(self, file: File, read: Callable[[File], Any]) -> Any:
        """`read(file)`, with the file's name in any complaint, and nothing of its text if it lies outside the tree."""
        name = os.path.relpath(file.path)
        try:
            return read(file)
        except UsageError as error:
            tree = Boundary()
            tree.add_tree_of(file.parent, file.parent)
            if self._config or tree.may_quote(file):
                raise UsageError(f"{name}: {error}") from error
            raise UsageError(f"{name} leads out of the tree, and is not valid; --config {name} shows why") from None

    def _read(self, file: File) -> tuple[Settings, dict[str, str]]:
        table = _table(file)
        if not isinstance(table, dict):
            raise UsageError("it has no [tool.tritonlint] table")
        overrides = table.get("overrides", [])
        if not isinstance(overrides, list) or not all(
            isinstance(item, dict) and "models" in item for item in overrides
        ):
            raise UsageError("write each override as [[overrides]], with a list of models")
        values = _values(table, [*Settings.__dataclass_fields__, *_PRESENTATION])
        values["overrides"] = [Override(**_values(item, Override.__dataclass_fields__)) for item in overrides]
        presentation = {key: values.pop(key) for key in _PRESENTATION if key in values}
        for key, value in presentation.items():
            check_value(key, value, _PRESENTATION[key])
        return self._with_flags(_from(file.parent, validate(replace(self._defaults, **values), BUILTIN))), presentation


def _table(file: File) -> Any:
    import tomllib

    try:
        text = file.read(limits.CONFIG_BYTES).decode("utf-8-sig")
        document = tomllib.loads(text)
    except Unreadable as error:
        raise UsageError(f"the settings file {error.message}") from error
    except UnicodeDecodeError as error:
        raise UsageError("it is not UTF-8, as TOML requires: save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        shown = ": " + quote(text.split("\n")[int(line[1]) - 1]) if line else ""
        raise UsageError(f"it is not valid TOML: {error}{shown}") from error
    tools = document.get("tool")
    nested = tools.get("tritonlint") if isinstance(tools, dict) else None
    return nested if nested is not None or file.name == "pyproject.toml" else document


def _values(table: dict[str, Any], fields: Collection[str]) -> dict[str, Any]:
    keys = [field.replace("_", "-") for field in fields]
    for key in table:
        if key in _FLAGS_ONLY:
            raise UsageError(f"{key} can only be given on the command line, as --{key}")
        if key not in keys:
            meant = nearest(key, keys, 0.5)
            help = f"did you mean {meant}?" if meant else f"the keys are {series(keys, most=20)}"
            raise UsageError(f"unknown key {key!r}: {help}")
    values = {key.replace("-", "_"): value for key, value in table.items()}
    if isinstance(values.get("define"), dict):
        values["define"] = {k: str(v).lower() if isinstance(v, int) else v for k, v in values["define"].items()}
    return values


def _from(directory: File, settings: Settings) -> Settings:
    """The settings, with their paths starting from `directory`."""
    anchored = [glob for glob in settings.exclude if "/" in glob.rstrip("/") and not glob.startswith("**/")]
    return replace(
        settings,
        paths=[(directory / path).path for path in settings.paths],
        exclude=[(directory / glob).path if glob in anchored else glob for glob in settings.exclude],
        path_map={container: (directory / local).path for container, local in settings.path_map.items()},
        python_path=[(directory / path).path for path in settings.python_path],
        baseline=settings.baseline and (directory / settings.baseline).path,
    )
