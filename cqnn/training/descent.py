"""The paper's gradient descent, and Adam."""

import numpy as np

from .._support.validation import Array
from .objective import Objective
from .optimizer import Mask, Optimizer, advance, chosen, dot


class GradientDescent(Optimizer):
    """Full-batch steps of `learning_rate` times the gradient, until that is shorter than `tol`."""

    def __init__(self, objective: Objective, params: Array, tol: float, learning_rate: float) -> None:
        self.objective, self.tol, self.learning_rate = objective, tol, learning_rate
        self.params = params
        self.loss, self.gradient = objective.loss_and_grad(params)

    def direction(self) -> Array:
        return self.gradient

    def step(self) -> dict[str, Mask]:
        params, finite = advance(self.params, -self.learning_rate * self.direction())
        loss, self.gradient = self.objective.loss_and_grad(params)
        finite &= np.isfinite(loss)
        self.params, self.loss = chosen(finite, params, self.params), chosen(finite, loss, self.loss)
        return {"diverged": ~finite, "converged": dot(self.gradient, self.gradient) <= self.tol**2}


class Adam(GradientDescent):
    """Kingma and Ba's method (arXiv:1412.6980) with their decay rates."""

    def __init__(self, objective: Objective, params: Array, tol: float, learning_rate: float) -> None:
        super().__init__(objective, params, tol, learning_rate)
        self.mean, self.power, self.steps = np.zeros_like(params), np.zeros_like(params), 0

    def direction(self) -> Array:
        self.steps += 1
        self.mean += 0.1 * (self.gradient - self.mean)
        self.power += 0.001 * (self.gradient * self.gradient - self.power)
        size: Array = np.sqrt(self.power / (1 - 0.999**self.steps)) + 1e-8
        return self.mean / ((1 - 0.9**self.steps) * size)
