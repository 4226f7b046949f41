"""The requests, tensors and responses that pass between the backend and a model."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field, replace

from tritonlint.artifacts.python.facts import Facts, ModelCall
from tritonlint.artifacts.python.library.arrays import ArrayValue
from tritonlint.artifacts.python.library.backend_names import MEMBERS, UTILS
from tritonlint.artifacts.python.machine.containers import Items
from tritonlint.artifacts.python.machine.run import FAILING
from tritonlint.artifacts.python.machine.scalars import FALSE, NONE, Scalar, const
from tritonlint.artifacts.python.machine.values import (
    ANY,
    Absent,
    Arguments,
    Contents,
    Context,
    Known,
    Member,
    Slots,
    Value,
    options,
)
from tritonlint.storage.places import Place
from tritonlint.tensors.dialects import NUMPY
from tritonlint.tensors.signature import Evidence, Tensor
from tritonlint.wording import quote, quoted


@dataclass
class Traffic:
    """What the code did with them, on any path.

    Attributes:
        declared: The inputs that a request may hold, each with whether it is optional.
        needed: The inputs that every request must hold, with what a model demands of them.
        tested: The inputs for whose absence the code looks.
        lost: Whether code that was not followed may answer requests.
    """

    facts: Facts
    declared: dict[str, tuple[ArrayValue, bool]] = field(default_factory=dict)
    all_declared: bool = False
    asked: set[str] = field(default_factory=set)
    needed: dict[str, Tensor] = field(default_factory=dict)
    tested: set[str] = field(default_factory=set)
    outputs: dict[str, list[PbTensor]] = field(default_factory=dict)
    all_outputs: bool = True
    sender_taken: bool = False
    finished: bool = False
    lost: bool = False

    def note_reply(self, response: Value) -> None:
        """A reply that the code did not build may hold any output."""
        self.all_outputs &= all(isinstance(option, Response) or option == NONE for option in options(response))


def ends_in_failure(block: list[ast.stmt]) -> bool:
    """Whether a block raises or makes an error reply, so that taking it is no way to succeed."""
    plain = [statement for statement in block if isinstance(statement, ast.Expr | ast.Assign | ast.Return)]
    names = (getattr(node, "attr", getattr(node, "id", "")) for statement in plain for node in ast.walk(statement))
    return any(isinstance(statement, ast.Raise) for statement in block) or "TritonError" in names


def is_offered(run: Context, owner: str, name: str) -> bool:
    """Whether the backend's module or class of this dotted name may have the attribute. If not, that is a fault."""
    if owner not in MEMBERS or name in MEMBERS[owner] or name.startswith("__"):
        return True
    meant = run.suggest(name, sorted(each for each in MEMBERS[owner] if each.isupper() == name.isupper()), 0.6)
    help = f"write {meant}" if meant else "use a name that the backend provides"
    run.fault("code", "AttributeError", f"{owner} has no {name}", help)
    return False


def _member(run: Context, owner: Value, class_name: str, name: str) -> Value:
    if not run.certain or is_offered(run, f"{UTILS}.{class_name}", name):  # a test of its type may stand before
        return Member(owner, name)
    run.escape(owner)
    return ANY


@dataclass(eq=False)
class PbTensor(Known):
    name: str | None
    array: ArrayValue
    place: Place
    traffic: Traffic | None = None  # set for an input
    optional: bool = False

    def attribute(self, run: Context, name: str) -> Value:
        if self.traffic and self.name and run.must_succeed and self.name not in self.traffic.tested:
            self.traffic.needed.setdefault(self.name, Tensor(self.name, place=self.place))
        return _member(run, self, "Tensor", name)

    def method(self, run: Context, name: str, arguments: Arguments) -> Value:
        if name == "name":
            return Scalar(str) if self.name is None else const(self.name)
        if name == "as_numpy":
            return replace(self.array, dialect=NUMPY)
        return Capsule(self.array) if name == "to_dlpack" else ANY

    def is_none(self, run: Context) -> bool | None:
        if self.traffic and self.optional and self.name:
            self.traffic.tested.add(self.name)
        return None if self.optional else False

    def truth(self, run: Context) -> bool | None:
        return None if self.is_none(run) is None else True

    def escape(self, run: Context) -> None:
        self.is_none(run)

    def described(self) -> Tensor:
        array = self.array
        return Tensor(
            self.name,
            (array.dtype.triton,) if array.dtype and array.dtype.triton else (),
            array.shape,
            usual_rank=len(array.shape) if array.rank_assumed and array.shape else None,
            dtype_evidence=Evidence(array.dtype_evidence),
            shape_evidence=array.shape_evidence,
            place=self.place,
        )


@dataclass(frozen=True)
class Capsule(Known):
    """An array on its way through DLPack."""

    array: ArrayValue


class IncomingRequest(Known):
    """A request to this model."""

    mutable = True

    def __init__(self, traffic: Traffic) -> None:
        self.traffic = traffic
        self._sender = Sender(traffic)

    def attribute(self, run: Context, name: str) -> Value:
        return _member(run, self, "InferenceRequest", name)

    def lookup(self, run: Context, name: str) -> Value:
        traffic = self.traffic
        traffic.asked.add(name)
        if name in traffic.declared:
            array, optional = traffic.declared[name]
            return PbTensor(name, array, run.place, traffic, optional)
        if not traffic.all_declared:
            return ANY
        message = f"the code uses the input {quote(name)}, which the config does not list"
        return Absent("input", name, run.place, message, "add it to input, or test it for None")

    def method(self, run: Context, name: str, arguments: Arguments) -> Value:
        traffic = self.traffic
        if name == "get_response_sender":
            traffic.sender_taken = True
            return self._sender
        if name != "inputs":
            traffic.lost |= name == "set_release_flags"
            return ANY
        run.spend(len(traffic.declared))
        traffic.tested.update(traffic.declared)
        traffic.asked.update(traffic.declared)
        place = run.place
        tensors = [PbTensor(key, array, place) for key, (array, _) in traffic.declared.items()]
        if not traffic.all_declared:
            return Items([*tensors, ANY], False)
        # The client chooses the order.
        return Items(tensors, len(tensors) == 1 and not any(optional for _, optional in traffic.declared.values()))

    def escape(self, run: Context) -> None:
        self.traffic.lost = True


class ErrorObject(Known):
    """A TritonError."""


class Response(Known):
    """An InferenceResponse. Its tensors are noted when it is built."""


class Sender(Known):
    mutable = True

    def __init__(self, traffic: Traffic) -> None:
        self.traffic = traffic
        self._slots: Slots = {"sent": FALSE}
        self._sites: set[ast.AST] = set()

    def method(self, run: Context, name: str, arguments: Arguments) -> Value:
        if name != "send":
            return ANY
        traffic, replies = self.traffic, self.traffic.facts.replies
        response, flags = arguments.get(0, "response") or NONE, arguments.get(1, "flags") or const(0)
        traffic.note_reply(response)
        if run.learned.get(FAILING) is FAILING:
            return NONE
        replies.sent = replies.sent or run.place
        traffic.finished |= flags.truth(run) is not False
        if isinstance(response, Response):
            sent = self._slots["sent"].truth(run)
            if sent and run.certain:
                replies.sent_twice = replies.sent_twice or run.place
            elif sent is not False and run.node in self._sites and flags.truth(run) is False:
                replies.sent_in_loop = replies.sent_in_loop or run.place
            self._sites.add(run.node)
            run.write(self._slots, "sent", const(True))
        return NONE

    def escape(self, run: Context) -> None:
        self.traffic.lost = True


def known_tensors(contents: Contents) -> tuple[list[PbTensor], bool]:
    """The tensors with known names that may be among these, and whether there can be no others."""
    values = [option for item in contents.items for option in options(item)]
    tensors = [value for value in values if isinstance(value, PbTensor) and value.name is not None]
    return tensors, len(tensors) == len(values)


@dataclass(eq=False)
class OutgoingRequest(Known):
    """A request to another model; `prepared` is None if that model's name is unknown."""

    prepared: ModelCall | None
    facts: Facts

    def method(self, run: Context, name: str, arguments: Arguments) -> Value:
        if name not in ("exec", "async_exec") or self.prepared is None:
            return ANY
        streams = (arguments.get(0, "decoupled") or FALSE).truth(run)
        call = replace(self.prepared, streams=streams, certain=run.must_succeed)
        self.facts.calls.append(call)
        return Reply(call) if streams is False else ANY


@dataclass(eq=False)
class Reply(Known):
    """The response of another model."""

    source: ModelCall

    def lookup(self, run: Context, name: str) -> Value:
        requested = self.source.outputs
        if requested and self.source.all_outputs and name not in requested:
            message = f"the call to {quote(self.source.model)} asks for {quoted(requested)}, not for {quote(name)}"
            return Absent("call", name, run.place, message, "add it to requested_output_names, or correct the name")
        return PbTensor(name, ArrayValue(NUMPY), run.place, optional=True)

    def method(self, run: Context, name: str, arguments: Arguments) -> Value:
        test = run.statement
        if name == "has_error" and isinstance(test, ast.If) and self.source.certain:
            run.spend((test.end_lineno or test.lineno) - test.lineno + (test.end_col_offset or 0) // 20)
            fails = ends_in_failure(test.body) or ends_in_failure(test.orelse)
            self.source.certain &= fails  # otherwise the code may do without the other model
        return ANY
