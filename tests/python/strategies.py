"""Hypothesis's arrays."""

import numpy as np
from hypothesis import strategies as st

from reference import FLOATS

SPECIALS = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-45, -1e-40, 6e-8, 65504, 3.38e38, -3.4e38, 1.75]


@st.composite
def strided(draw, x):
    """The same elements, read-only, in memory that is permuted, stepped, reversed and unaligned."""
    order = draw(st.permutations(range(x.ndim)))
    steps = [draw(st.sampled_from([1, 1, 1, 2, -1, -3])) for _ in order]
    shape = [x.shape[d] * abs(steps[d]) for d in order]
    memory = np.zeros(int(np.prod(shape)) * x.itemsize + 1, np.uint8)
    whole = np.ndarray(shape, x.dtype, memory, draw(st.integers(0, 1)))
    view = whole.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]
    view[...] = x
    view.flags.writeable = False
    return view


@st.composite
def values(draw, shape):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    x = rng.standard_normal(shape)
    if draw(st.booleans()):
        x = np.round(x * 16)  # many ties
    x *= 2.0 ** draw(st.sampled_from([0, 0, -9, -20, 10, -128, 120]))
    for special in draw(st.lists(st.sampled_from(SPECIALS), max_size=4)):
        x[rng.random(shape) < draw(st.sampled_from([0.002, 0.05, 1]))] = special
    with np.errstate(all="ignore"):
        x = x.astype(draw(st.sampled_from(FLOATS)))
    return np.broadcast_to(x[:1], shape) if draw(st.integers(0, 9)) == 9 else draw(strided(x))
