"""Exact MX quantisation at the speed of memory, for NumPy, PyTorch, Paddle, JAX and DLPack."""

from mxkit._mx import MxTensor, mx_dequantize, mx_quantize
from mxkit._native import __version__, get_num_threads, set_num_threads

__all__ = [
    "MxTensor",
    "__version__",
    "get_num_threads",
    "mx_dequantize",
    "mx_quantize",
    "set_num_threads",
]
