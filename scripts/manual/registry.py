"""The C library's listings and its calls by name, which the Python package does not offer."""

import ctypes as c
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mxkit import _native

BUILD = Path(_native.__file__).parents[2]
library = c.CDLL(str(next(BUILD.glob("libmxkit.[sd][oy]*"))))
for function in library.mxk_dtype_name, library.mxk_version, library.mxk_last_error:
    function.restype = c.c_char_p

_names = (library.mxk_dtype_name(number).decode() for number in itertools.count(1))
DTYPES = {name: i for i, name in enumerate(itertools.takewhile("unknown".__ne__, _names), 1)}
WHOLE_BYTES = [name for name, number in DTYPES.items() if library.mxk_dtype_bits(number) >= 8]
DEVICES = {"CPU": 0, "CUDA": 1}
MAX_RANK = 10
INPUT, OUTPUT, INT, FLOAT, STRING = range(1, 6)


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("dtype", c.c_int),
        ("rank", c.c_int32),
        ("device", c.c_int32 * 2),
        ("flags", c.c_uint64),
        ("shape", c.c_int64 * MAX_RANK),
        ("strides", c.c_int64 * MAX_RANK),
    )


class Value(c.Union):
    _fields_ = (
        ("tensor", c.POINTER(Tensor)),
        ("integer", c.c_int64),
        ("real", c.c_double),
        ("string", c.c_char_p),
    )


class Arg(c.Structure):
    _fields_ = (("name", c.c_char_p), ("type", c.c_int), ("count", c.c_int32), ("value", Value))


class Op(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("name", c.c_char_p),
        ("alias", c.c_char_p),
        ("maps_to", c.c_void_p),
        ("slot_count", c.c_int32),
    )


class Slot(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("name", c.c_char_p),
        ("alias", c.c_char_p),
        ("type", c.c_int),
        ("flags", c.c_int32 * 3),
        ("dtypes", c.c_uint64),
        ("strided_dtypes", c.c_uint64),
        ("choices", c.c_void_p),
        ("default", Arg),
    )


class Kernel(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("op", c.c_char_p),
        ("device", c.c_int),
        ("dtype", c.c_int),
        ("names", c.c_char_p * 3),
    )


library.mxk_contiguous.restype = Tensor


def _require(status: int) -> None:
    if status:
        raise RuntimeError(library.mxk_last_error().decode())


def _describe(function: Any, kind: Any, *numbers: int | None) -> Any:
    info = kind(c.sizeof(kind))
    _require(function(*numbers, c.byref(info)))
    return info


def load_plugin(path: str) -> None:
    _require(library.mxk_plugin_load(path.encode()))


def ops() -> dict[str, dict[str, Slot]]:
    """Each op's slots."""
    found = {}
    for i in range(library.mxk_op_count()):
        op = _describe(library.mxk_op_describe, Op, i)
        slots = (_describe(library.mxk_slot_describe, Slot, i, j) for j in range(op.slot_count))
        found[op.name.decode()] = {slot.name.decode(): slot for slot in slots}
    return found


def kernels() -> Iterator[Kernel]:
    for i in range(library.mxk_kernel_count()):
        yield _describe(library.mxk_kernel_describe, Kernel, None, i)


def dtypes_in(bits: int) -> list[str]:
    return [name for name, number in DTYPES.items() if bits >> number & 1]


def view(dtype: str, shape: Sequence[int], device: str = "CPU") -> Tensor:
    sizes = (c.c_int64 * len(shape))(*shape)
    tensor: Tensor = library.mxk_contiguous(None, DTYPES[dtype], len(shape), sizes)
    tensor.device[0] = DEVICES[device]
    return tensor


SLOTS = ops()


def _packed(op: str, arguments: dict[str, Any]) -> tuple[bytes, Any, int]:
    args = (Arg * len(arguments))()
    for arg, (name, value) in zip(args, arguments.items(), strict=True):
        arg.name, arg.type, arg.count = name.encode(), SLOTS[op][name].type, 1
        if isinstance(value, Tensor):
            arg.value.tensor = c.pointer(value)
        elif isinstance(value, str):
            arg.value.string = value.encode()
        else:
            arg.type, arg.value.real = FLOAT, value
    return op.encode(), args, len(args)


def infer(op: str, arguments: dict[str, Any]) -> int:
    return int(library.mxk_call_infer(*_packed(op, arguments)))


def call(op: str, arguments: dict[str, Any]) -> int:
    return int(library.mxk_call(None, *_packed(op, arguments)))
