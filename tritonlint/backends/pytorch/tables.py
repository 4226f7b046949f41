"""What the PyTorch backend accepts, and how it finds each tensor's place in forward().

Source: src/ of triton-inference-server/pytorch_backend, on its branches up to r26.05; for the Python runtime's
file name, AutoCompleteBackendFields in triton-inference-server/core.
"""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from tritonlint.errors import Unknown
from tritonlint.pbtxt.tree import Node
from tritonlint.triton.parameters import BOOLEAN, INTEGER, ValueKind
from tritonlint.triton.ports import Port, input_ports, output_ports

AOTI_PLATFORM = "torch_aoti"
PYTHON_RUNTIME = "model.py"
PLAIN_NAMES_SINCE = "22.06"
AOTI_SINCE = "26.03"
AOTI_INFERRED_SINCE = "26.04"
AOTI_NAMES_SINCE = "26.05"  # from the call specification
AOTI_LAST_READ = "26.05"  # what looks like a passing gap of that loader is not held against later releases
RUNTIME_PREFERS_WEIGHTS_SINCE = "26.04"

# The types that the backend lacks, each with one that it has and that holds the same values.
SUBSTITUTE_TYPES = {
    "TYPE_UINT16": "TYPE_INT32",
    "TYPE_UINT32": "TYPE_INT64",
    "TYPE_UINT64": "TYPE_INT64",
    "TYPE_BF16": "TYPE_FP32",
}
OPERATOR_NAMESPACES = frozenset(
    (
        "aten prim prims quantized _quantized prepacked mkl mkldnn mkldnn_prepacked onednn profiler sparse torchvision"
    ).split()
)

_ALWAYS = ("", "99.99")
# Each parameter's kind, with the first and last release that read it.
TORCHSCRIPT_PARAMETERS = {
    "INFERENCE_MODE": (BOOLEAN, _ALWAYS),
    "DISABLE_OPTIMIZED_EXECUTION": (BOOLEAN, _ALWAYS),
    "INTRA_OP_THREAD_COUNT": (INTEGER, ("24.05", "99.99")),
    "INTER_OP_THREAD_COUNT": (INTEGER, ("24.05", "99.99")),
    "ENABLE_WEIGHT_SHARING": (BOOLEAN, ("22.04", "99.99")),
    "ENABLE_CACHE_CLEANING": (BOOLEAN, ("22.07", "99.99")),
    "DISABLE_CUDNN": (BOOLEAN, ("24.06", "99.99")),
    "ENABLE_JIT_EXECUTOR": (BOOLEAN, _ALWAYS),
    "ENABLE_JIT_PROFILING": (BOOLEAN, _ALWAYS),
    "ENABLE_TENSOR_FUSER": (BOOLEAN, _ALWAYS),
    "ENABLE_NVFUSER": (BOOLEAN, ("", "23.11")),
}
# What the loader of AOT Inductor packages means to read. It looks for them only in a config that has no parameters.
AOTI_KEYS = frozenset((*TORCHSCRIPT_PARAMETERS, "CACHE_CLEANING_ENABLED"))
_THREADS = ValueKind("a whole number above 0", r"\s*\+?0*[1-9][0-9_]*\s*")
RUNTIME_PARAMETERS = {
    "NUM_THREADS": _THREADS,
    "NUM_INTEROP_THREADS": _THREADS,
    "TORCH_COMPILE_OPTIONAL_PARAMETERS": ValueKind("a JSON object", r"\s*\{.*\}\s*"),
}

Convention = Literal["name", "index", "order"]


class Binding(NamedTuple):
    """The position that each tensor of one side of a config has in forward()'s arguments or results."""

    convention: Convention
    slots: list[tuple[Port, int]]


def uses_python_runtime(config: Node) -> bool:
    return config["runtime"].text == PYTHON_RUNTIME


def name_index(name: str) -> int | None:
    """The N of NAME__N. Only the first `__` counts."""
    _, delimiter, digits = name.partition("__")
    return _leading_number(digits) if delimiter and re.fullmatch("[0-9]*", digits) else None


def _leading_number(text: str) -> int:
    match = re.match("0*([0-9]{1,9})", text)
    return int(match[1]) if match else 0


def listed_ports(config: Node, side: str) -> list[Port]:
    """All the ports of a side. Raises Unknown if some may be hidden, or are at fault in a way that others report."""
    ports = list(input_ports(config) if side == "input" else output_ports(config))
    sequences = config["sequence_batching"]
    lists = [config[side], config["batch_input"], sequences["state"], sequences["control_input"]]
    names = [port.name for port in ports if port.role == side]
    repeats_an_input = side == "input" and len(set(names)) < len(names)
    if config.hidden or any(node.hidden for node in lists) or "" in names or repeats_an_input:
        raise Unknown
    return [port for port in ports if port.role == side or not uses_python_runtime(config)]


def bind(config: Node, side: str, arguments: Sequence[str | None] = ()) -> Binding:
    """One convention holds for a whole side, and only the names under `input` or `output` choose it."""
    ports = listed_ports(config, side)
    names = [port.name for port in ports if port.role == side]
    positions = {name: position for position, name in enumerate(arguments)}
    convention: Convention = "order"
    if uses_python_runtime(config):
        return Binding(convention, [(port, position) for position, port in enumerate(ports)])
    if side == "input" and all(name in positions for name in names):
        convention = "name"
    elif all(name_index(name) is not None for name in names):
        convention = "index"
    slots, next_in_order = [], 0
    for port in ports:
        if convention == "index" or port.role not in (side, "batch input"):
            position = _leading_number(port.name.partition("__")[2])
        elif convention == "name":
            position = positions.get(port.name, 0)
        else:
            position, next_in_order = next_in_order, next_in_order + 1
        slots.append((port, position))
    return Binding(convention, slots)


def unindexed(config: Node) -> list[Port]:
    """The ports that the backend refuses for not being named NAME__N: controls and, with implicit state, all."""
    ports = [*listed_ports(config, "input"), *listed_ports(config, "output")]
    has_state = any(port.role == "state input" for port in ports)
    strict = [port for port in ports if port.role == "control" or (has_state and port.role != "batch input")]
    return [port for port in strict if port.name and name_index(port.name) is None]


def stem(name: str) -> str:
    """What a name says once its prefix, index, case and punctuation are gone."""
    word = re.sub(r"__[0-9]*$", "", name[-200:]).rpartition("__")[2]
    return "".join(filter(str.isalnum, word.lower()))
