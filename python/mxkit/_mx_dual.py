"""MX quantisation down the columns of a matrix: beside that along its rows, and in groups."""

import operator
from collections.abc import Sequence
from typing import Any

from mxkit._formats import Format, Rounding, ScaleLayout, ScaleRule
from mxkit._frameworks import Array
from mxkit._mx import side_of
from mxkit._mx_tensor import MxTensor, as_scale, assemble
from mxkit._tracing import kernels_for


class MxGroups(Sequence[MxTensor]):
    """A matrix whose groups of rows are each quantised along axis 0. `groups[j]` is a view of one.

    Attributes:
        data: The codes of all the rows.
        scales: Those of group j, which starts at row r, start at row `r // unit + j`. `unit` is
            the block's size, or twice that if they are paired. The rows between groups are zeros.
        global_scale: That of all the groups, or None.
        ends: The array that was given, which must not change.
    """

    def __init__(self, whole: MxTensor, ends: Array) -> None:
        self._whole, self.ends = whole, ends
        self.data, self.scales, self.global_scale = whole.data, whole.scales, whole.global_scale

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[j] for j in range(len(self))[index]]
        j, q = range(len(self))[operator.index(index)], self._whole
        top, bottom = int(self.ends[j - 1]) if j else 0, int(self.ends[j])
        unit = q.block_size * (2 if q.scale_layout == "paired" else 1)
        scales = q.scales[top // unit + j :][: -(-(bottom - top) // unit)]
        shape = bottom - top, q.shape[1]
        fields = q.data[top:bottom], scales, q.global_scale, q.format, shape, q.block_size
        return assemble(fields, 0, q.scale_layout)


def mx_quantize_dual(
    x: Array,
    format: Format,
    *,
    ends: Array | None = None,
    block_size: int | tuple[int, int] | None = None,
    scale_rule: ScaleRule = "floor",
    rounding: Rounding = "rint",
    scale_layout: ScaleLayout = "plain",
    global_scale: float | Array | None = None,
) -> tuple[MxTensor, Any]:
    """What `mx_quantize` gives along axis -1 and along axis -2, from one read of memory.

    The arguments are that function's, but rounding is not stochastic. With `ends`, the second
    result is that of `mx_quantize_groups`. Under square tiles the two share their codes.
    """
    block_size, square_tiles = side_of(block_size)
    rows, data, scales = kernels_for(x).mx_quantize_dual(
        x=x,
        data=None,
        global_scale=as_scale(global_scale),
        ends=ends,
        column_data=None if square_tiles else ...,
        format=format,
        block_size=block_size,
        scale_layout=scale_layout,
        scale_rule=scale_rule,
        rounding=rounding,
        square_tiles=square_tiles,
    )
    data = rows.data if square_tiles else data
    fields = data, scales, rows.global_scale, rows.format, rows.shape, rows.block_size
    columns = assemble(fields, -2, rows.scale_layout)
    return rows, columns if ends is None else MxGroups(columns, ends)


def mx_quantize_groups(
    x: Array,
    ends: Array,
    format: Format,
    *,
    block_size: int | None = None,
    scale_rule: ScaleRule = "floor",
    rounding: Rounding = "rint",
    scale_layout: ScaleLayout = "plain",
    global_scale: float | Array | None = None,
) -> MxGroups:
    """What `mx_quantize` gives along axis 0 for each group of rows, such as an expert's tokens.

    The other arguments are that function's, but rounding is not stochastic, and the scales are not
    swizzled. NVFP4 has one global scale for all the groups.

    Args:
        x: A matrix.
        ends: int32 or int64: the row after each group's last. They rise or stay, up to `len(x)`.
    """
    whole = kernels_for(x).mx_quantize_groups(
        x=x,
        data=None,
        global_scale=as_scale(global_scale),
        ends=ends,
        format=format,
        block_size=block_size,
        scale_layout=scale_layout,
        scale_rule=scale_rule,
        rounding=rounding,
    )
    return MxGroups(whole, ends)
