"""Whether each tensor of the config lands on the argument or result of forward() that it is meant for."""

import re
from collections import Counter
from collections.abc import Sequence

from tritonlint.artifacts.torchscript.reader import TAKES_DICT
from tritonlint.backends.pytorch import tables
from tritonlint.backends.pytorch.adapter import is_refused
from tritonlint.backends.pytorch.tables import Binding
from tritonlint.ruleset import Model, Port, Problems, Signature, Tensor, Version, Where, count, error
from tritonlint.ruleset import if_all_versions_agree, quote, rule, series, set_to, warning, witness

from ...crosscheck.signature import unknown_tensor
from .archive import is_torchscript, signatures

Subject = tuple[Version, Signature]


def _bound_inputs(model: Model, signature: Signature) -> Binding | None:
    """None where positions play no part, or the load fails before they do."""
    if TAKES_DICT in signature.traits or any(map(is_refused, signature.inputs)):
        return None
    return tables.bind(model.config, "input", [tensor.name for tensor in signature.inputs])


def _forward(version: Version, signature: Signature) -> list[tuple[Where, str]]:
    names = [tensor.name or "?" for tensor in signature.inputs]
    return [witness(version, Tensor(None), f"has forward({', '.join(names[:12])}{', …' * (len(names) > 12)})", "")]


def _with_index(name: str, index: int) -> str:
    return f"{re.sub('__+', '_', re.sub('__[0-9]*$', '', name)).rstrip('_')}__{index}"


@rule("tensor-index")
def tensor_index(model: Model) -> Problems:
    """A name lacks the `__N` that the PyTorch backend needs, or its N is no position in `forward()`.

    Inputs and outputs are numbered separately, each from 0. Sequence controls always need an index, and with
    implicit state every tensor does. The server loads a model whose inputs leave a gap, and may crash on the first
    request.

    Server says:
        does not follow <name>__<index> naming convention
        not all inputs and outputs follow the <name>__<index> naming convention
        refers to an output index which doesn't exist
        but instead found type 'NoneType'
        does not follow the <name>__<index> naming convention
    Given:
        ==> 1/model.pt (like torch/mlp_traced.pt)
        max_batch_size: 8
        output [ { name: "OUTPUT__0" data_type: TYPE_FP32 dims: [ 3 ] } ]
    Bad:
        input [ { name: "INPUT__1" data_type: TYPE_FP32 dims: [ 12 ] } ]
    Good:
        input [ { name: "INPUT__0" data_type: TYPE_FP32 dims: [ 12 ] } ]
    """
    if not is_torchscript(model):
        return
    takes_dict = any(TAKES_DICT in signature.traits for _, signature in signatures(model))
    reasons = {
        port: "for every control" if port.role == "control" else "on every tensor of a model with implicit state"
        for port in tables.unindexed(model.config)
    }
    if model.release.tag < tables.PLAIN_NAMES_SINCE:
        sides = ("input", "output") if any(signatures(model)) else ("output",)  # unseen, it may take a dict
        ports = [port for side in sides for port in tables.listed_ports(model.config, side) if "__" not in port.name]
        reasons = dict.fromkeys(ports, f"before {tables.PLAIN_NAMES_SINCE}") | reasons
    surplus = {port for subject in signatures(model) for port in _surplus(model, *subject)}
    for port, reason in reasons.items():
        if port in surplus and unknown_tensor.is_on(model.settings):
            continue  # forward() has no position for it
        if port.is_output or port.role == "control" or not takes_dict:
            message = f"{port.label} has no index, which the PyTorch backend needs {reason}"
            yield error(port.name_node, message, _ask_for_index(port))


def _ask_for_index(port: Port) -> str:
    among = "results" if port.is_output else "arguments"
    return f"write {quote(_with_index(port.name, 0)[:-1] + 'N')}, where N is its position among forward()'s {among}"


@tensor_index.check(each=signatures)
def input_positions(model: Model, subject: Subject) -> Problems:
    version, signature = subject
    binding, arguments = _bound_inputs(model, signature), signature.inputs
    if binding is None or len(binding.slots) != len(arguments) or tables.unindexed(model.config):
        return
    taken = {position: port for port, position in reversed(binding.slots)}
    empty = [position for position in range(len(arguments)) if position not in taken]
    astray = [(port, at) for port, at in binding.slots if at >= len(arguments) or taken[at] is not port]
    if not astray:
        return
    (port, position), unfed = astray[0], quote(arguments[empty[0]].name or "")
    if set(taken) == set(range(1, len(arguments) + 1)):
        message = f"the inputs are numbered from 1, but the backend counts from 0, so {unfed} gets no tensor"
        help, fix = "lower each index by one", None
        if len(arguments) == 1:
            help = f"write {quote(_with_index(port.name, 0))}"
            fix = set_to(port.name_node, _with_index(port.name, 0))
    else:
        fault = (
            f"forward() takes {count(len(arguments), 'argument')}"
            if position >= len(arguments)
            else f"so does {taken[position].label}"
        )
        message = f"{port.label} goes to position {position}, but {fault}, and {unfed} gets no tensor"
        by_name = binding.convention == "name" and port.role == "batch input"
        name = arguments[empty[0]].name or "" if by_name else _with_index(port.name, empty[0])
        help = f"write {quote(name)}"
        fix = set_to(port.name_node, name) if len(astray) == 1 and port.role == "input" else None
    yield error(port.name_node, message, help, _forward(version, signature), if_all_versions_agree(model, version, fix))


@tensor_index.check(each=signatures)
def output_positions(model: Model, subject: Subject) -> Problems:
    version, signature = subject
    results = len(signature.outputs)
    if not signature.all_outputs or any(map(is_refused, signature.outputs)):
        return
    binding = tables.bind(model.config, "output")
    free = sorted(set(range(results)) - {position for _, position in binding.slots})
    for port, position in binding.slots:
        if position < results:
            continue
        how = "by its index" if tables.name_index(port.name) == position else "by its place in the list"
        message = f"{port.label} is result {position} {how}, but forward() returns {count(results, 'result')}"
        help, fix = "remove it, or save a model that returns it", None
        if free and binding.convention == "index":
            name = _with_index(port.name, free[0])
            help = f"results count from 0: write {quote(name)}"
            fix = set_to(port.name_node, name) if results == 1 and port.role == "output" else None
        related = [witness(version, Tensor(None), f"returns {count(results, 'result')}", "")]
        yield error(port.name_node, message, help, related, if_all_versions_agree(model, version, fix))


def _surplus(model: Model, version: Version, signature: Signature) -> list[Port]:
    """The tensors that the config feeds beyond forward()'s arguments."""
    binding, arguments = _bound_inputs(model, signature), signature.inputs
    if binding is None or len(binding.slots) <= len(arguments):
        return []
    meant = {port for port, _ in version.pairing.pairs}
    spare = [port for port, _ in sorted(binding.slots, key=lambda slot: slot[1]) if port not in meant]
    spare.sort(key=lambda port: port.role != "input")
    return spare[len(arguments) - len(binding.slots) :]


@unknown_tensor.check(each=signatures)
def surplus_inputs(model: Model, subject: Subject) -> Problems:
    version, signature = subject
    binding, surplus = _bound_inputs(model, signature), _surplus(model, version, signature)
    if binding is None or not surplus:
        return
    counted = " (controls, states and batch inputs count)" * any(port.role != "input" for port, _ in binding.slots)
    yield error(
        surplus[0].name_node,
        f"the config feeds {count(len(binding.slots), 'tensor')}{counted}, "
        f"but forward() takes {count(len(signature.inputs), 'argument')}",
        f"remove {series(port.label for port in surplus)}, or save a model that takes as many",
        _forward(version, signature),
    )


@unknown_tensor.check(each=signatures)
def misnamed_keys(model: Model, subject: Subject) -> Problems:
    version, signature = subject
    if TAKES_DICT not in signature.traits:
        return
    ports = tables.listed_ports(model.config, "input")
    names, by_stem = {port.name for port in ports}, {tables.stem(port.name): port for port in ports}
    for tensor in signature.inputs:
        key = tensor.name or ""
        if not tensor.optional and key not in names and (port := by_stem.get(tables.stem(key))):
            yield error(
                port.name_node,
                f"forward() takes a dict and reads the key {quote(key)}, but the key is the whole name of {port.label}",
                f"write {quote(key)}",
                [witness(version, tensor, f"reads {quote(key)}", "")],
                if_all_versions_agree(model, version, set_to(port.name_node, key)),
            )


@rule("swapped-tensors", each=signatures)
def swapped_tensors(model: Model, subject: Subject) -> Problems:
    """A tensor's name says one argument or result of `forward()`, but the PyTorch backend binds it to another.

    Inputs bind by name only if every one is named after an argument. Otherwise they bind by `__N` if every one has
    an index, and else in the config's order. Outputs never bind by name. Tensors that are alike, such as a mask and
    token types, are then swapped without any error.

    Given:
        ==> 1/model.pt (like torch/pair.pt)
        max_batch_size: 8
        output [ { name: "score" data_type: TYPE_FP32 dims: [ 2 ] } ]
    Bad:
        input [ { name: "document__0" data_type: TYPE_FP32 dims: [ 6 ] } ]
        input [ { name: "query__1" data_type: TYPE_FP32 dims: [ 6 ] } ]
    Good:
        input [ { name: "document" data_type: TYPE_FP32 dims: [ 6 ] } ]
        input [ { name: "query" data_type: TYPE_FP32 dims: [ 6 ] } ]
    """
    version, signature = subject
    if tables.unindexed(model.config):
        return
    inputs = _bound_inputs(model, signature)
    if inputs and sorted(position for _, position in inputs.slots) == list(range(len(signature.inputs))):
        yield from _swaps(model, inputs, signature.inputs, _forward(version, signature))
    outputs = tables.bind(model.config, "output")
    if all(position < len(signature.outputs) for _, position in outputs.slots):
        yield from _swaps(model, outputs, signature.outputs, [])


def _claims(binding: Binding, tensors: Sequence[Tensor]) -> list[tuple[Port, int, int]]:
    """Each port whose name points at one position, with that position and the one that it gets."""
    stems = [tables.stem(tensor.name) if tensor.name else None for tensor in tensors]
    positions = {stem: position for position, stem in enumerate(stems)}
    arguments, ports = Counter(stems), Counter(tables.stem(port.name) for port, _ in binding.slots)
    claims = []
    for port, position in binding.slots:
        stem, index = tables.stem(port.name), re.search("__([0-9]{1,9})$", port.name)
        if arguments[stem] == ports[stem] == 1:
            claims.append((port, positions[stem], position))
        elif index and binding.convention == "order" and int(index[1]) < len(tensors):
            claims.append((port, int(index[1]), position))
    return claims


def _swaps(model: Model, binding: Binding, tensors: Sequence[Tensor], related: list[tuple[Where, str]]) -> Problems:
    astray = [claim for claim in _claims(binding, tensors) if claim[1] != claim[2]]
    if not astray:
        yield from _repeated_results(binding)
        return
    port, meant, position = astray[0]
    side, noun = ("output", "result") if port.is_output else ("input", "argument")

    def shown(index: int) -> str:
        name = tensors[index].name
        return f"{noun} {index}" + (f" ({name})" if name else "")

    if binding.convention == "index":
        renamed = {other: index for other, index, _ in astray}
        cause = "its index decides"
        help = f"write {series((quote(_with_index(other.name, index)) for other, index in renamed.items()), most=4)}"
        if any(at in renamed.values() for other, at in binding.slots if other not in renamed):
            help += ", and renumber the others"
    else:
        cause, help = f"the {side}s bind in the config's order", f"list the {side}s in the order of forward()'s {noun}s"
        if is_torchscript(model):
            help += ", or end every name in __N, with no other __ in it"
    others: list[tuple[Where, str]] = [(other.name_node, f"is {shown(at)}") for other, _, at in astray[1:4]]
    message = f"{port.label} is {shown(position)} of forward(), not {shown(meant)}, since {cause}"
    yield warning(port.name_node, message, help, [*others, *related])


def _repeated_results(binding: Binding) -> Problems:
    first: dict[int, Port] = {}
    for port, position in binding.slots:
        if port.role == "output" and (earlier := first.setdefault(position, port)) is not port:
            yield warning(
                port.name_node,
                f"{port.label} has the same index as {earlier.label}, so both carry result {position}",
                "give each output the position of its own result",
                [(earlier.name_node, "the same index")],
            )
