"""The gradients of puts, takes and broadcasting, in PyTorch and in Paddle."""

import itertools

import numpy as np
import paddle
import pytest
import torch

import mxkit
from mxkit import compat

REDUCTIONS = "assign", "add", "mul", "mean", "amin", "amax"
TORCH_NAMES = {"add": "sum", "mul": "prod"}
each_reduction = pytest.mark.parametrize("reduce", REDUCTIONS)
either_self = pytest.mark.parametrize("include_self", [True, False])


@pytest.fixture(autouse=True)
def _afresh():
    torch.compiler.reset()
    torch.manual_seed(0)


def leaves(*shapes, dtype=torch.float64):
    return [torch.randn(shape).to(dtype).requires_grad_() for shape in shapes]


def assert_same_gradients(ours, theirs, inputs, **tolerances):
    got, expected = ours(*inputs), theirs(*inputs)
    upstream = torch.randn(expected.shape).to(expected.dtype)
    torch.testing.assert_close(got, expected, equal_nan=True, **tolerances)
    if expected.requires_grad:
        both = (
            torch.autograd.grad(y, inputs, upstream, materialize_grads=True)
            for y in (got, expected)
        )
        torch.testing.assert_close(*both, equal_nan=True, **tolerances)


# arr, indices, values, axis, broadcast
SHAPES = [
    ((3, 4), (5, 4), (5, 4), 0, True),
    ((3, 4), (1, 6), (3, 1), -1, True),
    ((1, 2, 3), (2, 4, 1), (3,), 1, True),
    ((3, 4), (2, 1), (), 0, True),
    ((3, 17), (5, 1), (5, 17), 0, True),
    ((3, 4), (2, 5), (3, 7), 1, False),
    ((3, 4), (0, 4), (0, 4), 0, True),
]


@each_reduction
@either_self
@pytest.mark.parametrize("shapes", SHAPES)
def test_native_calls_give_the_true_derivative(shapes, reduce, include_self):
    arr, indices, values, axis, broadcast = shapes
    at = torch.randint(-arr[axis], arr[axis], indices)

    def put(a, v):
        return mxkit.put_along_axis(a, at, v, axis, reduce, include_self, broadcast)

    inputs = leaves(arr, values)
    if reduce == "mul":
        inputs[0].data.view(-1)[::5] = inputs[1].data.view(-1)[1::4] = 0
    assert torch.autograd.gradcheck(put, inputs)
    assert torch.autograd.gradcheck(lambda v: put(inputs[0].detach(), v), inputs[1:])
    assert torch.autograd.gradcheck(lambda a: put(a, 1.5), inputs[:1])
    assert torch.autograd.gradcheck(
        lambda a: mxkit.take_along_axis(a, at, axis, broadcast), inputs[:1]
    )


@pytest.mark.parametrize("reduce", REDUCTIONS[1:])
@either_self
@pytest.mark.parametrize(
    ("arr", "index", "dim"),
    [((70, 900), (60, 1000), 1), ((900, 70), (1000, 70), 0), ((5, 40, 600), (5, 90, 1), 1)],
)
def test_large_layouts_with_ties_and_zeros(arr, index, dim, reduce, include_self):
    at = torch.randint(arr[dim], index)
    at = at.expand(-1, -1, 600) if at.ndim == 3 else at
    inputs = [torch.randint(-2, 3, shape).double().requires_grad_() for shape in (arr, at.shape)]

    def by(library):
        name = TORCH_NAMES.get(reduce, reduce)
        return lambda a, v: library.scatter_reduce(a, dim, at, v, name, include_self=include_self)

    assert_same_gradients(by(compat.torch), by(torch), inputs)


def opinfo_samples(name):
    from torch.testing._internal.common_methods_invocations import op_db

    for op in (each for each in op_db if each.name == name):
        for dtype in torch.float64, torch.float32:
            yield from op.sample_inputs("cpu", dtype, requires_grad=True)


@pytest.mark.parametrize("name", ["gather", "scatter", "scatter_add", "scatter_reduce"])
def test_pytorchs_own_samples(name):
    count = 0
    for sample in opinfo_samples(name):
        arguments = [sample.input, *sample.args]
        places = [i for i, each in enumerate(arguments) if getattr(each, "requires_grad", False)]
        if name == "scatter" and "reduce" in sample.kwargs:  # for which PyTorch has no derivative
            continue

        def by(library, arguments=arguments, places=places, keywords=sample.kwargs):
            def call(*tensors):
                given = dict(enumerate(arguments)) | dict(zip(places, tensors, strict=True))
                return getattr(library, name)(*given.values(), **keywords)

            return call

        assert_same_gradients(by(compat.torch), by(torch), [arguments[i] for i in places])
        count += 1
    assert count >= 6


def test_pytorch_gives_every_assignment_a_gradient_and_onnx_the_last():
    at, (arr, values) = torch.zeros(2, dtype=torch.int64), leaves(1, 2)
    results = (
        compat.torch.scatter(arr, 0, at, values),
        compat.onnx.scatter_elements(arr, at, values),
    )
    assert [torch.autograd.grad(y, values)[0].tolist() for y in results] == [[1, 1], [0, 1]]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_sums_do_not_stall(dtype):
    count = 2**25 if dtype == torch.float32 else 4096
    (x,), at = leaves(1, dtype=dtype), torch.zeros(4096, dtype=torch.int64)
    spread = mxkit.broadcast_tensors([x, torch.empty(()).expand(count)], copy=True)[0]
    assert torch.autograd.grad(spread, x, torch.ones((), dtype=dtype).expand(count))[0] == count
    assert torch.autograd.grad(mxkit.take_along_axis(x, at, 0).sum(), x)[0] == 4096


@pytest.mark.parametrize(
    "shapes",
    [[(2, 1), (3,)], [(), (4, 5)], [(3, 1, 2500), (1, 7, 1)], [(9000, 1), (2, 1, 3)], [(1,), (0,)]],
)
def test_broadcast_copies(shapes):
    inputs = leaves(*shapes)
    for ours in (
        lambda *t: mxkit.broadcast_tensors(t, copy=True),
        lambda *t: compat.paddle.broadcast_tensors(t),
    ):
        for used in 0, 1:
            assert_same_gradients(
                lambda *t, ours=ours, used=used: ours(*t)[used],
                lambda *t, used=used: torch.broadcast_tensors(*t)[used],
                inputs,
            )


AT = torch.tensor([[0, 2, 0], [1, 1, 2]])


def chain(arr, values, at=AT):
    put = mxkit.put_along_axis(arr, at, values, 1, "mul")
    put = compat.torch.scatter_reduce(put, 1, at, values, "mean", include_self=False)
    put = compat.torch.scatter(compat.torch.scatter_add(put, 1, at, values), 1, at[:, :1], 2.0)
    put = compat.paddle.put_along_axis(put, at, values, 1, "amax")
    taken = mxkit.take_along_axis(put, at, 1) * compat.torch.gather(put, 1, at)
    return taken * mxkit.broadcast_tensors([values[0], taken], copy=True)[0]


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiled(backend):
    compiled = torch.compile(chain, fullgraph=True, dynamic=True, backend=backend)
    for width in 4, 6:
        assert_same_gradients(compiled, chain, leaves((2, width), (2, 3)))
    assert torch.autograd.gradcheck(chain, leaves((2, 4), (2, 3)))


@pytest.mark.parametrize("strict", [False, True])
def test_exported(strict):
    class Chain(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.at = torch.nn.Buffer(AT)  # strict export cannot guard a global tensor

        def forward(self, arr, values):
            return chain(arr, values, self.at)

    inputs = leaves((2, 4), (2, 3))
    program = torch.export.export(Chain(), tuple(inputs), strict=strict).module()
    assert_same_gradients(program, chain, inputs)


def test_a_sum_keeps_neither_operand_and_a_product_notices_a_change():
    arr, values = (each.clone() for each in leaves((2, 4), (2, 3)))
    total, product = (mxkit.put_along_axis(arr, AT, values, 1, how) for how in ("add", "mul"))
    values.add_(1)
    total.sum().backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.sum().backward()


@pytest.mark.parametrize(
    "call",
    [
        lambda x: mxkit.put_along_axis(x, AT, 1.0, 1, out=torch.empty_like(x)),
        lambda x: mxkit.take_along_axis(x, AT, 1, out=torch.empty(2, 3, dtype=x.dtype)),
        lambda x: compat.torch.scatter(x, 1, AT, 1.0, out=torch.empty_like(x)),
        lambda x: mxkit.take_along_axis(x.to(torch.complex128), AT, 1),
        lambda x: torch.autograd.grad(
            mxkit.take_along_axis(x, AT, 1).square().sum(), x, create_graph=True
        ),
        lambda x: torch.autograd.grad(
            compat.torch.gather(x, 1, AT).square().sum(), x, create_graph=True
        ),
    ],
)
def test_what_has_no_derivative_raises(call):
    with pytest.raises(ValueError, match="requires grad"):
        call(*leaves((2, 4)))


def paddle_gradients(function, arrays):
    inputs = [paddle.to_tensor(each, stop_gradient=False) for each in arrays]
    result = function(*inputs)
    upstream = np.arange(1.0, 1 + result.size).reshape(result.shape)
    (result * paddle.to_tensor(upstream).astype(result.dtype)).sum().backward()
    return [result.numpy(), *(each.grad.numpy() for each in inputs)]


@each_reduction
@either_self
def test_the_paddle_wheel(reduce, include_self):
    """With ties, but no zeros under mul and no negative index, where it is at fault."""
    rng = np.random.default_rng(0)
    for (arr, indices, values), axis in itertools.product(
        [((4, 5), (4, 5), (4, 5)), ((4, 5), (1, 1), (1, 1))], (0, 1)
    ):
        at = paddle.to_tensor(rng.integers(0, 4, indices))
        arrays = [rng.integers(1, 4, shape).astype(np.float64) for shape in (arr, values)]

        def by(library, at=at, axis=axis):
            def put_and_take(a, v):
                put = library.put_along_axis(a, at, v, axis, reduce, include_self)
                return put + library.take_along_axis(a, at, axis)

            return put_and_take

        for got, expected in zip(
            *(paddle_gradients(by(each), arrays) for each in (compat.paddle, paddle)), strict=True
        ):
            np.testing.assert_allclose(got, expected, 1e-12)


@pytest.mark.parametrize(
    "function",
    [
        lambda m, at, a, v: mxkit.put_along_axis(a, at, v, 1, "mul"),
        lambda m, at, a, v: mxkit.put_along_axis(a, at, 2.0, 1, "amin") * v.sum(),
        lambda m, at, a, v: mxkit.take_along_axis(a, at, 1) * v,
        lambda m, at, a, v: mxkit.broadcast_tensors([a[:, :1], v])[0] * v,
        lambda m, at, a, v: mxkit.broadcast_tensors([a, v[:, :1]], copy=True)[1] * a,
        lambda m, at, a, v: compat.paddle.broadcast_tensors([a[0, 0], v])[0] * v,
        lambda m, at, a, v: compat.paddle.put_along_axis_(a * 2, at, v, 1, "mul"),
        lambda m, at, a, v: compat.paddle.put_along_axis_(m.ones_like(a), at, v, 1) * a,
        lambda m, at, a, v: compat.torch.scatter_add(a, 1, at, v),
    ],
)
def test_paddles_tensors_get_what_pytorchs_do(function):
    inputs = leaves((2, 4), (2, 3))
    assert torch.autograd.gradcheck(lambda *t: function(torch, AT, *t), inputs)
    result = function(torch, AT, *inputs)
    upstream = torch.arange(1.0, 1 + result.numel()).double().reshape(result.shape)
    expected = [result.detach(), *torch.autograd.grad(result, inputs, upstream)]
    at, arrays = paddle.to_tensor(AT.numpy()), [each.detach().numpy() for each in inputs]
    for got, wanted in zip(
        paddle_gradients(lambda *t: function(paddle, at, *t), arrays), expected, strict=True
    ):
        np.testing.assert_allclose(got, wanted, 1e-12)


def test_paddle_refuses_out_and_a_second_order():
    x, at = paddle.to_tensor([1.0, 2.0], stop_gradient=False), paddle.to_tensor([1])
    with pytest.raises(ValueError, match="out= has no derivative"):
        mxkit.take_along_axis(x, at, 0, out=paddle.zeros([1]))
    with pytest.raises(OSError, match="out_grad requires grad"):  # as Paddle passes any error on
        paddle.grad(mxkit.take_along_axis(x, at, 0).square().sum(), x, create_graph=True)
