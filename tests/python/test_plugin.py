from pathlib import Path

import pytest

import mxkit
from fresh import run_fresh

EXAMPLE = Path(mxkit._native.__file__).parents[2] / "example-complex-plugin.so"


def test_the_example_adds_complex_numbers():
    """In a new interpreter, since a plug-in stays."""
    code = f"""
        import pathlib, numpy as np, pytest, mxkit
        rng = np.random.default_rng(0)
        arr, values = rng.integers(9, size=(2, 6, 5)) + 1j * rng.integers(9, size=(2, 6, 5))
        indices = rng.integers(-6, 6, size=(6, 5))
        with pytest.raises(TypeError, match="can only be assigned"):
            mxkit.put_along_axis(arr, indices, values, 0, "add")

        mxkit.load_plugin(pathlib.Path({str(EXAMPLE)!r}))
        sums, counts = arr.copy(), np.ones(arr.shape)
        np.add.at(sums, (indices, np.arange(5)), values)
        np.add.at(counts, (indices, np.arange(5)), 1)
        got = mxkit.compat.onnx.scatter_elements(arr, indices, values, reduction="add")
        assert (got == sums).all()
        narrow = arr.astype("complex64").T
        mxkit.put_along_axis(narrow, indices.T, values.astype("complex64").T, 1, "mean", out=narrow)
        assert np.allclose(narrow.T, sums / counts)
        with pytest.raises(ValueError, match="only add and mean"):
            mxkit.put_along_axis(arr, indices, values, 0, "amax")
        print("done")
    """
    assert run_fresh(code) == "done"


def test_a_missing_file_is_named():
    with pytest.raises(ValueError, match=r"no such.*\.so"):
        mxkit.load_plugin(b"./no such \xff.so")
