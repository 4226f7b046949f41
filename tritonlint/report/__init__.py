"""One writer per output format. Each module has `render(report, style) -> str`."""

import re
from importlib import import_module
from typing import NamedTuple

from tritonlint.engine.findings import Report

FORMATS = ("text", "concise", "json", "github", "sarif", "gitlab", "junit")
_BRACKETS = {"text": " [", "concise": " [", "github": " [", "junit": "&#91;"}


class Style(NamedTuple):
    """How text is shown. `width` is None where lines are not to be wrapped, as in a pipe."""

    color: bool = False
    width: int | None = None


def render(report: Report, format: str, style: Style) -> str:
    return inert(import_module(f"{__name__}.{format}").render(report, style), format)


def inert(text: str, format: str) -> str:
    """GitHub's runner obeys ##[ anywhere in a log, and :: at the start of a line, whichever format is printed."""
    text = text.replace("##[", "##" + _BRACKETS.get(format, "\\u005b"))
    return re.sub(r"(?m)^( *)::", r"\1\\::", text) if format != "github" and "::" in text else text
