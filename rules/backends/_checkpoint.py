"""Turns the faults of a Hugging Face checkpoint into problems, for every backend that loads one."""

from tritonlint.artifacts.huggingface.agreement import missing_layers, mistyped_sizes, size_disagreements
from tritonlint.artifacts.huggingface.checkpoint import Checkpoint
from tritonlint.artifacts.jsonfile import BadJson
from tritonlint.ruleset import File, Gap, Pointer, Problem, Problems, Unreadable, Where, count, error, series
from tritonlint.ruleset import show_shape, warning

Related = list[tuple[Where, str]]


def checkpoint_problems(
    checkpoint: Checkpoint,
    loaded_at: Where,
    *,
    needs_config: bool = True,
    needs_weights: bool = True,
    with_classifier: bool = False,
    compare_sizes: bool = True,
) -> Problems:
    """What keeps an existing directory from loading.

    Args:
        loaded_at: What names the checkpoint.
        needs_config: False for a tokenizer or a processor.
        needs_weights: False for those and for a config, and where other files than the default ones are loaded.
        with_classifier: Whether the loading class has a head as wide as the labels.
        compare_sizes: False under `ignore_mismatched_sizes`, or where the config is replaced by an unknown one.
    """
    if checkpoint.hub_id or checkpoint.is_adapter:  # what the server loads is not, or not all, here
        return
    related: Related = [(loaded_at, "the checkpoint is loaded here")]
    directory, reading = checkpoint.directory, checkpoint.config_reading
    lacking = []
    if needs_config and reading is None:
        lacking.append("no config.json")
    elif needs_config and isinstance(reading, Pointer | Unreadable):
        yield obstacle_problem(checkpoint.config_file, reading, related)
    if needs_weights and not checkpoint.has_weights:
        lacking.append("no weights, such as model.safetensors")
    if lacking:
        inner = next((child for child in directory.subdirectories() if (child / "config.json").is_file), None)
        help = f"name its subdirectory {inner.name}" if inner and reading is None else "copy the whole checkpoint there"
        yield error(directory, f"the checkpoint directory has {series(lacking)}", help, related, gap=Gap.ABSENT)
    if needs_weights:
        yield from _shard_problems(checkpoint, related)
        if compare_sizes:
            yield from _size_problems(checkpoint, related, with_classifier)


def obstacle_problem(file: File, obstacle: Pointer | Unreadable, related: Related) -> Problem:
    """The problem with a file that is there but cannot be read."""
    if isinstance(obstacle, Pointer):
        message = f"{file.name} is {obstacle.description}, not the file itself"
        return error(file, message, obstacle.cure, related, gap=Gap.POINTER)
    at = obstacle.place if isinstance(obstacle, BadJson) else file
    return error(at, obstacle.message, obstacle.help, related)


def _shard_problems(checkpoint: Checkpoint, related: Related) -> Problems:
    shards = checkpoint.shards
    if checkpoint.entry and (absent := [file.name for file, shard in shards.items() if shard is None]):
        message = f"the checkpoint lacks {len(absent)} of its {count(len(shards), 'shard')}: {series(absent, most=3)}"
        yield error(checkpoint.entry, message, "copy every file that this index names", related, gap=Gap.ABSENT)
    pointers = [(file, shard) for file, shard in shards.items() if isinstance(shard, Pointer)]
    if pointers:
        others: Related = [(file, "so is this") for file, _ in pointers[1:4]]
        yield obstacle_problem(*pointers[0], related + others)
    for file, shard in shards.items():
        if isinstance(shard, Unreadable):
            yield obstacle_problem(file, shard, related)


def _size_problems(checkpoint: Checkpoint, related: Related, with_classifier: bool) -> Problems:
    cure = "or use the config.json that was saved with these weights"
    for size in mistyped_sizes(checkpoint.config) if checkpoint.config else ():
        message = f"{size.evidence} is {'a string' if isinstance(size.value, str) else size.value}, not an integer"
        yield error(size.place, message, "write it without quotes or a decimal point", related)
    for stated, weight, actual in size_disagreements(checkpoint, with_classifier):
        yield error(
            stated.place,
            f"the config gives {stated.value} ({stated.evidence}), but the weights were made for {actual}",
            f"make it {actual}, {cure}",
            [(weight.file, f"{weight.name} is {show_shape(weight.shape)}"), *related],
        )
    if shortfall := missing_layers(checkpoint):
        stated, actual = shortfall
        message = f"{stated.evidence} is {stated.value}, but the weights hold {count(actual, 'layer')}"
        yield warning(stated.place, f"{message}; the rest would be untrained", f"write {actual}, {cure}", related)
