"""A JSON file that can say where each of its keys stands."""

import json
import re
from typing import Any, NamedTuple

from tritonlint import limits
from tritonlint.errors import OverLimit, Unreadable
from tritonlint.storage.files import File
from tritonlint.storage.places import Place, Source

_PUNCTUATION = re.compile(r"[\s:,]*")
_TYPE_NAMES = {dict: "an object", list: "a list", str: "a string", bool: "a boolean", type(None): "null"}


class BadJson(Unreadable):
    def __init__(self, place: Place, message: str, help: str) -> None:
        super().__init__(message, help)
        self.place = place


class _Span(NamedTuple):
    key_start: int
    key_end: int
    start: int
    end: int


class JsonFile:
    """One JSON object, read as Python's `json.load` reads a text file. Raises BadJson, or another Unreadable."""

    def __init__(self, file: File) -> None:
        data = file.read(limits.JSON_BYTES)
        self.file = file
        self.source = Source(file, data)
        self._members: dict[int, dict[str, _Span]] = {}
        try:
            root = json.loads(data.decode("utf-8"))
        except UnicodeDecodeError as error:
            raise BadJson(Place(file), f"{file.name} is not UTF-8 text", "save it as UTF-8") from error
        except json.JSONDecodeError as error:
            cause, help = _explain(error)
            start = _trailing_comma(error) or error.pos
            place = self.source.place(start, min(start + 1, len(error.doc)))
            raise BadJson(place, f"{file.name} is not valid JSON: {cause}", help) from error
        except (ValueError, RecursionError) as error:
            raise OverLimit(f"{file.name} has nesting or numbers beyond what Python reads") from error
        if not isinstance(root, dict):
            message = f"{file.name} holds {type_name(root)}, where an object is needed"
            raise BadJson(Place(file), message, 'write { "key": value, … }')
        self.root: dict[str, Any] = root

    def get(self, *route: str) -> Any:
        """The value under a route of keys; None if there is none."""
        value: Any = self.root
        for key in route:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def key(self, *route: str) -> Place:
        """Where a key stands, quotes included; the whole file if it is absent."""
        span = self._span(route)
        return self.source.place(span.key_start, span.key_end, ".".join(route)) if span else Place(self.file)

    def value(self, *route: str) -> Place:
        span = self._span(route)
        return self.source.place(span.start, span.end, ".".join(route)) if span else Place(self.file)

    def entry(self, *route: str) -> Place:
        """A key with its value."""
        span = self._span(route)
        return self.source.place(span.key_start, span.end, ".".join(route)) if span else Place(self.file)

    def _span(self, route: tuple[str, ...]) -> _Span | None:
        span, start = None, self._skip(0)
        for key in route:
            if self.source.text[start] != "{" or (span := self._members_at(start).get(key)) is None:
                return None
            start = span.start
        return span

    def _members_at(self, brace: int) -> dict[str, _Span]:
        if brace not in self._members:
            members, decode, text = {}, json.JSONDecoder().raw_decode, self.source.text
            offset = self._skip(brace + 1)
            while text[offset] != "}":
                key, key_end = decode(text, offset)
                start = self._skip(key_end)
                end = decode(text, start)[1]
                members[key] = _Span(offset, key_end, start, end)
                offset = self._skip(end)
            self._members[brace] = members
        return self._members[brace]

    def _skip(self, offset: int) -> int:
        match = _PUNCTUATION.match(self.source.text, offset)
        return match.end() if match else offset


def type_name(value: object) -> str:
    return _TYPE_NAMES.get(type(value), "a number")


def _trailing_comma(error: json.JSONDecodeError) -> int | None:
    """Where the comma stands, if one before a closing bracket is at fault. Python names either of the two."""
    starts = (error.pos, max(len(error.doc[: error.pos].rstrip()) - 1, 0))
    return next((start for start in starts if re.match(r",\s*[}\]]", error.doc[start:])), None)


def _explain(error: json.JSONDecodeError) -> tuple[str, str]:
    """The cause of a syntax error, and its cure."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if error.doc.startswith("\ufeff"):
        return "it starts with a byte order mark", "save it as UTF-8 without the mark"
    if "\0" in error.doc[:2]:
        return "it has NUL bytes, as UTF-16 text does", "save it as UTF-8"
    if not rest.strip():
        return "it ends early" if before else "it is empty", "restore the whole file"
    if _trailing_comma(error):
        return "a comma stands before a closing bracket", "remove that comma"
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments", "remove the comment"
    if rest.startswith("```"):
        return "it has a Markdown code fence", "remove the lines with ```"
    if rest.startswith(("'", "“", "”")):
        return "a string needs straight double quotes", 'write "…"'
    if word := re.match(r"True|False|None", rest):
        return f"{word[0]} is Python's spelling", f"write {word[0].lower().replace('none', 'null')}"
    return f"{error.msg[0].lower()}{error.msg[1:].removesuffix(' at').removesuffix(' starting')}", "correct the syntax"
