"""Each yes and each no of the support tables, as the pages have them, is put to the library.

The CUDA column needs the emulated module, which `make test-cuda` names.
"""

import ctypes as c
import itertools
import os

import numpy as np
import pytest

from manual import name_of, read, spans, tables
from scripts.manual import registry, support
from scripts.manual.registry import DTYPES, MAX_RANK, OUTPUT, SLOTS, WHOLE_BYTES, Tensor
from scripts.manual.samples import sample

OK, ERROR_DTYPE, ERROR_STRIDED = 0, 3, 5
ENGLISH = {chinese: english for english, chinese in support.CHINESE.items()}
ELEMENTS = "e4m3", "e5m2", "e2m3", "e3m2", "e2m1", "e1m2", "int8"

each_page = pytest.mark.parametrize("page", support.PAGES, ids=name_of)
each_device = pytest.mark.parametrize("device", ["CPU", "CUDA"], indirect=True)


@pytest.fixture(scope="module")
def device(request):
    if request.param == "CUDA":
        if "MXKIT_CUDA_MODULE" not in os.environ:
            pytest.skip("needs the emulated module; make test-cuda has it")
        registry.load_plugin(os.environ["MXKIT_CUDA_MODULE"])
    return request.param


def claims(page):
    found = support.BLOCK.search(read(page))
    by_call, by_tensor = (
        [{ENGLISH.get(k, k): ENGLISH.get(v, v) for k, v in zip(head, r, strict=True)} for r in rows]
        for head, rows in tables(found[0])
    )
    return found[2], by_call, by_tensor


def dtypes_of(cell):
    return WHOLE_BYTES if cell == "any of whole bytes" else cell.split(", ")


def tensors_of(arguments):
    return {name: each for name, each in arguments.items() if isinstance(each, Tensor)}


def run(op, arguments, strided=None):
    """The status, and the bytes of each tensor afterwards. One may have gaps between its rows."""
    copies = {name: Tensor.from_buffer_copy(each) for name, each in tensors_of(arguments).items()}
    memory = {}
    for name, tensor in copies.items():
        size = max(registry.library.mxk_nbytes(c.byref(tensor)), 1)
        rows, gaps = (max(tensor.shape[0], 1), 2) if name == strided else (1, 1)
        memory[name] = np.zeros((rows, gaps, size // rows), np.uint8)[:, 0]
        if SLOTS[op][name].type != OUTPUT and name not in ("indices", "experts"):
            # These are finite and positive in any dtype.
            memory[name][:] = 0x30 + np.arange(size).reshape(rows, -1) % 11
        if name == "order":
            memory[name][:] = np.arange(size // 4, dtype="<i4").view(np.uint8).reshape(rows, -1)
        if name == "ends" and size in (8, 16):
            memory[name][:] = np.array([1, 2], f"<i{size // 2}").view(np.uint8).reshape(rows, -1)
        tensor.data = memory[name].ctypes.data
        tensor.strides[0] *= gaps
    status = registry.call(op, arguments | copies)
    return status, {name: array.tobytes() for name, array in memory.items()}


def inferred(op, *args, **options):
    arguments = sample(op, *args, **options)
    return arguments if registry.infer(op, arguments) == OK else None


@each_device
@each_page
def test_dtypes_and_ranks(page, device):
    op, rows, _ = claims(page)
    for row, dtype, rank in itertools.product(rows, DTYPES, range(MAX_RANK + 1)):
        ends = row["Ranks"].split("\N{EN DASH}")
        least, most = int(ends[0]), int(ends[-1])
        listed = dtype in dtypes_of(row["Dtypes of the values"]) and least <= rank <= most
        if rank > 2 and dtype not in ("f32", "bool"):  # large tensors are slow to emulate
            continue
        arguments = inferred(op, dtype, rank, device, **support.CALLS[row["Call"]])
        works = bool(arguments) and run(op, arguments)[0] == OK
        assert works == (listed and row[device] == "yes"), (row["Call"], dtype, rank)


def accepted_calls(op, device):
    """Each sample that works, and each change of one tensor's dtype that still does."""
    options = [{}, {"element": "e2m1", "scale_rule": "nvfp4"}, *({"element": e} for e in ELEMENTS)]
    has_formats = any(name.endswith("scales") or name == "global_scale" for name in SLOTS[op])
    for dtype, given in itertools.product(DTYPES, options if has_formats else [{}]):
        arguments = inferred(op, dtype, 2, device, **given)
        if not arguments:
            continue
        yield arguments, list(tensors_of(arguments))
        for (name, tensor), other in itertools.product(
            tensors_of(arguments).items(), DTYPES.values()
        ):
            changed = arguments | {name: Tensor.from_buffer_copy(tensor)}
            changed[name].dtype = other
            if other != tensor.dtype and run(op, changed)[0] != ERROR_DTYPE:
                yield changed, [name]


@each_device
@each_page
def test_each_tensors_dtypes_and_strides(page, device):
    op, calls, rows = claims(page)
    if all(call[device] == "no" for call in calls):
        pytest.skip("the test above finds each call refused")
    listed = {
        (spans(row["Tensor"])[0], DTYPES[dtype]): row["Non-contiguous"]
        for row in rows
        for dtype in dtypes_of(row["Dtypes"])
    }
    found = {}
    for arguments, names in accepted_calls(op, device):
        untried = [name for name in names if (name, arguments[name].dtype) not in found]
        dense = untried and run(op, arguments)
        for name in untried:
            result = run(op, arguments, strided=name)
            assert dense[0] == OK
            assert result == dense or result[0] == ERROR_STRIDED, name
            found[name, arguments[name].dtype] = "yes" if result == dense else "no"
    assert found == listed


@pytest.mark.parametrize("device", ["CUDA"], indirect=True)
@each_page
def test_the_tables_are_those_that_make_docs_update_writes(page, device):
    assert read(page) == support.renewed(page)
