"""What the reader says of free axes, against real exports that ONNX Runtime runs."""

import numpy as np
import pytest

from tritonlint.artifacts.onnx.reader import read_onnx
from tritonlint.storage.disk import on_disk

onnxruntime = pytest.importorskip("onnxruntime")
torch = pytest.importorskip("torch", reason="the graphs are exported from torch")
nn, functional = torch.nn, torch.nn.functional
pytestmark = pytest.mark.filterwarnings("ignore")


class Net(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.rows = nn.Parameter(torch.rand(1, 5, 8))
        self.head, self.conv, self.rnn = nn.Linear(40, 2), nn.Conv2d(3, 2, 1), nn.GRU(8, 2, batch_first=True)

    def forward(self, x):
        return self.function(self, x)


def exported(function, shape, free):
    names = {"input_names": ["x"], "dynamic_axes": {"x": {axis: f"axis{axis}" for axis in free}}}
    torch.onnx.export(Net(function), (torch.rand(shape),), "net.onnx", dynamo=False, **names)
    return read_onnx(on_disk("net.onnx")).inputs[0]


def runs(shape):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession("net.onnx", options)
    try:
        session.run(None, {"x": np.ones(shape, np.float32)})
    except Exception:
        return False
    return True


@pytest.mark.parametrize(
    ("function", "baked"),
    [
        (lambda net, x: torch.cat([net.rows.repeat(len(x), 1, 1), x], 1), True),
        (lambda net, x: torch.cat([net.rows.expand(len(x), -1, -1), x], 1), True),
        (lambda net, x: torch.cat([x, torch.zeros(len(x), 5, 1)], -1), True),
        (lambda net, x: x + net.rows.repeat(len(x), 1, 1), True),
        (lambda net, x: x.relu().view(len(x), 8, 5), True),
        (lambda net, x: net.head(x.view(len(x), -1)), True),
        (lambda net, x: net.rnn(x, torch.ones(1, len(x), 2))[0], True),
        (lambda net, x: torch.cat([net.rows.expand(x.shape[0], -1, -1), x], 1), False),
        (lambda net, x: torch.cat([net.rows, x]), False),
        (lambda net, x: x + net.rows, False),
        (lambda net, x: net.head(x.view(-1, 40)), False),
        (lambda net, x: x.view(len(x), -1), False),
        (lambda net, x: x.mean(0).view(8, 5), False),
        (lambda net, x: net.rnn(x)[0], False),
    ],
)
def test_a_baked_batch_is_found_where_other_batches_fail(function, baked):
    tensor = exported(function, (4, 5, 8), [0])
    assert (tensor.shape[0], runs((4, 5, 8)), runs((3, 5, 8))) == (4 if baked else "axis0", True, not baked)


@pytest.mark.parametrize(
    ("function", "shape", "expected"),
    [
        (lambda net, x: net.conv(functional.pad(x, (1, 2, 1, 2))), (1, 3, 6, 6), [None, 3, None, None]),
        (lambda net, x: net.conv(functional.pad(x, (1, 1, 1, 1), "reflect")), (1, 3, 6, 6), [None, 3, None, None]),
        (lambda net, x: net.conv(functional.max_pool2d(x, 2)), (1, 3, 6, 6), [None, 3, None, None]),
        (lambda net, x: net.conv(functional.avg_pool2d(x.permute(0, 3, 1, 2), 2)), (1, 6, 6, 3), [None] * 3 + [3]),
        (lambda net, x: net.conv(functional.interpolate(x, (4, 4))), (1, 3, 6, 6), [None, 3, None, None]),
        (lambda net, x: net.conv(functional.interpolate(x, scale_factor=2.0)), (1, 3, 6, 6), [None, 3, None, None]),
        (lambda net, x: net.conv(x[:, :, 1:] - x[:, :, 1:].mean((2, 3), True)), (1, 3, 6, 6), [None, 3, None, None]),
        (lambda net, x: net.head(x.mean(1).unsqueeze(1)), (1, 3, 40), [None, None, 40]),
        (lambda net, x: x * net.rows, (1, 5, 8), [None, 5, 8]),
        (lambda net, x: net.conv(x[:, :3]), (1, 4, 6, 6), [None] * 4),
        (lambda net, x: net.conv(torch.cat([x, x, x], 1)), (1, 1, 6, 6), [None] * 4),
        (lambda net, x: net.conv(functional.pad(x, (0, 0, 0, 0, 1, 0))), (1, 2, 6, 6), [None] * 4),
        (lambda net, x: net.head(functional.max_pool2d(x, 2)), (1, 3, 6, 80), [None] * 4),
    ],
)
def test_a_demand_passes_other_layers_on_the_axes_that_they_keep(function, shape, expected):
    tensor = exported(function, shape, range(len(shape)))
    assert [axis if isinstance(axis, int) else None for axis in tensor.shape] == expected
    for axis in (axis for axis, size in enumerate(expected) if size):
        assert not runs([size + (index == axis) for index, size in enumerate(shape)])
