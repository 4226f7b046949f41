import json
import shutil
import time

import pytest
from support import ARTIFACTS

from tritonlint.artifacts.huggingface.checkpoint import Checkpoint
from tritonlint.artifacts.huggingface.hub import find_snapshot
from tritonlint.rules.backends._checkpoint import checkpoint_problems
from tritonlint.storage.disk import on_disk

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 5\n"


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "checkpoint"


@pytest.fixture
def copy(directory):
    """Copies a fixture, with changes to its config.json."""

    def run(name, **changes):
        shutil.copytree(ARTIFACTS / "hf" / name, directory, copy_function=shutil.copyfile)
        config = directory / "config.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | changes, indent=1))
        return Checkpoint(on_disk(directory))

    return run


def problems(checkpoint, **needs):
    return [(p.severity, p.message) for p in checkpoint_problems(checkpoint, checkpoint.directory, **needs)]


@pytest.mark.parametrize(
    ("name", "fact", "value", "evidence"),
    [
        ("distilbert", "hidden_size", 20, "dim in"),
        ("t5", "hidden_size", 18, "d_model"),
        ("gpt2", "positions", 24, "n_positions"),
        ("roberta", "positions", 32, "less 2"),
        ("roberta", "labels", 2, "no id2label"),
        ("bert-classifier", "labels", 3, "id2label"),
        ("llava", "vocabulary", 192, "text_config.vocab_size"),
        ("llava", "image_size", (32, 32), "vision_config.image_size"),
        ("qwen", "kv_heads", 1, "num_key_value_heads"),
        ("qwen", "dtype", "bfloat16", "dtype"),
    ],
)
def test_facts_under_each_familys_names(copy, name, fact, value, evidence):
    found = getattr(copy(name).config, fact)
    assert found.value == value
    assert evidence in found.evidence


@pytest.mark.parametrize(
    ("name", "changes", "kind"),
    [
        ("gpt2", {}, "learned"),
        ("qwen", {}, "rotary"),
        ("t5", {}, None),
        ("bert", {"position_embedding_type": "alibi"}, None),
        ("bert", {"auto_map": {"AutoModel": "own.Model"}}, None),
    ],
)
def test_kind_of_positions(copy, name, changes, kind):
    assert copy(name, **changes).config.position_kind == kind


@pytest.mark.parametrize("junk", ["many", [1, [2]], {"a": {}}, -1, 1.5, True])
def test_a_value_of_the_wrong_type_is_unknown(copy, junk):
    keys = "vocab_size hidden_size num_hidden_layers model_type rope_scaling image_size eos_token_id"
    checkpoint = copy("qwen", **dict.fromkeys(keys.split(), junk))
    config = checkpoint.config
    assert (config.vocabulary, config.hidden_size, config.layers, config.image_size) == (None,) * 4
    assert problems(checkpoint) == []


def test_overrides_win_over_the_file(copy):
    config = Checkpoint(copy("bert-classifier").directory, {"num_labels": 9}).config
    assert config.labels.value == 9


def test_shards_are_read_as_one(copy):
    checkpoint = copy("qwen-sharded")
    assert checkpoint.has_all_weights
    assert checkpoint.weights_named("embed_tokens.weight")[0].shape == (320, 16)
    assert problems(checkpoint) == []


def test_a_missing_shard_is_one_problem(copy, directory):
    checkpoint = copy("qwen-sharded", num_hidden_layers=5)
    (directory / "model-00002-of-00002.safetensors").unlink()
    assert problems(checkpoint) == [
        ("error", "the checkpoint lacks 1 of its 2 shards: model-00002-of-00002.safetensors")
    ]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-9], "cut short"),
        (lambda data: data[:20], "cut short"),
        (lambda data: b"", "is empty"),
        (lambda data: b"<html>Not found</html>", "not a safetensors file"),
        (lambda data: LFS, "Git LFS pointer"),
    ],
)
def test_damaged_weights(copy, directory, damage, cause):
    checkpoint, weights = copy("bert"), directory / "model.safetensors"
    weights.write_bytes(damage(weights.read_bytes()))
    [(severity, message)] = problems(checkpoint)
    assert severity == "error"
    assert cause in message


@pytest.mark.parametrize(
    ("changes", "needs", "severities"),
    [
        ({"vocab_size": 121}, {}, ["error"]),
        ({"vocab_size": 121}, {"compare_sizes": False}, []),
        ({"vocab_size": 121, "auto_map": {"AutoModel": "own.Model"}}, {}, []),
        ({"max_position_embeddings": 512}, {}, ["error"]),
        ({"id2label": {"0": "a"}}, {"with_classifier": True}, ["error"]),
        ({"id2label": {"0": "a"}}, {}, []),
        ({"vocab_size": "120"}, {}, ["error"]),
        ({"hidden_size": 16.0}, {}, ["error"]),
        ({"num_hidden_layers": 3}, {}, ["warning"]),
    ],
)
def test_config_against_weights(copy, changes, needs, severities):
    assert [severity for severity, _ in problems(copy("bert-classifier", **changes), **needs)] == severities


def test_a_tokenizer_needs_no_weights(copy, directory):
    checkpoint = copy("qwen")
    (directory / "model.safetensors").unlink()
    assert problems(checkpoint, needs_config=False, needs_weights=False) == []
    assert "no weights" in problems(checkpoint)[0][1]


def test_a_huge_checkpoint_costs_only_its_header(directory):
    size = 15 * 10**9
    header = json.dumps({"w": {"dtype": "BF16", "shape": [size // 2000, 1000], "data_offsets": [0, size]}}).encode()
    directory.mkdir()
    with (directory / "model.safetensors").open("wb") as stream:
        stream.write(len(header).to_bytes(8, "little") + header)
        stream.truncate(8 + len(header) + size)
    started = time.process_time()
    assert Checkpoint(on_disk(directory)).stored_dtype == "bfloat16"
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    ("variable", "below"), [("HF_HUB_CACHE", ""), ("HF_HOME", "hub"), ("HOME", ".cache/huggingface/hub")]
)
def test_hub_cache(tmp_path, monkeypatch, variable, below):
    for name in ("HF_HOME", "XDG_CACHE_HOME", "HUGGINGFACE_HUB_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(variable, str(tmp_path))
    repository = tmp_path / below / "models--acme--chat"
    (repository / "snapshots/abc123").mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("abc123")
    assert (
        find_snapshot("acme/chat").path
        == find_snapshot("acme/chat", "abc123").path
        == str(repository / "snapshots/abc123")
    )
    assert find_snapshot("acme/chat", "v2") is None
    assert find_snapshot("acme/other") is None
