"""CUDA tensors through the package: on the emulated module, and on the real one with no GPU."""

import ctypes
import os
from pathlib import Path

import numpy as np
import pytest

import device_arrays
import mxkit
from device_arrays import DeviceArray
from fresh import run_fresh
from reference import assert_quantizes, assert_same, normal

MODULE = os.environ.get("MXKIT_CUDA_MODULE", "")
emulated = pytest.mark.skipif("emulated" not in MODULE, reason="make test-cuda has that module")


def to_host(result):
    assert isinstance(result, DeviceArray)
    return result.array


@emulated
@pytest.mark.parametrize("format", ["e4m3", "e2m1"])
def test_results_come_from_the_framework_on_the_same_device(format):
    x = normal((64, 6)).T
    q = mxkit.mx_quantize(DeviceArray(x, index=1), format)
    assert_quantizes(q, x, to_host)
    flat = DeviceArray(q.data.array.ravel(), index=1)
    back = mxkit.mx_dequantize(mxkit.MxTensor(flat, q.scales, format, shape=x.shape), "float16")
    assert back.index == 1
    assert_same(to_host(back), mxkit.mx_dequantize(mxkit.mx_quantize(x, format), "float16"))


@emulated
@pytest.mark.parametrize("given", [None, 0.37, DeviceArray(np.float32([0.37]))])
def test_a_global_scale_is_computed_or_comes_from_either_side(given):
    x = normal((4, 32))
    q = mxkit.mx_quantize(DeviceArray(x), "nvfp4", global_scale=given)
    expected = mxkit.mx_quantize(x, "nvfp4", global_scale=given and 0.37)
    for field in "data", "scales", "global_scale":
        assert_same(to_host(getattr(q, field)), getattr(expected, field))
    again = mxkit.MxTensor(q.data, q.scales, "nvfp4", global_scale=q.global_scale)
    assert_same(to_host(mxkit.mx_dequantize(again)), mxkit.mx_dequantize(expected))


@emulated
@pytest.mark.parametrize(
    ("format", "given"),
    [("e4m3", None), ("nvfp4", None), ("nvfp4", 0.37), ("nvfp4", DeviceArray(np.float32([0.37])))],
)
@pytest.mark.parametrize("axis", [0, 1])
def test_fake_quantising_gives_the_cpus_round_trip(format, given, axis):
    x = normal((40, 64))
    q = mxkit.mx_quantize(x, format, axis=axis, global_scale=given and 0.37)
    there = DeviceArray(x.copy())
    for out in None, there:
        y = mxkit.mx_fake_quantize(there, format, axis=axis, global_scale=given, out=out)
        assert_same(to_host(y), mxkit.mx_dequantize(q))


@emulated
def test_the_other_operators():
    x, indices = DeviceArray(np.float32([[3, -3]])), DeviceArray(np.array([[1, 1]]))
    r = mxkit.layer_norm(x, residual=x, eps=0, stats=True)
    assert [to_host(each).tolist() for each in (r.out, r.residual, r.mean)] == [
        [[1, -1]],
        [[6, -6]],
        [0],
    ]
    for ordered in True, False:
        added = mxkit.put_along_axis(x, indices, 2.5, 1, "add", ordered=ordered)
        assert to_host(added).tolist() == [[3, 2]]
    assert to_host(mxkit.take_along_axis(x, indices, 1)).tolist() == [[-3, -3]]
    assert to_host(mxkit.compat.torch.scatter(x, 1, indices, 7)).tolist() == [[3, 7]]
    copy, _ = mxkit.broadcast_tensors([x, DeviceArray(np.zeros((2, 1)))], copy=True)
    assert to_host(copy).tolist() == [[3, -3], [3, -3]]


@emulated
def test_the_operators_for_training():
    x, ends = normal((96, 64)), np.array([0, 40, 96])
    options = {"hadamard": True, "rounding": "stochastic", "seed": 5}
    faked = mxkit.mx_fake_quantize(DeviceArray(x), "nvfp4", **options)
    assert_same(to_host(faked), mxkit.mx_fake_quantize(x, "nvfp4", **options))
    assert_same(to_host(mxkit.swiglu(DeviceArray(x))), mxkit.swiglu(x))
    got = mxkit.mx_quantize_dual(DeviceArray(x), "nvfp4", ends=DeviceArray(ends))
    for own, expected in zip(got, mxkit.mx_quantize_dual(x, "nvfp4", ends=ends), strict=True):
        for field in "data", "scales", "global_scale":
            assert_same(to_host(getattr(own, field)), getattr(expected, field))
    with pytest.raises(ValueError, match="the last group ends at row 40, but there are 96"):
        mxkit.mx_quantize_groups(DeviceArray(x), DeviceArray(ends[:2]), "mxfp8")


@emulated
@pytest.mark.parametrize("axis", [-1, -2])
def test_swiglu_in_groups_that_leave_rows_over(axis):
    x, counts = normal((200, 128)).astype(np.float16), np.array([70, 0, 65])
    got = mxkit.compat.cann.swiglu_mx_quant(DeviceArray(x), DeviceArray(counts), axis=axis)
    for own, expected in zip(
        got, mxkit.compat.cann.swiglu_mx_quant(x, counts, axis=axis), strict=True
    ):
        assert_same(to_host(own), expected)


@emulated
def test_what_the_module_lacks_is_refused_by_name():
    x = DeviceArray(normal((4, 512)).astype(np.float16))
    with pytest.raises(ValueError, match=r"mx_quantize_two_level.*cuda"):
        mxkit.compat.cann.dynamic_dual_level_mx_quant(x)
    with pytest.raises(ValueError, match="round_sum is off"):
        mxkit.rms_norm(x, residual=x, round_sum=False)


@emulated
def test_a_route_may_make_results_and_scratch_itself(monkeypatch):
    class Own(DeviceArray):
        pass

    def empty(*request):
        requests.append(request)
        return Own(np.zeros(*request[:2]), index=1)

    def route(module, exchange):
        return mxkit._frameworks.Route((), exchange, None, None, None, empty)

    requests = []
    monkeypatch.setattr(mxkit._frameworks, "_framework_of_type", lambda array_type: "numpy")
    monkeypatch.setitem(mxkit._frameworks._ROUTES, "numpy", route)
    taken = mxkit.take_along_axis(Own(np.float32([4, 5]), 1), Own(np.array([1]), 1), 0)
    assert to_host(taken).tolist() == [5]
    assert requests[0] == ((1,), "float32", "cuda:1")
    assert requests[1][1:] == ("uint8", "cuda:1")


@emulated
def test_errors():
    x = DeviceArray(normal((2, 32)))
    with pytest.raises(IndexError, match=r"indices\[0, 1\] is 2"):
        mxkit.take_along_axis(x, DeviceArray(np.array([[0, 2]])), 0, broadcast=False)
    with pytest.raises(ValueError, match="weight is on cpu:0, but x is on cuda:0"):
        mxkit.rms_norm(x, normal(32))
    with pytest.raises(ValueError, match="weight is on cuda:0, but x is on cpu:0"):
        mxkit.rms_norm(x.array, DeviceArray(normal(32)))
    with pytest.raises(RuntimeError, match="cudaSetDevice failed"):
        mxkit.rms_norm(DeviceArray(x.array, index=5))


@emulated
def test_work_goes_on_the_frameworks_stream_and_is_not_waited_for(monkeypatch):
    runtime, stream = ctypes.CDLL(MODULE), ctypes.c_void_p()
    assert runtime.cudaStreamCreateWithFlags(ctypes.byref(stream), 0) == 0
    monkeypatch.setitem(device_arrays.streams, 0, stream.value)
    x = DeviceArray(np.full(8, 4, np.float32))
    y = mxkit.rms_norm(x, eps=0).out
    assert not y.array.any()
    assert runtime.cudaStreamSynchronize(stream) == 0
    assert (y.array == 1).all()


@pytest.mark.skipif(bool(MODULE), reason="it is about the module that comes with the package")
def test_without_a_gpu_the_first_cuda_tensor_gets_the_reason():
    code = f"""
        import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})
        import numpy as np, mxkit, device_arrays
        mxkit.rms_norm(np.ones(8, np.float32))
        print("mxkit._cuda" in sys.modules)
        try:
            mxkit.rms_norm(device_arrays.DeviceArray(np.ones(8, np.float32)))
        except RuntimeError as error:
            print(error)
    """
    was_loaded, reason = run_fresh(code, CUDA_VISIBLE_DEVICES="").splitlines()
    assert was_loaded == "False"
    if Path(mxkit._native.__file__).with_name("mxkit-cuda.so").exists():
        assert "no NVIDIA driver" in reason or "no CUDA-capable device" in reason
    else:
        assert "built without CUDA" in reason
