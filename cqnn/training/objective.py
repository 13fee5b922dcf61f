"""A loss on data as a function of the parameters, which is all that optimisers know of a network."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..engines import Engine
from ..program import Program
from ..validation import Array
from .cores import Cores
from .losses import Loss, Squared, UserLoss

_BLOCK_OUTPUTS = 1024  # Jacobian rows in one matrix product, fixed so that sums round alike on any machine
_CALL_ENTRIES = 2**21  # Jacobian entries that one restart asks of the engine at a time


class Quadratic(NamedTuple):
    """The loss near some parameters: loss + gradient·d + |A·d|²/2 after a step d, for each restart."""

    loss: Array
    gradient: Array
    gram: Array
    """AᵀA (R, P, P), or A·Aᵀ (R, N, N) where there are fewer outputs than parameters."""
    rows: Array | None = None
    """A itself (R, N, P), in the second case only."""
    residuals: Array | None = None
    """The r (R, N) for which the gradient is Aᵀr, in the second case only."""


@dataclass(frozen=True)
class Objective:
    """Evaluates the loss for (R, P) parameter sets. X is (K, n) and y is (K, m)."""

    engine: Engine
    program: Program
    X: Array
    y: Array
    loss: Loss | UserLoss
    cores: Cores

    def loss_and_grad(self, params: Array) -> tuple[Array, Array]:
        """The loss (R,) and its gradient (R, P)."""
        if isinstance(self.loss, Squared):
            return self.engine.loss_and_grad(self.program, params, self.X, self.y)
        loss, slopes = self.loss.mean(self.engine.predict(self.program, params, self.X), self.y)
        return loss, self.engine.vjp(self.program, params, self.X, slopes)[0]

    def quadratic(self, params: Array) -> Quadratic:
        """The Gauss–Newton model, summed a few thousand rows at a time."""
        size = params.shape[1]
        if self.y.size < size:
            loss, rows, residuals = self._linearised(params, slice(None))
            gram = self.cores.map(_gram, self.y.size**2 * size // 2, rows.mT)
            return Quadratic(loss, (residuals[:, None] @ rows)[:, 0], gram, rows, residuals)
        parts = (self._partial_sums(params, *span) for span in self._spans(size))
        loss, gradient, gram = next(parts)
        for more_loss, more_gradient, more_gram in parts:
            loss += more_loss
            gradient += more_gradient
            gram += more_gram
        return Quadratic(loss, gradient, gram)

    def _spans(self, n_params: int) -> Iterator[tuple[slice, int]]:
        """Runs of samples, each with the number of equal blocks that it makes."""
        count, n_readouts = self.y.shape
        block = max(1, _BLOCK_OUTPUTS // n_readouts)
        most = max(1, _CALL_ENTRIES // (block * n_readouts * max(n_params, 1)))
        start = 0
        while start < count:
            blocks = min(most, (count - start) // block) or 1
            yield slice(start, start + blocks * block), blocks
            start += blocks * block

    def _partial_sums(self, params: Array, samples: slice, blocks: int) -> tuple[Array, Array, Array]:
        loss, rows, residuals = self._linearised(params, samples)
        sets, count, size = rows.shape
        stack = rows.reshape(sets * blocks, count // blocks, size)
        gram = self.cores.map(_gram, count // blocks * size**2 // 2, stack)
        if blocks > 1:
            gram = gram.reshape(sets, blocks, size, size).sum(axis=1)
        return loss, (residuals[:, None] @ rows)[:, 0], gram

    def _linearised(self, params: Array, samples: slice) -> tuple[Array, Array, Array]:
        """These samples' share of the loss (R,), with their rows of A (R, N, P) and of r (R, N)."""
        assert isinstance(self.loss, Loss)
        outputs, jacobian = self.engine.jacobian(self.program, params, self.X[samples])
        value, slope, curvature = self.loss.terms(outputs, self.y[samples])
        root = np.sqrt(np.divide(curvature, self.y.size))
        jacobian *= root[..., None]
        shape = len(params), outputs[0].size
        return (
            value.reshape(shape).sum(axis=1) / self.y.size,
            jacobian.reshape(*shape, params.shape[1]),
            (slope / (root * self.y.size)).reshape(shape),
        )


def _gram(rows: Array) -> Array:
    return rows.mT @ rows
