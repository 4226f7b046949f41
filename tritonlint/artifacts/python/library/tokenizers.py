"""The tokenizers of transformers. Without return_tensors they give lists, and one text gives no batch axis."""

from tritonlint.artifacts.python.library.arrays import ArrayValue
from tritonlint.artifacts.python.library.elements import DECODE_IT, Element, Garbled
from tritonlint.artifacts.python.library.sizes import axis_of
from tritonlint.artifacts.python.machine.containers import Items, Table
from tritonlint.artifacts.python.machine.scalars import NONE, TEXT, Scalar, const, literal
from tritonlint.artifacts.python.machine.values import (
    ANY,
    UNSET,
    Arguments,
    Contents,
    Context,
    Known,
    Member,
    Slots,
    Value,
    if_set,
    join,
)
from tritonlint.tensors.array import Array
from tritonlint.tensors.dialects import NUMPY, TORCH
from tritonlint.tensors.dtypes import INT64
from tritonlint.wording import quote

_CHANGE_THE_ROWS = {"return_overflowing_tokens", "is_split_into_words"}
_TRUNCATING = (const(True), const("longest_first"))


class Tokenizer(Known):
    def attribute(self, run: Context, name: str) -> Value:
        return Member(self, name) if name in ("encode", "encode_plus", "batch_encode_plus", "decode") else ANY

    def method(self, run: Context, name: str, arguments: Arguments) -> Value:
        if name == "decode":
            return TEXT
        if name != "encode":
            return self.call(run, arguments)
        return _ids(run, arguments, is_single=True)

    def call(self, run: Context, arguments: Arguments) -> Value:
        ids = _ids(run, arguments)
        if ids is ANY:
            return ANY
        others = {name: join(UNSET, _ids(run, arguments)) for name in ("attention_mask", "token_type_ids")}
        return Encoding({"input_ids": ids, **others})


def _ids(run: Context, arguments: Arguments, is_single: bool = False) -> Value:
    given, kind = arguments.need(0, "text"), arguments.get(None, "return_tensors") or NONE
    texts = given.members(run) if isinstance(given, Items) else Contents((given,))
    for text in texts.items:
        if isinstance(text, Garbled):
            text.escape(run)
        elif isinstance(text, Element) and text.typed_by and text.type is bytes:
            message = f"the elements of input {quote(text.typed_by.name)} are bytes, and a tokenizer takes text"
            run.value_fault(message, DECODE_IT)
    is_plain = not (arguments.open or _CHANGE_THE_ROWS & arguments.keywords.keys())
    is_single = is_plain and (is_single or isinstance(given, Scalar))
    is_batch = is_plain and isinstance(given, Items)
    rows = const(1) if is_single else (const(len(texts.items)) if texts.exact else texts.count) if is_batch else None
    length = _length(arguments)
    if dialect := {"pt": TORCH, "np": NUMPY}.get(literal(kind, str) or ""):
        tensor = Array(INT64, (axis_of(rows), axis_of(length)), True)
        return ArrayValue(dialect, tensor, dtype_evidence="a tokenizer gives int64")
    if kind != NONE:
        return ANY
    row = Items.of(Contents((Scalar(int),), False, length))
    return row if is_single else Items.of(Contents((row if is_batch else ANY,), False, rows))


def _length(arguments: Arguments) -> Value | None:
    """The number of tokens, where every text is both padded and cut to it."""
    length = arguments.get(None, "max_length")
    is_fixed = (
        arguments.get(None, "padding") == const("max_length") and arguments.get(None, "truncation") in _TRUNCATING
    )
    is_fixed &= literal(length, int) is not None
    return length if is_fixed and not arguments.get(None, "pad_to_multiple_of") else None


class Encoding(Table):
    """A BatchEncoding. Which keys it has depends on the tokenizer."""

    def __init__(self, entries: Slots | None = None) -> None:
        super().__init__({**(entries or {}), ANY: ANY})

    def attribute(self, run: Context, name: str) -> Value:
        return if_set(self.entries.get(name) or Member(self, name))

    def item(self, run: Context, key: Value) -> Value:
        return if_set(self.entries.get(literal(key, str), ANY))

    def method(self, run: Context, name: str, arguments: Arguments) -> Value:
        return self if name == "to" else super().method(run, name, arguments)
