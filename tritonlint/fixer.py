"""Works out fixes: applies them to an overlay, lints again, and repeats until nothing changes."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tritonlint.diagnostics import Diagnostic
from tritonlint.engine import Progress, examine
from tritonlint.errors import UsageError
from tritonlint.files import relative_path
from tritonlint.findings import Finding, Report
from tritonlint.overlay import Overlay
from tritonlint.places import Edit, MakeDirectory, MakeFile, Move, Splice
from tritonlint.settings import Scopes
from tritonlint.wording import series
from tritonlint.writing import create_file, move, refuse_if_changed, refuse_if_present, replace_file

_MOST_ROUNDS = 100


class Plan(NamedTuple):
    """The changes, the findings that they remove, the reports before and after them, and the paths after them."""

    overlay: Overlay
    fixed: list[Finding]
    before: Report
    after: Report
    paths: Sequence[str]


def plan_fixes(paths: Sequence[str], scopes: Scopes, unsafe: bool, progress: Progress | None = None) -> Plan:
    """A file that several models share through links is left alone if mending one of them would break another."""
    spared: set[str] = set()
    while True:
        plan = _plan(paths, scopes, unsafe, progress, spared)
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


def _plan(paths: Sequence[str], scopes: Scopes, unsafe: bool, progress: Progress | None, spared: set[str]) -> Plan:
    overlay = Overlay()
    fixed: list[Finding] = []
    tried: set[object] = set()
    outcome = examine(paths, scopes, overlay, progress)
    before = outcome.report()
    for _ in range(_MOST_ROUNDS):
        wanted = [
            each
            for each in outcome.unaccepted()
            if each.finding.fix and (unsafe or each.finding.fix.safety == "safe") and _attempt(each) not in tried
        ]
        chosen = _compatible(
            [each for each in wanted if not spared or os.path.realpath(each.finding.path) not in spared]
        )
        if not chosen:
            break
        tried.update(map(_attempt, chosen))
        _apply([edit for each in chosen for edit in each.edits], overlay)
        fixed += [each.finding for each in chosen]
        paths = [_moved(path, overlay) for path in paths]
        outcome = examine(paths, scopes, overlay, progress)
    return Plan(overlay, fixed, before, outcome.report(), paths)


def _attempt(diagnostic: Diagnostic) -> object:
    """A finding that comes back on the same text is not fixed again, so two fixes cannot undo each other for ever."""
    return diagnostic.finding, *(edit.source.text for edit in diagnostic.edits[:1] if isinstance(edit, Splice))


def _moved(path: str, overlay: Overlay) -> str:
    """A named path, or its parent if a fix has moved it."""
    absolute = os.path.abspath(path)
    while overlay.kind(absolute) == "absent":
        absolute = os.path.dirname(absolute)
    return absolute


def _compatible(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """The fixes that can be made together. A model's files move in a round before its text changes."""
    moving = {each.finding.model for each in diagnostics if not all(isinstance(edit, Splice) for edit in each.edits)}
    taken: dict[str, list[tuple[int, int]]] = defaultdict(list)
    chosen = []
    for each in diagnostics:
        claims = [claim for edit in each.edits for claim in _claims(edit)]
        waits = each.finding.model in moving and all(isinstance(edit, Splice) for edit in each.edits)
        if not waits and not any(start <= e and s <= end for path, start, end in claims for s, e in taken[path]):
            chosen.append(each)
            for path, start, end in claims:
                taken[path].append((start, end))
    return chosen


def _claims(edit: Edit) -> Iterator[tuple[str, int, int]]:
    if isinstance(edit, Splice):
        yield edit.source.file.real, edit.start, edit.end
    else:
        yield from ((file.path, 0, 0) for file in edit)


def _apply(edits: list[Edit], overlay: Overlay) -> None:
    splices: dict[str, list[Splice]] = defaultdict(list)
    for edit in edits:
        if isinstance(edit, Splice):
            splices[edit.source.file.path].append(edit)
        elif isinstance(edit, MakeDirectory):
            overlay.directories.append(edit.directory.path)
        elif isinstance(edit, MakeFile):
            overlay.files.append(edit.file.path)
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
    for real, rewrite in overlay.rewrites.items():
        refuse_if_changed(real, rewrite.before)
    for path in (*overlay.directories, *(target for _, target in overlay.moves)):
        refuse_if_present(path)
    changed: list[str] = []
    try:
        for real, rewrite in overlay.rewrites.items():
            refuse_if_changed(real, rewrite.before)
            replace_file(real, rewrite.after)
            changed.append(real)
        for directory in overlay.directories:
            os.mkdir(directory)
            changed.append(directory)
        for origin, target in overlay.moves:
            move(origin, target)
            changed.append(target)
        for path in overlay.files:
            create_file(path, b"")
            changed.append(path)
    except (UsageError, OSError, KeyboardInterrupt) as error:
        done = series(map(os.path.relpath, changed), most=len(changed))
        state = f"these were already changed: {done}" if changed else "nothing was changed"
        raise UsageError(f"{str(error) or 'interrupted'}; {state}") from error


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
    for name in map(shown, overlay.files):
        output.append(f"diff --git a/{name} b/{name}\nnew file mode 100644\n")
    for origin, target in overlay.moves:
        inside = [os.path.join(directory, name) for directory, _, names in os.walk(origin) for name in names]
        for old, new in ((shown(path), shown(target + path[len(origin) :])) for path in sorted(inside) or [origin]):
            output.append(f"diff --git a/{old} b/{new}\nrename from {old}\nrename to {new}\n")
    return "".join(output)
