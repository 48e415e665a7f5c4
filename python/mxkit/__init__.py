"""Exact MX quantisation and fused norms, for NumPy, PyTorch, Paddle, JAX and DLPack."""

from mxkit._mx import MxTensor, mx_dequantize, mx_quantize
from mxkit._native import __version__, get_num_threads, set_num_threads
from mxkit._norm import Mx, NormResult, Static, layer_norm, rms_norm

__all__ = [
    "Mx",
    "MxTensor",
    "NormResult",
    "Static",
    "__version__",
    "get_num_threads",
    "layer_norm",
    "mx_dequantize",
    "mx_quantize",
    "rms_norm",
    "set_num_threads",
]
