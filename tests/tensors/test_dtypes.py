"""The table of element types, against the libraries that it speaks for."""

import numpy as np
import onnx
import pytest

from tritonlint.tensors.dtypes import BF16, BY_SCALAR_TYPE, DTYPES


@pytest.mark.parametrize("dtype", [each for each in DTYPES if each.size and each != BF16], ids=lambda each: each.name)
def test_numpy_and_onnx(dtype):
    real = np.dtype(dtype.name)
    assert (dtype.size, dtype.kind[0]) == (real.itemsize, real.kind)
    assert dtype.onnx == onnx.helper.np_dtype_to_tensor_dtype(real)


@pytest.mark.parametrize("dtype", BY_SCALAR_TYPE.values(), ids=lambda each: each.name)
@pytest.mark.filterwarnings("ignore:TypedStorage is deprecated")
def test_torch(dtype):
    torch = pytest.importorskip("torch", reason="torch is not installed")
    real = getattr(torch, dtype.name)
    assert getattr(torch, dtype.storage).dtype == real
    assert torch.ops.prim.dtype(torch.ones(1, dtype=real)) == dtype.scalar_type
