import json
import os
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from mxkit.compat.cann import dynamic_mx_quant


def read_vectors(path):
    """The cases, and a function that gives a tensor by name."""
    contents = path.read_bytes()
    start = 8 + int.from_bytes(contents[:8], "little")
    header = json.loads(contents[8:start])
    dtypes = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16, "U8": np.uint8}

    def tensor(name):
        begin, end = (start + offset for offset in header[name]["data_offsets"])
        return np.frombuffer(contents[begin:end], dtypes[header[name]["dtype"]]).reshape(
            header[name]["shape"]
        )

    return json.loads(header["__metadata__"]["cases"]), tensor


def test_the_reference_outputs():
    path = Path(os.environ.get("MXKIT_VECTORS", "."), "mx_cann.safetensors")
    if not path.exists():
        pytest.skip(f"there is no {path}")
    cases, tensor = read_vectors(path)
    assert len(cases) == 312
    for case in cases:
        x, *expected = (tensor(f"{case['name']}/{part}") for part in ("x", "y", "scale"))
        for got, wanted in zip(dynamic_mx_quant(x, **case["attrs"]), expected, strict=True):
            np.testing.assert_array_equal(got, wanted, case["name"], strict=True)


def test_the_documented_answer_and_the_defaults():
    x = np.array([[0, 8, 64, 512]], ml_dtypes.bfloat16)
    y, mxscale = dynamic_mx_quant(x, dst_type=np.int64(36))
    assert (y.tolist(), mxscale.tolist()) == ([[0, 72, 96, 120]], [[[128, 0]]])
    y, mxscale = dynamic_mx_quant(x)  # E2M1 at 2^7: 0, 0, 0.5 and 4
    assert (y.tolist(), mxscale.tolist()) == ([[0x00, 0x61]], [[[134, 0]]])
    assert [each.shape for each in dynamic_mx_quant(x[:0])] == [(0, 2), (0, 1, 2)]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"dst_type": 296}, ValueError, "cann.DynamicMxQuant: dst_type is 296; it must be 35"),
        ({"dst_type": "e2m1"}, TypeError, "dst_type is a string; it must be an integer"),
        ({"blocksize": 64}, ValueError, "f32 needs 32"),
        ({"axis": 0}, ValueError, "in f32 it needs 32 or more"),
        ({"axis": 0.5}, ValueError, "whole number"),
        ({"axis": 10**400}, ValueError, "axis is out of range"),
        ({"axis": [0]}, TypeError, r"axis is \[0\]; it must be a number"),
        ({"round_mode": "rint\0"}, ValueError, "null character"),
        ({"round_mode": "é" * 99}, ValueError, "it must be one of rint, round, floor"),
        ({"round_mode": "x" + "é" * 99}, ValueError, "it must be one of rint, round, floor"),
        ({"max_low_bound": 1}, ValueError, "as mx_quantize: max_low_bound is 1"),
    ],
)
def test_refusals(options, error, words):
    with pytest.raises(error, match=words):
        dynamic_mx_quant(np.ones((2, 64), np.float32), **options)
