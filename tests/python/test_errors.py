"""Bad arguments raise, say why, and write nothing."""

import re

import pytest

import bad_calls


@pytest.mark.parametrize(
    ("error", "call", "words"), bad_calls.BAD_CALLS, ids=[bad[2] for bad in bad_calls.BAD_CALLS]
)
def test_a_bad_call(error, call, words):
    with pytest.raises(error, match=re.escape(words)):
        call()
    for array in bad_calls.data, bad_calls.scales, bad_calls.values:
        assert (array.view("B") == bad_calls.UNWRITTEN).all()
