"""How much rounding each matrix to four bits would change the predictions.

Draw each next token from the model's own distribution, and take the gradient G of that loss. A
small change D in a weight then adds half of the mean of (G . D) squared to the KL divergence. The
rows' errors are independent, so summing a square for each row has that mean and far less noise.
"""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from mxkit._mx import mx_fake_quantize
from mxkit.calibration._matrices import Part, Place, find_matrices
from mxkit.calibration._plan import Plan
from mxkit.calibration._stepping import Stepper

_WINDOWS = 4


def _last_gradients(stepper: Stepper, windows: Tensor, stream: Tensor) -> Tensor:
    generator = torch.Generator().manual_seed(0)
    with torch.enable_grad():
        for logits in stepper.logits(windows, stream.requires_grad_()):
            # The gradient of the cross entropy.
            gradient = logits.detach().softmax(-1)
            sums = gradient.cumsum(-1)
            share = 1 - torch.rand(len(sums), 1, generator=generator)
            drawn = torch.searchsorted(sums, share * sums[:, -1:])[:, 0]
            gradient[torch.arange(len(gradient)), drawn] -= 1
            logits.backward(gradient)
    return stream.grad


def _rounding_error(place: Place, part: Part) -> Tensor:
    weight = place.weight[part.rows].detach()
    rounded = mx_fake_quantize(weight.cpu(), part.planned.format, scale_rule="mse")
    return rounded.to(weight.device) - weight


def _go_back(
    stepper: Stepper, index: int, plan: Plan, inputs: Tensor, gradients: Tensor
) -> dict[str, float]:
    """Takes `gradients` from the layer's output to its input."""
    matrices = find_matrices(stepper.layers[index], plan)
    sums: dict[str, float] = defaultdict(float)
    with stepper.loaded(index):
        errors = [
            (place, part, _rounding_error(place, part))
            for place, parts in matrices.items()
            for part in parts
        ]
        weights = {place: getattr(place.module, place.name) for place, _, _ in errors}
        for window, gradient in zip(inputs, gradients, strict=True):
            for weight in weights.values():
                weight.requires_grad_().grad = None
            hidden = window[None].clone().requires_grad_()
            with torch.enable_grad():
                stepper.run(index, hidden.clone()).backward(gradient[None])
            gradient.copy_(hidden.grad[0])
            for place, part, error in errors:
                if (whole := weights[place].grad) is not None:
                    each_row = (place.within(whole)[part.rows] * error).sum(1)
                    sums[part.planned.name] += float(each_row.square().sum())
    return sums


def find_sensitivities(
    stepper: Stepper, plan: Plan, windows: Tensor, scratch: Path, on_layer: Callable[[], object]
) -> dict[str, float]:
    """By the converter's names. Each layer's input waits on the disk for the way back."""
    windows, depth = windows[:_WINDOWS], len(stepper.layers)
    stream = stepper.embed(windows)
    for index in range(depth):
        torch.save(stream.cpu(), scratch / f"input-{index}")
        stepper.advance(index, stream)
    gradients = _last_gradients(stepper, windows, stream)
    sums: dict[str, float] = {}
    for index in reversed(range(depth)):
        file = scratch / f"input-{index}"
        sums |= _go_back(stepper, index, plan, torch.load(file).to(stepper.device), gradients)
        file.unlink()
        on_layer()
    return {name: total / 2 / windows.numel() for name, total in sums.items()}
