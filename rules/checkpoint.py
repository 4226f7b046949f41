"""The rule under which each backend reports on the Hugging Face checkpoints that it loads."""

from __future__ import annotations

from tritonlint.problems import Problems
from tritonlint.registry import special_rule


@special_rule("checkpoint-integrity")
def checkpoint_integrity() -> Problems:
    """A Hugging Face checkpoint is incomplete or damaged, or its `config.json` does not describe its weights.

    A checkpoint is checked where `model.py` or vLLM's `model.json` names a directory that tritonlint can see: beside
    the model, or through `--path-map`. Only the headers of the weights are read.

    Server says:
        Error while deserializing header
        size mismatch for
        Error no file named

    Given:
        backend: "vllm"
        instance_group [ { kind: KIND_MODEL } ]
        ==> 1/model.json
        {"model": "/weights"}
        ==> 1/llm/config.json (like hf/qwen/config.json)
        ==> 1/llm/tokenizer.json (like hf/qwen/tokenizer.json)
    Flags:
        --path-map /weights=models/example/1/llm
    Bad:
        ==> 1/llm/model.safetensors (like hf/bert/truncated.safetensors)
    Good:
        ==> 1/llm/model.safetensors (like hf/qwen/model.safetensors)
    """
    yield from ()
