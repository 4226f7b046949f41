"""The model.py that the backend's Python runtime imports in place of TorchScript."""

import ast

from tritonlint import limits
from tritonlint.artifacts.python_source import parse_python
from tritonlint.artifacts.torchscript.program import dotted_name
from tritonlint.errors import Unreadable
from tritonlint.storage.files import File

_WITHOUT_MODULES = ("typing", "pathlib", "collections", "dataclasses", "__future__")


def check_module_source(file: File) -> None:
    """Raises Unreadable if the file certainly gives no name to a subclass of torch.nn.Module."""
    try:
        tree = parse_python(file.read(limits.PYTHON_BYTES), file.name)
    except SyntaxError:  # the server's Python may be newer than this one
        return
    if any(map(_may_name_a_module, tree.body)):
        return
    is_python_model = any(isinstance(node, ast.ClassDef) and node.name == "TritonPythonModel" for node in tree.body)
    raise Unreadable(
        f"{file.name} defines no subclass of torch.nn.Module, which the PyTorch backend's Python runtime needs",
        'for a TritonPythonModel, write backend: "python" and remove runtime'
        if is_python_model
        else "define one there, whose constructor needs no arguments",
    )


def _may_name_a_module(node: ast.stmt) -> bool:
    match node:
        case ast.ClassDef():
            return bool(node.decorator_list) or any(dotted_name(base) != "object" for base in node.bases)
        case ast.ImportFrom():
            return node.module not in _WITHOUT_MODULES
        case ast.Import() | ast.FunctionDef() | ast.Expr(value=ast.Constant()) | ast.Assign(value=ast.Constant()):
            return False
    return True
