"""Puts, takes and broadcasting, against a naive loop and NumPy."""

import array
import math

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import mxkit
from index_cases import REDUCTIONS, assert_same, cases, naive_put, true_mean
from mxkit.compat import paddle
from producers import Producer

MOVED = [bool, np.uint16, np.uint64, np.complex64, np.complex128, np.clongdouble, ">f4", "M8[s]"]
MOVED += ["S3", "U3", "u1,f4", ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2fnuz]
MOVED += [ml_dtypes.float6_e2m3fn, ml_dtypes.float4_e2m1fn, ml_dtypes.int4]


@given(cases(), st.sampled_from(REDUCTIONS), st.booleans(), st.booleans())
def test_a_put_is_the_naive_loop(case, reduce, include_self, propagate_nan):
    expected = naive_put(case, reduce, include_self, propagate_nan)
    arr, *operands, broadcast = case

    def put(start, out):
        options = {"propagate_nan": propagate_nan, "out": out}
        return mxkit.put_along_axis(start, *operands, reduce, include_self, broadcast, **options)

    assert_same(put(arr, None), expected)
    for out in np.asfortranarray(arr.copy()), np.zeros_like(arr)[::-1]:
        assert put(out if out.base is None else arr, out) is out
        assert_same(out, expected)


@given(cases(nan=False).filter(lambda case: case.broadcast))
def test_broadcasting_is_numpys(case):
    arr, indices, values, axis, _ = case
    assert_same(mxkit.take_along_axis(arr, indices, axis), np.take_along_axis(arr, indices, axis))
    expected = arr.copy()
    np.put_along_axis(expected, *case.expanded(), axis)
    assert_same(mxkit.put_along_axis(arr, indices, values, axis), expected)


@pytest.mark.parametrize("dtype", MOVED, ids=lambda dtype: str(np.dtype(dtype)))
def test_any_dtype_is_moved(dtype):
    rng = np.random.default_rng(0)

    def make(*shape):
        digits = rng.integers(0, 2 if dtype is bool else 16, (*shape, np.dtype(dtype).itemsize))
        return digits.astype(np.uint8).view(dtype)[..., 0]

    def assert_bytes(got, expected):
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        assert got.tobytes() == expected.tobytes()

    arr, values, indices = make(4, 3).T, make(3, 2), np.array([[0, -1], [2, 1], [3, 0]])
    expected = arr.copy()
    np.put_along_axis(expected, indices, values, -1)
    for broadcast in True, False:
        assert_bytes(mxkit.put_along_axis(arr, indices, values, -1, broadcast=broadcast), expected)
        assert_bytes(mxkit.take_along_axis(expected, indices, 1, broadcast), values)
        filled = mxkit.put_along_axis(arr, indices, values[0, 0, ...], 1, broadcast=broadcast)
        assert_bytes(filled[2, :1], values[0, :1])
    assert mxkit.put_along_axis(arr, indices, values, 1, out=arr) is arr
    assert_bytes(arr, expected)
    copied = mxkit.broadcast_tensors([values[:, :1], indices], copy=True)[0]
    assert_bytes(copied, values[:, [0, 0]])
    with pytest.raises(TypeError, match="can only be assigned"):
        mxkit.put_along_axis(arr, indices, values, 1, "add")
    with pytest.raises(TypeError, match="values has dtype"):
        mxkit.put_along_axis(arr, indices, np.zeros((3, 2), np.int32), 1)
    with pytest.raises(IndexError, match=r"indices\[0, 1\] is -5"):
        mxkit.take_along_axis(arr, indices - 4, 1)


@pytest.mark.parametrize("broadcast", [True, False])
@pytest.mark.parametrize(
    ("dtype", "number", "stored"),
    [
        (np.float64, 0.1, 0.1),
        (np.float32, -np.inf, -np.inf),
        (np.float16, np.float64(2049), 2048),
        (ml_dtypes.bfloat16, 259, 260),
        (ml_dtypes.float8_e4m3fn, 1.5, 1.5),
        (np.int64, 2**63 - 1, 2**63 - 1),
        (np.int8, -2.7, -2),
        (bool, 2, True),
        (np.complex64, 1j, 1j),
    ],
)
def test_a_number_is_cast_to_the_dtype(dtype, number, stored, broadcast):
    out = mxkit.put_along_axis(np.zeros(2, dtype), np.array([1]), number, 0, broadcast=broadcast)
    assert out.dtype == dtype
    assert out.tolist() == [0, stored]


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize(
    ("dtype", "number", "assigned"),
    [
        (np.int64, 0.5, 0),
        (np.uint8, np.float32(2.5), 2),
        (np.int8, -0.5, 0),
        (np.float16, 2.0**-25, 0),
        (ml_dtypes.bfloat16, 1e-41, 0),
        (np.float32, -1e-46, 0),
        (np.int8, 128, None),
        (np.uint8, -1.0, None),
        (np.int64, 2.0**63, None),
        (np.int32, np.inf, None),
        (np.float16, 65520, None),
        (ml_dtypes.bfloat16, 3.4e38, None),
        (np.float32, -1e39, None),
        (np.float64, 10**400, None),
    ],
    ids=lambda each: f"{each!s:.30}",
)
def test_a_number_that_the_cast_would_spoil_is_refused(dtype, number, assigned, reduce):
    arguments = np.full(1, 10, dtype), np.array([0]), number, 0, reduce
    if reduce == "assign" and assigned is not None:
        assert mxkit.put_along_axis(*arguments) == assigned
        return
    with pytest.raises(ValueError, match=f"values is .*, which {np.dtype(dtype)} cannot hold"):
        mxkit.put_along_axis(*arguments)


@pytest.mark.parametrize(
    ("dtype", "number", "stored"),
    [
        (np.int64, 2.0, 2),
        (np.int64, -(2.0**63), -(2**63)),
        (np.uint8, True, 1),
        (np.float16, 65519, 65504),
        (np.float16, 3e-8, 2.0**-24),
        (np.float16, -np.inf, -np.inf),
        (ml_dtypes.bfloat16, 0.1, 0.10009765625),
        (np.float32, 0, 0),
    ],
)
def test_a_reduction_takes_a_number_that_is_only_rounded(dtype, number, stored):
    assert mxkit.put_along_axis(np.ones(1, dtype), np.array([0]), number, 0, "mul").item() == stored


@pytest.mark.parametrize(
    ("dtype", "reduce", "number", "count", "result", "in_paddle"),
    [
        (ml_dtypes.bfloat16, "add", 1, 1000, 1000, 256),
        (ml_dtypes.bfloat16, "mean", 1, 1000, 1, 0.255859375),
        (np.float16, "mean", 40000, 2, 40000, np.inf),
        (np.uint8, "mean", 200, 2, 200, 72),
        (np.int64, "mean", 2**63 - 1, 2, 2**63 - 1, -1),
        (np.float32, "mean", 1, 20_000_000, 1, np.float32(2**24 / 20_000_000)),
    ],
)
def test_long_and_large_sums(dtype, reduce, number, count, result, in_paddle):
    arguments = np.ones(1, dtype), np.broadcast_to(0, count), number, 0, reduce, False
    assert mxkit.put_along_axis(*arguments).item() == result
    assert paddle.put_along_axis(*arguments).item() == in_paddle


@given(st.lists(st.floats(min_value=0, allow_infinity=False), min_size=1), st.sampled_from([1, -1]))
def test_an_f64_mean_is_true_to_its_last_place(magnitudes, sign):
    terms = sign * np.array(magnitudes)
    got = mxkit.put_along_axis(np.zeros(1), np.zeros(len(terms), int), terms, 0, "mean", False)
    assert abs(got.item() - true_mean(terms)) <= math.ulp(true_mean(terms))


@pytest.mark.parametrize("shape", [(5000, 1), (5000, 40)])
def test_an_f32_sum_is_numpys(shape):
    rng = np.random.default_rng(0)
    values, indices = rng.standard_normal(shape, np.float32), rng.integers(0, 3, (shape[0], 1))
    expected = np.zeros((3, shape[1]), np.float32)
    got = mxkit.put_along_axis(expected, indices, values, 0, "add")
    np.add.at(expected, indices[:, 0], values)
    assert_same(got, expected)


@pytest.mark.parametrize("kind", ["m8", "M8"])
def test_a_time_keeps_its_unit(kind):
    five_seconds = np.array(5 * 10**9, f"{kind}[ns]")[()]
    out = mxkit.put_along_axis(np.zeros(2, f"{kind}[s]"), np.array([1]), five_seconds, 0)
    assert out.view(np.int64).tolist() == [0, 5]


def test_other_libraries_arrays():
    arr = array.array("d", [1, 2, 3])
    assert mxkit.put_along_axis(arr, array.array("i", [2, 2]), 0.25, 0, "add", out=arr) is arr
    assert arr.tolist() == [1, 2, 3.5]
    taken = mxkit.take_along_axis(Producer(np.arange(5)), array.array("q", [-1]), 0)
    assert taken.array.tolist() == [4]
    wide, _ = mxkit.broadcast_tensors([Producer(np.arange(2)), np.zeros((2, 1))])
    assert wide.array.tolist() == [[0, 1], [0, 1]]


@given(st.data(), st.integers(1, 20), st.booleans())
def test_broadcast_tensors_is_numpys(data, count, copy):
    shapes = data.draw(mutually_broadcastable_shapes(num_shapes=count, min_side=0, max_dims=4))
    dtypes = [np.float32, bool, np.int64, ml_dtypes.bfloat16]
    tensors = [
        np.arange(np.prod(shape, dtype=int)).astype(dtypes[i % 4]).reshape(shape)
        for i, shape in enumerate(shapes.input_shapes)
    ]
    results = mxkit.broadcast_tensors(tensors, copy=copy)
    for got, tensor in zip(results, tensors, strict=True):
        assert_same(got, np.broadcast_to(tensor, shapes.result_shape))
        assert np.shares_memory(got, tensor) == (got.size > 0 and not copy)
        assert not copy or (got.flags.c_contiguous and got.flags.writeable)


def test_views_add_no_data():
    row, column = mxkit.broadcast_tensors((np.ones(2**20), np.ones((2**20, 1), bool)))
    assert (row.strides, column.strides) == ((0, 8), (1, 0))
    assert not row.flags.writeable
    assert mxkit.broadcast_tensors([]) == []


def test_broadcast_operands_are_not_materialised():
    """Expanded, the indices and the values would take 6 GiB."""
    arr, indices = np.zeros((2, 2**14), np.int32), np.ones((2**15, 1), np.int64)
    mxkit.put_along_axis(arr, indices, 1, 0, "add", out=arr)
    assert (arr == [[0], [2**15]]).all()
