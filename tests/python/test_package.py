"""What importing gives, and what it leaves alone."""

import inspect
from pathlib import Path

import pytest

import mxkit
from fresh import run_fresh

ROOT = Path(__file__).parents[2]


def test_the_version_is_the_headers():
    assert f'MXK_VERSION "{mxkit.__version__}"' in (ROOT / "include/mxkit/version.h").read_text()


def test_every_public_name_has_a_docstring_and_a_signature():
    for module in mxkit, *(getattr(mxkit.compat, name) for name in mxkit.compat.__all__):
        for name in set(module.__all__) - {"__version__", "compat"}:
            assert getattr(module, name).__doc__
            assert inspect.signature(getattr(module, name))


def test_nothing_is_imported_that_the_caller_did_not():
    code = """
        import sys

        class Spy:
            def find_spec(self, name, path, target):
                if name in ("numpy", "ml_dtypes", "torch", "paddle", "jax"):
                    print(name)

        sys.meta_path.insert(0, Spy())
        import mxkit
        print("imported")
        import numpy
        mxkit.mx_dequantize(mxkit.mx_quantize(numpy.ones(32, "f"), "e4m3"))
    """
    assert run_fresh(code).split() == ["imported", "numpy"]


def test_bfloat16_without_ml_dtypes_says_what_to_install():
    code = """
        import sys, mxkit
        sys.modules["ml_dtypes"] = None
        mxkit.mx_dequantize(mxkit.MxTensor(b"0", b"0", "e4m3"), "bfloat16")
    """
    with pytest.raises(AssertionError, match=r"TypeError: .*pip install ml_dtypes"):
        run_fresh(code)
