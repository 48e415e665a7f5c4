"""Threads, the GIL and fork."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mxkit
from fresh import run_fresh
from reference import assert_quantizes, normal


@pytest.mark.parametrize("threads", [1, 2, 1000])
def test_the_thread_count_changes_no_result(threads):
    x = normal((300, 2048))
    try:
        mxkit.set_num_threads(threads)
        assert mxkit.get_num_threads() == min(threads, os.cpu_count())
        assert_quantizes(mxkit.mx_quantize(x, "e4m3"), x)
    finally:
        mxkit.set_num_threads(None)


def test_the_environment_sets_the_default():
    code = "import mxkit; mxkit.set_num_threads(2); mxkit.set_num_threads(None); "
    assert run_fresh(code + "print(mxkit.get_num_threads())", MXKIT_NUM_THREADS="1") == "1"
    with pytest.raises(AssertionError, match='ValueError: MXKIT_ISA is "sse"'):
        run_fresh(code + "mxkit.get_num_threads()", MXKIT_ISA="sse")


def test_calls_from_several_threads_keep_their_own_results_and_errors():
    def work(seed):
        x = normal((256, 1024), seed=seed)
        for _ in range(20):
            q = mxkit.mx_quantize(x, "nvfp4")
            with pytest.raises(ValueError, match=f"global_scale is -{seed};"):
                mxkit.mx_quantize(x, "nvfp4", global_scale=-seed)
        assert_quantizes(q, x)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 9)))


@pytest.mark.parametrize("direction", ["quantize", "dequantize"])
def test_a_large_call_releases_the_gil(direction):
    """With switching off, the other thread can run only if a call lets go."""
    x = np.ones((1024, 4096), np.float32)
    q, go, ran = mxkit.mx_quantize(x, "e4m3"), threading.Event(), []
    other = threading.Thread(target=lambda: (go.wait(), ran.append(True)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        for _ in range(2000):
            mxkit.mx_quantize(x, "e4m3") if direction == "quantize" else mxkit.mx_dequantize(q)
            if ran:
                break
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.parametrize("before_fork", ["import mxkit; work()", "use_openmp_without_mxkit()"])
def test_a_forked_child_does_not_hang(before_fork):
    code = f"""
        import ctypes, os, signal, numpy as np

        def work():
            import mxkit
            return mxkit.mx_quantize(np.ones((512, 4096), np.float32), "e4m3").data

        def use_openmp_without_mxkit():
            task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
            ctypes.CDLL("libgomp.so.1").GOMP_parallel(task, None, 2, 0)

        {before_fork}
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(0 if (work() == 0x78).all() else 1)
        print(os.wait()[1])
    """
    assert run_fresh(code, MXKIT_NUM_THREADS="2") == "0"
