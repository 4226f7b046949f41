"""How the PyTorch backend pairs a config's tensors with those of an AOT Inductor package.

Source: src/pt2/ of triton-inference-server/pytorch_backend, r26.05.
"""

from collections.abc import Sequence
from dataclasses import replace

from tritonlint.artifacts.torchscript.package import KEYWORD_PREFIX
from tritonlint.backends.base import Pair, Pairing
from tritonlint.pbtxt.tree import Node
from tritonlint.tensors.signature import Signature, Tensor
from tritonlint.triton.ports import Port, all_inputs_are_known


def bracketed(name: str) -> str:
    """A keyword argument as the backend's documents write it, where its code leaves the brackets out."""
    return f"{KEYWORD_PREFIX}[{name.removeprefix(KEYWORD_PREFIX)}]" if name.startswith(KEYWORD_PREFIX) else name


def _by_name(side: str, tensors: Sequence[Tensor]) -> dict[str, Tensor]:
    return {
        name: tensor
        for index, tensor in enumerate(tensors)
        for name in (tensor.name or "", bracketed(tensor.name or ""), f"{side.upper()}__{index}")
    }


def pair_compiled(config: Node, signature: Signature) -> Pairing:
    pairing = Pairing([], [], [])
    for side, tensors in (("input", signature.inputs), ("output", signature.outputs)):
        known = _by_name(side, tensors)
        for node in (node for node in config[side] if not node["name"].hidden and node["name"].text):
            port = Port("input" if side == "input" else "output", node, node["name"])
            if port.name in known:
                pairing.pairs.append(Pair(port, known[port.name]))
            else:
                pairing.strangers.append(port)
    # Controls, states and batch inputs have a finding of their own, and may be meant for what is left.
    if all_inputs_are_known(config) and not {"sequence_batching", "batch_input"} & config.fields.keys():
        fed = {tensor for _, tensor in pairing.pairs}
        pairing.unfed.extend(tensor for tensor in signature.inputs if tensor not in fed)
    # Nothing compares the shapes, so they have a check of their own.
    return pairing._replace(pairs=[Pair(port, replace(tensor, shape=None)) for port, tensor in pairing.pairs])
