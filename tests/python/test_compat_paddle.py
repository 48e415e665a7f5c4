"""What the CPU wheel cannot show: 16-bit and quantised norms, and the faults that are not kept."""

import ml_dtypes
import numpy as np
import pytest

from mxkit.compat import paddle
from reference import assert_same, normal

BF16 = ml_dtypes.bfloat16
FLOATS = [np.float32, np.float16, BF16]


def assert_within_an_ulp(got, exact):
    ulp = float(ml_dtypes.finfo(got.dtype).eps)
    np.testing.assert_allclose(got.astype(float), exact, rtol=ulp + 1e-6, atol=2e-6)


@pytest.mark.parametrize("dtype", FLOATS)
def test_rms_norm_adds_the_residual_first(dtype):
    x, residual = normal((2, 3, 5, 8), dtype), normal((2, 3, 5, 8), dtype, 1)
    w, b, bias = normal((3, 40), dtype, 2)
    out, h = paddle.fused_rms_norm(x, w, b, 1e-6, 2, bias, residual)
    assert_same(h, (x + residual) + bias.reshape(5, 8))
    rows = h.astype(float).reshape(6, 40)
    y = rows / np.sqrt((rows**2).mean(1, keepdims=True) + 1e-6) * w.astype(float) + b.astype(float)
    assert_within_an_ulp(out, y.reshape(x.shape))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("alpha", [1.0, 0.3])
def test_layer_norm_adds_the_bias_first(dtype, alpha):
    x, residual = normal((2, 3, 40), dtype), normal((2, 3, 40), dtype, 1)
    (w, b), bias = normal((2, 40), seed=2), normal(40, dtype, 3)
    out, h, mean, variance = paddle.fused_layer_norm(x, w, b, 1e-5, alpha, 2, bias, residual)
    assert_same(h, (x + bias) + residual * dtype(alpha))
    rows = h.astype(float).reshape(6, 40)
    assert_within_an_ulp(mean, rows.mean(1))
    assert_within_an_ulp(variance, rows.var(1))
    n = (rows - rows.mean(1, keepdims=True)) / np.sqrt(rows.var(1, keepdims=True) + 1e-5)
    assert_within_an_ulp(out, (n * w + b).reshape(x.shape))

    added, *rest = paddle.fused_layer_norm(x, None, None, 1e-5, alpha, 2, bias, residual, 1, 0, 127)
    assert_same(added, h)
    assert rest == [None] * 3


@pytest.mark.parametrize("norm", [paddle.fused_rms_norm, paddle.fused_layer_norm])
class TestEitherNorm:
    def quantise(self, norm, values, **options):
        """With a weight of 0, y is the norm's bias."""
        b = np.array(values, np.float32)
        return norm(normal((1, b.size)), 0 * b, b, 1e-6, **options)[0][0]

    @pytest.mark.parametrize(
        ("round_type", "codes"), [(0, [0, 2, -2, 127, -127]), (1, [1, 3, -3, 127, -127])]
    )
    @pytest.mark.parametrize("kind", [int, float])
    def test_int8(self, norm, round_type, kind, codes):
        options = {"quant_scale": 1 / 127, "quant_max_bound": 127, "quant_min_bound": -127}
        out = self.quantise(
            norm, [0.5, 2.5, -2.5, 200, -200], quant_round_type=kind(round_type), **options
        )
        assert (out.dtype, out.tolist()) == (np.int8, codes)

    @pytest.mark.parametrize("round_type", [0, 1])
    def test_fp8_ignores_the_round_type(self, norm, round_type):
        options = {"quant_scale": 1 / 448, "quant_max_bound": 448.0, "quant_min_bound": -448.0}
        out = self.quantise(norm, [17, 19, 0.5, -999], quant_round_type=round_type, **options)
        assert (out.dtype, out.tolist()) == (ml_dtypes.float8_e4m3fn, [16, 20, 0.5, -448])

    @pytest.mark.parametrize(
        ("options", "words"),
        [
            ({"quant_max_bound": 100}, "quant_max_bound is 100"),
            ({"quant_min_bound": 0}, "quant_min_bound is 0"),
            ({"quant_round_type": 2}, "quant_round_type is 2"),
            ({"quant_round_type": 0.5}, "quant_round_type is 0.5"),
            ({"quant_scale": float("nan")}, "quant_scale is nan"),
            ({"begin_norm_axis": 2}, "axis is 2"),
            ({"residual": normal((2, 3))}, r"residual has shape \[2, 3\]"),
        ],
    )
    def test_refusals(self, norm, options, words):
        usual = {"quant_scale": 1, "quant_max_bound": 127, "quant_min_bound": -127}
        with pytest.raises(ValueError, match=words):
            self.quantise(norm, [1, 2, 3], **usual | options)

    def test_a_bias_alone_is_ignored_with_a_warning(self, norm):
        x, w = normal((3, 8)), normal(8, seed=1)
        with pytest.warns(UserWarning, match="bias is ignored") as caught:
            got = norm(x, w, None, 1e-6, bias=w)
        assert caught[0].filename == __file__
        assert_same(got[0], norm(x, w, None, 1e-6)[0])
        assert got[1] is None


def test_a_large_mean_does_not_cancel():
    x = np.array([[40000, 40001, 40002, 40003]], np.float32)
    out, _, mean, variance = paddle.fused_layer_norm(x, None, None, 1e-5)
    np.testing.assert_allclose(out, [[-1.3416, -0.4472, 0.4472, 1.3416]], atol=1e-4)
    assert (mean.tolist(), variance.tolist()) == ([40001.5], [1.25])


def test_long_indices_are_not_broadcast():
    indices, values = np.array([[0], [1], [0]]), np.array([[1.0], [2], [3]])
    assert paddle.put_along_axis(np.zeros((2, 3)), indices, values, 0).tolist() == [
        [3, 0, 0],
        [2, 0, 0],
    ]
    assert (
        paddle.put_along_axis(np.zeros((2, 3)), indices[1:], [1, 2, 3], 0).tolist()
        == [[1, 2, 3]] * 2
    )


def test_nan_in_amax():
    arguments = np.ones(1), np.array([0, 0]), np.array([np.nan, 5]), 0, "amax"
    assert paddle.put_along_axis(*arguments) == 5
    assert np.isnan(paddle.put_along_axis(*arguments, include_self=False))


@pytest.mark.parametrize("broadcast", [True, False])
def test_a_put_is_checked_before_it_writes(broadcast):
    arr = np.zeros((2, 3))
    with pytest.raises(ValueError, match="no larger in dimension 1"):
        paddle.put_along_axis_(arr, np.zeros((3, 4), int), np.ones((3, 4)), 0, broadcast=broadcast)
    with pytest.raises(ValueError, match="must have rank 2"):
        paddle.put_along_axis_(arr, np.zeros(3, int), 1, 0, broadcast=broadcast)
    with pytest.raises(IndexError, match=r"indices\[0, 2\] is 2"):
        paddle.put_along_axis_(arr, np.array([[0, 1, 2]]), 1, 0, broadcast=broadcast)
    assert not arr.any()
    empty = paddle.put_along_axis(
        arr + 1, np.zeros((2, 0), int), np.ones((2, 4)), 1, broadcast=broadcast
    )
    assert empty.tolist() == [[1] * 3] * 2
    assert paddle.put_along_axis_(arr, np.array([[-1] * 3]), 7, 0, broadcast=broadcast) is arr
    assert arr.tolist() == [[0] * 3, [7] * 3]


def test_take_has_pytorchs_keywords_too():
    arr, indices, out = np.array([[1, 2]]), np.array([[-1], [0]]), np.zeros((2, 1), int)
    assert paddle.take_along_axis(input=arr, indices=indices, dim=1, out=out) is out
    assert out.tolist() == [[2], [1]]
    with pytest.raises(TypeError, match="dim"):
        paddle.take_along_axis(arr, indices, axis=1, dim=1)


def test_broadcast_tensors_copies_one_dtype():
    many = [np.full((1, 2) if i % 2 else (3, 1), i) for i in range(1024)]
    for i, copy in enumerate(paddle.broadcast_tensors(many)):
        assert (copy.tolist(), copy.strides, copy.flags.writeable) == ([[i] * 2] * 3, (16, 8), True)
    assert [each.shape for each in paddle.broadcast_tensors((np.ones(0), np.ones(1)))] == [(0,)] * 2
    for tensors, error, words in [
        ([], ValueError, "list of 0"),
        (many * 2, ValueError, "from 1 to 1024"),
        (many[0], TypeError, "must be a list"),
        ([many[0], 1], TypeError, r"input\[1\] has type int"),
        ([many[0], np.ones(1)], TypeError, r"input\[1\] has dtype f64; it must be int64"),
        ([np.ones(0), np.ones(2)], ValueError, r"input\[0\] has shape \[0\] and input\[1\]"),
    ]:
        with pytest.raises(error, match=words):
            paddle.broadcast_tensors(tensors)
