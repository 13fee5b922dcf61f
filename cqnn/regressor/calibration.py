"""How much of each kind of fit a classifier's logits take, learnt from rows that the fits had not seen."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize

from .._support.validation import Array
from ..training.losses import Softmax

# The prior's precisions: that the shares are equal, that they sum to 1, and that no class needs a bias.
_EVEN, _WHOLE, _UNBIASED = 2.0, 2.0, 10.0
_LEAST_SHARE = 1e-9


class Mix(NamedTuple):
    """The logits offset + Σ shares·logits. The sum of the shares is one over a temperature."""

    shares: Array
    offset: Array
    loss: float
    """Minus the log probability of the rows and of the mix."""


def best_mix(logits: Array, base: Array, y: Array, weight: Array, most: float = np.inf) -> Mix:
    """The mix of logits (N, K, m) that best foretells y. What the shares leave goes to the `base` (m,).

    No share is more than `most`.
    """
    gains, count, weight = logits - base, len(logits), weight[:, None] / len(base)
    start = np.append(np.full(count, 1 / count), 0 * base)
    precision = block_diag(_EVEN * (np.eye(count) - 1 / count) + _WHOLE, _UNBIASED * np.eye(len(base)))

    def penalised(vector: Array) -> tuple[float, Array]:
        value, slope, _ = Softmax().pointwise(
            base + vector[count:] + np.tensordot(vector[:count], gains, 1), y
        )
        slope, pull = weight * slope, precision @ (vector - start)
        gradient = np.append(np.tensordot(gains, slope), slope.sum(axis=0))
        return np.sum(weight * value) + pull @ (vector - start) / 2, gradient + pull

    bounds = [(_LEAST_SHARE, most)] * count + [(None, None)] * len(base)
    best = minimize(penalised, start, jac=True, bounds=bounds)
    shares, bias = np.split(best.x, [count])
    return Mix(shares, (1 - shares.sum()) * base + bias, best.fun)
