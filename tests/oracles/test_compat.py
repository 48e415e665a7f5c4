"""Each mapping beside the real thing, with the same arguments. One refuses what the other does."""

import warnings

import jax.numpy as jnp
import ml_dtypes
import numpy as np
import onnx
import paddle
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from onnx.backend.test.case import node
from onnx.reference.ops.op_scatter_elements import scatter_elements

from bridge import to_numpy
from index_cases import REDUCTIONS
from mxkit import compat
from reference import normal

REFUSALS = AssertionError, IndexError, RuntimeError, TypeError, ValueError


def outcome(function, *args, **keywords):
    try:
        return function(*args, **keywords).numpy()
    except REFUSALS:
        return None


def assert_agree(ours, theirs, *args, **keywords):
    got, expected = outcome(ours, *args, **keywords), outcome(theirs, *args, **keywords)
    assert (got is None) == (expected is None)
    np.testing.assert_array_equal(got, expected, strict=True)


@st.composite
def operands(draw, least_rank, sizes):
    """arr, indices, values and an axis, which mostly go together, but need not."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    dtype = draw(st.sampled_from([np.float32, np.float64, np.int32, np.int64]))
    shape = rng.choice(sizes, draw(st.integers(least_rank, 3)))

    def like(shape):
        varied = np.where(rng.random(len(shape)) < 0.25, rng.choice(sizes, len(shape)), shape)
        return varied[1:] if rng.random() < 0.06 and len(shape) > least_rank else varied

    def numbers(shape):
        array = np.array(rng.integers(-4, 5, shape), dtype)
        if dtype == np.float32:
            array[rng.random(array.shape) < 0.1] = np.nan
        return array

    axis = int(rng.integers(-max(len(shape), 1), max(len(shape), 1))) + 3 * (rng.random() < 0.03)
    length = shape[axis] if -len(shape) <= axis < len(shape) else 1
    low, high = -length * (rng.random() < 0.15), max(length + (rng.random() < 0.05), 1)
    indices = np.array(rng.integers(low, high, like(shape)))
    return numbers(shape), indices, numbers(like(indices.shape)), axis


@pytest.mark.filterwarnings("ignore:The reduce argument")
@given(operands(0, [0, 1, 1, 2, 2, 3, 3, 4]), st.data())
def test_torch(case, data):
    *arrays, dim = case
    x, index, src = map(torch.from_numpy, arrays)
    reduce = data.draw(st.sampled_from([{}, {"reduce": "add"}, {"reduce": "multiply"}]))
    name = data.draw(st.sampled_from(["sum", "prod", "mean", "amax", "amin", "max", "add"]))
    for op, args, keywords in [
        ("scatter", (src,), reduce),
        ("scatter", (2.7,), reduce),
        ("scatter", (), {"value": -3} | reduce),
        ("scatter_add", (src,), {}),
        ("scatter_reduce", (src, name), {"include_self": data.draw(st.booleans())}),
        ("gather", (), {}),
    ]:
        assert_agree(
            getattr(compat.torch, op), getattr(torch, op), x, dim, index, *args, **keywords
        )


@pytest.mark.filterwarnings("ignore:The reduce argument")
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("dim", [0, 1])
def test_torch_accumulates_16_bits_in_f32(dtype, dim):
    torch.manual_seed(0)
    x, src = (1 + torch.randn(2, 400, 400) / 8).to(dtype)
    rows = torch.randint(40, (300, 1)).expand(300, 256)
    for index in torch.randint(40, (399, 390)), rows:
        for op, args, keywords, last_places in [
            ("scatter_add", (src,), {}, 0),
            ("scatter", (src[:1].expand(400, 400),), {"reduce": "multiply"}, 0),
            ("scatter", (0.3,), {"reduce": "add"}, 0),
            ("scatter_reduce", (src.T, "prod"), {"include_self": False}, 0),
            ("scatter_reduce", (src, "mean"), {}, 2),  # PyTorch rounds its sum and its count too
        ]:
            expected = getattr(torch, op)(x.T, dim, index, *args, **keywords)
            own, tolerance = x.clone().T, last_places * torch.finfo(dtype).eps
            for out in None, own:
                got = getattr(compat.torch, op)(own, dim, index, *args, **keywords, out=out)
                torch.testing.assert_close(got, expected, rtol=tolerance, atol=0)


def test_torch_out_and_other_dtypes():
    x, index = torch.arange(6.0).reshape(2, 3), torch.tensor([[1, 0]])
    expected = x.scatter(1, index, 9)
    assert compat.torch.scatter(x, 1, index, 9, out=x) is x
    assert torch.equal(x, expected)
    for dtype in torch.bool, torch.bfloat16, torch.cfloat, torch.float8_e5m2fnuz:
        src = torch.tensor([[0.0, 2.0]]).to(dtype)
        got = compat.torch.gather(compat.torch.scatter(x.to(dtype), 0, index, src), 0, index)
        assert (got.dtype, got.tolist()) == (dtype, src.tolist())
    for arguments in {}, {"src": x, "value": 1}, {"value": x}:
        with pytest.raises(ValueError, match="src"):
            compat.torch.scatter(x, 1, index, **arguments)


@given(operands(1, [1, 2, 3, 4]), st.sampled_from(REDUCTIONS), st.booleans(), st.booleans())
def test_paddle_indexing(case, reduce, include_self, broadcast):
    *arrays, axis = case
    arr, indices, values = map(paddle.to_tensor, arrays)
    assert_agree(
        compat.paddle.take_along_axis, paddle.take_along_axis, arr, indices, axis, broadcast
    )

    arguments = indices, values, axis, reduce, include_self, broadcast
    sizes = enumerate(zip(arr.shape, indices.shape, strict=False))
    if any(theirs > ours for d, (ours, theirs) in sizes if d != axis % arr.ndim):
        assert outcome(compat.paddle.put_along_axis, arr, *arguments) is None  # Paddle overruns arr
        return
    assert_agree(compat.paddle.put_along_axis, paddle.put_along_axis, arr, *arguments)
    assert_agree(
        lambda: compat.paddle.put_along_axis_(arr.clone(), *arguments),
        lambda: arr.clone().put_along_axis_(*arguments),
    )


@given(st.lists(st.lists(st.sampled_from([1, 1, 2, 2, 3]), max_size=4), min_size=1, max_size=4))
def test_paddle_broadcast_tensors(shapes):
    tensors = [paddle.to_tensor(np.array(normal(shape, seed=i))) for i, shape in enumerate(shapes)]
    assert_agree(
        lambda: paddle.stack(compat.paddle.broadcast_tensors(tensors)),
        lambda: paddle.stack(paddle.broadcast_tensors(tensors)),
    )


def onnx_cases():
    with warnings.catch_warnings(action="ignore"):
        every = node.collect_testcases(None)
    return [
        c
        for c in every
        if c.model
        and c.model.graph.node[0].op_type in ("ScatterElements", "GatherElements")
        and len(c.model.graph.node) == 1
    ]


def test_onnx_node_cases():
    functions = {
        "ScatterElements": compat.onnx.scatter_elements,
        "GatherElements": compat.onnx.gather_elements,
    }
    cases = onnx_cases()
    assert len(cases) >= 9
    for case in cases:
        (op,) = case.model.graph.node
        values = {each.name: onnx.helper.get_attribute_value(each) for each in op.attribute}
        attributes = {name: v.decode() if isinstance(v, bytes) else v for name, v in values.items()}
        for inputs, (expected,) in case.data_sets:
            got = functions[op.op_type](*inputs, **attributes)
            np.testing.assert_array_equal(got, expected, case.name, strict=True)
    with pytest.raises(ValueError, match=r"updates has shape \[2\]; it must be \[1\]"):
        compat.onnx.scatter_elements(np.ones(2), np.array([0]), np.ones(2))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int32])
def test_an_onnx_mean_does_not_wrap(dtype):
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    data, updates = rng.integers(limits.min, limits.max, (2, 70, 70), dtype)
    inputs = data.T, rng.integers(-70, 70, (70, 70)), updates
    expected = scatter_elements(*inputs, reduction="mean")
    np.testing.assert_array_equal(
        compat.onnx.scatter_elements(*inputs, reduction="mean"), expected, strict=True
    )


@pytest.mark.parametrize(
    ("make", "read"),
    [
        (torch.tensor, lambda codes: to_numpy(codes).view(ml_dtypes.float8_e4m3fn)),
        (paddle.to_tensor, lambda codes: codes.astype("float32").numpy()),
        (jnp.array, np.asarray),
    ],
)
def test_any_framework_gets_its_own_arrays(make, read):
    x, w = make([[3.0, -3.0] * 16]), make([1.0] * 32)
    results = [
        *compat.paddle.fused_layer_norm(x, w, None, 0, 1, 1, None, x, 0.5, 0, 448, -448),
        *compat.paddle.broadcast_tensors([x, w]),
        *compat.cann.dynamic_mx_quant(x),
        compat.torch.scatter(x, 1, make([[0]]), 2),
    ]
    assert {type(each) for each in results} == {type(x)}
    assert "float8_e4m3fn" in str(results[0].dtype)
    assert read(results[0]).tolist() == [[224, -224] * 16]
    assert results[-1].tolist()[0][:3] == [2, -3, 3]
