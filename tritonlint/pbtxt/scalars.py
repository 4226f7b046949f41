"""Reads the value of a scalar field, and works out what a wrong one meant."""

import json
import re
from contextlib import suppress

from tritonlint.pbtxt.schema import Field, Scalar
from tritonlint.wording import nearest, quote, series

_BOOLEANS = {"true": True, "True": True, "t": True, "1": True, "false": False, "False": False, "f": False, "0": False}
_BOOLEAN_WORDS = {"true": "true", "yes": "true", "on": "true", "false": "false", "no": "false", "off": "false"}
_INTEGER = re.compile(r"-?(?:0[xX][0-9A-Fa-f]{1,32}|0[0-7]{0,32}|[1-9][0-9]{0,32})")
_REAL = r"(?i)-?(?:(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?f?|inf|infinity|nan)"
_ESCAPE = (
    rb"\\(?:([0-7]{1,3})|[xX]([0-9A-Fa-f]{1,2})|((?:u[0-9A-Fa-f]{4})(?:\\u[0-9A-Fa-f]{4})*|U00[01][0-9A-Fa-f]{5})|(.))"
)
_SIMPLE_ESCAPES = dict(zip(b"abfnrtv\\?'\"", b"\a\b\f\n\r\t\v\\?'\"", strict=True))
# How NumPy, PyTorch, ONNX and Triton's own clients spell the values of enums.
_SYNONYMS = {
    "FLOAT": "FP32",
    "FLOAT32": "FP32",
    "FLOAT16": "FP16",
    "HALF": "FP16",
    "FLOAT64": "FP64",
    "DOUBLE": "FP64",
    "BFLOAT16": "BF16",
    "LONG": "INT64",
    "BYTES": "STRING",
    "STR": "STRING",
    "BOOLEAN": "BOOL",
    "CUDA": "GPU",
}


class BadValue(Exception):
    """A value that the server refuses. `meant` is the text that it most likely stands for."""

    def __init__(self, message: str, help: str = "", meant: str | None = None, certain: bool = True) -> None:
        super().__init__(message)
        self.message = message
        self.help = help or f"write {meant}"
        self.meant = meant
        self.certain = certain


def read_string(literals: list[str]) -> str:
    """Join adjacent string literals, given with their quotes."""
    if not any("\\" in literal for literal in literals):
        return "".join(literal[1:-1] for literal in literals)
    parts = (re.sub(_ESCAPE, _unescape, literal[1:-1].encode("utf-8", "surrogateescape")) for literal in literals)
    return b"".join(parts).decode("utf-8", "surrogateescape")


def _unescape(match: re.Match[bytes]) -> bytes:
    octal, hexadecimal, unicode, simple = match.groups()
    if octal or hexadecimal:
        return bytes([int(octal, 8) & 0xFF if octal else int(hexadecimal, 16)])
    if unicode and unicode.startswith(b"u"):  # JSON joins surrogate pairs as protobuf does
        return str(json.loads(b'"\\' + unicode + b'"')).encode("utf-8", "surrogatepass")
    if unicode:
        code = int(unicode[1:], 16)
        return chr(code).encode("utf-8", "surrogatepass") if code <= 0x10FFFF else match.group()
    if simple[0] not in _SIMPLE_ESCAPES:
        escape = match.group().decode("utf-8", "replace")
        raise BadValue(f"{escape} is not an escape that protobuf knows", f"double the backslash: \\{escape}")
    return bytes([_SIMPLE_ESCAPES[simple[0]]])


def string_literal(text: str) -> str:
    """`text` as a literal that reads back the same."""
    escaped = re.sub(r'[\\"]', r"\\\g<0>", text)
    return '"' + re.sub(r"[\x00-\x1f\x7f]", lambda match: f"\\{ord(match.group()):03o}", escaped) + '"'


def read_bare(field: Field, text: str) -> Scalar:
    """The value of unquoted `text` for `field`."""
    if field.kind == "enum" and text in field.enum:
        return text
    if field.kind in ("integer", "enum") and _INTEGER.fullmatch(text):
        return _in_range(field, text)
    if field.kind == "bool" and text in _BOOLEANS:
        return _BOOLEANS[text]
    if field.kind == "real" and re.fullmatch(_REAL, text):
        return float(text if text[-3:].lower() == "inf" else text.rstrip("fF"))
    raise _diagnose(field, text)


def refuse_quoted(field: Field, text: str) -> BadValue:
    try:
        read_bare(field, text)
    except BadValue as error:
        return error
    return BadValue(f"{field.name} takes its value without quotes", meant=text)


def is_octal(text: str) -> bool:
    """Whether a leading zero gives `text` another value than it seems to have."""
    return _has_leading_zero(text) and int(text, 8) != int(text)


def _has_leading_zero(text: str) -> bool:
    return text.startswith(("0", "-0")) and text.lstrip("-").isdigit()


def _in_range(field: Field, text: str) -> Scalar:
    number = int(text, 8) if _has_leading_zero(text) else int(text, 0)
    if field.kind == "enum":
        for name, value in field.enum.items():
            if value == number:
                return name
        raise BadValue(f"{field.name} has no value number {text}", f"write {_choices(field)}")
    if number not in field.bounds or (text[0] == "-" and field.bounds.start == 0):
        bound = f"at most {field.bounds[-1]}" if number > 0 else f"at least {field.bounds.start}"
        help = f"write a {'smaller' if number > 0 else 'larger'} number: the field holds {bound}"
        raise BadValue(f"{text} is out of range for {field.name}", help)
    return number


def _diagnose(field: Field, text: str) -> BadValue:
    if field.kind == "string":
        return BadValue(f"{field.name} takes a string, which needs quotes", meant=string_literal(text))
    if field.kind == "enum":
        return _diagnose_enum(field, text)
    if field.kind == "bool":
        meant = _BOOLEAN_WORDS.get(text.lower())
        return BadValue(f"{quote(text)} is not a boolean", f"write {meant or 'true or false'}", meant)
    if field.kind == "integer":
        if field.name in ("dims", "shape") and (text.isidentifier() or text in "?*"):
            help = "-1 is any size; leave the batch axis out if max_batch_size is above 0"
            return BadValue(f"{field.name} takes numbers, not {text[:40]}", help)
        with suppress(ValueError, OverflowError):
            if (number := float(text)) == int(number) and abs(number) < 2**53:
                cause = "a leading zero makes it octal" if text.isdigit() else "only digits are allowed"
                return BadValue(f"{text} is not a valid integer: {cause}", meant=str(int(number)))
    noun = "a whole number" if field.kind == "integer" else "a decimal number"
    return BadValue(f"{field.name} takes {noun}, not {quote(text)}", f"write {noun}")


def _diagnose_enum(field: Field, text: str) -> BadValue:
    word = text.upper()
    stem = word.partition("_")[2] or word
    endings = {"_" + _SYNONYMS.get(part, part) for part in (word, stem)}
    exact = [name for name in field.enum if name == word or name.endswith(tuple(endings))]
    same_size = [name for name in field.enum if re.findall(r"\d+", name) == re.findall(r"\d+", text)]
    meant = exact[0] if len(exact) == 1 else nearest(text, same_size, 0.8)
    help = f"write {meant or _choices(field)}"
    return BadValue(f"{quote(text)} is not a value of {field.name}", help, meant, certain=len(exact) == 1)


def _choices(field: Field) -> str:
    return series((name for name in field.enum if not name.endswith("_INVALID")), "or", 20)
