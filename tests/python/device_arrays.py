"""A framework with DLPack's C exchange API, whose arrays claim to be on a GPU.

They are NumPy's, which suits the emulated CUDA module.
"""

import ctypes as c

import numpy as np


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


class Managed(c.Structure):
    _fields_ = (("version", c.c_uint32 * 2), ("unused", c.c_uint64 * 3), ("tensor", Tensor))


KINDS, CUDA = "iuf", 2
streams = {}  # each device's current one
_allocated = {}


class DeviceArray:
    def __init__(self, array, index=0):
        self.array, self.index = array, index
        sizes = c.c_int64 * array.ndim
        strides = sizes(*(stride // array.itemsize for stride in array.strides))
        dtype = KINDS.index(array.dtype.kind), 8 * array.itemsize, 1
        tensor = array.ctypes.data, (CUDA, index), array.ndim, *dtype, sizes(*array.shape), strides
        self.managed = Managed((1, 3), tensor=Tensor(*tensor))

    def __dlpack__(self, **options):
        raise NotImplementedError


@c.PYFUNCTYPE(c.c_int, c.POINTER(Tensor), c.POINTER(c.c_void_p), c.c_void_p, c.c_void_p)
def _allocate(wanted, out, context, set_error):
    tensor = wanted.contents
    assert tensor.device[0] == CUDA
    dtype = f"{KINDS[tensor.code]}{tensor.bits // 8}"
    fresh = DeviceArray(np.zeros(tensor.shape[: tensor.ndim], dtype), tensor.device[1])
    out[0] = c.addressof(fresh.managed)
    _allocated[out[0]] = fresh
    return 0


@c.PYFUNCTYPE(c.c_int, c.py_object, c.POINTER(c.c_void_p))
def _export(array, out):
    out[0] = c.addressof(array.managed)
    return 0


@c.PYFUNCTYPE(c.c_int, c.c_void_p, c.POINTER(c.c_void_p))
def _adopt(managed, out):
    array = _allocated.pop(managed)
    c.pythonapi.Py_IncRef(c.py_object(array))
    out[0] = id(array)
    return 0


@c.PYFUNCTYPE(c.c_int, c.c_int, c.c_int32, c.POINTER(c.c_void_p))
def _current_stream(device, index, out):
    out[0] = streams.get(index)
    return 0


_functions = _allocate, _export, _adopt, None, _current_stream
_table = (c.c_void_p * 7)(1 | 3 << 32, None, *(c.cast(each, c.c_void_p) for each in _functions))
_new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)
_NAME = b"dlpack_exchange_api"
DeviceArray.__dlpack_c_exchange_api__ = _new_capsule(("PyCapsule_New", c.pythonapi))(
    _table, _NAME, None
)
