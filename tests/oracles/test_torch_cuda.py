"""PyTorch's CUDA tensors, against the same calls on the CPU. These need a GPU."""

import pytest
import torch

import mxkit

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def test_quantising_and_scattering_give_the_cpus_bytes():
    x, rows = torch.randn(64, 256).bfloat16(), torch.randint(64, (64, 1))
    for format in "e4m3", "e2m1", "nvfp4":
        q, expected = mxkit.mx_quantize(x.cuda(), format), mxkit.mx_quantize(x, format)
        assert torch.equal(q.data.cpu(), expected.data)
        assert torch.equal(mxkit.mx_dequantize(q).cpu(), mxkit.mx_dequantize(expected))
    added = mxkit.put_along_axis(x.cuda(), rows.cuda(), x.cuda(), 0, "add")
    assert torch.equal(added.cpu(), mxkit.put_along_axis(x, rows, x, 0, "add"))


def test_a_graph_replays_a_fused_norm_on_new_values():
    def step():
        return mxkit.rms_norm(x, residual=x, quant=mxkit.Mx("e4m3")).out.data

    x, graph = torch.zeros(8, 4096, dtype=torch.bfloat16, device="cuda"), torch.cuda.CUDAGraph()
    step()
    with torch.cuda.graph(graph):
        replayed = step()
    x.normal_()
    graph.replay()
    assert replayed.any()
    assert torch.equal(replayed, step())
