"""Parses Python files, and turns the positions of their nodes into places."""

from __future__ import annotations

import ast
import re
import sys
import warnings
from functools import cached_property

from tritonlint import limits
from tritonlint.errors import NotChecked, OverLimit
from tritonlint.files import File
from tritonlint.places import Place, Source

# Python 3.12 freed the text of f-strings and added type parameters; 3.14 added t-strings and bare except lists.
_FORMATTED = r"""(?<!\w)(?i:[ft]r?|r[ft])["']"""
_NEWER_SYNTAX = re.compile(rf"{_FORMATTED}|^\s*(?:(?:async\s+)?def|class)\s+\w+\s*\[|^\s*type\s+\w|^\s*except\b.*,")


class InvalidSyntax(Exception):
    def __init__(self, place: Place, reason: str) -> None:
        super().__init__(reason)
        self.place = place
        self.reason = reason


class Script:
    """A parsed file. `python` is the version that will run it, if known.

    Raises Unreadable, InvalidSyntax, or NotChecked if the syntax may merely be newer than this Python's.
    """

    def __init__(self, file: File, python: tuple[int, int] | None) -> None:
        self.file = file
        data = file.read(limits.PYTHON_BYTES)
        self.source = Source(file, data)
        try:
            with warnings.catch_warnings(action="ignore"):
                self.tree = ast.parse(data, feature_version=python and min(python, sys.version_info[:2]))
                compile(self.tree, file.name, "exec", dont_inherit=True)  # finds a stray return or await
        except SyntaxError as error:
            line = max(error.lineno or 1, 1)
            text = self.source.line(line) if line <= self.source.position(len(self.source.text))[0] else ""
            may_be_newer = python is None or python > sys.version_info[:2]
            if may_be_newer and not isinstance(error, IndentationError) and _may_be_newer(error.msg, text):
                raise NotChecked(
                    f"line {line} of {file.name} may need a newer Python than tritonlint runs on"
                ) from None
            start = self.source.offset(line)
            column = min(max((error.offset or 1) - 1, 0), max(len(text) - 1, 0))
            raise InvalidSyntax(self.source.place(start + column, start + len(text)), error.msg) from None
        except ValueError as error:
            raise InvalidSyntax(Place(file), str(error)) from None
        except (RecursionError, MemoryError):
            raise OverLimit(f"{file.name} is nested too deeply to be read") from None

    def place(self, node: ast.AST) -> Place:
        """A node, or its first line if it has several."""
        if not isinstance(node, ast.expr | ast.stmt):
            return Place(self.file)
        line, start = self.source.line(node.lineno), self.source.offset(node.lineno)
        if node.lineno == 1 and line.startswith("\ufeff"):
            line, start = line[1:], start + 1
        encoded = line.rstrip().encode("utf-8", "surrogateescape")
        ends = (node.col_offset, node.end_col_offset if node.end_lineno == node.lineno else None)
        first, last = (len(encoded[:end].decode("utf-8", "surrogateescape")) for end in ends)
        return self.source.place(start + first, start + last)

    @cached_property
    def bound_names(self) -> set[str]:
        """Every name that the file binds, in whatever scope and on whatever path."""
        names: set[str] = set()
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                names.add(node.id)
            elif isinstance(node, ast.alias):
                names.add(node.asname or node.name.partition(".")[0])
            else:
                names.update(name for field in ("name", "rest") if isinstance(name := getattr(node, field, 0), str))
        return names


def _may_be_newer(reason: str, line: str) -> bool:
    return reason.startswith("f-string") or ("never closed" not in reason and bool(_NEWER_SYNTAX.search(line[:2000])))


def ends_in_failure(block: list[ast.stmt]) -> bool:
    """Whether a block raises or makes an error reply, so that taking it is no way to succeed."""
    plain = [statement for statement in block if isinstance(statement, ast.Expr | ast.Assign | ast.Return)]
    names = (getattr(node, "attr", getattr(node, "id", "")) for statement in plain for node in ast.walk(statement))
    return any(isinstance(statement, ast.Raise) for statement in block) or "TritonError" in names
