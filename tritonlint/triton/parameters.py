"""The kinds of value that backends parse out of their string parameters.

Source: ParseBoolValue, ParseIntValue and their kin in backend_common.cc of triton-inference-server/backend.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tritonlint.wording import series


class ValueKind(NamedTuple):
    """`pattern` must match the whole value. `synonyms` maps lower-case slips to what they mean."""

    description: str
    pattern: str
    synonyms: Mapping[str, str] = {}

    def accepts(self, value: str) -> bool:
        return re.fullmatch(self.pattern, value, re.DOTALL) is not None


def one_of(*values: str) -> ValueKind:
    description = series(values, "or", len(values))
    return ValueKind(description, "|".join(map(re.escape, values)), {value.lower(): value for value in values})


def known_in(tag: str, by_release: Mapping[str, Mapping[str, ValueKind]]) -> dict[str, ValueKind]:
    """The options that a release has, of those listed under the releases that brought them."""
    return {key: kind for since, added in by_release.items() if tag >= since for key, kind in added.items()}


TEXT = ValueKind("any text", ".*")
# std::stoi reads a leading number and ignores what follows.
INTEGER = ValueKind("a whole number", r"\s*[-+]?[0-9].*")
BOOLEAN = ValueKind(
    "true or false",
    "(?i)true|false|on|off|0|1",
    {"yes": "true", "y": "true", "enabled": "true", "no": "false", "n": "false", "disabled": "false"},
)

# Read by the core, whatever the backend.
CORE_PARAMETERS = {"TRITON_BATCH_STRATEGY_PATH": TEXT}

# A key with one of these words describes the model to clients, which get the parameters with its config.
DESCRIPTIVE_WORDS = frozenset(
    """about author categories classes commit contact description labels licence license maintainer meta metadata names
    owner tags""".split()
)

# The backends in which a parameter that does not parse gives way to its default, with the keys that have none.
WITHOUT_DEFAULT = {"tensorrtllm": ("gpt_model_type", "gpt_model_path")}

# ONNX Runtime's own names for options that the backend spells otherwise.
RUNTIME_NAMES = {
    "intra_op_num_threads": "intra_op_thread_count",
    "inter_op_num_threads": "inter_op_thread_count",
    "enable_cpu_mem_arena": "enable_mem_arena",
    "trt_fp16_enable": "precision_mode",
    "trt_int8_enable": "precision_mode",
    "trt_max_workspace_size": "max_workspace_size_bytes",
}
