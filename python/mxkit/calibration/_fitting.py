"""The second moments of a step's inputs, and the new weights and codes that follow from them."""

import torch
from torch import Tensor

from mxkit._formats import row_of
from mxkit._gptq import mx_gptq
from mxkit._mx_tensor import MxTensor
from mxkit.calibration._plan import Planned

# Each is a share of the mean of the diagonal.
_ROUNDING_DAMPING, _REFIT_DAMPING = 0.03, 0.1
_BAND = 256  # rows of a symmetric product


class Moments:
    """Sums over tokens, of an input x and a shortfall y, each token with a weight t."""

    def __init__(self) -> None:
        self._upper = self.cross = torch.zeros(())  # t x x' and t y x'

    def add(self, x: Tensor, shortfall: Tensor | None, weights: Tensor) -> None:
        width, weighted = x.shape[1], x * weights[:, None]
        if not self._upper.ndim:
            self._upper, self.cross = x.new_zeros(width, width), x.new_zeros(())
        for at in range(0, width, _BAND):
            self._upper[at : at + _BAND, at:].addmm_(weighted[:, at : at + _BAND].T, x[:, at:])
        if shortfall is not None:
            self.cross = torch.addmm(self.cross, shortfall.T, weighted)

    def second(self) -> Tensor:
        return self._upper.triu() + self._upper.triu(1).T


def _cholesky(moments: Tensor, damping: float) -> Tensor | None:
    """None if even a hundred times that damping is too little."""
    for share in damping, 10 * damping, 100 * damping:
        damped = moments.clone()
        damped.diagonal().add_(share * moments.diagonal().mean())
        factor, failed = torch.linalg.cholesky_ex(damped)
        if not failed and factor.isfinite().all():
            return factor
    return None


class Fit:
    """For all the matrices that read one input. `has_failed` once its moments would not factor."""

    def __init__(self, moments: Tensor) -> None:
        self._moments, self.has_failed = moments, False
        self._solver: Tensor | None = None
        self._factors: dict[int, tuple[Tensor, Tensor]] = {}

    def refit(self, weight: Tensor, cross: Tensor) -> Tensor:
        """The weight that best makes up for a shortfall, given its cross moments with the input."""
        if self._solver is None and not self.has_failed:
            self._solver = _cholesky(self._moments, _REFIT_DAMPING)
        self.has_failed |= self._solver is None or not cross.isfinite().all()
        return weight if self.has_failed else weight + torch.cholesky_solve(cross.T, self._solver).T

    def _factor_for(self, block: int) -> tuple[Tensor, Tensor]:
        """The largest inputs come first, while most columns are left to make up for them."""
        sizes = self._moments.diagonal().view(-1, block)
        blocks = sizes.sum(1).argsort(descending=True, stable=True)
        order = (
            block * blocks[:, None] + sizes[blocks].argsort(descending=True, stable=True)
        ).flatten()
        backwards = order.flip(0)
        lower = _cholesky(self._moments[backwards][:, backwards], _ROUNDING_DAMPING)
        self.has_failed |= lower is None
        factor = torch.eye(len(order)) if lower is None else lower.flip(0, 1).T
        return factor.contiguous().cpu(), order.int().cpu()

    def quantize(self, weight: Tensor, plan: Planned) -> MxTensor:
        block = row_of(plan.format).block_size
        if block not in self._factors:
            self._factors[block] = self._factor_for(block)
        (factor, order), weight = self._factors[block], weight.cpu()
        if plan.global_scale is None:
            return mx_gptq(weight, factor, plan.format, order=order)
        # The converter's global scale divides, and the search takes a multiplier.
        q = mx_gptq(weight, factor, "nvfp4", order=order, global_scale=1 / plan.global_scale)
        return MxTensor(q.data, q.scales, "nvfp4_divisor", global_scale=plan.global_scale)
