"""The call of an op that moves or reduces elements along an axis."""

from typing import Any

from mxkit import _native
from mxkit._bits import Carrier, is_foreign
from mxkit._frameworks import Array


def call_along_axis(
    op: str,
    elements: dict[str, Array],
    indices: dict[str, Array],
    attributes: dict[str, Any],
    out: dict[str, Array | None],
    *,
    reduces: bool = False,
) -> Array:
    """`elements` are the inputs that have the result's dtype. The other two hold one array each."""
    try:
        return _native.call(op, elements | indices, attributes, out, False)[0]
    except TypeError:
        first = next(iter(elements.values()))
        if reduces or not is_foreign(first) or (bits := Carrier(first)).last:
            raise

    def pack(arrays: dict[str, Array]) -> dict[str, Array]:
        return {
            name: each if each is None else bits.pack(each, name) for name, each in arrays.items()
        }

    (result,) = _native.call(op, pack(elements) | indices, attributes, pack(out), False)
    (given,) = out.values()
    return bits.unpack(result) if given is None else given
