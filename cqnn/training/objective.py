"""A loss on data as a function of the parameters, which is all that optimisers know of a network."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .._support.memory import blocks
from .._support.validation import Array, on_host
from ..engines import Engine, resolve
from ..engines.native import NativeEngine
from ..engines.states import fisher
from ..program import Program
from ..program.formulas import DomainError
from .gauss_newton import Quadratic, quadratic
from .losses import Loss, Squared
from .user_loss import UserLoss

Arrays = tuple[Array, ...]

_FISHER_ENTRIES = 2**19  # found at a time, so that they are summed from the cache


@dataclass(frozen=True)
class Objective:
    """Evaluates the loss for (R, P) parameter sets.

    X is (K, n), y is (K, m), and any weights are (K, 1) with a mean of 1. For the squared loss on a GPU, a
    first axis R gives each set its own X and y.
    """

    engine: Engine
    program: Program
    X: Array
    y: Array
    loss: Loss | UserLoss
    weights: Array | None = None

    def kept(self, rows: NDArray[np.intp] | int) -> Self:
        """The objective for some of the sets."""
        return self if self.X.ndim == 2 else replace(self, X=self.X[rows], y=self.y[rows])

    def on_samples(self, samples: NDArray[np.intp]) -> Self:
        """An unbiased estimate of the objective."""
        weights = None if self.weights is None else self.weights[samples]
        return type(self)(self.engine, self.program, self.X[samples], self.y[samples], self.loss, weights)

    def value(self, params: Array) -> Array:
        """The loss (R,)."""
        return self.engine.resident(self._mean(self._outputs(params))[0])

    def loss_and_grad(self, params: Array) -> tuple[Array, Array]:
        """The loss (R,) and its gradient (R, P)."""
        try:
            return self._loss_and_grad(params)
        except DomainError:
            loss, gradient = self._one_by_one(Objective._loss_and_grad, params, (), params.shape[1:])
            return loss, gradient

    def loss_and_rise(self, params: Array, shift: Array) -> tuple[Array, Array]:
        """The loss (R,) and its rise along `shift` (R,), estimated from the outputs at params ± shift."""
        count = len(params)
        twice = self.kept(np.arange(2 * count) % count)
        outputs = twice._outputs(np.concatenate([params + shift, params - shift]))
        above, below = outputs[:count], outputs[count:]
        loss, slopes = map(self.engine.resident, self._mean((above + below) / 2))
        return loss, (slopes * (above - below)).sum(axis=(1, 2)) / 2

    def metric(self, params: Array) -> Array:
        """The Fubini–Study metric (R, P, P) as a mean over the samples. Only the CPU's kernel has states."""
        engine = self.engine if isinstance(self.engine, NativeEngine) else resolve("native")
        count, size = self.X.shape[-2], params.shape[1]
        weights = np.ones(count) if self.weights is None else on_host(self.weights)[:, 0]
        metrics, block = np.zeros((len(params), size * size)), max(8, _FISHER_ENTRIES // size**2)
        for row, (own, metric) in enumerate(zip(on_host(params), metrics, strict=True)):
            X = on_host(self.kept(row).X)
            for samples in blocks(count, block):
                matrices = fisher(engine, self.program, own[None], X[samples])
                metric += weights[samples] @ matrices.reshape(-1, size * size)
        return self.engine.resident(metrics.reshape(-1, size, size) / (4 * count))

    def __call__(self, params: Array) -> Quadratic:
        """As `LeastSquares`: the Gauss–Newton model, in whichever form is smaller."""
        shape = self.y.shape[-2], self.y.shape[-1], params.shape[1]
        return quadratic(partial(self._linearised, params), shape, self.engine.batch_entries)

    def _mean(self, outputs: Array) -> tuple[Array, Array]:
        return self.loss.mean(outputs, self.y, self.weights)

    def _outputs(self, params: Array) -> Array:
        def find(own: Objective, sets: Array) -> Arrays:
            return (own.engine.predict(own.program, sets, own.X),)

        return self._in_domain(find, params, (self.X.shape[-2], len(self.program.readouts)))[0]

    def _loss_and_grad(self, params: Array) -> tuple[Array, Array]:
        if type(self.loss) is Squared and self.weights is None:
            return self.engine.loss_and_grad(self.program, params, self.X, self.y)
        return self.engine.criterion_and_grad(self.program, params, self.X, self._mean)

    def _linearised(self, params: Array, samples: slice) -> tuple[Array, Array, Array]:
        assert isinstance(self.loss, Loss)

        def find(own: Objective, sets: Array) -> Arrays:
            return own.engine.jacobian(own.program, sets, own.X[..., samples, :])

        size = self.y[..., samples, :].shape[-2:]
        outputs, jacobian = self._in_domain(find, params, size, (*size, params.shape[1]))
        parts = self.loss.pointwise(outputs, self.y[..., samples, :])
        value, slope, curvature = parts
        if self.weights is not None:
            value, slope, curvature = (part * self.weights[samples] for part in parts)
        count = prod(self.y.shape[-2:])
        root = (curvature / count) ** 0.5
        jacobian = self.loss.decoupled(outputs, jacobian)
        jacobian *= root if isinstance(root, float) else root[..., None]
        shape = len(params), outputs[0].size
        return (
            value.reshape(shape).sum(axis=1) / count,
            jacobian.reshape(*shape, params.shape[1]),
            (slope / (root * count)).reshape(shape),
        )

    def _in_domain(self, find: Callable[..., Arrays], params: Array, *shapes: tuple[int, ...]) -> Arrays:
        with suppress(DomainError):
            return find(self, params)
        return self._one_by_one(find, params, *shapes)

    def _one_by_one(self, find: Callable[..., Arrays], params: Array, *shapes: tuple[int, ...]) -> Arrays:
        """NaN for the sets at which an angle has no value or slope, so that a step there is rejected."""
        results = tuple(self.engine.resident(np.full((len(params), *shape), np.nan)) for shape in shapes)
        if len(params) == 1:  # it has just failed
            return results
        for row in range(len(params)):
            with suppress(DomainError):
                for result, part in zip(results, find(self.kept(row), params[row : row + 1]), strict=True):
                    result[row : row + 1] = part
        return results
