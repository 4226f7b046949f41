"""The tensors that pass between the server and a backend, whichever part of the config declares them."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from tritonlint.pbtxt.tree import Node
from tritonlint.wording import quote

Role = Literal["input", "output", "control", "batch input", "state input", "state output"]

FALSE_TRUE_TYPES = {"int32_false_true": "TYPE_INT32", "fp32_false_true": "TYPE_FP32", "bool_false_true": "TYPE_BOOL"}


class Port(NamedTuple):
    """One tensor of a config. Its properties raise Unknown where the text hides them."""

    role: Role
    node: Node
    name_node: Node

    @property
    def name(self) -> str:
        return self.name_node.text

    @property
    def label(self) -> str:
        return f"{self.role} {quote(self.name)}"

    @property
    def is_output(self) -> bool:
        return self.role in ("output", "state output")

    @property
    def optional(self) -> bool:
        return self.role == "input" and self.node["optional"].flag

    @property
    def ragged(self) -> bool:
        return self.role == "input" and self.node["allow_ragged_batch"].flag

    @property
    def dtype_node(self) -> Node:
        """The field that decides the type: for a flag control, its list of values."""
        if self.role != "control":
            return self.node["data_type"]
        return next((self.node[field] for field in FALSE_TRUE_TYPES if field in self.node), self.node["data_type"])

    @property
    def dtype(self) -> str:
        node = self.dtype_node
        return FALSE_TRUE_TYPES.get(node.field.name) or node.text

    @property
    def shape_node(self) -> Node:
        """The field that gives the backend's shape: reshape if there is one, else dims."""
        if self.role in ("control", "batch input"):
            return self.name_node
        reshaped = self.role in ("input", "output") and "reshape" in self.node
        return self.node["reshape"]["shape"] if reshaped else self.node["dims"]

    @property
    def shape(self) -> tuple[int, ...] | None:
        """What the backend sees, without the batch axis. None for a batch input, whose shape follows the batch."""
        if self.role == "batch input":
            return None
        return (1,) if self.role == "control" else self.shape_node.numbers


def input_ports(config: Node) -> Iterator[Port]:
    """Everything that the backend is fed: inputs, then controls, states and batch inputs."""
    for node in config["input"]:
        yield Port("input", node, node["name"])
    if "sequence_batching" in config.fields:
        for control_input in config["sequence_batching"]["control_input"]:
            for control in control_input["control"]:
                yield Port("control", control, control_input["name"])
        for state in config["sequence_batching"]["state"]:
            yield Port("state input", state, state["input_name"])
    for batch_input in config["batch_input"]:
        for target in batch_input["target_name"]:
            yield Port("batch input", batch_input, target)


def all_inputs_are_known(config: Node) -> bool:
    sequence = config["sequence_batching"]
    lists = config["input"], config["batch_input"], sequence["control_input"], sequence["state"]
    named = all(not port.name_node.hidden and port.name for port in input_ports(config))
    return named and not any(node.hidden for node in (config, *lists, *lists[1], *lists[2]))


def output_ports(config: Node) -> Iterator[Port]:
    for node in config["output"]:
        yield Port("output", node, node["name"])
    if "sequence_batching" in config.fields:
        for state in config["sequence_batching"]["state"]:
            yield Port("state output", state, state["output_name"])


def tensors_by_name(config: Node, side: str) -> dict[str, Node]:
    """The whole of `input` or `output`. Raises Unknown if any name is hidden."""
    return {node["name"].text: node for node in reversed(config[side].complete)}


def scattered_outputs(config: Node) -> set[object]:
    """The names of the outputs that a batch_output splits among the requests."""
    return {name.value for batch_output in config["batch_output"] for name in batch_output["target_name"]}


def parameter(config: Node, key: str) -> Node | None:
    """The string node of a model parameter."""
    entry = config["parameters"].entries.get(key)
    return None if entry is None else entry["value"]["string_value"]


def instance_kinds(config: Node) -> set[str]:
    """The kinds of the instance groups; KIND_AUTO becomes GPU or CPU, as the machine allows."""
    return {group["kind"].text for group in config["instance_group"].complete} or {"KIND_AUTO"}
