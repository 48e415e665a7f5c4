"""The "mse" rule beside a search of every scale there is."""

import ml_dtypes
import numpy as np
import pytest

import mxkit
from reference import magnitudes_of, normal

POWERS = 2.0 ** np.arange(-40, 20)
E4M3 = np.arange(1, 127, dtype=np.uint8).view(ml_dtypes.float8_e4m3fn).astype(float)


def block_errors(x, q):
    difference = mxkit.mx_dequantize(q).astype(float) - x.astype(float)
    return (difference.reshape(-1, q.block_size) ** 2).sum(1)


def least_errors(blocks, format, scales):
    values = magnitudes_of(format).astype(float)
    middles, least = (values[1:] + values[:-1]) / 2, np.inf
    for scale in scales:
        nearest = values[np.searchsorted(middles, np.abs(blocks) / scale)] * scale
        least = np.minimum(least, ((np.abs(blocks) - nearest) ** 2).sum(1))
    return least


@pytest.mark.parametrize(
    "format", ["e4m3", "e5m2", "e2m1", "e1m2", "e2m3", "e3m2", "int8", "nvfp4"]
)
@pytest.mark.parametrize("tails", [1, 3])
def test_no_scale_does_better(format, tails):
    x = (normal((64, 512)) ** tails).astype(ml_dtypes.bfloat16)
    q = mxkit.mx_quantize(x, format, scale_rule="mse")
    blocks = x.astype(float).reshape(-1, q.block_size)
    if format == "nvfp4":
        least = least_errors(blocks, "e2m1", E4M3 * float(q.global_scale))
    else:
        least = least_errors(blocks, format, POWERS)
    np.testing.assert_allclose(block_errors(x, q), least, rtol=1e-4)


def test_it_cuts_the_error_of_nvfp4_by_a_quarter():
    x = normal((256, 1024), ml_dtypes.bfloat16)
    plain, best = (mxkit.mx_quantize(x, "nvfp4", scale_rule=rule) for rule in ("floor", "mse"))
    assert block_errors(x, best).sum() < 0.75 * block_errors(x, plain).sum()
    assert best.global_scale == np.float32(abs(x).max()) / np.float32(1536)
