"""A loss on data as a function of the parameters, which is all that optimisers know of a network."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .._support.validation import Array
from ..engines import Engine
from ..program import Program
from ..program.formulas import DomainError
from .gauss_newton import Quadratic, quadratic
from .losses import Loss, Squared, UserLoss

Pair = tuple[Array, Array]


@dataclass(frozen=True)
class Objective:
    """Evaluates the loss for (R, P) parameter sets.

    X is (K, n) and y is (K, m). For the squared loss on a GPU, a first axis R gives each set its own samples.
    """

    engine: Engine
    program: Program
    X: Array
    y: Array
    loss: Loss | UserLoss

    def kept(self, rows: NDArray[np.intp] | int) -> Self:
        """The objective for some of the sets."""
        return self if self.X.ndim == 2 else replace(self, X=self.X[rows], y=self.y[rows])

    def loss_and_grad(self, params: Array) -> tuple[Array, Array]:
        """The loss (R,) and its gradient (R, P)."""
        return self._in_domain(Objective._loss_and_grad, params, (), params.shape[1:])

    def _in_domain(self, find: Callable[..., Pair], params: Array, *shapes: tuple[int, ...]) -> Pair:
        """NaN for the sets at which an angle has no value or slope, so that a step there is rejected."""
        with suppress(DomainError):
            return find(self, params)
        first, second = (self.engine.resident(np.full((len(params), *shape), np.nan)) for shape in shapes)
        for row in range(len(params) if len(params) > 1 else 0):
            with suppress(DomainError):
                first[row : row + 1], second[row : row + 1] = find(self.kept(row), params[row : row + 1])
        return first, second

    def _loss_and_grad(self, params: Array) -> Pair:
        if isinstance(self.loss, Squared):
            return self.engine.loss_and_grad(self.program, params, self.X, self.y)
        loss, slopes = self.loss.mean(self.engine.predict(self.program, params, self.X), self.y)
        return self.engine.resident(loss), self.engine.vjp(self.program, params, self.X, slopes)[0]

    def __call__(self, params: Array) -> Quadratic:
        """As `LeastSquares`: the Gauss–Newton model, in whichever form is smaller."""
        shape = self.y.shape[-2], self.y.shape[-1], params.shape[1]
        return quadratic(partial(self._linearised, params), shape, self.engine.batch_entries)

    def _linearised(self, params: Array, samples: slice) -> tuple[Array, Array, Array]:
        assert isinstance(self.loss, Loss)

        def find(own: Objective, sets: Array) -> Pair:
            return own.engine.jacobian(own.program, sets, own.X[..., samples, :])

        size = self.y[..., samples, :].shape[-2:]
        outputs, jacobian = self._in_domain(find, params, size, (*size, params.shape[1]))
        value, slope, curvature = self.loss.pointwise(outputs, self.y[..., samples, :])
        count = prod(self.y.shape[-2:])
        root = (curvature / count) ** 0.5
        jacobian *= root if isinstance(root, float) else root[..., None]
        shape = len(params), outputs[0].size
        return (
            value.reshape(shape).sum(axis=1) / count,
            jacobian.reshape(*shape, params.shape[1]),
            (slope / (root * count)).reshape(shape),
        )
