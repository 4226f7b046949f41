"""Picks the error messages out of a server's log, or out of what a client printed. Sources: common's logging.cc and
table_printer.cc."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tritonlint import limits

_COLOR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_STAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.,]*(?:Z|[+-]\d\d:?\d\d)?"
# What compose, kubectl, the container runtime and journald put before every line.
_PREFIX = re.compile(
    rf"(?:[\w.@-]+ +\| ?|\[pod/\S+\] )?(?:{_STAMP} (?:std(?:out|err) [FP] )?)?(?:\w{{3}} [ \d]\d [\d:]{{8}} \S+ \S+: )?"
)
_HEADER = re.compile(r"\b([IWEF])(?:\d{4} [\d:.]{8,18})? +\d+ [\w.-]+:\d+\] *|\[libprotobuf ([EFW])[A-Z]+ [^\]\[]*\] ")
_STRING = r'"((?:[^"\\]|\\.)*)'
_QUOTED = re.compile(rf'{_STRING}"?\s*')
_JSON_LOG = re.compile(rf'"(?:log|message|textPayload)": ?{_STRING}')
_REPLY = re.compile(rf"""(?:"error": ?|\bdetails = ){_STRING}|'error': (?:{_STRING}|'((?:[^'\\]|\\.)*))""")
_ROW = re.compile(r"\| ([^|]*)\| (-?\d*) *\| (.*) \|\s*$")
# Failures that the server logs below the level of an error.
_QUIET_FAILURE = re.compile(r'"?(?:Failed to (?:pre)?initialize Python stub|Infer failed: )')
_EXCEPTION = r"\b\w*(?:Error|Exception): "
_UNHEADED = re.compile(
    rf"^(?:error|ERROR): |^terminate called|^Signal \(\d+\) received|Segmentation fault|{_EXCEPTION}"
    r"|\[StatusCode\.|UNAVAILABLE: |failed to load '|Poll failed for|Error parsing text-format"
)


class Message(NamedTuple):
    """`is_certain` is False for a line that has no mark of an error, in a text that has none of a log."""

    text: str
    model: str | None = None
    is_certain: bool = True


def messages(lines: Iterable[str]) -> Iterator[Message]:
    """In the order of the log. Each line is looked at once."""
    reader = _Reader()
    for line in lines:
        line = line[: limits.LOG_MESSAGE_CHARACTERS]
        inner = _JSON_LOG.search(line) if line.startswith("{") and '"error":' not in line else None
        for part in _unescaped(inner[1]).splitlines() if inner else [line]:
            part = _COLOR.sub("", part).rstrip("\r\n")
            if (part := _PREFIX.sub("", part, 1)).strip():
                reader.read(part)
        yield from reader.done
        reader.done.clear()
    reader.close()
    yield from reader.done
    yield from () if reader.is_log else reader.unmarked


def _unescaped(text: str) -> str:
    """JSON's escapes and Python's, also in a string that was cut short."""

    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if code[1:] else {"n": "\n", "t": "\t", "r": ""}.get(code, code)

    return re.sub(r"\\(u[0-9a-fA-F]{4}|.)", character, text)


class _Reader:
    """Holds a message open for as long as the next line may continue it."""

    def __init__(self) -> None:
        self.done: list[Message] = []
        self.is_log = False
        self.unmarked: list[Message] = []
        self._open: Message | None = None
        self._gap: str | None = None  # in a row of the table of models: what stands before the cell's next line
        self._in_traceback = False

    def close(self) -> None:
        if self._open and self._open.is_certain:
            self.done.append(self._open)
        elif self._open and len(self.unmarked) <= limits.LOG_ERRORS:
            self.unmarked.append(self._open)
        self._open, self._gap, self._in_traceback = None, None, False

    def read(self, line: str) -> None:
        if header := _HEADER.search(line):
            self._read_entry(header[1] or header[2], line[header.end() :])
        elif line.rstrip().endswith(" |") and (row := _ROW.search(line)):
            self._read_row(row[1].strip(), row[2], row[3])
        elif replies := ["".join(groups) for groups in _REPLY.findall(line)]:
            self.close()
            self.done += [Message(_unescaped(reply)) for reply in replies if reply]
        elif self._open and self._gap is None and self._continues(self._open.text, line):
            self._extend(self._open, "\n" + line)
        elif _UNHEADED.search(line):
            self._start(Message(_unescaped(line) if "\\n" in line else line))
        elif self.is_log or not any(map(str.isalpha, line)):
            self.close()
        else:
            self._start(Message(line, is_certain=False))

    def _read_entry(self, level: str, text: str) -> None:
        self.is_log = True
        self.close()
        if level in "EF" or _QUIET_FAILURE.match(text):
            if quoted := _QUOTED.fullmatch(text):
                self.done.append(Message(_unescaped(quoted[1])))
            else:
                self._start(Message(text))

    def _read_row(self, model: str, version: str, cell: str) -> None:
        """The server cuts a long cell anywhere, so a line that fills its cell runs on into the next."""
        self.is_log = True
        piece, gap = (cell, "") if not cell.endswith("  ") else (cell.rstrip(), "\n")
        if self._open and self._gap is not None and not version and not cell.startswith("UNAVAILABLE: "):
            name = f"{self._open.model}{model}"[: limits.LOG_MESSAGE_CHARACTERS]
            self._extend(self._open._replace(model=name), self._gap + piece)
        elif cell.startswith("UNAVAILABLE: ") and cell.strip() != "UNAVAILABLE: unloaded":
            self._start(Message(piece, model))
        else:
            self.close()
            return
        self._gap = gap

    def _continues(self, text: str, line: str) -> bool:
        """Other lines between two entries are what a model or a library printed."""
        if self._in_traceback:
            self._in_traceback = not re.match(_EXCEPTION, line)
            return True
        self._in_traceback = line.startswith("Traceback of TorchScript")
        is_detail = line.startswith((" ", "\t", "At:", "frame #", "Exception raised from", "Position:", "Declaration:"))
        return is_detail or self._in_traceback or text.rstrip().endswith(":")

    def _start(self, message: Message) -> None:
        self.close()
        self._open = message

    def _extend(self, message: Message, more: str) -> None:
        if len(message.text) < limits.LOG_MESSAGE_CHARACTERS:
            self._open = message._replace(text=message.text + more)
