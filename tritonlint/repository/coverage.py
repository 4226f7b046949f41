"""How much of a config was compared with an artifact."""

from contextlib import suppress
from typing import NamedTuple

from tritonlint.errors import Unknown
from tritonlint.repository.model import Model
from tritonlint.repository.pipeline import dependencies, pipeline
from tritonlint.repository.served import Version

TensorKey = tuple[str, object]  # a side and a name


class Compared(NamedTuple):
    name: bool = False
    dtype: bool = False
    shape: bool = False


def compared(model: Model) -> list[Compared]:
    """For each tensor of the config, what was compared: with every served version, or through an ensemble's steps."""
    facts = model.derived(_by_tensor)
    keys = [(side, node["name"].value) for side in ("input", "output") for node in model.effective[side]]
    return [facts.get(key, Compared()) for key in keys]


def is_cross_checked(model: Model) -> bool:
    """Whether a type or a shape was compared; for an ensemble, in every model that it runs."""
    try:
        if not model.is_ensemble:
            return not (model.config.hidden and model.document.faults) and any(
                fact.dtype or fact.shape for fact in model.derived(_by_tensor).values()
            )
        steps = dependencies(model)
        ensembles = [each for each in (model, *steps) if each.is_ensemble]
        names = [
            (each, step["model_name"].text)
            for each in ensembles
            for step in each.config["ensemble_scheduling"]["step"].complete
        ]
        plain = [step for step in steps if not step.is_ensemble]
        return (
            bool(plain)
            and all(each.repository.find(name) for each, name in names)
            and all(map(is_cross_checked, plain))
        )
    except Unknown:
        return False


def _by_tensor(model: Model) -> dict[TensorKey, Compared]:
    with suppress(Unknown):
        if model.is_ensemble:
            return {} if model in dependencies(model) else _through_steps(model)
        if model.versions and (model.config_file.exists or not model.template):
            first, *others = map(_of_version, model.versions)
            for other in others:
                first = {key: Compared(*map(min, facts, other.get(key, Compared()))) for key, facts in first.items()}
            return first
    return {}


def _of_version(version: Version) -> dict[TensorKey, Compared]:
    pairing = version.pairing
    facts: dict[TensorKey, Compared] = {(port.role, port.name): Compared(name=True) for port in pairing.strangers}
    for port, tensor in pairing.pairs:
        dtype = shape = False
        with suppress(Unknown):
            dtype = bool(tensor.dtypes and port.dtype)
        with suppress(Unknown):
            says_something = tensor.shape is not None and (not tensor.extra_axes or any(tensor.shape))
            shape = says_something and port.shape is not None and not version.config["max_batch_size"].hidden
        facts[port.role, port.name] = Compared(True, dtype, shape)
    return facts


def _through_steps(model: Model) -> dict[TensorKey, Compared]:
    facts: dict[TensorKey, Compared] = {}
    for tensor, ends in pipeline(model).ends.items():
        inner = [
            end.owner.derived(_by_tensor).get((end.side, end.declaration["name"].value), Compared())
            for end in ends
            if end.step and end.owner and end.declaration is not None
        ]
        for own in (end for end in ends if end.step is None and inner):
            known = Compared(
                True,
                not own.known["data_type"].hidden,
                not any(n.hidden for n in (own.known["dims"], *own.known["dims"])),
            )
            facts[own.side, tensor] = Compared(*map(min, known, map(any, zip(*inner, strict=True))))
    return facts
