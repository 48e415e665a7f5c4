"""Other libraries' functions, with their signatures and their results, on any framework's arrays.

Each goes through the C library's mapping for that op. docs/migrating.md lists what differs.
"""

from mxkit.compat import cann, onnx, paddle, torch

__all__ = ["cann", "onnx", "paddle", "torch"]
