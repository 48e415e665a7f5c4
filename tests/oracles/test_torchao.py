"""Against the installed torchao.

Releases up to 0.18 divide by 2^-126 under scale byte 0, and give an Inf a finite scale. Later
source does neither, and the C tests hold its outputs, so these inputs stay clear of both."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchao.prototype.mx_formats.config import ScaleCalculationMode
from torchao.prototype.mx_formats.mx_tensor import to_dtype, to_mx
from torchao.prototype.mx_formats.nvfp4_tensor import NVFP4Tensor, per_tensor_amax_to_scale

import mxkit
from bridge import to_numpy
from reference import assert_same

ELEMENTS = {
    "e4m3": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
    "e2m3": "fp6_e2m3",
    "e3m2": "fp6_e3m2",
    "e2m1": torch.float4_e2m1fn_x2,
}
dtypes = st.sampled_from([torch.float32, torch.bfloat16])


@st.composite
def tensors(draw):
    torch.manual_seed(draw(st.integers(0, 2**32)))
    rows, columns = draw(st.integers(1, 140)), 64 * draw(st.integers(1, 9))
    x = torch.randn(rows, columns)
    if draw(st.booleans()):
        x = (x * 16).round()  # many ties
    x *= 2.0 ** torch.randint(-40, 40, (rows, 1)) if draw(st.booleans()) else 0.02
    x[1::7, :64] = 0
    return x.to(draw(dtypes))


def assert_same_tensor(got, expected):
    assert_same(to_numpy(got), to_numpy(expected))


@given(
    tensors(),
    st.sampled_from(list(ELEMENTS)),
    st.sampled_from(["floor", "ceil", "even", "rceil"]),
    st.sampled_from([32, 64]),
)
def test_to_mx(x, format, rule, block):
    scales, data = to_mx(x, ELEMENTS[format], block, ScaleCalculationMode(rule))
    q = mxkit.mx_quantize(x, format, scale_rule=rule, block_size=block)
    assert_same_tensor(q.scales, scales)
    assert_same_tensor(q.data, data)


@given(tensors(), st.sampled_from(list(ELEMENTS)), dtypes, st.booleans())
def test_torchaos_own_tensors_are_dequantised(x, format, dtype, swizzled):
    scales, data = to_mx(x, ELEMENTS[format], 32)
    expected = to_dtype(data, scales, ELEMENTS[format], 32, dtype)
    layout = "swizzled" if swizzled else "plain"
    if swizzled:
        scales, _ = to_mx(x, ELEMENTS[format], 32, is_swizzled_scales=True)
        ours = mxkit.mx_quantize(x, format, scale_layout=layout)
        assert_same_tensor(ours.scales, scales.flatten())
    q = mxkit.MxTensor(data, scales, format, scale_layout=layout)
    assert_same_tensor(mxkit.mx_dequantize(q, dtype), expected)


@given(tensors(), st.booleans(), st.booleans())
def test_nvfp4(x, computed, swizzled):
    g = per_tensor_amax_to_scale(x.abs().max()) if computed else None
    theirs = NVFP4Tensor.to_nvfp4(x, per_tensor_scale=g, is_swizzled_scales=swizzled)
    layout = "swizzled" if swizzled else "plain"
    q = mxkit.mx_quantize(x, "nvfp4", global_scale=None if computed else 1, scale_layout=layout)
    assert q.global_scale == (g if computed else 1)
    assert_same_tensor(q.scales.flatten(), theirs.scale.flatten())
    assert_same_tensor(q.data, theirs.qdata)

    q = mxkit.MxTensor(
        theirs.qdata, theirs.scale, "nvfp4", scale_layout=layout, global_scale=1 if g is None else g
    )
    assert_same_tensor(mxkit.mx_dequantize(q), theirs.dequantize(torch.float32))


@pytest.mark.parametrize("format", ["e4m3", "e5m2"])
def test_axis_0_is_the_transpose(format):
    x = torch.randn(96, 70, generator=torch.Generator().manual_seed(0))
    scales, data = to_mx(x.t().contiguous(), ELEMENTS[format], 32)
    q = mxkit.mx_quantize(x, format, axis=0)
    assert_same_tensor(q.scales, scales.t())
    assert_same_tensor(q.data, data.t())
