"""Turns an AOT Inductor package into a Signature, from the call specification in its generated code.

A tensor is named by its place in the call, as the backend names it: ARGS[0], ARGS[1][key], RESULT, RESULT[0].
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tritonlint import limits
from tritonlint.artifacts.torchscript.archive import open_package
from tritonlint.errors import NotChecked, Unreadable
from tritonlint.storage.files import File
from tritonlint.tensors.dtypes import DTYPES
from tritonlint.tensors.signature import Evidence, Signature, Tensor, Trait

COMPILED = Trait("compiled")
KEYWORD_PREFIX = "KWARGS"
_HEAD_BYTES = 16 * limits.MIB  # a library has its strings before its weights
_TUPLE, _LIST, _DICT = "builtins.tuple", "builtins.list", "builtins.dict"
_SPECIFICATION = re.compile(rb'\[1, \{"type": [ -~]*\}\]')
_CHECKED_TYPE = re.compile(rb"void check_input_(\d{1,6})\([^}]{0,1000}?_expected_dtype = aoti_torch_dtype_(\w+)\(")
_CHECK = re.compile(rb"void check_input_(\d{1,6})\((.{0,50000}?)\n\}", re.DOTALL)
_CHECKED_AXIS = re.compile(rb"if \((?:(\d{1,18}) != )?\w+_(size|stride)\[(\d\d?)\]")
_TRITON_TYPES = {dtype.name.encode(): dtype.triton for dtype in DTYPES if dtype.storage}


def read_package(file: File) -> Signature:
    with open_package(file) as archive:
        members = [member for member in archive.members if "aotinductor/model/" in member]
        sources = [m for m in members if m.endswith("wrapper.cpp")] or [m for m in members if m.endswith(".so")]
        code = archive.head(sources[0], _HEAD_BYTES) if len(sources) == 1 else b""
    try:
        trees = [json.loads(text)[1] for text in set(_SPECIFICATION.findall(code))]
        (call,), (result,) = ([tree for tree in trees if _is_call(tree) == wanted] for wanted in (True, False))
        positional, keywords = call["children_spec"]
        inputs = [*_names("ARGS", positional, file), *(KEYWORD_PREFIX + key for key, _ in _items(keywords, file))]
        outputs = list(_names("RESULT", result, file))
        is_flat = len(list(_names("", keywords, file))) == max(len(keywords["children_spec"]), 1)
    except (ValueError, LookupError, TypeError, RecursionError):
        raise NotChecked(f"{file.name} does not show its call specification") from None
    if not is_flat or not positional["children_spec"] or len(inputs) + len(outputs) > limits.TORCHSCRIPT_TENSORS:
        raise NotChecked(f"tritonlint cannot tell how the backend names the arguments of {file.name}")
    types = {int(index): _TRITON_TYPES.get(name) for index, name in _CHECKED_TYPE.findall(code)}
    evidence = Evidence("it was compiled for that type, and reads any other as garbage")
    typed = [
        Tensor(name, (dtype,), dtype_evidence=evidence) if (dtype := types.get(index)) else Tensor(name)
        for index, name in enumerate(inputs)
    ]
    for index, check in _CHECK.findall(code):
        if int(index) < len(typed):
            typed[int(index)] = replace(typed[int(index)], shape=_checked_shape(check))
    return Signature(tuple(typed), tuple(map(Tensor, outputs)), traits=(COMPILED,))


def _checked_shape(check: bytes) -> tuple[int | None, ...] | None:
    """Every axis has a check of its size or of its stride, which runs only if the server's environment asks for it."""
    found = _CHECKED_AXIS.findall(check)
    sizes = {int(axis): int(size) for size, kind, axis in found if size and kind == b"size"}
    return tuple(map(sizes.get, range(max((int(axis) + 1 for *_, axis in found), default=0)))) or None


def _is_call(tree: Any) -> bool:
    return [tree["type"], *(child["type"] for child in tree["children_spec"])] == [_TUPLE, _TUPLE, _DICT]


def _items(tree: Any, file: File) -> Iterator[tuple[str, Any]]:
    kind, children = tree["type"], tree["children_spec"]
    if kind not in (None, _TUPLE, _LIST, _DICT):
        raise Unreadable(
            f"the model in {file.name} takes or returns a {str(kind)[:80]}, which the backend cannot unpack",
            "wrap it in a module that takes and returns only tensors, tuples, lists and dicts, and compile that",
        )
    keys = json.loads(tree["context"]) if kind == _DICT else range(len(children))
    return zip(map(str, keys), children, strict=True)


def _names(name: str, tree: Any, file: File) -> Iterator[str]:
    items = list(_items(tree, file))
    if not items:
        yield name
    for key, child in items:
        yield from _names(f"{name}[{key}]", child, file)
