"""Optimisers with a learning rate: the paper's gradient descent, Adam, SPSA and the natural gradient."""

from collections.abc import Callable
from math import inf, sqrt

import numpy as np

from .._native import adam_step, is_ready, rows_exceed
from .._support.validation import Array
from .draws import Draws
from .objective import Objective
from .optimizer import Mask, Optimizer, chosen, diagonals, dot

Schedule = Callable[[int], float]

_METRIC_SHIFT = 0.01  # a rotation's own entry in the metric is at most 1/4


class GradientDescent(Optimizer):
    """Steps of the learning rate times the gradient, until that is shorter than `tol`."""

    is_monotone = False

    def __init__(
        self, objective: Objective, params: Array, tol: float, rate: Schedule, draws: Draws, steps: int
    ) -> None:
        self.objective, self.tol, self.rate, self.draws = objective, tol, rate, draws
        self.params, self.steps = params, steps
        self.estimates |= draws.batch_size is not None
        self.loss, self.gradient = self.evaluate(params)

    def evaluate(self, params: Array) -> tuple[Array, Array]:
        return self.draws.batch(self.objective, self.steps).loss_and_grad(params)

    def moved(self, rate: float) -> Array:
        return self.params - rate * self.gradient

    def step(self) -> dict[str, Mask]:
        start, params, finite = self.params, self.moved(self.rate(self.steps)), None
        self.steps += 1
        # A step is so quick on a small network that the checks first look at all restarts at once.
        if not rows_exceed(params, -inf):
            finite = np.isfinite(dot(params, params))
            params = chosen(finite, params, start)
        loss, gradient = self.evaluate(params)
        if finite is None and is_ready(loss) and rows_exceed(gradient, 2 * self.tol * self.tol):
            self.params, self.loss, self.gradient = params, loss, gradient
            return {}
        finite = np.isfinite(loss) if finite is None else finite & np.isfinite(loss)
        self.params, self.loss = chosen(finite, params, start), chosen(finite, loss, self.loss)
        self.gradient = gradient
        flat = dot(gradient, gradient) <= self.tol**2
        return {"diverged": ~finite, "converged": flat & (not self.estimates)}


class Adam(GradientDescent):
    """Kingma and Ba's method (arXiv:1412.6980) with their decay rates.

    It keeps decaying sums, not means, so that the constant factors meet in two numbers.
    """

    memory = ("total", "squares")

    def __init__(
        self, objective: Objective, params: Array, tol: float, rate: Schedule, draws: Draws, steps: int
    ) -> None:
        super().__init__(objective, params, tol, rate, draws, steps)
        self.total, self.squares = np.zeros_like(params), np.zeros_like(params)

    def moved(self, rate: float) -> Array:
        step = adam_step if isinstance(self.params, np.ndarray) else _adam_step_on_device
        params, self.total, self.squares = step(
            self.params, self.total, self.squares, self.gradient, rate, self.steps + 1
        )
        return params


def _adam_step_on_device(
    params: Array, total: Array, squares: Array, gradient: Array, rate: float, count: int
) -> tuple[Array, Array, Array]:
    total, squares = 0.9 * total + gradient, 0.999 * squares + gradient * gradient
    to_mean, to_rms = 0.1 / (1 - 0.9**count), sqrt(0.001 / (1 - 0.999**count))
    return params + total * (-rate * to_mean / to_rms) / (np.sqrt(squares) + 1e-8 / to_rms), total, squares


class SPSA(Adam):
    """Spall's gradient (IEEE Trans. Autom. Control 37, 332), from the outputs at two opposite points.

    Adam's rule takes the steps, so the rate needs no calibration to the size of the loss.
    """

    estimates = True

    def __init__(
        self,
        objective: Objective,
        params: Array,
        tol: float,
        rate: Schedule,
        draws: Draws,
        steps: int,
        perturbation: Schedule,
    ) -> None:
        self.perturbation = perturbation
        super().__init__(objective, params, tol, rate, draws, steps)

    def evaluate(self, params: Array) -> tuple[Array, Array]:
        batch, size = self.draws.batch(self.objective, self.steps), self.perturbation(self.steps)
        signs = batch.engine.resident(self.draws.signs(self.steps, params.shape[1]))
        loss, rise = batch.loss_and_rise(params, size * signs)
        return loss, rise[:, None] * (signs / size)


class NaturalGradient(GradientDescent):
    """Stokes et al. (arXiv:1909.02108): the gradient in the states' whole Fubini–Study metric."""

    def moved(self, rate: float) -> Array:
        metric = self.draws.batch(self.objective, self.steps).metric(self.params)
        diagonal = diagonals(metric)
        # A parameter that leaves the state alone, such as a readout's weight, takes a plain step.
        diagonal += np.where(diagonal < 1e-12, 1.0, _METRIC_SHIFT)
        moved: Array = self.params - rate * np.linalg.solve(metric, self.gradient[..., None])[..., 0]
        return moved
