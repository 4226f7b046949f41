"""The comments `# tritonlint: ignore[rule]` and `# tritonlint: ignore-file[rule]`."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from tritonlint.pbtxt.tree import Document, Span
from tritonlint.storage.places import Place

_DIRECTIVE = re.compile(r"#\s*tritonlint\s*:\s*(?:(ignore|ignore-file)\s*\[([^\]\n]*)\])?", re.IGNORECASE)


class Suppression(NamedTuple):
    """`scope` is None for the whole model. `rules` is empty if the comment is malformed."""

    span: Span
    rules: tuple[str, ...]
    scope: Span | None


class Suppressions:
    """A config's suppression comments, and which of them have silenced a finding."""

    def __init__(self, document: Document) -> None:
        self.source = document.source
        self.comments = list(_read(document)) if "tritonlint" in self.source.text.lower() else []
        self.by_rule: dict[str, list[Suppression]] = {}
        for comment in self.comments:
            for rule in comment.rules:
                self.by_rule.setdefault(rule, []).append(comment)
        self.used: set[tuple[Span, str]] = set()

    def covers(self, rule: str, place: Place) -> bool:
        covering = [
            (comment.span, rule)
            for comment in self.by_rule.get(rule, ())
            if comment.scope is None
            or (place.source is self.source and comment.scope.start <= place.start < comment.scope.end)
        ]
        self.used.update(covering)
        return bool(covering)


def _read(document: Document) -> Iterator[Suppression]:
    source = document.source
    block_ends: dict[int, int] = {}  # by line: where the fields that start on it end
    for node in document.root.descendants():
        line = source.position(node.key)[0]
        block_ends[line] = max(block_ends.get(line, 0), node.end)
    lines = sorted(block_ends)
    for comment in document.comments:
        for match in _DIRECTIVE.finditer(source.text, *comment):
            rules = tuple(filter(None, re.split(r"[,\s]+", match[2] or "")))
            line, column = source.position(comment.start)
            if not source.line(line)[: column - 1].strip():  # on a line of its own, it speaks of what follows
                line = lines[index] if (index := bisect_right(lines, line)) < len(lines) else line
            end = max(block_ends.get(line, 0), source.offset(line) + len(source.line(line)))
            whole_file = (match[1] or "").lower() == "ignore-file"
            yield Suppression(Span(*match.span()), rules, None if whole_file else Span(source.offset(line), end))
