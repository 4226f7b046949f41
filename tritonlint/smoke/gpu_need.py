"""Whether a model that failed on a machine without a GPU only asked for one."""

import ast
import re
from contextlib import suppress

from tritonlint.artifacts.python_source import InvalidSyntax, PythonFile
from tritonlint.errors import NotChecked, Unreadable
from tritonlint.repository.model import Model
from tritonlint.smoke.judge import blamed_line

# Whole words only, since names and paths often have "gpu" in them.
_NAMES_THE_GPU = (
    r"(?i)(?<![\w/-])(?:gpus?|(?:lib)?cuda|cudnn|cuda[a-z]*error)(?![\w/-])"
    r"|not implemented for '(?:Half|BFloat16)'|from the 'CPU' backend"
)
_SLIPS = r"AttributeError|NameError"  # as in: 'numpy.ndarray' object has no attribute 'cuda'


def asks_for_a_gpu(model: Model, message: str) -> bool:
    if re.search(_SLIPS, message):
        return False
    return bool(re.search(_NAMES_THE_GPU, message) or re.search("(?i)cuda|gpu", _own_check(model, message)))


def _own_check(model: Model, message: str) -> str:
    """The condition of the assert that failed, or of the `if` directly around the raise."""
    place = blamed_line([model], message)
    if place is None or place.source is None:
        return ""
    line = place.source.position(place.start)[0]

    def is_here(node: ast.stmt) -> bool:
        return node.lineno <= line <= (node.end_lineno or node.lineno)

    with suppress(Unreadable, InvalidSyntax, NotChecked):
        for node in ast.walk(PythonFile(place.file).tree):
            if isinstance(node, ast.Assert) and is_here(node):
                return ast.unparse(node.test)
            if isinstance(node, ast.If) and any(
                isinstance(each, ast.Raise) and is_here(each) for each in (*node.body, *node.orelse)
            ):
                return ast.unparse(node.test)
    return ""
