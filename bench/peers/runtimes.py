"""Sets up the peers that compile a graph."""

from collections.abc import Callable
from typing import Any

import torch


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    if not pick_vec_isa():
        raise RuntimeError("inductor found no vector ISA, and its scalar code would be unfair")
    torch.compiler.reset()  # each shape and thread count gets code of its own
    return torch.compile(function, fullgraph=True, dynamic=False)


def onnx_runner(text: str, threads: int) -> Any:
    import onnx
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Threads that spin after a run would slow the contender that is timed next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    model = onnx.parser.parse_model(text).SerializeToString()
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
