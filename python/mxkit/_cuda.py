"""Loads the CUDA module. The extension asks for that when it meets its first CUDA tensor."""

import os
from pathlib import Path

from mxkit import _native


def load() -> None:
    built_in = Path(_native.__file__).with_name("mxkit-cuda.so")
    chosen = os.environ.get("MXKIT_CUDA_MODULE")
    if not chosen and not built_in.exists():
        raise RuntimeError(
            "this mxkit was built without CUDA; install it again with nvcc on the PATH, or move "
            "the tensors to the CPU"
        )
    _native.load_plugin(chosen or built_in)
