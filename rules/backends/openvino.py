"""What the OpenVINO backend demands beyond its tensors."""

from tritonlint.artifacts.openvino import Weights
from tritonlint.backends.openvino import REFUSED_TYPES, SWITCHES, is_switched_on
from tritonlint.ruleset import Gap, Model, Move, Node, Problems, Unreadable, Version, Where, error, find_pointer
from tritonlint.ruleset import Port, parameter, quote, set_to, tensors, unsafe, versions, warning

from ..config.batching import max_batch_size
from ..config.server import instance_group, parameter_value
from ..layout.artifact import artifact_missing, unreadable_file
from . import unsupported_type
from ._options import groups, parameter_block, set_parameter, wrong_kind

_PADDING = "ENABLE_BATCH_PADDING"


@artifact_missing.check(each=versions)
def weights_beside_the_graph(model: Model, version: Version) -> Problems:
    weights = version.details(Weights)
    if weights is None or not weights.size:
        return
    file, name = weights.file, weights.file.relative_to(model.directory)
    related: list[tuple[Where, str]] = [(version.witness, "keeps its weights in the .bin of the same name")]
    if pointer := find_pointer(file):
        yield error(file, f"{name} is {pointer.description}, not the weights", pointer.cure, related, gap=Gap.POINTER)
    elif not file.exists:
        others = [other for other in file.parent.children() if other.name.endswith(".bin")]
        message, help, fix = f"{name} does not exist", "put the weights that were saved with the XML there", None
        if len(others) == 1:
            message, help = f"{message}, but {others[0].name} does", f"rename it to {file.name}"
            fix = unsafe(help, [Move(others[0], file)])
        yield error(file.parent, message, help, related, fix, gap=Gap.ABSENT, needs=file if fix else None, by_hand=True)


@unreadable_file.check(each=versions)
def weights_cut_short(model: Model, version: Version) -> Problems:
    weights = version.details(Weights)
    if weights is None or not weights.size or not weights.file.exists or find_pointer(weights.file):
        return
    try:
        if (size := weights.file.size) < weights.size:
            message = f"{weights.file.name} has {size:,} bytes, but {version.witness.name} refers to {weights.size:,}"
            yield error(weights.file, message, "copy both files again, from the same conversion")
    except Unreadable as damage:
        yield error(weights.file, damage.message, damage.help)


@max_batch_size.check()
def batch_is_not_padded(model: Model) -> Problems:
    limit = model.effective["max_batch_size"].number
    if limit > 1 and not model.config["parameters"].hidden and not is_switched_on(model.config, _PADDING):
        at: Where = parameter(model.config, _PADDING) or model.config["max_batch_size"]
        cause = "" if model.config["max_batch_size"].number else ", which auto-complete chose"
        yield error(
            at if model.config_file.exists else model.directory,
            f"the OpenVINO backend refuses every batch that is not exactly {limit}{cause}, unless {_PADDING} is YES",
            f"write {parameter_block(_PADDING, 'YES')}, or make max_batch_size 1",
            fix=set_parameter(model.config, _PADDING, "YES") if model.config_file.exists else None,
        )


@parameter_value.check()
def switch_that_stays_off(model: Model) -> Problems:
    for key in SWITCHES:
        value = parameter(model.config, key)
        reported = key == _PADDING and model.config["max_batch_size"].number > 1
        if value is not None and value.text.lower() in ("true", "on", "1") and not reported:
            yield warning(
                value, f"only YES turns {key} on, not {quote(value.text)}", 'write "YES"', fix=set_to(value, "YES")
            )


@instance_group.check(each=groups)
def runs_on_the_cpu(model: Model, group: Node) -> Problems:
    yield from wrong_kind(group, ("KIND_CPU", "KIND_AUTO"), "the OpenVINO backend has only CPU instances")


@unsupported_type.check(each=tensors)
def type_that_is_not_converted(model: Model, port: Port) -> Problems:
    if port.dtype in REFUSED_TYPES:
        other = REFUSED_TYPES[port.dtype]
        yield error(
            port.dtype_node,
            f"{port.label} is {port.dtype}, which the OpenVINO backend does not carry",
            f"write data_type: {other}; the backend converts it" if other else "handle text in a Python model instead",
            fix=set_to(port.dtype_node, other) if other else None,
        )
