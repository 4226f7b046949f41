"""A directory that `save_pretrained` wrote. Everything is read on first use, and damage is kept, not raised."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from tritonlint import limits
from tritonlint.artifacts.huggingface.config import CheckpointConfig
from tritonlint.artifacts.huggingface.hub import find_snapshot
from tritonlint.artifacts.huggingface.weights import Weight, read_safetensors
from tritonlint.artifacts.jsonfile import JsonFile
from tritonlint.artifacts.pointers import Pointer, find_pointer
from tritonlint.errors import OverLimit, Unreadable
from tritonlint.storage.files import File

# In the order in which transformers looks for them.
_ENTRY_NAMES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pt", ".pth", ".gguf", ".h5", ".msgpack", ".onnx", ".index.json", ".dvc")
_TOKENIZER_SUFFIXES = (".model", ".tiktoken", ".spm", "tekken.json")
_TORCH_DTYPES = {"F16": "float16", "BF16": "bfloat16", "F32": "float32", "F64": "float64"}


class Checkpoint:
    """`overrides` go over config.json. `hub_id` marks a cached copy, which a server would fetch for itself."""

    def __init__(self, directory: File, overrides: Mapping[str, Any] | None = None, hub_id: str | None = None) -> None:
        self.directory = directory
        self.config_file = directory / "config.json"
        self.hub_id = hub_id
        self._overrides = overrides

    @classmethod
    def from_hub(
        cls, hub_id: str, revision: str = "main", overrides: Mapping[str, Any] | None = None, cache: File | None = None
    ) -> Checkpoint | None:
        """The copy in the local hub cache, if there is one."""
        snapshot = find_snapshot(hub_id, revision, cache)
        return cls(snapshot, overrides, hub_id) if snapshot else None

    @cached_property
    def config_reading(self) -> CheckpointConfig | Pointer | Unreadable | None:
        """None if there is no config.json."""
        json = read_json(self.config_file)
        return CheckpointConfig(json, self._overrides) if isinstance(json, JsonFile) else json

    @property
    def config(self) -> CheckpointConfig | None:
        return self.config_reading if isinstance(self.config_reading, CheckpointConfig) else None

    @property
    def is_adapter(self) -> bool:
        """Whether this is a PEFT adapter, whose base model lies elsewhere."""
        return (self.directory / "adapter_config.json").exists

    @property
    def has_weights(self) -> bool:
        """Whether any file may hold weights, for whichever loader."""
        names = (child.name for child in self.directory.children() if child.name != "training_args.bin")
        return self.entry is not None or any(name.endswith(_WEIGHT_SUFFIXES) for name in names)

    @property
    def has_tokenizer(self) -> bool:
        names = (child.name for child in self.directory.children())
        return any("tokenizer" in name or "vocab" in name or name.endswith(_TOKENIZER_SUFFIXES) for name in names)

    @cached_property
    def entry(self) -> File | None:
        """The weights, or the index of their shards, that transformers opens by default."""
        files = (self.directory / name for name in _ENTRY_NAMES)
        return next((file for file in files if file.exists or find_pointer(file)), None)

    @cached_property
    def shards(self) -> dict[File, list[Weight] | Pointer | Unreadable | None]:
        """What came of opening each file of weights: None if it is absent, and no weights if it is a pickle."""
        if self.entry is None:
            return {}
        if not self.entry.name.endswith(".json"):
            return {self.entry: _read_shard(self.entry)}
        index = read_json(self.entry)
        if not isinstance(index, JsonFile):
            return {self.entry: index}
        names = index.get("weight_map")
        if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
            return {self.entry: Unreadable(f"{self.entry.name} has no weight_map from tensor names to file names")}
        files = sorted(set(names.values()))
        if len(files) > limits.SHARDS:
            return {self.entry: OverLimit(f"{self.entry.name} is over the limit of {limits.SHARDS:,} shards")}
        return {file: _read_shard(file) for file in (self.directory / name for name in files)}

    @cached_property
    def weights(self) -> dict[str, Weight]:
        """The weights of every shard that could be read."""
        return {weight.name: weight for shard in self.shards.values() if isinstance(shard, list) for weight in shard}

    @property
    def has_all_weights(self) -> bool:
        """Whether `weights` is known to be complete."""
        return bool(self.shards) and all(isinstance(shard, list) and shard for shard in self.shards.values())

    def weights_named(self, *endings: str) -> list[Weight]:
        """The weights with one of these names, under any prefix."""
        suffixes = tuple(f".{ending}" for ending in endings)
        return [weight for name, weight in self.weights.items() if f".{name}".endswith(suffixes)]

    @property
    def stored_dtype(self) -> str | None:
        """What `dtype="auto"` loads: the type in config.json, else the one floating type of the weights."""
        if self.config and self.config.dtype:
            return self.config.dtype.value
        dtypes = {_TORCH_DTYPES[weight.dtype] for weight in self.weights.values() if weight.dtype in _TORCH_DTYPES}
        return dtypes.pop() if len(dtypes) == 1 else None


def read_json(file: File) -> JsonFile | Pointer | Unreadable | None:
    """None if the file is absent."""
    try:
        return find_pointer(file) or (JsonFile(file) if file.exists else None)
    except Unreadable as damage:
        return damage


def _read_shard(file: File) -> list[Weight] | Pointer | Unreadable | None:
    if (pointer := find_pointer(file)) or not file.exists:
        return pointer
    try:
        if file.name.endswith(".safetensors"):
            return read_safetensors(file)
        return [] if file.head(1) else Unreadable(f"{file.name} is empty")
    except Unreadable as damage:
        return damage
