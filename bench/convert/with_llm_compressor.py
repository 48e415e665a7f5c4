"""IN OUT SCHEME: prints the seconds that model_free_ptq takes, without Python's start."""

import os
import sys
import time

from llmcompressor import model_free_ptq

source, target, scheme = sys.argv[1:]
start = time.perf_counter()
model_free_ptq(
    source,
    target,
    scheme,
    ignore=["lm_head", "model.embed_tokens"],
    max_workers=os.cpu_count(),
    device="cpu",
)
print(time.perf_counter() - start)
