"""Lets a plain torch.load rebuild our classes, without importing PyTorch for the caller."""

import sys
from typing import Any


class _WaitForTorch:
    """Sees each import that follows, until PyTorch's loader is there. It finds no module itself."""

    def __init__(self, allowed: list[Any]) -> None:
        self.waiting = allowed

    def find_spec(self, *_: Any) -> None:
        serialization = sys.modules.get("torch.serialization") if self.waiting else None
        if hasattr(serialization, "add_safe_globals"):
            sys.modules["torch.serialization"].add_safe_globals(self.waiting)
            self.waiting = []


def allow_in_torch_load(*allowed: Any) -> None:
    """For classes and functions that only store fields, which each call checks again."""
    finder = _WaitForTorch(list(allowed))
    finder.find_spec()
    if finder.waiting:
        sys.meta_path.insert(0, finder)
