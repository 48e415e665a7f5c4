"""through_torch.py DEVICE: calls on PyTorch's tensors there, against the same calls on the CPU.

A host with a GPU may have nothing but PyTorch, so this does without pytest. On "cpu" it only
rehearses itself.
"""

import sys
import traceback

import torch

import mxkit

DEVICE = sys.argv[1]
torch.manual_seed(0)
X, WEIGHT = torch.randn(64, 2048).bfloat16(), torch.randn(2048).bfloat16()
ROWS = torch.randint(64, (64, 1))
x, weight, rows = (each.to(DEVICE) for each in (X, WEIGHT, ROWS))


def assert_same_gradients(function, *inputs):
    def run(device):
        leaves = [each.detach().to(device).requires_grad_() for each in inputs]
        out = function(*leaves)
        return out, *torch.autograd.grad(out, leaves, X.flip(0)[:, : out.shape[1]].to(device))

    # Sums of terms near 1 may cancel, so they are not held to their own last place.
    torch.testing.assert_close(run(DEVICE), run("cpu"), check_device=False, rtol=2**-6, atol=1e-3)


def quantising():
    for format in "mxfp8", "mxfp4", "nvfp4":
        for axis in 0, 1:
            q, expected = (mxkit.mx_quantize(own, format, axis=axis) for own in (x, X))
            assert torch.equal(q.data.cpu(), expected.data)
            assert torch.equal(q.scales.cpu(), expected.scales)
            assert torch.equal(mxkit.mx_dequantize(q).cpu(), mxkit.mx_dequantize(expected))


def norms():
    for norm in mxkit.rms_norm, mxkit.layer_norm:
        y, expected = norm(x, weight, residual=x), norm(X, WEIGHT, residual=X)
        assert torch.equal(y.residual.cpu(), expected.residual)
        torch.testing.assert_close(y.out.cpu(), expected.out)
        fused = norm(x, weight, residual=x, quant=mxkit.Mx("mxfp4")).out
        assert torch.equal(fused.data, mxkit.mx_quantize(y.out, "mxfp4").data)


def scatter_and_gather():
    added = mxkit.put_along_axis(x, rows, x, 0, "add")
    assert torch.equal(added.cpu(), mxkit.put_along_axis(X, ROWS, X, 0, "add"))
    assert torch.equal(mxkit.take_along_axis(x, rows, 0), x[rows[:, 0]])


def fake_quantising_passes_its_gradient():
    leaf = x.clone().requires_grad_()
    rounded = mxkit.mx_fake_quantize(leaf, "mxfp4")
    assert torch.equal(rounded.cpu(), mxkit.mx_fake_quantize(X, "mxfp4"))
    assert torch.equal(torch.autograd.grad(rounded, leaf, x)[0], x)


def the_options_for_training():
    for axis in 0, 1:
        options = {"axis": axis, "hadamard": True, "rounding": "stochastic", "seed": 3}
        assert_same_gradients(lambda a, o=options: mxkit.mx_fake_quantize(a, "nvfp4", **o), X)
    for got, expected in zip(
        *(mxkit.mx_quantize_dual(own, "mxfp8") for own in (x, X)), strict=True
    ):
        assert torch.equal(got.data.cpu(), expected.data)


def gradients():
    assert_same_gradients(lambda a, w: mxkit.rms_norm(a, w, residual=a).out, X, WEIGHT)
    assert_same_gradients(lambda a, w: mxkit.layer_norm(a, w, w).out, X, WEIGHT)
    assert_same_gradients(mxkit.swiglu, X)
    assert_same_gradients(lambda a: mxkit.take_along_axis(a, ROWS.to(a.device), 0), X)
    for reduce in "assign", "add", "mean", "amax":
        assert_same_gradients(
            lambda a, v, r=reduce: mxkit.put_along_axis(a, ROWS.to(a.device), v, 0, r),
            X,
            WEIGHT[None],
        )


def a_compiled_function_leaves_a_take_out_of_its_graphs():
    def step(values):
        return 2 * mxkit.take_along_axis(mxkit.rms_norm(values, weight).out, rows, 0)

    how = {"mode": "reduce-overhead"} if DEVICE == "cuda" else {"backend": "aot_eager"}
    compiled = torch.compile(step, fullgraph=True, **how)
    for shift in range(4):  # the third call is the first to replay a graph
        assert torch.equal(compiled(x + shift), step(x + shift))


def work_goes_on_the_current_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        late = torch.zeros_like(x)
        torch.cuda._sleep(100_000_000)
        data = mxkit.mx_quantize(late.copy_(x), "mxfp8").data.cpu()
    assert torch.equal(data, mxkit.mx_quantize(X, "mxfp8").data)


def a_graph_replays_a_fused_norm_on_new_values():
    def step():
        return mxkit.rms_norm(values, weight, residual=values, quant=mxkit.Mx("mxfp8")).out.data

    values, graph = torch.zeros_like(x), torch.cuda.CUDAGraph()
    step()
    with torch.cuda.graph(graph):
        replayed = step()
    values.normal_()
    graph.replay()
    assert replayed.any()
    assert torch.equal(replayed, step())


CHECKS = [quantising, norms, scatter_and_gather, fake_quantising_passes_its_gradient]
CHECKS += [the_options_for_training, gradients]
if DEVICE == "cuda":
    CHECKS += [work_goes_on_the_current_stream, a_graph_replays_a_fused_norm_on_new_values]
CHECKS.append(a_compiled_function_leaves_a_take_out_of_its_graphs)

failures = 0
for check in CHECKS:
    try:
        check()
        print("passed:", check.__name__, flush=True)
    except Exception:  # time on a GPU is scarce, so the rest still run
        failures += 1
        print("FAILED:", check.__name__, traceback.format_exc(), flush=True)
sys.exit(failures)
