"""Arrays of libraries that mxkit has never heard of, made from NumPy's DLPack."""

import ctypes

import numpy as np

_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)

# Where DLManagedTensorVersioned has them, on a 64-bit machine.
_FIELDS = {
    "major": (0, ctypes.c_uint32),
    "flags": (24, ctypes.c_uint64),
    "data": (32, ctypes.c_uint64),
    "device": (40, ctypes.c_int32),
    "code": (52, ctypes.c_uint8),
    "bits": (53, ctypes.c_uint8),
    "lanes": (54, ctypes.c_uint16),
    "strides": (64, ctypes.c_uint64),
    "byte_offset": (72, ctypes.c_uint64),
}


class Producer:
    """Exports `array`, with the given fields of the DLPack struct changed."""

    def __init__(self, array, reported_device=1, **changes):
        self.array, self.reported_device, self.changes = array, reported_device, changes

    def __dlpack_device__(self):
        return self.reported_device, 0

    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__(**options)
        for field, value in self.changes.items():
            offset, kind = _FIELDS[field]
            kind.from_address(_pointer_in(capsule, b"dltensor_versioned") + offset).value = value
        return capsule


class OldProducer(Producer):
    """From before DLPack 1.0."""

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def from_dlpack(source):
    """mxkit finds this beside the types, and makes results with it."""
    return Producer(np.from_dlpack(source))
