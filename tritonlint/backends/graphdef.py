"""How the TensorFlow backend meets a frozen graph.

It checks only names: any Placeholder may be an input, and any other node an output.
Source: graphdef::ValidateTRITONTFModel in src/tensorflow.cc of tensorflow_backend, r25.02.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from tritonlint.artifacts.graphdef import PLACEHOLDER, FrozenGraph
from tritonlint.artifacts.graphdef_shapes import Rejection, follow
from tritonlint.backends.base import Pair, Pairing, pair_by_name
from tritonlint.errors import Unknown
from tritonlint.pbtxt.tree import Node
from tritonlint.tensors.array import Axis, Size, fixed
from tritonlint.tensors.diagnosis import Expectation, diagnose
from tritonlint.tensors.signature import Evidence, Signature, Tensor
from tritonlint.triton.ports import Port, input_ports, output_ports, scattered_outputs

_MOST_REJECTIONS = 8  # each costs a walk through the graph


class Session(NamedTuple):
    """What comes of feeding the graph as the config says.

    Attributes:
        strays: Inputs that are not shaped as their placeholders, although no node is known to fail on them.
        unexplained: Nodes that fail, although every input is shaped as its placeholder.
    """

    pairing: Pairing
    strays: list[Pair]
    unexplained: list[Rejection]


def run_session(config: Node, signature: Signature) -> Session:
    """An output that is no node is left out of the pairing, since the rules have the whole graph to advise from."""
    graph = signature.details_as(FrozenGraph)
    if graph is None:  # a lock does not tell which placeholders the outputs need
        return Session(pair_by_name(config, signature), [], [])
    named = [graph.nodes.get(str(port.name_node.value)) for port in output_ports(config)]
    wanted = {node.name: node.tensor for node in named if node and node.op != PLACEHOLDER}
    needed = graph.needed_for(wanted)
    used = {node.name for node in needed}
    inputs = tuple(
        replace(each, optional=False) if each.name in used else replace(each, dtypes=()) for each in signature.inputs
    )
    pairing = pair_by_name(config, Signature(inputs, tuple(wanted.values()), all_outputs=False))
    fed = _fed_shapes(config)
    flow = follow(graph, needed, {name: axes for name, axes in fed.items() if name in used})
    behind = [
        (each, {node.name for node in graph.needed_for([each.node.name])})
        for each in flow.rejections[:_MOST_REJECTIONS]
    ]
    session = Session(pairing._replace(pairs=[]), [], [each for each, _ in behind])
    for port, tensor in pairing.pairs:
        array = flow.arrays.get(port.name)
        if port.is_output and array and array.ranked and array.axes and port.name not in scattered_outputs(config):
            evidence = Evidence("its nodes give that for the inputs of the config")
            tensor = replace(tensor, shape=tuple(map(fixed, array.axes)), shape_evidence=evidence)
        elif not port.is_output and array and (stated := graph.nodes[port.name].stated_shape):
            # Most graphs take any batch, whatever their placeholders say.
            shaped = replace(tensor, shape=("batch", *stated[1:]))
            causes = [each for each, sources in behind if port.name in sources]
            if not _differs(config, port, shaped):
                tensor = shaped
            elif causes:
                tensor = replace(shaped, shape_evidence=Evidence(causes[0].reason))
                session.unexplained[:] = [each for each in session.unexplained if each not in causes]
            else:
                session.strays.append(Pair(port, shaped))
        session.pairing.pairs.append(Pair(port, tensor))
    return session


def _fed_shapes(config: Node) -> dict[str, tuple[Axis, ...]]:
    shapes, batch = {}, Size()
    for port in input_ports(config):
        with suppress(Unknown):
            leading = (batch,) * (config["max_batch_size"].number > 0)
            dims = port.shape
            if dims is not None and not port.ragged and 0 not in dims and (dims or "reshape" in port.node):
                shapes[port.name] = (*leading, *(size if size > 0 else Size() for size in dims))
    return shapes


def _differs(config: Node, port: Port, tensor: Tensor) -> bool:
    return diagnose(port.shape or (), config["max_batch_size"].number, Expectation(tensor.shape or ())) is not None
