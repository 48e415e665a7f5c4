"""Chooses between running a call and recording it in a PyTorch graph."""

import sys
from typing import Any

from mxkit import _native
from mxkit._frameworks import Array


def kernels_for(array: Array) -> Any:
    """mxkit._native, or its stand-in if torch.compile or torch.export is tracing `array`."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(array, torch.Tensor) or not torch.compiler.is_compiling():
        return _native
    from mxkit import _traced

    return _traced
