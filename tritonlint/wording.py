"""Small helpers for messages."""

import re
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from typing import Any

_LONGEST_NAME = 80
_MOST_CANDIDATES = 500  # comparing is slow, and a guess among more would be a poor one


def quote(text: str) -> str:
    """A user's name or value, in quotes and cut to a readable length."""
    return f'"{text}"' if len(text) <= _LONGEST_NAME else f'"{text[:_LONGEST_NAME]}…"'


def series(words: Iterable[object], conjunction: str = "and", most: int = 8, show: Callable[[Any], str] = str) -> str:
    """`a, b and c`, cut after `most` items."""
    whole = words if isinstance(words, Collection) else list(words)
    items = [*map(show, islice(whole, most)), *([f"{len(whole) - most} more"] if len(whole) > most else [])]
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items) or "none"


def quoted(names: Iterable[str], conjunction: str = "and") -> str:
    return series(names, conjunction, show=quote)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def folded(text: str) -> str:
    return "".join(filter(str.isalnum, text[:_LONGEST_NAME].lower()))


def nearest(word: str, candidates: Iterable[str], cutoff: float = 0.75) -> str | None:
    """The candidate that `word` most plausibly misspells, ignoring case and punctuation."""
    from difflib import get_close_matches

    wanted = folded(word)
    by_form = {folded(candidate): candidate for candidate in islice(candidates, _MOST_CANDIDATES)}
    matches = [wanted] if wanted in by_form else get_close_matches(wanted, by_form, 1, cutoff)
    return by_form[matches[0]] if matches else None


def printable(text: str) -> str:
    """`text` with everything that a terminal would obey or hide written as an escape."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else _escape(character) for character in text)


def for_log(text: str) -> str:
    """Printable text for stderr. GitHub's runner obeys ##[ anywhere in a line of the log. URLs lose their passwords."""
    return re.sub(r"(:/|[\s'\"=]|^)(/?)[^\s/'\":=]*:(?!/)\S*@", r"\1\2…@", printable(text)).replace("##[", "## [")


def _escape(character: str) -> str:
    if "\udc80" <= character <= "\udcff":  # a byte that was not UTF-8
        return f"\\x{ord(character) - 0xDC00:02x}"
    return character.encode("unicode_escape").decode()
