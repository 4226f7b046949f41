"""What the ensembles around a model say of its tensors, to tell whether the config or the artifact is at fault."""

from collections.abc import Callable
from contextlib import suppress

from tritonlint.ruleset import End, Model, Port, Tensor, Unknown, Where, pipeline


def _joined(model: Model, port: Port) -> list[End]:
    """The other ends of every ensemble tensor that this port writes or reads."""
    users = (model.repository.find(name) for name in sorted(model.repository.users_of(model.name)))
    found = []
    for ensemble in (user for user in users if user and user.is_ensemble):
        for ends in pipeline(ensemble).ends.values():
            own = [end for end in ends if end.owner and end.owner.directory == model.directory]
            if any(end.side == port.role and end.entry and end.entry["key"].value == port.name for end in own):
                found += [end for end in ends if end not in own and end.declaration is not None]
    return found


def backers(model: Model, port: Port, tensor: Tensor, field: str, agrees: Callable[[End], bool]) -> list[End]:
    """The neighbours, if all of them side with the config against the artifact.

    An ensemble's own tensor is often a copy of its step's, so alone it outweighs only code, and no exported graph.
    """
    with suppress(Unknown):
        ends = _joined(model, port)
        if all(map(agrees, ends)) and any(end.step or tensor.place for end in ends):
            return [end for end in ends if field in end.known]
    return []


def places(ends: list[End], field: str) -> list[tuple[Where, str]]:
    return [
        (end.known[field] if end.known.written else end.at, f"{end.label} agrees with the config") for end in ends[:3]
    ]
