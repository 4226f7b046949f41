"""The two interpreters give the same, right, answer for the same torch expression."""

import pytest
from model_code import follow
from saved_code import members, packed, read

from tritonlint.artifacts.torchscript.flow import Spec
from tritonlint.artifacts.torchscript.trial import try_inputs

# On x of float32 [batch, 4, 6]: as model.py writes it, as TorchScript saves it, and the result; None for a refusal.
CASES = [
    ("x + torch.zeros(7)", "torch.add(x, torch.zeros([7]))", None),
    ("x.reshape(-1, 5)", "torch.reshape(x, [-1, 5])", None),
    ("x @ torch.ones(5, 3)", "torch.matmul(x, torch.ones([5, 3]))", None),
    ("x.long().mean(1)", "torch.mean(torch.to(x, 4), [1])", None),
    ("x.permute(1, 0)", "torch.permute(x, [1, 0])", None),
    ("x + torch.zeros(6)", "torch.add(x, torch.zeros([6]))", ("FP32", 4, 6)),
    ("x.reshape(-1, 24)", "torch.reshape(x, [-1, 24])", ("FP32", 24)),
    ("x.view(x.size(0), -1, 3)", "torch.view(x, [torch.size(x, 0), -1, 3])", ("FP32", 8, 3)),
    ("x.flatten(1)", "torch.flatten(x, 1)", ("FP32", 24)),
    ("x @ torch.ones(6, 3)", "torch.matmul(x, torch.ones([6, 3]))", ("FP32", 4, 3)),
    ("torch.cat([x, x.double()], dim=2)", "torch.cat([x, torch.to(x, 7)], 2)", ("FP64", 4, 12)),
    ("torch.stack([x, x], 1)", "torch.stack([x, x], 1)", ("FP32", 2, 4, 6)),
    ("x.long() / 2", "torch.div(torch.to(x, 4), 2)", ("FP32", 4, 6)),
    ("(x > 0).sum(-1)", "torch.sum(torch.gt(x, 0), [-1])", ("INT64", 4)),
    ("x.max(dim=1)[1]", "torch.max(x, 1)[1]", ("INT64", 6)),
    ("x[:, 1:].transpose(1, 2)", "torch.transpose(torch.slice(x, 1, 1), 1, 2)", ("FP32", 6, 3)),
]


@pytest.mark.parametrize(("eager", "saved", "expected"), CASES)
def test_both_interpreters_agree(eager, saved, expected, tmp_path):
    found, faults = follow(tmp_path, f"out = {eager}", {"x": ("TYPE_FP32", (4, 6))}, "torch", max_batch_size=8)
    in_python = None if faults else (found.dtypes[0].removeprefix("TYPE_"), *found.shape[1:])

    # The branch keeps a refusal at every rank from being taken for a misreading of the archive.
    body = f"if torch.eq(torch.dim(x), 3):\n  y = {saved}\nelse:\n  y = x\nreturn y"
    flow = read(packed(members(body))).details.flow
    fitting = try_inputs(flow, {"x": Spec("TYPE_FP32", (None, 4, 6), True)}, (1, 2), set(), {})
    output = None if fitting.failure else fitting.outputs[0]
    in_torchscript = output and (output.dtype.removeprefix("TYPE_"), *output.shape[1:])

    assert in_python == in_torchscript == expected
