"""A rule's documentation, for the terminal and as Markdown."""

from __future__ import annotations

from textwrap import fill, indent

from tritonlint.registry import Rule
from tritonlint.ruledocs import rule_text


def _blocks(rule: Rule) -> list[tuple[str, str]]:
    text = rule_text(rule)
    flags = f" (with {text.flags})" if text.flags else ""
    blocks = [
        ("The server says", "\n".join(text.server_says)),
        ("Given", text.given),
        (f"Bad{flags}", text.bad),
        ("Good", text.good),
    ]
    return [(heading, body) for heading, body in blocks if body]


def as_text(rule: Rule, width: int = 100) -> str:
    paragraphs = [fill(paragraph, width, break_on_hyphens=False) for paragraph in rule_text(rule).paragraphs]
    return "\n\n".join([*paragraphs, *(f"{heading}:\n{indent(body, '    ')}" for heading, body in _blocks(rule))])


def as_markdown(rule: Rule) -> str:
    return "\n\n".join(
        [*rule_text(rule).paragraphs, *(f"{heading}:\n\n```\n{body}\n```" for heading, body in _blocks(rule))]
    )
