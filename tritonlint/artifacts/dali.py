"""Reads the inputs of a DALI pipeline that is written in Python, without running it."""

import ast
import sys

from tritonlint.artifacts.python_source import InvalidSyntax, PythonFile
from tritonlint.errors import Unreadable
from tritonlint.storage.files import File
from tritonlint.tensors.dtypes import DTYPES
from tritonlint.tensors.signature import Evidence, Signature, Tensor

_MARK = "autoserialize"
_SOURCES = ("external_source", "ExternalSource")
_NEUTRAL_PACKAGES = sys.stdlib_module_names | {"numpy", "nvidia"}  # importing these brings in no part of a pipeline
_TYPES = {dtype.dali: dtype.triton for dtype in DTYPES if dtype.dali}


def read_pipeline(file: File) -> Signature:
    """Outputs go by position under any name, so only inputs are given."""
    nodes = list(ast.walk(_parse(file)))
    marked = [
        node for node in nodes if isinstance(node, ast.FunctionDef) and _MARK in map(_last_name, node.decorator_list)
    ]
    self_contained = all(package in _NEUTRAL_PACKAGES for node in nodes for package in _imported_packages(node))
    if not marked and self_contained and not any(_last_name(node) == _MARK for node in nodes):
        raise Unreadable(
            f"{file.name} has no pipeline under @autoserialize", "put @autoserialize above its @pipeline_def"
        )
    module = nodes[0]
    assert isinstance(module, ast.Module)
    if len({function.name for function in marked if function in module.body}) > 1:
        raise Unreadable(f"{file.name} has several pipelines under @autoserialize", "keep the decorator on one of them")
    calls = [node for node in nodes if isinstance(node, ast.Call) and _is_source(node.func)]
    inputs = {tensor.name: tensor for tensor in map(_input, calls)}
    if len(inputs) < len(calls):  # branches may define one input in different ways
        inputs = {name: Tensor(name) for name in inputs}
    all_seen = sum(map(_is_source, nodes)) == len(calls) and None not in inputs
    named = tuple(tensor for tensor in inputs.values() if tensor.name)
    return Signature(
        named, all_inputs=bool(named) and self_contained and all_seen and not _renames_source(nodes), all_outputs=False
    )


def _parse(file: File) -> ast.Module:
    try:
        return PythonFile(file).tree
    except InvalidSyntax as error:
        raise Unreadable(
            f"{file.name} is not valid Python: {error.reason} (line {error.line})", "correct the syntax"
        ) from error


def _last_name(node: ast.AST | None) -> str | None:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else None


def _imported_packages(node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        return ["" if node.level else (node.module or "").partition(".")[0]]
    return [alias.name.partition(".")[0] for alias in node.names] if isinstance(node, ast.Import) else []


def _is_source(node: ast.AST) -> bool:
    """Whether this names external_source, or an operator such as fn.inputs.video."""
    return _last_name(node) in _SOURCES or (isinstance(node, ast.Attribute) and _last_name(node.value) == "inputs")


def _renames_source(nodes: list[ast.AST]) -> bool:
    aliases = [node for node in nodes if isinstance(node, ast.alias) and node.asname]
    return any(alias.name.rpartition(".")[2] in (*_SOURCES, "inputs") for alias in aliases)


def _input(call: ast.Call) -> Tensor:
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    name, dtype, rank = (keywords.get(key) for key in ("name", "dtype", "ndim"))
    if not isinstance(name, ast.Constant) or not isinstance(name.value, str):
        return Tensor(None)
    known = _TYPES.get(dtype.attr) if isinstance(dtype, ast.Attribute) else None
    axes = rank.value if isinstance(rank, ast.Constant) and type(rank.value) is int and 0 < rank.value < 16 else None
    return Tensor(
        name.value,
        (known,) if known else (),
        ("batch", *[None] * axes) if axes else None,
        dtype_evidence=Evidence(f"dtype on line {call.lineno}"),
        shape_evidence=Evidence(f"ndim on line {call.lineno}"),
    )
