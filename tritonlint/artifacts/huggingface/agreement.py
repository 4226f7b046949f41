"""Whether a checkpoint's config.json describes its weights."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tritonlint.artifacts.huggingface import families
from tritonlint.artifacts.huggingface.checkpoint import Checkpoint
from tritonlint.artifacts.huggingface.config import CheckpointConfig, Fact
from tritonlint.artifacts.huggingface.weights import Weight

_TOKEN_TABLES = tuple(
    f"{name}.weight" for name in "embed_in embed_tokens shared tok_embeddings word_embeddings wte".split()
)
_POSITION_TABLES = ("position_embeddings.weight", "wpe.weight")
_CLASSIFIERS = ("classifier.weight", "classifier.out_proj.weight", "classifier.1.weight", "score.weight")
_LAYER = re.compile(r"(?:^|\.)(?:layers?|blocks?|h)\.(\d{1,6})\.")
_UNPACKED_DTYPES = ("F16", "BF16", "F32", "F64")


class Disagreement(NamedTuple):
    """config.json gives `stated`, where `weight` has `actual`."""

    stated: Fact[int]
    weight: Weight
    actual: int


def size_disagreements(checkpoint: Checkpoint, with_classifier: bool) -> Iterator[Disagreement]:
    """The sizes that keep the weights from loading. `with_classifier` says that the loading class has such a head."""
    config = _plain_config(checkpoint)
    if config is None:
        return
    sizes: list[tuple[Fact[int] | None, tuple[str, ...], int]] = [(config.vocabulary, _TOKEN_TABLES, 0)]
    if config.text_type not in families.PROJECTED_EMBEDDINGS:
        sizes.append((config.hidden_size, _TOKEN_TABLES, 1))
    if config.position_kind == "learned" and not config.is_multimodal:
        sizes.append((config.text_size(*families.POSITION_KEYS), _POSITION_TABLES, 0))
    if with_classifier:
        sizes.append((config.labels, _CLASSIFIERS, 0))
    for stated, names, axis in sizes:
        tables = [w for w in checkpoint.weights_named(*names) if len(w.shape) == 2 and w.dtype in _UNPACKED_DTYPES]
        if stated and tables and all(table.shape[axis] != stated.value for table in tables):
            yield Disagreement(stated, tables[0], tables[0].shape[axis])


def missing_layers(checkpoint: Checkpoint) -> tuple[Fact[int], int] | None:
    """The layers that config.json asks for and those in the weights, if the weights have fewer."""
    config = _plain_config(checkpoint)
    if config is None or config.layers is None:
        return None
    numbers = [int(match[1]) for name in checkpoint.weights if (match := _LAYER.search(name))]
    return (config.layers, max(numbers) + 1) if numbers and max(numbers) + 1 < config.layers.value else None


def mistyped_sizes(config: CheckpointConfig) -> list[Fact[str | float]]:
    """The sizes from which no layer can be built, since they are not integers."""
    groups = (families.VOCABULARY_KEYS, families.HIDDEN_SIZE_KEYS, families.LAYER_KEYS, families.HEAD_KEYS)
    return [fact for keys in groups if _is_plain(config) and (fact := config.mistyped_size(*keys))]


def _is_plain(config: CheckpointConfig) -> bool:
    return not config.has_own_code and config.text_type in families.PLAIN_WEIGHTS


def _plain_config(checkpoint: Checkpoint) -> CheckpointConfig | None:
    """The config, if the weights are all there and their layout is known."""
    config = checkpoint.config
    return config if config and _is_plain(config) and checkpoint.has_all_weights else None
