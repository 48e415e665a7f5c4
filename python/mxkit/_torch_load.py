"""Lets a plain torch.load rebuild our classes, without importing PyTorch for the caller."""

import sys
from typing import Any


class _WaitForTorch:
    """Sees each import that follows, until PyTorch's loader is there. It finds no module itself."""

    def __init__(self, kind: type) -> None:
        self.waiting = [kind]

    def find_spec(self, *_: Any) -> None:
        serialization = sys.modules.get("torch.serialization") if self.waiting else None
        if hasattr(serialization, "add_safe_globals"):
            sys.modules["torch.serialization"].add_safe_globals([self.waiting.pop()])


def allow_in_torch_load(kind: type) -> None:
    """For a class that only holds data. Each call checks its fields again."""
    finder = _WaitForTorch(kind)
    finder.find_spec()
    if finder.waiting:
        sys.meta_path.insert(0, finder)
