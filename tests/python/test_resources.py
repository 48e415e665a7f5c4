"""Nothing is copied, nothing leaks, and results get good memory."""

import contextlib
import ctypes
import functools
import gc
import json
import math
import re
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bad_calls
import checkpoints as ck
import mxkit
from fresh import run_fresh
from producers import OldProducer, Producer
from reference import normal


class MallocInfo(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)


def malloc_bytes():
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = MallocInfo
    counts = mallinfo2().counts
    return counts[4] + counts[7]  # hblkhd and uordblks: mapped, and in the heap


def test_many_calls_leak_no_memory_or_references():
    x, g = normal((4, 64)), np.ones(1, np.float32)
    filled = mxkit.mx_quantize(x, "nvfp4")

    def calls():
        for given in x, Producer(x), OldProducer(x):
            mxkit.mx_dequantize(mxkit.mx_quantize(given, "nvfp4", global_scale=g))
            mxkit.mx_quantize(given, "nvfp4", out=filled)
            mxkit.layer_norm(given, x[0], residual=given, stats=True, quant=mxkit.Static("int8", 1))
            mxkit.rms_norm(given, quant=mxkit.Mx("nvfp4", global_scale=g), out=filled)
            mxkit.put_along_axis(given, bad_calls.rows, 2.5, 0, "mean")
            mxkit.take_along_axis(given, bad_calls.rows, 0)
            mxkit.broadcast_tensors([given, g], copy=True)
        bare = mxkit.MxTensor(filled.data, filled.scales, "nvfp4", shape=(4, 64), global_scale=1)
        mxkit.mx_dequantize(mxkit.mx_quantize(x, "nvfp4", out=bare), out=np.empty_like(x))
        with contextlib.suppress(BufferError, RuntimeError):  # the framework refuses the result
            mxkit.mx_dequantize(mxkit.mx_quantize(Producer(x), "e4m3"), "bfloat16")
        with pytest.raises(ValueError, match="device"):
            mxkit.mx_quantize(Producer(x, device=2), "e4m3")
        for error, call, _ in bad_calls.BAD_CALLS:
            with contextlib.suppress(error):
                call()

    watched = [x, g, filled, filled.data, filled.global_scale, np.ndarray, Producer]
    watched += [bad_calls.x, bad_calls.q, bad_calls.data, bad_calls.scales, bad_calls.values]

    def after(rounds):
        for _ in range(rounds):
            calls()
        gc.collect()
        return [sys.getrefcount(one) for one in watched], sys.getallocatedblocks(), malloc_bytes()

    rounds = 2000
    after(200)
    references, objects, allocated = after(200)
    references_later, objects_later, allocated_later = after(rounds)
    assert references_later == references
    assert objects_later - objects < rounds / 2  # one leak in a round would be an object each time,
    assert allocated_later - allocated < rounds * 16  # or at least malloc's 32 bytes


def test_an_input_is_never_copied():
    """A copy of this one would take 4 GiB, and the process may have only 3."""
    code = """
        import resource, numpy as np, mxkit
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
        x = np.broadcast_to(np.full(1 << 15, 6, np.float32)[::-1], (1 << 15, 1 << 15))
        q = mxkit.mx_quantize(x, "e2m1")
        print(q.data.min(), q.data.max())
        try:
            mxkit.mx_dequantize(q)
        except MemoryError as error:
            print(error)
    """
    printed = run_fresh(code, MXKIT_NUM_THREADS="2", OPENBLAS_NUM_THREADS="1")
    assert printed == "119 119\ncannot allocate 4294967296 bytes for a result"


@pytest.mark.parametrize("rows", [1, 3, 1000])
def test_results_are_aligned_and_writable(rows):
    q = mxkit.mx_quantize(normal((rows, 34)), "nvfp4")
    for array in q.data, q.scales, q.global_scale, mxkit.mx_dequantize(q):
        assert array.ctypes.data % 64 == 0
        assert array.flags.writeable
        assert array.flags.c_contiguous


@pytest.mark.skipif(not Path("/sys/kernel/mm/transparent_hugepage").exists(), reason="no THP")
def test_large_results_have_huge_pages_advised():
    data = mxkit.mx_quantize(np.ones((2048, 4096), np.float32), "e4m3").data
    mappings = re.findall(
        r"(?ms)^(\w+)-(\w+) .*?^VmFlags:(.*?)$", Path("/proc/self/smaps").read_text()
    )
    # In a heap that has been used, it may span several mappings.
    first, last = data.ctypes.data, data.ctypes.data + data.nbytes
    advised = [(int(begin, 16), int(end, 16)) for begin, end, flags in mappings if " hg" in flags]
    assert sum(max(0, min(end, last) - max(begin, first)) for begin, end in advised) == data.nbytes


@pytest.mark.parametrize("format", ["mxfp8", "nvfp4"])
def test_the_command_holds_no_tensor(tmp_path, format):
    """On all the threads it will use, with tensors of twice the limit, one of them transposed."""
    shapes = {
        "a.weight": (2, 1 << 26),
        "l.experts.gate_up_proj": (1, 8192, 16384),
        "l.experts.down_proj": (1, 8192, 8192),
    }
    header, end = {}, 0
    for name, shape in shapes.items():
        offsets = [end, end := end + 2 * math.prod(shape)]
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": offsets}
    (tmp_path / "config.json").write_text('{"model_type": "llama4"}')
    with (tmp_path / "model.safetensors").open("wb") as file:
        text = json.dumps(header).encode()
        file.truncate(file.write(len(text).to_bytes(8, "little") + text) + end)

    out, plain = (f"{tmp_path}-{ending}" for ending in (format, "plain"))
    for command in (
        ["quantize", tmp_path, out, "--format", format],
        ["dequantize", out, plain],
        ["compare", plain, out],
    ):
        timed = ["time", "--format=%M", "mxkit", *command, "--threads=64"]
        kibibytes = subprocess.run(timed, check=True, capture_output=True).stderr
        assert int(kibibytes) <= 128 * 1024
    subprocess.run(["rm", "-r", out, plain], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="limits memory as Linux does")
def test_running_out_of_memory_is_not_blamed_on_the_file(tmp_path):
    tensors = {
        f"model.layers.{i}.mlp.up_proj.weight": np.ones((1, 32), ck.BF16) for i in range(20000)
    }
    line = "quantize", ck.write_model(tmp_path / "m", tensors), tmp_path / "q", "--format=mxfp4"
    for megabytes in range(4, 48, 4):
        limit = functools.partial(resource.setrlimit, resource.RLIMIT_DATA, [megabytes << 20] * 2)
        assert "out of memory" in ck.run(*line, "--threads=1", status=1, preexec_fn=limit)


# A child's peak counts its parent's memory at the fork, so a small process starts the command.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def test_200000_tensors_take_less_than_128_mib(tmp_path):
    weight = np.ones((1, 32), ck.BF16)
    name = "language_model.model.layers.{}.mlp.blocks.{}.up_proj.weight"
    shards = [{name.format(i, j): weight for j in range(2000)} for i in range(100)]
    model, out = ck.write_model(tmp_path / "m", *shards), tmp_path / "out"
    line = "mxkit", "quantize", model, out, "--format=nvfp4", "--json"
    assert int(subprocess.check_output([sys.executable, "-c", MEASURE, *line])) < 128 * 1024
    assert len(json.loads((out / ck.INDEX).read_text())["weight_map"]) == 600_000


def test_conversions_leak_no_memory_however_they_end(tmp_path):
    model, out = ck.write_model(tmp_path / "m", *ck.layers(3)), tmp_path / "out"
    broken = ck.write_model(tmp_path / "b", {"a.0.up.weight": np.full((4, 32), np.nan, ck.BF16)})

    def convert_in_each_way():
        mxkit.convert(model, out, "nvfp4", force=True)
        with contextlib.suppress(FileExistsError):
            mxkit.convert(model, out, "nvfp4")
        with contextlib.suppress(ZeroDivisionError):
            mxkit.convert(model, out, "nvfp4", force=True, codes=lambda *_: 1 / 0)
        with contextlib.suppress(ValueError):
            mxkit.convert(broken, out, "nvfp4", force=True)
        gc.collect()
        return malloc_bytes()

    used = [convert_in_each_way() for _ in range(40)]
    assert used[-1] - used[19] < 20 * 1024
