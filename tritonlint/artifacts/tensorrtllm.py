"""Reads the config.json that trtllm-build writes beside its engines. Source: gptJsonConfig.cpp of TensorRT-LLM."""

from math import prod
from typing import NamedTuple

from tritonlint.artifacts.jsonfile import JsonFile
from tritonlint.errors import Unreadable
from tritonlint.storage.places import Place


class Build(NamedTuple):
    """`ranks` is None for an old engine, whose files are named after the model."""

    ranks: int | None
    beam_width: int | None
    beam_width_place: Place


def read_build(config: JsonFile) -> Build:
    section = next((name for name in ("build_config", "builder_config") if name in config.root), None)
    if section is None:
        help = "build engines from the checkpoint with trtllm-build, and name its output directory"
        raise Unreadable(f"{config.file.name} has no build_config, so it describes a checkpoint and no engine", help)
    sizes = [config.get("pretrained_config", "mapping", key) or 1 for key in ("tp_size", "pp_size", "cp_size")]
    numbered = section == "build_config" and all(type(size) is int and 0 < size < 2**16 for size in sizes)
    width = config.get(section, "max_beam_width")
    return Build(
        prod(sizes) if numbered else None,
        width if type(width) is int else None,
        config.entry(section, "max_beam_width"),
    )
