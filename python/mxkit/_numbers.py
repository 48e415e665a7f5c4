"""Which numbers a put takes as its `values`.

This is arithmetic on the number alone, and makes no array, so that PyTorch can trace it.
"""

import math
import numbers
from typing import Any

_INTEGER_RANGES = {
    **{f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1)) for bits in (2, 4, 8, 16, 32, 64)},
    **{f"uint{bits}": (0, 2**bits) for bits in (2, 4, 8, 16, 32, 64)},
}
# The greatest magnitude that rounds to 0, and the least that rounds past the largest value.
_FLOAT_LIMITS = {
    "float8_e4m3fn": (2.0**-10, math.nextafter(464, math.inf)),
    "float8_e5m2": (2.0**-17, 61440.0),
    "float16": (2.0**-25, 65520.0),
    "bfloat16": (2.0**-134, 2.0**128 - 2.0**119),
    "float32": (2.0**-150, 2.0**128 - 2.0**103),
}
_FLOAT_LIMITS["complex64"] = _FLOAT_LIMITS["float32"]


def _survives(number: Any, dtype: str, is_term: bool) -> bool:
    if dtype in _INTEGER_RANGES:
        least, end = _INTEGER_RANGES[dtype]
        return least <= number < end and not (is_term and number != int(number))
    if dtype in _FLOAT_LIMITS:
        vanishes, overflows = _FLOAT_LIMITS[dtype]
        size = abs(number)
        return not (overflows <= size < math.inf or (is_term and 0 < size <= vanishes))
    return True


def check_number(value: Any, dtype: str, reduce: str) -> None:
    """Refuses one that is out of range or, to reduce, one that would be truncated or become 0.

    An assignment stores the cast number itself, as any framework's does. A reduction would compute
    with it, and 10 times 0.5 would be 0.
    """
    number = value.item() if hasattr(value, "item") else value
    if not isinstance(number, numbers.Complex):  # a date or a string, say
        return
    for part in (number,) if isinstance(number, (int, float)) else (number.real, number.imag):
        if not _survives(part, dtype, reduce != "assign"):
            raise ValueError(f"values is {value!r:.80}, which {dtype} cannot hold")
