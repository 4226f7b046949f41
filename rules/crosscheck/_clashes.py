"""Compares every tensor's dims with the artifact's shape, once for all the rules that report the result."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tritonlint.ruleset import Expectation, Kind, Mismatch, Model, Node, Port, Remedy, Tensor, Unknown, Version, Where
from tritonlint.ruleset import assignment, diagnose, if_all_versions_agree, insertion, list_literal, paired, removal
from tritonlint.ruleset import safe, show_dims, show_shape, unsafe, witness

from ..config.tensors import has_valid_dims, reshape_is_valid


class Clash(NamedTuple):
    version: Version
    port: Port
    tensor: Tensor
    expected: Expectation
    mismatch: Mismatch

    @property
    def max_batch_size(self) -> int:
        return self.version.config["max_batch_size"].number

    @property
    def subject(self) -> str:
        if self.port.role == "control":
            return self.port.label
        return f"{'reshape' if self.port.shape_node.field.name == 'shape' else 'dims'} of {self.port.label}"

    @property
    def verb(self) -> str:
        return "gives" if self.port.is_output else "takes"

    @property
    def shapes(self) -> str:
        """Both sides in one phrase, each with its batch axis."""
        ours = show_dims(self.port.shape or (), self.max_batch_size > 0)
        return (
            f"the {'server sends' if self.port.role == 'control' else 'config says'} {ours}, "
            f"but the model {self.verb} {show_shape(self.expected.shape, self.expected.extra_axes)}"
        )

    @property
    def related(self) -> list[tuple[Where, str]]:
        fact = f"{self.verb} {show_shape(self.expected.shape, self.expected.extra_axes)}"
        return [witness(self.version, self.tensor, fact, self.tensor.shape_evidence)]

    @property
    def help(self) -> str:
        dims = self.mismatch.dims
        if self.port.role == "control":
            return f"export the model with this input as {show_dims((1,), self.max_batch_size > 0)}"
        if dims is None:
            return "give the tensor the model's shape, or export the model again"
        if not dims:
            return "write dims: [ 1 ] and reshape: { shape: [ ] }, since the model has only the batch axis"
        return f"write {self.port.shape_node.field.name}: {list_literal(dims)}"

    @property
    def advice(self) -> str:
        """Code that makes an output is as easily changed as the config, and as likely to be wrong."""
        is_made_in_code = self.tensor.place is not None and not self.tensor.shape_evidence
        if not is_made_in_code or not self.port.is_output or self.mismatch.dims is None:
            return self.help
        verb = "transpose it in the code" if self.mismatch.kind == "transposed" else "change the code"
        return f"{verb}; or, if clients should get what it gives, {self.help}"

    def fix(self, model: Model, is_safe: bool = False) -> Remedy | None:
        dims, port = self.mismatch.dims, self.port
        if dims is None or port.role not in ("input", "output"):
            return None
        if "reshape" in port.node:  # only dropping it, where dims alone is right, cannot upset the two
            edits = removal(port.node["reshape"]) if port.node["dims"].numbers == dims else []
        else:
            edits = assignment(port.node["dims"], dims or [1]) + (
                [] if dims else insertion(port.node, "reshape: { shape: [ ] }")
            )
        return if_all_versions_agree(model, self.version, (safe if is_safe else unsafe)(self.help, edits))


def _expectations(version: Version, port: Port, tensor: Tensor) -> Iterator[Expectation]:
    if tensor.declared is not None:
        yield Expectation(tensor.declared, 0, True, port.is_output and version.adapter.checks_declared_outputs)
    if tensor.shape is not None and tensor.shape != tensor.declared:
        yield Expectation(tensor.shape, tensor.extra_axes)


def _clash(version: Version, port: Port, tensor: Tensor) -> Clash | None:
    dims, limit = port.shape, version.config["max_batch_size"].number
    if dims is None or limit < 0 or (limit and (tensor.optional or port.optional) and tensor.declared is not None):
        return None  # optional-input reports the last of these
    if port.role != "control" and not has_valid_dims(port):
        return None
    if port.role in ("input", "output") and (not reshape_is_valid(port) or not (dims or limit)):
        return None
    for expected in _expectations(version, port, tensor):
        if mismatch := diagnose(dims, limit, expected):
            return Clash(version, port, tensor, expected, mismatch)
    return None


def _all_clashes(model: Model) -> list[Clash]:
    found = []
    for version, pair in paired(model):
        with suppress(Unknown):
            found.append(_clash(version, *pair))
    # A state's input and output share one dims, which needs only one finding.
    distinct = {
        (clash.version, clash.port.node): clash for clash in reversed(found) if clash and clash.port.node.written
    }
    return list(reversed(distinct.values()))


def clashes(model: Model, kind: Kind | None = None) -> list[Clash]:
    return [clash for clash in model.derived(_all_clashes) if kind in (None, clash.mismatch.kind)]


def fits(model: Model, tensor: Node) -> bool:
    """Whether a tensor of the config has no clash with any version."""
    return not any(clash.port.node is tensor for clash in clashes(model))
