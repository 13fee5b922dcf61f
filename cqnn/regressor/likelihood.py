"""How targets scatter about a function's outputs. It is all that a `Trainer` knows of the kind of problem."""

from typing import Protocol

import numpy as np

from .._support.validation import Array
from ..training.losses import Logistic, Loss, Softmax
from ..training.optimizer import dot

Triple = tuple[Array, Array, Array]

LOGIT_SCALE = 4.0
"""The logits in one unit of a function's output, so that priors made for targets of variance 1 suit them."""


class Likelihood(Protocol):
    """Minus the log probability of the targets is loss / noise, apart from terms in the noise alone."""

    known_noise: float | None

    def linearised(self, outputs: Array, jacobian: Array, y: Array, weight: Array) -> Triple:
        """The loss (R,), and the rows A (R, N, D) and residuals r (R, N) of its model |r + A·step|²/2.

        It is given outputs (R, K, m), their Jacobian (R, K, m, D) to overwrite, y (K, m) and weights (K, 1).
        """

    def working(self, outputs: Array, y: Array, weight: Array) -> tuple[Array, Array]:
        """For one output, the residuals and weights of the least squares that stand in for it, all (K,)."""

    def noise(self, loss: float, freedom: float) -> float:
        """The likeliest noise, where this loss is left on so many degrees of freedom."""

    def log_probability(self, loss: float, count: float) -> float:
        """That of so many targets with this loss, at the likeliest noise and up to a constant."""


class Gaussian(Likelihood):
    """Numbers, with noise of an unknown variance."""

    known_noise = None

    def linearised(self, outputs: Array, jacobian: Array, y: Array, weight: Array) -> Triple:
        jacobian *= (root := weight**0.5)[..., None]
        residuals = (root * (outputs - y)).reshape(len(outputs), -1)
        return dot(residuals, residuals) / 2, jacobian.reshape(*residuals.shape, -1), residuals

    def working(self, outputs: Array, y: Array, weight: Array) -> tuple[Array, Array]:
        return y - outputs, weight

    def noise(self, loss: float, freedom: float) -> float:
        return max(2 * loss / max(freedom, 0.5), 1e-20)

    def log_probability(self, loss: float, count: float) -> float:
        return float(-count * np.log(self.noise(loss, count)) / 2)


class Categorical(Likelihood):
    """Classes, as targets of 0 and 1. One output is the log odds of a 1, and several go through a softmax."""

    known_noise = LOGIT_SCALE**-2

    def linearised(self, outputs: Array, jacobian: Array, y: Array, weight: Array) -> Triple:
        loss, logits, weight = cross_entropy(y.shape[1]), LOGIT_SCALE * outputs, weight / y.shape[1]
        value, slope, curvature = loss.pointwise(logits, y)
        rows = loss.decoupled(logits, jacobian)
        rows *= (root := (weight * curvature) ** 0.5)[..., None]
        residuals = (root * slope / (LOGIT_SCALE * curvature)).reshape(len(outputs), -1)
        return (
            (weight * value).sum(axis=(1, 2)) / LOGIT_SCALE**2,
            rows.reshape(*residuals.shape, -1),
            residuals,
        )

    def working(self, outputs: Array, y: Array, weight: Array) -> tuple[Array, Array]:
        _, slope, curvature = Logistic().pointwise(LOGIT_SCALE * outputs, y)
        return -slope / (LOGIT_SCALE * curvature), weight * curvature

    def noise(self, loss: float, freedom: float) -> float:
        return LOGIT_SCALE**-2

    def log_probability(self, loss: float, count: float) -> float:
        return -loss * LOGIT_SCALE**2


def cross_entropy(n_outputs: int) -> Loss:
    return Logistic() if n_outputs == 1 else Softmax()
