"""Sequence batching: controls and implicit state.

Source: the core's model_config_utils.cc and sequence_batch_scheduler.cc.
"""

from collections.abc import Iterator
from math import prod

from tritonlint.ruleset import FALSE_TRUE_TYPES, TYPE_BYTES, Model, Node, Problems, Unreadable, Where, absent_file
from tritonlint.ruleset import compatible, error, insertion, instance_kinds, list_literal, quote, removal, remove
from tritonlint.ruleset import repeats, rule, series, set_to, show_shape, unsafe, warning

_ID_TYPES = ("TYPE_UINT64", "TYPE_INT64", "TYPE_UINT32", "TYPE_INT32", "TYPE_STRING")
_SHORTEST_SENSIBLE_IDLE = 10_000  # microseconds; less than a round trip between two requests
_LIKELY_MILLISECONDS = 1000  # a smaller number was more likely meant as seconds


def _batcher(model: Model) -> list[Node]:
    return [model.config["sequence_batching"]] if "sequence_batching" in model.config else []


def _controls(model: Model) -> Iterator[Node]:
    return (
        control for batcher in _batcher(model) for entry in batcher["control_input"] for control in entry["control"]
    )


def _states(model: Model) -> Iterator[Node]:
    return (state for batcher in _batcher(model) for state in batcher["state"])


@rule("sequence-batching", each=_batcher)
def sequence_batching(model: Model, batcher: Node) -> Problems:
    """A setting of `sequence_batching` is out of range.

    Server says:
        minimum slot utilization must be in range
    Bad:
        sequence_batching { direct { minimum_slot_utilization: 50 } }
    Good:
        sequence_batching { direct { minimum_slot_utilization: 0.5 } }
    """
    idle, share = batcher["max_sequence_idle_microseconds"], batcher["direct"]["minimum_slot_utilization"]
    if 0 < idle.number < _SHORTEST_SENSIBLE_IDLE:
        message = f"a sequence is dropped after {idle.number} microseconds without a request"
        unit, factor = ("seconds", 1_000_000) if idle.number < _LIKELY_MILLISECONDS else ("milliseconds", 1000)
        yield warning(idle, message, f"for {idle.number} {unit}, write {idle.number * factor}")
    if share.number < 0 or share.number > 1:
        yield error(
            share, f"minimum_slot_utilization is {share.number:g}, but must be a fraction", "write a number from 0 to 1"
        )


@rule("sequence-control", each=_controls)
def sequence_control(model: Model, control: Node) -> Problems:
    """A `control_input` is incomplete, repeated, or has the wrong kind of values.

    A start, end or ready flag has one list of two values, for false and true. The correlation ID has a `data_type`
    instead. A control's `kind` defaults to `CONTROL_SEQUENCE_START`.

    Server says:
        sequence batching control
        unexpected data type for control
        sequence batching specifies
        sequence batching must specify either
        sequence batching must not specify either
    Bad:
        sequence_batching { control_input { name: "START" control { data_type: TYPE_INT32 } } }
    Good:
        sequence_batching { control_input { name: "START" control { int32_false_true: [ 0, 1 ] } } }
    """
    kind = control["kind"].text
    lists = [control[name] for name in FALSE_TRUE_TYPES if name in control]
    if kind == "CONTROL_SEQUENCE_CORRID":
        for values in lists:
            yield error(
                values,
                "the correlation ID has no false and true values",
                f"remove {values.field.name}",
                fix=remove(values, True),
            )
        if control["data_type"].text not in _ID_TYPES:
            fault = f"cannot be {control['data_type'].text}" if "data_type" in control else "needs a data_type"
            fix = None if "data_type" in control else set_to(control["data_type"], _ID_TYPES[0])
            yield error(
                control["data_type"], f"the correlation ID {fault}", f"write {series(_ID_TYPES, 'or')}", fix=fix
            )
    elif len(lists) != 1:
        message = f"{kind} needs exactly one of {series(FALSE_TRUE_TYPES, 'or')}"
        yield error(lists[1] if lists else control, message, "write, for example, int32_false_true: [ 0, 1 ]")
    elif len(lists[0].complete) != 2:
        yield error(
            lists[0],
            f"{lists[0].field.name} needs two values, not {len(lists[0].items)}",
            "give the value for false, then for true",
        )
    elif len(set(lists[0].numbers)) == 1:
        yield warning(
            lists[0], f"false and true are the same value, so the model cannot see {kind}", "write two different values"
        )


@sequence_control.check(each=_batcher)
def control_names(model: Model, batcher: Node) -> Problems:
    names = [entry["name"] for entry in batcher["control_input"]]
    inputs = {node["name"].value: node["name"] for node in model.config["input"]}
    for name in names:
        if not name.text:
            yield error(name, "a control_input has no name", "add the name of the model's input that it feeds")
        elif name.text in inputs:
            message = (
                f"{quote(name.text)} is also an input, so clients must send a tensor that the server then replaces"
            )
            yield warning(name, message, "remove it from input", [(inputs[name.text], "listed here")])
    for again, first in repeats(name for name in names if name.text):
        yield error(
            again,
            f"two control inputs are named {quote(again.text)}",
            "give each its own tensor",
            [(first, "the first")],
        )
    for again, first in repeats(control["kind"] for control in _controls(model)):
        default = "" if again.written and first.written else ", which is also the default kind"
        yield error(
            again, f"two controls are {again.text}{default}", "give each control its own kind", [(first, "the first")]
        )


@rule("sequence-state", each=_states)
def sequence_state(model: Model, state: Node) -> Problems:
    """An implicit `state` cannot be created, or does not reach the next request as meant.

    The server pairs state outputs with state inputs in the alphabetical order of each.

    Server says:
        State input name … specified more than once
    Bad:
        sequence_batching { state { input_name: "in" output_name: "out" data_type: TYPE_FP32 dims: [ 4 ] } }
    Good:
        sequence_batching {
          control_input { name: "START" control { int32_false_true: [ 0, 1 ] } }
          state { input_name: "in" output_name: "out" data_type: TYPE_FP32 dims: [ 4 ] }
        }
    """
    growable, name = state["use_growable_memory"], quote(state["input_name"].text)
    if growable.flag and not state["use_same_buffer_for_input_output"].flag:
        yield error(
            growable,
            "growable memory needs one buffer for the state's input and output",
            "add use_same_buffer_for_input_output: true",
        )
    elif growable.flag and instance_kinds(model.config) == {"KIND_CPU"}:
        yield error(
            growable,
            "growable memory exists only on a GPU, but every instance is KIND_CPU",
            "remove it",
            fix=remove(growable, True),
        )
    if "initial_state" not in state and not any(c["kind"].text == "CONTROL_SEQUENCE_START" for c in _controls(model)):
        message = f"state {name} starts each sequence with leftover memory, and the model is not told when one starts"
        yield warning(state, message, "add an initial_state, or a CONTROL_SEQUENCE_START control")


@sequence_state.check(each=_batcher)
def state_names(model: Model, batcher: Node) -> Problems:
    states = batcher["state"].complete
    twice = list(repeats(state["input_name"] for state in states if "initial_state" in state))
    for again, first in twice:
        yield error(
            again, f"two states have the input_name {quote(again.text)}", "give each its own", [(first, "the first")]
        )
    by_input = sorted(states, key=lambda state: state["input_name"].text)
    by_output = sorted(states, key=lambda state: state["output_name"].text)
    for state, source in zip(by_input, by_output, strict=True) if not twice else ():
        if state is not source:
            message = (
                "the server pairs states in alphabetical order, "
                f"so {quote(state['input_name'].text)} is fed from {quote(source['output_name'].text)}"
            )
            yield warning(
                state["input_name"],
                message,
                "name inputs and outputs so that they sort alike",
                [(source["output_name"], "its source")],
            )
            break


@rule("initial-state", each=_states)
def initial_state(model: Model, state: Node) -> Problems:
    """An `initial_state` does not match its state, or has no data.

    It has the state's type, and its dims with every -1 made definite. A `data_file` lies in `initial_state/`.

    Server says:
        'initial_state' dim for input name
        'initial_state' field of state
        initial_state field for state input
        initial_state setting expects
        must be set when using initial_state
        Number of dimensions in 'initial_state' doesn't match
        failed to open text file for read …/initial_state/
    Bad:
        sequence_batching { state {
          input_name: "in" output_name: "out" data_type: TYPE_FP32 dims: [ 4 ]
          initial_state { name: "zeros" data_type: TYPE_FP32 dims: [ 1, 4 ] zero_data: true }
        } }
    Good:
        sequence_batching { state {
          input_name: "in" output_name: "out" data_type: TYPE_FP32 dims: [ 4 ]
          initial_state { name: "zeros" data_type: TYPE_FP32 dims: [ 4 ] zero_data: true }
        } }
    """
    for extra in state["initial_state"].items[1:]:
        yield error(
            extra, "a state has at most one initial_state", "remove this one", fix=unsafe("remove it", removal(extra))
        )
    for initial in state["initial_state"].items[:1]:
        if not initial["name"].text:
            yield error(
                initial,
                "initial_state has no name",
                "add one; any will do",
                fix=set_to(initial["name"], "initial", True),
            )
        dtype, wanted = initial["data_type"], state["data_type"]
        if dtype.text != wanted.text:
            message = f"initial_state is {dtype.text}, but its state is {wanted.text}"
            yield error(
                dtype,
                message,
                f"write data_type: {wanted.text}",
                [(wanted, "the state's type")],
                set_to(dtype, wanted.text, "zero_data" in initial),
            )
        yield from _initial_dims(initial["dims"], state["dims"])
        if "data_file" in initial:
            yield from _initial_file(model, initial)
        elif "zero_data" not in initial:
            help = "add zero_data: true, or a data_file"
            yield error(
                initial,
                "initial_state has no data",
                help,
                fix=unsafe("start from zeros", insertion(initial, "zero_data: true")),
            )


def _initial_dims(node: Node, state_dims: Node) -> Problems:
    dims, wanted = node.numbers, state_dims.numbers
    if not compatible(dims, wanted):
        fix = set_to(node, wanted) if -1 not in wanted else None
        message = f"initial_state has dims {show_shape(dims)}, but its state has {show_shape(wanted)}"
        yield error(
            node,
            message,
            f"write dims: {list_literal(wanted)}, with a size for any -1",
            [(state_dims, "the state's dims")],
            fix,
        )
    elif -1 in dims:
        yield error(
            node, "initial_state needs a definite size on every axis", "replace each -1 with the size to start from"
        )


def _initial_file(model: Model, initial: Node) -> Problems:
    node = initial["data_file"]
    file = model.directory / "initial_state" / node.text.lstrip("/")
    short = node.text.removeprefix("initial_state/")
    fix = set_to(node, short, True) if short != node.text and (file.parent.parent / short).is_file else None
    if problem := absent_file(
        node, file, model, "the data file", "put it in the model's initial_state/ directory", fix
    ):
        yield problem
        return
    needed = prod(initial["dims"].numbers) * TYPE_BYTES.get(initial["data_type"].text, 0)
    related: list[tuple[Where, str]] = [(file, "the data file")]
    try:
        if (size := file.size) < needed:
            message = f"{file.name} has {size} bytes, but the initial state needs {needed}"
            yield error(node, message, "write every element to it", related)
    except Unreadable as damage:
        yield error(node, damage.message, damage.help, related)
