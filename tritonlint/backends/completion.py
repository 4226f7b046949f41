"""Auto-complete for the backends that fill in more than an empty list."""

from typing import Any

from tritonlint.backends.base import unknown_completion
from tritonlint.pbtxt.tree import Node
from tritonlint.tensors.signature import Tensor


def entry_for(tensor: Tensor, batches: bool) -> dict[str, Any]:
    """The config's entry for a tensor of the artifact, as data for `Node.filled`."""
    entry: dict[str, Any] = {"name": tensor.name, "data_type": next(iter(tensor.dtypes), None), "dims": None}
    if tensor.declared is not None:
        dims = [axis if isinstance(axis, int) else -1 for axis in tensor.declared[batches:]]
        entry |= {"dims": dims} if dims else {"dims": [1], "reshape": {"shape": []}}
    return entry


def with_gaps_filled(listed: Node, tensor: Tensor | None = None, batches: bool = False) -> Node:
    """A listed tensor with the type and dims that it leaves out. Without the artifact's tensor, they are unknown."""
    entry = entry_for(tensor or Tensor(None), batches)
    gaps = []
    if not listed["data_type"].hidden and listed["data_type"].text == "TYPE_INVALID":
        gaps.append("data_type")
    if not listed["dims"].hidden and not listed["dims"].items:
        gaps += ["dims", "reshape"]
    return listed.filled({gap: entry[gap] for gap in gaps if gap in entry}) if gaps else listed


def blind_completion(config: Node, extended: tuple[str, ...] = ()) -> Node:
    """The config once a backend has filled every gap from an artifact that tritonlint cannot see.

    The backend may also append to the lists in `extended`. A written max_batch_size is taken at its word.
    """
    completed = unknown_completion(config)
    sides = [side for side in ("input", "output") if side in config]
    values: dict[str, Any] = {side: [with_gaps_filled(node) for node in config[side]] for side in sides}
    completed = completed.filled(values if config["max_batch_size"].written else {**values, "max_batch_size": None})
    for side in sides:
        completed[side].hidden = config[side].hidden or side in extended
    return completed
