"""A rule's documentation, for the terminal and as Markdown."""

import re
from textwrap import fill, indent

from tritonlint.ruleset.docs import rule_text

_SAYS = "The server says"


def _in_words(example: str) -> str:
    """An example without the notation from which the tests build it."""

    def heading(match: re.Match[str]) -> str:
        path, about = match[1], match[2] or ""
        if " -> " in about:
            about = "an ONNX graph from " + about.replace(" -> ", " to ").replace("; ", ", ")
        elif about.startswith("like "):
            about = "a sample: " + re.sub(r"[/_-]+", " ", about.removeprefix("like ").rpartition(".")[0])
        return f"# {'Directory' if path.endswith('/') else 'File'} {path}" + (f" ({about})" if about else "")

    # After a file that is only described, text goes to the config again.
    parts = re.sub(r"(?m)^(==> \S+(?:/| \(.*\))\n)(?!==>)(?=.)", r"\1==> config.pbtxt\n", example)
    return re.sub(r"(?m)^==> (\S+)(?: \((.*)\))?$", heading, parts)


def _blocks(documentation: str) -> list[tuple[str, str]]:
    text = rule_text(documentation)
    flags = f" (with {text.flags})" if text.flags else ""
    blocks = [
        (_SAYS, "\n".join(text.server_says)),
        ("Given", _in_words(text.given)),
        (f"Bad{flags}", _in_words(text.bad)),
        ("Good", _in_words(text.good)),
    ]
    return [(heading, body) for heading, body in blocks if body]


def as_text(documentation: str, width: int = 100) -> str:
    paragraphs = [fill(paragraph, width, break_on_hyphens=False) for paragraph in rule_text(documentation).paragraphs]
    return "\n\n".join(
        [*paragraphs, *(f"{heading}:\n{indent(body, '    ')}" for heading, body in _blocks(documentation))]
    )


def as_cure(documentation: str, width: int) -> str:
    """What follows the summary: why it matters, and an example before and after."""
    paragraphs = [fill(text, width, break_on_hyphens=False) for text in rule_text(documentation).paragraphs[1:]]
    examples = [f"{heading}:\n{indent(body, '    ')}" for heading, body in _blocks(documentation) if heading != _SAYS]
    return "\n".join([*paragraphs, "An example of this kind of fault, and its cure:", *examples])


def as_markdown(documentation: str) -> str:
    return "\n\n".join(
        [
            *rule_text(documentation).paragraphs,
            *(f"{heading}:\n\n```\n{body}\n```" for heading, body in _blocks(documentation)),
        ]
    )
