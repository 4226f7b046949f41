"""Checks of instance kinds, parameters and accelerators that several backends share."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tritonlint.ruleset import Model, Node, Problem, Problems, Remedy, assignment, error, insertion, nearest, parameter
from tritonlint.ruleset import quote, quoted, removal, safe, set_to, unsafe, warning


def groups(model: Model) -> list[Node]:
    return model.config["instance_group"].items


class Instances(NamedTuple):
    """`gpu` is None where the group lists none; a KIND_GPU group then has this number for each of the machine's."""

    group: Node
    gpu: int | None
    number: int


def instances(model: Model) -> list[Instances]:
    """What the groups make, on a backend whose default count is 1. Raises Unknown if part of them is hidden."""
    return [
        Instances(group, gpu, max(group["count"].number, 1))
        for group in model.config["instance_group"].complete
        for gpu in (group["kind"].text in ("KIND_GPU", "KIND_AUTO") and group["gpus"].numbers) or [None]
    ]


def wrong_kind(group: Node, kinds: Sequence[str], reason: str) -> Problems:
    """Check that a group has one of `kinds`, the first of which is the cure."""
    if group["kind"].text not in kinds:
        edits = [*assignment(group["kind"], kinds[0]), *(removal(group["gpus"]) if kinds[0] != "KIND_GPU" else [])]
        fix = unsafe(f"set kind to {kinds[0]}", edits)
        yield error(
            group["kind"], f"{reason}, so a {group['kind'].text} group fails", f"write kind: {kinds[0]}", fix=fix
        )


def lacks_parameter(config: Node, key: str) -> bool:
    """Raises Unknown if part of the parameters is hidden."""
    return all(entry["key"].text != key for entry in config["parameters"].complete)


def parameter_block(key: str, value: str) -> str:
    return f"parameters {{ key: {quote(key)} value {{ string_value: {quote(value)} }} }}"


def set_parameter(config: Node, key: str, value: str, is_safe: bool = False) -> Remedy | None:
    node = parameter(config, key)
    edits = insertion(config, parameter_block(key, value)) if node is None else assignment(node, value)
    return (safe if is_safe else unsafe)(f"set the parameter {key} to {quote(value)}", edits)


def cpu_accelerators(model: Model) -> Iterator[Node]:
    yield from model.config["optimization"]["execution_accelerators"]["cpu_execution_accelerator"]


def gpu_accelerators(model: Model) -> Iterator[Node]:
    yield from model.config["optimization"]["execution_accelerators"]["gpu_execution_accelerator"]


def unknown_accelerator(accelerator: Node, known: Sequence[str]) -> Problems:
    if accelerator["name"].text not in ("", *known):
        yield no_such_accelerator(accelerator, known)


def no_such_accelerator(accelerator: Node, known: Sequence[str]) -> Problem:
    name = accelerator["name"]
    meant = nearest(name.text, known)
    help = f"write {quoted([meant] if meant else known, 'or')}" if known else "remove it: the backend has none"
    message = f"{quote(name.text)} is not a {accelerator.field.name} of this backend"
    return error(name, message, help, fix=set_to(name, meant, is_safe=True) if meant else None)


def idle_accelerator(accelerator: Node) -> Problem:
    message = "no instance is on a GPU, so this accelerator is ignored"
    return warning(accelerator["name"], message, "remove it, or add a KIND_GPU instance group")
