"""How targets scatter about a function's outputs. It is all that a `Trainer` knows of the kind of problem."""

import numpy as np

from .._support.validation import Array
from ..training.optimizer import dot

Triple = tuple[Array, Array, Array]


class Gaussian:
    """Minus the log probability of the targets is loss / noise, apart from terms in the noise alone."""

    def linearised(self, outputs: Array, jacobian: Array, y: Array, weight: Array) -> Triple:
        """The loss (R,), and the rows A (R, N, D) and residuals r (R, N) of its model |r + A·step|²/2.

        It is given outputs (R, K, m), their Jacobian (R, K, m, D) to overwrite, y (K, m) and weights (K, 1).
        """
        jacobian *= (root := weight**0.5)[..., None]
        residuals = (root * (outputs - y)).reshape(len(outputs), -1)
        return dot(residuals, residuals) / 2, jacobian.reshape(*residuals.shape, -1), residuals

    def noise(self, loss: float, freedom: float) -> float:
        """The likeliest variance, where this loss is left on so many degrees of freedom."""
        return max(2 * loss / max(freedom, 0.5), 1e-20)

    def log_probability(self, loss: float, count: float) -> float:
        """That of so many targets with this loss, at the likeliest noise and up to a constant."""
        return float(-count * np.log(self.noise(loss, count)) / 2)
