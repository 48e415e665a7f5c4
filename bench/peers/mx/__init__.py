"""The tables for MX quantisation."""

from functools import partial

from bench.peers.contender import Contender, Table
from bench.peers.mx import with_ggml, with_onednn, with_onnxruntime, with_torch
from bench.peers.mx.problem import Problem

HEADING = """\
## MX quantisation

Blocks are of 32. ggml is built for this CPU. ONNX Runtime, which has no MX operator, runs a graph
of eight nodes. Those two cannot read bf16, and get f32 for free.
"""

INTO_OUT = Contender("mxkit, with out=", "mxkit", with_torch.ours_into_out, is_peer=False)
CAST = Contender("PyTorch, a plain cast (not MX)", "torch", with_torch.plain_cast, is_peer=False)
CONTENDERS = (
    Contender("mxkit", "mxkit", with_torch.ours, is_peer=False),
    INTO_OUT,
    Contender("torchao, compiled", "torchao", with_torch.torchao_compiled),
    Contender("torchao, eager", "torchao", with_torch.torchao_eager),
    Contender("ggml (f32 input)", "ggml-python", with_ggml.prepare),
    Contender("ONNX Runtime (f32 input)", "onnxruntime", with_onnxruntime.prepare),
    Contender("oneDNN", "onednn", with_onednn.prepare),
    CAST,
)

# On normal data, these formats are off by about 3% and 12%.
MXFP8 = Table("bf16 to MXFP8", CONTENDERS, partial(Problem, "e4m3"), 0.04)
TABLES = (MXFP8, Table("bf16 to MXFP4", CONTENDERS, partial(Problem, "e2m1"), 0.14))
