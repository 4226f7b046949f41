"""Splits text into the tokens of protobuf's C++ tokenizer, plus placeholders and common slips."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

PLACEHOLDER = re.compile(r"\$\{([^{}\s\"]{1,200})\}|\{\{-? *([A-Za-z_.][^{}\n]{0,200}?) *-?\}\}")
_BARE_PLACEHOLDER = re.compile(PLACEHOLDER.pattern + r"|\$([A-Za-z_]\w*)|\{%[^\n]{0,400}?%\}", re.ASCII)
_SLOT = r"(?:\$\{[^{}\s\"]{1,200}\}|\{\{-?\ *[A-Za-z_.][^{}\n]{0,200}\}\}|\$[A-Za-z_]\w*)"

_TOKEN = re.compile(
    rf"""
      (?P<space>[ \t\r\n\v\f]+)
    | (?P<word>[A-Za-z_]\w*+(?!\$|\{{\{{))
    | (?P<placeholder>\w{{0,80}}{_SLOT}(?:\w|{_SLOT})*+|\{{%[^\n]{{0,400}}?%\}})
    | (?P<symbol>[-:,;=\[\]{{}}<>])
    | (?P<string>"(?:[^"\\\n\0]|\\[^\n\0])*+"|'(?:[^'\\\n\0]|\\[^\n\0])*+')
    | (?P<number>0[xX][0-9A-Fa-f]+|\d+(?:_\d+)++|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?[fF]?)
    | (?P<comment>\#[^\n\0]*)
    | (?P<slashes>(?<![:/])//[^\n]*|(?<![\w/.])/\*(?s:.*?)(?:\*/|\Z))
    | (?P<curly>[“”„‘’][^“”‘’"'\n]{{0,400}}[“”‘’"']|"[^"“”\n]{{0,400}}[“”])
    | (?P<unclosed>["'][^\n]*)
    | (?P<other>[A-Za-z_]\w*|(?P<repeated>(?s:.))(?P=repeated)*)
    """,
    re.VERBOSE | re.ASCII,
)


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def scan(text: str, with_space: bool = True) -> Iterator[Token]:
    """Every token. With the space between them, their texts join to `text`."""
    for match in _TOKEN.finditer(text):
        if (kind := match.lastgroup or "") != "space" or with_space:
            yield Token(kind, match.group(), *match.span())


def fill(text: str, defines: Mapping[str, str], quoted: bool) -> str:
    """`text` with the defined placeholders replaced by their values."""

    def value(match: re.Match[str]) -> str:
        name = next(filter(None, match.groups()), "")
        return defines.get(name, match.group())

    return (PLACEHOLDER if quoted else _BARE_PLACEHOLDER).sub(value, text) if defines else text
