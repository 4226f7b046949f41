"""Recognises a file that is not protobuf text at all, which deserves one message and not fifty."""

import re

from tritonlint.pbtxt.tree import Fault, Span
from tritonlint.storage.places import Source, Splice

_JSON = re.compile(r'\ufeff?\s*[\[{][\s{]*"[^"\n]*"\s*:')
_YAML = re.compile(r"^\w+:[ \t]*\r?\n[ \t]*- +\w+:|\A---\s", re.MULTILINE)
_MARKUP = re.compile(r"\ufeff?\s*<(?:!doctype|html|\?xml)", re.IGNORECASE)
_CONFLICT = re.compile(r"^<{7} .*", re.MULTILINE)
_FORMATS = (
    (
        _JSON.match,
        "the file is JSON, but a config is protobuf text",
        'write name: "x" and input [ { … } ], without outer braces or quoted keys',
    ),
    (
        _YAML.search,
        "the file is YAML, but a config is protobuf text",
        'write lists of blocks as input [ { name: "x" … }, { … } ]',
    ),
    (_MARKUP.match, "the file is a web page or XML, not a config", "download the raw file instead"),
    (_CONFLICT.search, "the file holds an unresolved merge conflict", "keep one side, and delete the marker lines"),
)


def foreign_format(source: Source) -> Fault | None:
    if "\0" in source.text:
        return _wide_or_binary(source)
    for find, message, help in _FORMATS:
        if match := find(source.text):
            return Fault("syntax-error", Span(*match.span()), message, help)
    return None


def _wide_or_binary(source: Source) -> Fault:
    data = source.text.encode("utf-8", "surrogateescape")
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        try:
            text = data.decode("utf-16")
        except UnicodeDecodeError:
            text = "\0"
        if "\0" not in text:
            repair = (Splice(source, 0, len(source.text), text),)
            return Fault(
                "file-encoding", Span(0, 0), "the file is UTF-16, which Triton cannot read", "save it as UTF-8", repair
            )
    start = source.text.index("\0")
    message = "the file holds NUL bytes: it is binary, UTF-16 or UTF-32, which Triton cannot read"
    return Fault("file-encoding", Span(start, start + 1), message, "save it as UTF-8 text")
