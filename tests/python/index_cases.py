"""Hypothesis's puts and takes, and the naive loop that they are compared with."""

from fractions import Fraction
from typing import NamedTuple

import ml_dtypes
import numpy as np
from hypothesis import strategies as st

from strategies import strided

NUMBERS = [np.float32, np.float64, np.float16, ml_dtypes.bfloat16]
NUMBERS += [np.int8, np.uint8, np.int16, np.int32, np.int64]
REDUCTIONS = ["assign", "add", "mul", "multiply", "mean", "amin", "amax"]


class Case(NamedTuple):
    arr: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    axis: int
    broadcast: bool

    @property
    def space(self):
        """The shape of the updates."""
        line = list(self.arr.shape)
        line[self.axis] = 1
        shape = self.indices.shape
        return np.broadcast_shapes(line, shape) if self.broadcast else shape

    def expanded(self):
        """Dense indices and values, each with one element for each update."""
        corner = tuple(map(slice, self.space))
        values = self.values if self.broadcast else self.values[corner]
        return [np.broadcast_to(each, self.space).copy() for each in (self.indices, values)]


@st.composite
def cases(draw, dtypes=NUMBERS, least=0, shared_lines=True, nan=True):
    """With `shared_lines`, indices may be wider than a dimension of 1 in arr, as in NumPy alone."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    dtype, broadcast = np.dtype(draw(st.sampled_from(dtypes))), draw(st.booleans())
    space = draw(st.lists(st.sampled_from([2, 3, 1, 5, 9, least]), min_size=1, max_size=3))
    axis = draw(st.integers(-len(space), len(space) - 1))

    def varied(change):
        return [change(size) if rng.random() < 0.3 else size for size in space]

    shapes = [varied((lambda _: 1) if broadcast else (lambda size: size + 1)) for _ in range(3)]
    arr, indices, values = shapes
    if not broadcast:
        indices = space
    elif not shared_lines:
        arr = list(space)
    arr[axis], indices[axis] = draw(st.integers(1, 6)), space[axis]
    if broadcast:
        sizes = zip(arr, indices, values, strict=True)
        values = [1 if a == i == 1 else v for a, i, v in sizes][draw(st.integers(0, len(space))) :]
        if len(values) >= len(space) - axis % len(space) and space[axis] == 1:
            values[axis % len(space) - len(space)] = 1

    def numbers(shape):
        if dtype.kind in "iu":
            return rng.integers(-300, 300, shape).astype(dtype)
        x = np.array(rng.standard_normal(shape))
        x[rng.random(shape) < (0.1 if nan else 0)] = np.nan
        return x.astype(dtype)

    index_type = draw(st.sampled_from([np.int64, np.int32]))
    picks = rng.integers(-arr[axis], arr[axis], indices).astype(index_type)
    given = numbers(arr), picks, np.asarray(numbers(values))
    return Case(*(draw(strided(x)) if x.ndim else x for x in given), axis, broadcast)


def true_mean(terms):
    if terms[0].dtype.kind in "iu":
        return sum(map(int, terms)) // len(terms)
    reals = [float(term) for term in terms]
    return float(sum(map(Fraction, reals)) / len(reals)) if np.isfinite(reals).all() else sum(reals)


def reduced(terms, reduce, propagate_nan):
    if reduce == "mean":
        return true_mean(terms)
    if "float16" in terms[0].dtype.name:
        terms = [np.float32(term) for term in terms]
    old, *updates = terms
    for new in updates:
        if reduce in ("amin", "amax"):
            wins = new < old if reduce == "amin" else new > old
            old = new if wins or (propagate_nan and new != new) else old
        else:
            old = new if reduce == "assign" else old + new if reduce == "add" else old * new
    return old


def naive_put(case, reduce, include_self=True, propagate_nan=True):
    out, terms = case.arr.copy(), {}
    indices, values = case.expanded()
    for position in np.ndindex(case.space):
        target = [0 if size == 1 else at for at, size in zip(position, out.shape, strict=True)]
        target[case.axis] = indices[position] % out.shape[case.axis]
        at = tuple(target)
        terms.setdefault(at, [out[at]] if include_self else []).append(values[position])
    with np.errstate(all="ignore"):
        for at, own in terms.items():
            out[at] = reduced(own, reduce, propagate_nan)
    return out


def assert_same(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    wide = np.int64 if got.dtype.kind in "iu" else np.float64
    np.testing.assert_array_equal(got.astype(wide), expected.astype(wide))
