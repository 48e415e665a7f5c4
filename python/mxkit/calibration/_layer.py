"""Calibrates one layer, and takes both streams through it.

One stream passes through the original model, and one through what has been converted so far. Each
step's matrices are first refitted, so that from the second stream they give what they gave from the
first, and are then rounded against that stream's inputs.
"""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from mxkit._mx import mx_dequantize
from mxkit._mx_tensor import MxTensor
from mxkit.calibration._fitting import Fit, Moments
from mxkit.calibration._matrices import Place, find_matrices
from mxkit.calibration._plan import Plan
from mxkit.calibration._stepping import Stepper, replacing
from mxkit.calibration._watching import Residual, Step, find_steps
from mxkit.torch._experts import projections_of

# Attention rests on a window's first token, so its error reaches all the others.
_FIRST_TOKEN_WEIGHT = 30

_Seen = tuple[Tensor, ...]  # at one step, in one window, each with a row for each token


class _Reached(Exception):
    pass


def _rows(tensor: Tensor) -> Tensor:
    return tensor.reshape(-1, tensor.shape[-1])


def _keep_original(step: Step, residual: Residual, kept: list[_Seen]) -> Any:
    """A hook for a step's arguments or, if it writes the stream, for what that then is."""
    first = step.modules[0]
    if step.writes_stream:
        return first.register_forward_hook(
            lambda _, __, out: kept.append((_rows(out).add(_rows(residual.stream)),))
        )
    return first.register_forward_pre_hook(
        lambda _, args: kept.append(tuple(_rows(each).clone() for each in args))
    )


class LayerRun:
    def __init__(self, stepper: Stepper, index: int, plan: Plan) -> None:
        self._stepper, self._index, self._layer = stepper, index, stepper.layers[index]
        self._matrices = find_matrices(self._layer, plan)
        self._originals: dict[nn.Module, list[_Seen]] = {}  # by a step's first module
        self._outputs: dict[nn.Module, list[Any]] = {}  # of parts of the layer that are finished
        self.codes: dict[str, list[MxTensor]] = {}  # a stack has a part for each expert
        self.departures: dict[str, str] = {}  # from the recipe, by the matrix's name

    def __call__(self, original: Tensor, converted: Tensor) -> None:
        self._token_weights = original.new_ones(original.shape[1])
        self._token_weights[0] = _FIRST_TOKEN_WEIGHT
        with self._stepper.loaded(self._index):
            steps = find_steps(self._layer, self._run, original[:1].clone())
            steps = [step for step in steps if self._is_planned(step)]
            self._run_original(steps, original)
            for step in steps:
                self._calibrate(step, converted)
            for number, window in enumerate(converted):
                with self._as_converted(number):
                    window.copy_(self._run(window[None])[0])

    def _run(self, hidden: Tensor) -> Tensor:
        return self._stepper.run(self._index, hidden)

    def _calibrate(self, step: Step, stream: Tensor) -> None:
        first, inputs = step.modules[0], []

        def windows() -> Iterator[tuple[_Seen, _Seen]]:
            for seen in zip(self._originals[first], self._inputs_of(step, stream), strict=True):
                if step.ends:
                    inputs.append(seen[1][0])
                yield seen

        if step.has_experts:
            self._calibrate_experts(step, windows())
            return
        self._calibrate_linear(step, windows())
        del self._originals[first]
        if step.ends:  # so that part need not run again
            part, nones = step.ends
            outputs = (first(inputs.pop(0))[None] for _ in stream)
            self._outputs[part] = [y if nones is None else (y, *[None] * nones) for y in outputs]

    def _is_planned(self, step: Step) -> bool:
        return any(parts for place, parts in self._matrices.items() if place.module in step.modules)

    def _run_original(self, steps: list[Step], stream: Tensor) -> None:
        self._originals = {step.modules[0]: [] for step in steps}
        for window in stream:
            with contextlib.ExitStack() as hooks, Residual(window[None]) as residual:
                for step, kept in zip(steps, self._originals.values(), strict=True):
                    hooks.enter_context(_keep_original(step, residual, kept))
                output = self._run(residual.stream)
            window.copy_(output[0])

    @contextlib.contextmanager
    def _as_converted(self, window: int) -> Iterator[None]:
        """Experts get the tokens that they got in the original, so that the two stay comparable."""

        def recall(part: nn.Module, *_: Any, **__: Any) -> Any:
            return tree_map_only(Tensor, Tensor.clone, self._outputs[part][window])

        def route(experts: nn.Module, args: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            return args[0], *self._originals[experts][window][1:]

        finished = {part: partial(recall, part) for part in self._outputs}
        with contextlib.ExitStack() as hooks, replacing(finished):
            for module in filter(projections_of, self._originals):
                hooks.enter_context(module.register_forward_pre_hook(route))
            yield

    def _inputs_of(self, step: Step, stream: Tensor) -> Iterator[_Seen]:
        """Its input, and the converted stream by then. The layer runs no further."""

        def stop(_: nn.Module, args: tuple[Tensor, ...]) -> None:
            raise _Reached((_rows(args[0]), _rows(residual.stream)))

        for number, window in enumerate(stream):
            residual = Residual(window[None].clone())
            try:
                with (
                    self._as_converted(number),
                    step.modules[0].register_forward_pre_hook(stop),
                    residual,
                ):
                    self._run(residual.stream)
            except _Reached as reached:
                yield reached.args[0]

    def _round(self, place: Place, fit: Fit, cross: Tensor | None) -> None:
        """Leaves the values of the codes in the weight. `cross` has the same rows."""
        weight = place.weight
        for planned, rows in self._matrices[place]:
            best = weight[rows] if cross is None else fit.refit(weight[rows], cross[rows])
            codes = fit.quantize(best, planned)
            self.codes.setdefault(planned.name, []).append(codes)
            weight[rows] = mx_dequantize(codes).to(weight.device)
            if fit.has_failed:
                self.departures[planned.name] = "its inputs' moments are zero or not finite"
            elif cross is None:
                self.departures.setdefault(
                    planned.name, "an expert that saw fewer tokens than it has inputs"
                )

    def _calibrate_linear(self, step: Step, windows: Iterator[tuple[_Seen, _Seen]]) -> None:
        moments, bias = Moments(), step.modules[0].bias
        for (wanted,), (x, stream) in windows:
            if step.writes_stream:
                # The next norm divides by this. Without it, a few huge tokens would decide all.
                weights = self._token_weights / (wanted.square().mean(1) + 1e-5)
                moments.add(x, wanted - (stream if bias is None else stream + bias), weights)
            else:
                moments.add(x, wanted - x, self._token_weights)
        fit = Fit(second := moments.second())
        for layer in step.modules:
            # One product with the sums takes the place of one with each token.
            cross = (
                moments.cross - layer.weight @ second
                if step.writes_stream
                else layer.weight @ moments.cross
            )
            self._round(Place(layer, "weight"), fit, cross)

    def _calibrate_experts(self, step: Step, windows: Iterator[tuple[_Seen, _Seen]]) -> None:
        (experts,) = step.modules
        wanted, choices, shares, x = map(
            torch.cat, zip(*((*a, b[0]) for a, b in windows), strict=True)
        )
        weights = self._token_weights.repeat(len(x) // len(self._token_weights))
        everyone = Moments()
        everyone.add(x, None, weights)
        usual = everyone.second() / weights.sum()
        for expert in range(len(experts.down_proj)):
            first, second = (Place(experts, name, expert) for name in projections_of(experts))
            tokens, places = (choices == expert).nonzero(as_tuple=True)
            own = weights[tokens] * shares[tokens, places].square()
            inner = self._activate(first, wanted[tokens])
            self._calibrate_expert(first, wanted[tokens], x[tokens], own, usual)
            self._calibrate_expert(second, inner, self._activate(first, x[tokens]), own, None)

    @staticmethod
    def _activate(first: Place, x: Tensor) -> Tensor:
        experts = first.module
        bias = getattr(experts, f"{first.name}_bias")[first.expert] if experts.has_bias else None
        inner = nn.functional.linear(x, first.weight, bias)
        return experts._apply_gate(inner) if experts.has_gate else experts.act_fn(inner)

    def _calibrate_expert(
        self, place: Place, wanted: Tensor, x: Tensor, weights: Tensor, usual: Tensor | None
    ) -> None:
        """To its own tokens it adds one for each column, of the `usual` kind or else of noise."""
        (tokens, columns), moments = x.shape, Moments()
        moments.add(x, wanted - x, weights / weights.mean())
        second = moments.second()
        if usual is None:
            size = second.diagonal().mean() / tokens if tokens else 1
            usual = torch.eye(columns, device=x.device) * size
        cross = place.weight @ moments.cross if tokens >= columns else None
        self._round(place, Fit(second + columns * usual), cross)
