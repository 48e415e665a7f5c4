"""An MxTensor around bytes from elsewhere."""

import copy
import pickle

import ml_dtypes
import numpy as np
import pytest

import checkpoints as ck
import mxkit
from reference import ML_DTYPES, assert_same, normal


def test_the_fields_are_the_arguments():
    data, scales = np.zeros((70, 3), np.uint8), np.zeros((2, 6, 2), np.uint8)
    q = mxkit.MxTensor(data, scales, "e2m1", axis=0, scale_layout="paired")
    assert q.data is data
    assert q.scales is scales
    assert q.global_scale is None
    assert repr(q) == (
        "MxTensor('e2m1', shape=(70, 6), axis=0, block_size=32, scale_layout='paired')"
    )


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview, lambda b: np.frombuffer(b, "B")])
def test_flat_bytes_take_their_shape(wrap):
    q = mxkit.MxTensor(wrap(b"\x21\x43\xa9\xcb"), wrap(b"\x7f\x80"), "e2m1", shape=[2, 4])
    assert q.shape == (2, 4)
    assert mxkit.mx_dequantize(q).tolist() == [[0.5, 1, 1.5, 2], [-1, -2, -3, -4]]


@pytest.mark.parametrize("format", ["e4m3", "e5m2", "e2m3", "e3m2", "int8"])
def test_arrays_may_have_their_own_dtypes(format):
    values = np.array([[1.5, -0.25]])
    data = (values * 64).astype(np.int8) if format == "int8" else values.astype(ML_DTYPES[format])
    q = mxkit.MxTensor(data, np.array([[4.0]]).astype(ml_dtypes.float8_e8m0fnu), format)
    assert mxkit.mx_dequantize(q).tolist() == [[6, -1]]


def test_rows_of_fp4_may_be_reversed_and_stepped():
    q = mxkit.mx_quantize(normal((7, 128)), "e2m1")
    part = mxkit.MxTensor(q.data[::-2, 16:48], q.scales[::-2, 1:3], "e2m1")
    assert_same(mxkit.mx_dequantize(part), mxkit.mx_dequantize(q)[::-2, 32:96])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda q: pickle.loads(pickle.dumps(q))])
def test_it_can_be_copied_and_pickled(clone):
    q = mxkit.mx_quantize(normal((3, 32)), "nvfp4", scale_layout="swizzled")
    assert_same(mxkit.mx_dequantize(clone(q)), mxkit.mx_dequantize(q))


@pytest.mark.parametrize("shape", [(), (1,)])
@pytest.mark.parametrize("given", [None, 0.5])
def test_filling_one_leaves_another_with_the_same_global_scale_alone(shape, given):
    x, shared = normal((3, 32)), np.full(shape, 0.01, np.float32)
    a, b = (mxkit.mx_quantize(x, "nvfp4", global_scale=shared) for _ in range(2))
    assert not np.shares_memory(a.global_scale, shared)
    a.global_scale = b.global_scale = shared
    before = mxkit.mx_dequantize(b)
    mxkit.mx_quantize(x * 100, "nvfp4", global_scale=given, out=a)
    assert a.global_scale == (given or np.abs(x * 100).max() / np.float32(2688))
    a.global_scale = shared
    mxkit.rms_norm(x, quant=mxkit.Mx("nvfp4", global_scale=2), out=a)
    assert a.global_scale == 2
    assert_same(mxkit.mx_dequantize(b), before)


@pytest.mark.parametrize(
    ("name", "usual"),
    [
        ("mxfp4", "e2m1"),
        ("mxfp8", "e4m3"),
        ("MXFP4", "e2m1"),
        ("MXFP8", "e4m3"),
        ("NVFP4", "nvfp4"),
    ],
)
def test_other_names_of_a_format(name, usual):
    x, scale = normal((3, 64)), {"global_scale": 0.01 if usual == "nvfp4" else None}
    y = mxkit.rms_norm(x).out
    expected = mxkit.mx_quantize(y, usual, **scale)
    for q in (
        mxkit.mx_quantize(y, name, **scale),
        mxkit.mx_quantize(y, name, **scale, out=mxkit.mx_quantize(-y, usual)),
        mxkit.rms_norm(x, quant=mxkit.Mx(name, **scale)).out,
        mxkit.MxTensor(expected.data, expected.scales, name, **scale),
    ):
        assert q.format == usual
        assert_same(mxkit.mx_dequantize(q), mxkit.mx_dequantize(expected))


def test_it_holds_the_commands_nvfp4_exactly():
    weight = ck.matrix(64, 256)
    stored = ck.quantised("w", weight, "nvfp4")
    packed, scales, divisor = stored.values()
    q = mxkit.MxTensor(packed, scales, "nvfp4_divisor", global_scale=divisor)
    assert_same(mxkit.mx_dequantize(q), ck.decoded(stored, "w"))
    own = mxkit.mx_quantize(weight, "nvfp4_divisor")
    assert own.global_scale == divisor
    assert_same(own.data, packed)
    assert_same(own.scales, scales.view(np.uint8))


def test_len_and_nbytes():
    q = mxkit.mx_quantize(normal((3, 64)), "nvfp4")
    assert (len(q), q.nbytes) == (3, 3 * 32 + 3 * 4 + 4)
    assert mxkit.MxTensor(bytes(64), bytes(2), "e4m3", shape=(2, 32)).nbytes == 66
    assert q[:0]


@pytest.mark.parametrize("rows", [slice(1, 4), slice(None, None, -2), slice(9, None), 2, -1])
@pytest.mark.parametrize("axis", [1, 2, -1, -2])
@pytest.mark.parametrize(("format", "layout"), [("e4m3", "paired"), ("nvfp4", "plain")])
def test_rows_are_views(rows, axis, format, layout):
    q = mxkit.mx_quantize(normal((5, 40, 64)), format, axis=axis, scale_layout=layout)
    assert_same(mxkit.mx_dequantize(q[rows]), mxkit.mx_dequantize(q)[rows])
    assert q[rows].data.size == 0 or np.shares_memory(q[rows].data, q.data)
    assert len(list(q)) == 5


@pytest.mark.parametrize("rows", [slice(64, None), slice(64), slice(64, 128), slice(0, 0)])
@pytest.mark.parametrize("layout", ["plain", "paired"])
@pytest.mark.parametrize("shape", [(150,), (150, 6)])
def test_blocks_along_the_first_dimension_stay_whole(rows, layout, shape):
    q = mxkit.mx_quantize(normal(shape), "e2m1", axis=0, scale_layout=layout)
    assert_same(mxkit.mx_dequantize(q[rows]), mxkit.mx_dequantize(q)[rows])
    for cut in 0, slice(2, None), slice(40), slice(None, None, 2):
        with pytest.raises(ValueError, match="slice at multiples of"):
            q[cut]


def test_what_cannot_be_sliced():
    with pytest.raises(ValueError, match="swizzled"):
        mxkit.mx_quantize(normal((3, 64)), "e4m3", scale_layout="swizzled")[:1]
    with pytest.raises(ValueError, match="flat"):
        mxkit.MxTensor(bytes(64), bytes(2), "e4m3", shape=(2, 32))[:1]
    with pytest.raises(TypeError, match="one row, or a slice"):
        mxkit.mx_quantize(normal((3, 64)), "e4m3")[0, 1]


def test_filling_a_slice_leaves_the_other_rows_alone():
    x = normal((4, 64)) * np.float32([[1], [1], [100], [100]])
    q = mxkit.mx_quantize(x, "nvfp4")
    before = mxkit.mx_dequantize(q)
    for other in None, 0.5:
        with pytest.raises(ValueError, match="out is a slice"):
            mxkit.mx_quantize(x[:2], "nvfp4", global_scale=other, out=q[:2])
        with pytest.raises(ValueError, match="out is a slice"):
            mxkit.rms_norm(x[0], quant=mxkit.Mx("nvfp4", global_scale=other), out=q[:2][0])
    own = q.global_scale
    for row, scale in (0, own), (1, own), (1, float(own)):
        mxkit.mx_quantize(-x[row], "nvfp4", global_scale=scale, out=q[row])
    assert_same(mxkit.mx_dequantize(q), before * np.float32([[-1], [-1], [1], [1]]))


def test_a_slice_follows_its_whole_tensor_and_a_copy_of_it_does_not():
    x = normal((4, 64))
    q = mxkit.mx_quantize(x, "nvfp4")
    before, rows = mxkit.mx_dequantize(q)[1:], q[1:]
    copied = pickle.loads(pickle.dumps(rows))
    mxkit.mx_quantize(x * 4, "nvfp4", out=q)
    assert_same(mxkit.mx_dequantize(rows), before * 4)
    assert_same(mxkit.mx_dequantize(copied), before)


def test_a_pickle_of_the_first_release_opens():
    written = bytes.fromhex(
        "8004959c000000000000008c096d786b69742e5f6d78948c084d7854656e736f729493942981944e7d94288c"
        "0461786973944affffffff8c0a626c6f636b5f73697a65944b208c04646174619443022143948c06666f726d"
        "6174948c0465326d31948c0c676c6f62616c5f7363616c65944e8c0c7363616c655f6c61796f7574948c0570"
        "6c61696e948c067363616c657394430180948c057368617065944b048594758694622e"
    )
    assert mxkit.mx_dequantize(pickle.loads(written)).tolist() == [1, 2, 3, 4]
    assert b"mxkit._mx\nMxTensor" in pickle.dumps(mxkit.MxTensor, 2)  # torch.load goes by this name


def test_numpy_does_not_take_it_for_an_array():
    x = normal((3, 64))
    q = mxkit.mx_quantize(x, "e4m3")
    assert (x == q) is False
    with pytest.raises(TypeError, match="mx_dequantize"):
        np.asarray(q)
    with pytest.raises(TypeError, match="holds bytes"):
        mxkit.MxTensor(bytes(64), bytes(2), "e4m3", shape=(2, 32)).to("cuda")
