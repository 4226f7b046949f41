"""Works out fixes: applies them to an overlay, lints again, and repeats until nothing changes."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tritonlint.engine import Progress, conclude, examine
from tritonlint.files import relative_path
from tritonlint.findings import Finding, Report
from tritonlint.overlay import Overlay
from tritonlint.places import Edit, MakeDirectory, Move, Splice
from tritonlint.settings import Settings

_MOST_ROUNDS = 100
_KEEP_FILE = ".gitkeep"


class Plan(NamedTuple):
    """The changes, the findings that they remove, and the reports before and after them."""

    overlay: Overlay
    fixed: list[Finding]
    before: Report
    after: Report


def plan_fixes(paths: Sequence[str], settings: Settings, unsafe: bool, progress: Progress | None = None) -> Plan:
    """A file that several models share through links is left alone if mending one of them would break another."""
    spared: set[str] = set()
    while True:
        plan = _plan(paths, settings, unsafe, progress, spared)
        if not (harmed := _harmed_files(plan) - spared):
            return plan
        spared |= harmed


def _harmed_files(plan: Plan) -> set[str]:
    """The rewritten files that ended as they began, or that gave a sound model an error through a link."""
    rewrites = plan.overlay.rewrites
    unchanged = {real for real, rewrite in rewrites.items() if rewrite.before == rewrite.after}
    faulty = {finding.path for finding in plan.before.findings}
    mended = {os.path.realpath(finding.path) for finding in plan.before.findings if finding.fix}
    newly = {f.path for f in (*plan.fixed, *plan.after.findings) if f.severity == "error"} - faulty
    return unchanged | ({os.path.realpath(path) for path in newly} & mended & rewrites.keys())


def _plan(paths: Sequence[str], settings: Settings, unsafe: bool, progress: Progress | None, spared: set[str]) -> Plan:
    overlay = Overlay()
    fixed: list[Finding] = []
    tried: set[object] = set()
    before = after = conclude(examine(paths, settings, overlay, progress), settings)
    for _ in range(_MOST_ROUNDS):
        wanted = [
            f for f in after.findings if f.fix and (unsafe or f.fix.safety == "safe") and _attempt(f) not in tried
        ]
        chosen = _compatible([f for f in wanted if not spared or os.path.realpath(f.path) not in spared])
        if not chosen:
            break
        tried.update(map(_attempt, chosen))
        _apply([edit for finding in chosen if finding.fix for edit in finding.fix._edits], overlay)
        fixed += chosen
        paths = [_moved(path, overlay) for path in paths]
        after = conclude(examine(paths, settings, overlay, progress), settings)
    return Plan(overlay, fixed, before, after)


def _attempt(finding: Finding) -> object:
    """A finding that comes back on the same text is not fixed again, so two fixes cannot undo each other for ever."""
    source = finding._place.source if finding._place else None
    return finding.rule, finding.path, finding.line, finding.column, finding.message, source and source.text


def _moved(path: str, overlay: Overlay) -> str:
    """A named path, or its parent if a fix has moved it."""
    absolute = os.path.abspath(path)
    while overlay.kind(absolute) == "absent":
        absolute = os.path.dirname(absolute)
    return absolute


def _compatible(findings: list[Finding]) -> list[Finding]:
    """The fixes that can be made together. A model's files move in a round before its text changes."""
    moving = {f.model for f in findings if f.fix and not all(isinstance(edit, Splice) for edit in f.fix._edits)}
    taken: dict[str, list[tuple[int, int]]] = defaultdict(list)
    chosen = []
    for finding in findings:
        edits = finding.fix._edits if finding.fix else ()
        claims = [claim for edit in edits for claim in _claims(edit)]
        waits = finding.model in moving and all(isinstance(edit, Splice) for edit in edits)
        if not waits and not any(start <= e and s <= end for path, start, end in claims for s, e in taken[path]):
            chosen.append(finding)
            for path, start, end in claims:
                taken[path].append((start, end))
    return chosen


def _claims(edit: Edit) -> Iterator[tuple[str, int, int]]:
    if isinstance(edit, Splice):
        yield os.path.realpath(edit.source.file.local), edit.start, edit.end
    else:
        yield from ((file.path, 0, 0) for file in edit)


def _apply(edits: list[Edit], overlay: Overlay) -> None:
    splices: dict[str, list[Splice]] = defaultdict(list)
    for edit in edits:
        if isinstance(edit, Splice):
            splices[edit.source.file.path].append(edit)
        elif isinstance(edit, MakeDirectory):
            overlay.directories.append(edit.directory.path)
        elif isinstance(edit, Move):
            overlay.moves.append((edit.origin.path, edit.target.path))
    for path, changes in splices.items():
        text, parts, position = changes[0].source.text, [], 0
        for splice in sorted(changes, key=lambda splice: (splice.start, splice.end)):
            parts += [text[position : splice.start], splice.text]
            position = max(position, splice.end)
        before, after = (t.encode("utf-8", "surrogateescape") for t in (text, "".join([*parts, text[position:]])))
        overlay.rewrite(path, before, after)


def write_fixes(overlay: Overlay) -> None:
    """Make the changes on disk, or none of them if a file has changed since it was read."""
    from tritonlint.writing import create_file, move, refuse_if_changed, refuse_if_present, replace_file

    for real, rewrite in overlay.rewrites.items():
        refuse_if_changed(real, rewrite.before)
    for path in (*overlay.directories, *(target for _, target in overlay.moves)):
        refuse_if_present(path)
    for real, rewrite in overlay.rewrites.items():
        refuse_if_changed(real, rewrite.before)
        replace_file(real, rewrite.after)
    for directory in overlay.directories:
        os.mkdir(directory)
    for origin, target in overlay.moves:
        move(origin, target)
    for directory in _empty_directories(overlay):
        create_file(os.path.join(directory, _KEEP_FILE), b"")


def _empty_directories(overlay: Overlay) -> list[str]:
    return [path for path in overlay.directories if not any(os.path.dirname(new) == path for _, new in overlay.moves)]


def unified_diff(overlay: Overlay) -> str:
    """The changes in git's format, with paths from the root of the checkout, or else from the current directory."""
    import difflib
    import io
    from pathlib import Path

    here = Path.cwd()
    root = next((directory for directory in (here, *here.parents) if (directory / ".git").exists()), here)

    def shown(path: str) -> str:
        return relative_path(path, str(root))

    def lines(data: bytes) -> list[str]:
        return [line.decode("utf-8", "surrogateescape") for line in io.BytesIO(data)]

    output = []
    for path, before, after in sorted(overlay.rewrites.values()):
        output.append(f"diff --git a/{shown(path)} b/{shown(path)}\n")
        for line in difflib.unified_diff(lines(before), lines(after), f"a/{shown(path)}", f"b/{shown(path)}"):
            output.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    for directory in _empty_directories(overlay):
        name = f"{shown(directory)}/{_KEEP_FILE}"
        output.append(f"diff --git a/{name} b/{name}\nnew file mode 100644\n")
    for origin, target in overlay.moves:
        inside = [os.path.join(directory, name) for directory, _, names in os.walk(origin) for name in names]
        for old, new in ((shown(path), shown(target + path[len(origin) :])) for path in sorted(inside) or [origin]):
            output.append(f"diff --git a/{old} b/{new}\nrename from {old}\nrename to {new}\n")
    return "".join(output)
