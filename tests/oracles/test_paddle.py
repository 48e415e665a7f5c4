import ml_dtypes
import numpy as np
import paddle
import pytest

import mxkit
from reference import assert_quantizes, assert_same, normal


def to_numpy(tensor):
    assert isinstance(tensor, paddle.Tensor)
    array = tensor.numpy()
    return array.view(ml_dtypes.bfloat16) if tensor.dtype == paddle.bfloat16 else array


@pytest.mark.parametrize("dtype", [paddle.float32, paddle.float16, paddle.bfloat16])
@pytest.mark.parametrize("format", ["e4m3", "nvfp4"])
def test_views(dtype, format):
    whole = paddle.to_tensor(normal((70, 96))).astype(dtype)
    for x in whole, whole.T, whole[3::2, 8:72], whole[:0]:
        q = mxkit.mx_quantize(x, format)
        assert_quantizes(q, to_numpy(x), to_numpy)
        expected = mxkit.mx_dequantize(mxkit.mx_quantize(to_numpy(x), format), dtype)
        assert_same(to_numpy(mxkit.mx_dequantize(q, dtype)), expected)


def test_out():
    x = paddle.to_tensor(normal((4, 64)))
    q = mxkit.mx_quantize(paddle.zeros([4, 64]), "e2m1")
    assert_quantizes(mxkit.mx_quantize(x, "e2m1", out=q), x.numpy(), to_numpy)
    mxkit.mx_dequantize(q, out=x)
    assert_same(x.numpy(), mxkit.mx_dequantize(mxkit.mx_quantize(normal((4, 64)), "e2m1")))


def test_a_parameter_is_refused_only_while_gradients_are_on():
    weight = paddle.nn.Linear(8, 32).weight
    with pytest.raises(ValueError, match=r"x requires grad.*paddle.no_grad\(\)"):
        mxkit.mx_quantize(weight, "e4m3")
    with paddle.no_grad():
        assert_quantizes(mxkit.mx_quantize(weight, "e4m3"), np.asarray(weight), to_numpy)


def test_autograd_notices_an_overwritten_tensor():
    weight = paddle.to_tensor(normal(32), stop_gradient=False)
    loss = (weight * weight).sum()
    with paddle.no_grad():
        mxkit.mx_dequantize(mxkit.mx_quantize(weight, "e2m1"), out=weight)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
