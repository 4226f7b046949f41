"""Reads a rule's docstring: its prose, the server's messages, and its examples."""

import re
from inspect import cleandoc
from textwrap import dedent
from typing import NamedTuple

_HEADING = re.compile(r"^(Server says|Flags|Given|Bad|Good):[ \n]", re.MULTILINE)


class RuleText(NamedTuple):
    """`given` is shared by both examples. In each, a line `==> path` starts another file than config.pbtxt."""

    paragraphs: list[str]
    server_says: list[str]
    flags: str
    given: str
    bad: str
    good: str


def rule_text(documentation: str) -> RuleText:
    prose, *parts = _HEADING.split(cleandoc(documentation))
    sections = {heading: dedent(body).strip("\n") for heading, body in zip(parts[::2], parts[1::2], strict=True)}
    paragraphs = [" ".join(paragraph.split()) for paragraph in prose.strip().split("\n\n")]
    examples = (sections.get(heading, "") for heading in ("Flags", "Given", "Bad", "Good"))
    return RuleText(paragraphs, sections.get("Server says", "").splitlines(), *examples)
