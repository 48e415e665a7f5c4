"""oneDNN's reorder with dynamic MX scales, through its C interface.

It is conda-forge's build, because the one on PyPI runs on a CPU only through SYCL."""

import ctypes
from ctypes import byref, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import torch

import mxkit
from bench.peers.contender import BLOCK, Prepared, Problem

LIBRARY = Path("build/onednn/lib/libdnnl.so.3")

# From dnnl_types.h and dnnl_common_types.h.
CPU, IN_ORDER, DYNAMIC_MX = 1, 1, 2
TYPES = {"bf16": 2, "e4m3": 10, "e8m0": 13, "e2m1": 14}
SOURCE, TARGET, SCALES = 1, 17, 4096
STATUSES = {1: "out of memory", 2: "invalid arguments", 3: "unimplemented"}


class Argument(ctypes.Structure):
    _fields_ = (("role", c_int), ("memory", c_void_p))


def _library() -> ctypes.CDLL:
    if not LIBRARY.exists():
        raise ImportError("it is not installed, which takes micromamba")
    return ctypes.CDLL(str(LIBRARY))


def version() -> str:
    ask = _library().dnnl_version
    ask.restype = ctypes.POINTER(c_int)
    return ".".join(map(str, ask()[:3]))


def _call(function: str, *arguments: object) -> None:
    if status := getattr(_library(), "dnnl_" + function)(*arguments):
        raise RuntimeError(f"dnnl_{function}: {STATUSES.get(status, status)}")


def _create(function: str, *arguments: object) -> c_void_p:
    handle = c_void_p()
    _call(function, byref(handle), *arguments)
    return handle


def _dims(*sizes: int) -> object:
    return (c_int64 * 12)(*sizes)


def prepare(problem: Problem) -> Prepared:
    x, q = problem.x, mxkit.mx_quantize(torch.zeros_like(problem.x), problem.format)
    operands = [
        (SOURCE, x, x.shape, "bf16"),
        (TARGET, q.data, x.shape, problem.format),
        (TARGET | SCALES, q.scales, q.scales.shape, "e8m0"),
    ]
    engine = _create("engine_create", CPU, c_size_t(0))
    layouts, arguments = [], (Argument * len(operands))()
    for i, (role, tensor, shape, dtype) in enumerate(operands):
        layout = _create("memory_desc_create_with_strides", 2, _dims(*shape), TYPES[dtype], None)
        memory = _create("memory_create", layout, engine, c_void_p(tensor.data_ptr()))
        layouts.append(layout)
        arguments[i] = Argument(role, memory)

    options, groups = _create("primitive_attr_create"), _dims(1, BLOCK)
    _call(
        "primitive_attr_set_scales_v3", options, TARGET, 3, 2, groups, TYPES["e8m0"], 0, DYNAMIC_MX
    )
    try:
        plan = _create(
            "reorder_primitive_desc_create", layouts[0], engine, layouts[1], engine, options
        )
    except RuntimeError as error:
        raise RuntimeError(f"it refuses dynamic MX scales ({error})") from None
    reorder, stream = _create("primitive_create", plan), _create("stream_create", engine, IN_ORDER)

    def run() -> None:
        _call("primitive_execute", reorder, stream, len(arguments), arguments)
        _call("stream_wait", stream)

    return Prepared(run, lambda: mxkit.mx_dequantize(q))
