"""Levenberg–Marquardt, for any residuals, with an optional Gaussian prior."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._support.cores import shared_out
from .._support.validation import Array
from .gauss_newton import Quadratic
from .optimizer import Mask, Optimizer, Trial, advance, diagonals, dot, endings

MAX_ENTRIES = 2**26
"""The largest matrix that a restart may need: half a gigabyte, or 8,192 parameters on as many outputs."""

_LEAST_DAMPING = 1e-13  # relative to the mean curvature


def matrix_entries(n_params: int, n_outputs: int) -> int:
    """The size of the largest matrix that a restart keeps."""
    return min(n_params, n_outputs) * n_params


def check_size(n_params: int, n_outputs: int) -> None:
    """Refuse a problem whose matrix would be too large."""
    if (entries := matrix_entries(n_params, n_outputs)) > MAX_ENTRIES:
        raise ValueError(
            f"Levenberg–Marquardt may keep a matrix of {MAX_ENTRIES:,} entries; {n_params:,} parameters and "
            f"{n_outputs:,} outputs need {entries:,}. Use a smaller network, or cqnn.fit with 'lbfgs'"
        )


LeastSquares = Callable[[Array], Quadratic]
"""Residuals, as the Gauss–Newton model that they give at each of some parameter sets (R, P)."""


class GaussianPrior(NamedTuple):
    """Adds Σ precision·(params − mean)²/2 to the loss. Both are (R, P)."""

    mean: Array
    precision: Array


class LevenbergMarquardt(Optimizer):
    """Damped Gauss–Newton steps. Parameters are angles, so all are damped alike.

    `damping` (R,) starts at the mean curvature unless it is given. A caller that starts it near zero sets
    `backoff`: a rejected move then raises it at once to about that share of the curvature along the move.
    The prior may be replaced between steps.
    """

    memory = ("damping",)

    def __init__(
        self,
        objective: LeastSquares,
        params: Array,
        tol: float = 0.0,
        prior: GaussianPrior | None = None,
        damping: Array | None = None,
        backoff: float = 0.0,
    ) -> None:
        self.objective, self.tol, self.prior, self.backoff = objective, tol, prior, backoff
        self.params, self.model = params, objective(params)
        self.loss = self._penalised(params, self.model)[0]
        self.damping = self._mean_curvature() if damping is None else damping

    def step(self) -> dict[str, Mask]:
        return endings(self.attempt(), self.tol)

    @np.errstate(all="ignore")  # A move that overflows is rejected.
    def attempt(self) -> Trial:
        """Try one move for each restart, and take those that lower the loss."""
        self.damping = np.maximum(self.damping, self._least_damping())
        start, (loss, gradient) = self.params, self._penalised(self.params, self.model)
        move = self.move(gradient)
        params, finite = advance(start, self.bent(move))
        # Most moves are accepted, so the next model is worth having at once.
        model = self.objective(params)
        self.loss, next_gradient = self._penalised(params, model)
        gain, expected = loss - self.loss, dot(move, self.damping[:, None] * move - gradient) / 2
        trial = Trial(start, loss, move, finite, gain, expected, (gradient, next_gradient.copy()))
        # Less damping where the model foretold the gain, and more where it did not.
        self.damping *= np.where(gain > 0, np.maximum(1 - (2 * gain / expected - 1) ** 3, 1 / 3), 4.0)
        if (rejected := np.flatnonzero(~(gain > 0))).size:
            if self.backoff:
                least = 2 * self.backoff * expected / dot(move, move)
                self.damping[rejected] = np.fmax(self.damping, least)[rejected]
            for new, old in zip((params, self.loss, *model), (start, loss, *self.model), strict=True):
                if new is not None and old is not None:
                    new[rejected] = old[rejected]
        self.params, self.model = params, model
        return trial

    def move(self, gradient: Array) -> Array:
        """The step to the bottom of the damped model. A subclass may constrain it."""
        _, _, gram, rows, residuals = self.model
        damping, solve = self.damping[:, None], partial(shared_out, _damped_solve, gram.shape[1] ** 3)
        diagonal = damping if self.prior is None else damping + self.prior.precision
        if rows is None or residuals is None:
            return -solve(gram, diagonal, gradient)
        if self.prior is None:
            return -(solve(gram, damping, residuals)[:, None] @ rows)[:, 0]
        # Woodbury's identity, about the step that the prior alone would take.
        drift = self.prior.precision * (self.prior.mean - self.params) / diagonal
        scaled = rows * (damping / diagonal)[:, None]
        right = residuals + (rows @ drift[..., None])[..., 0]
        move: Array = drift - (solve(scaled @ rows.mT, damping, right)[:, None] @ scaled)[:, 0]
        return move

    def bent(self, move: Array) -> Array:
        """The step that is taken for a move. A subclass may bend it along a curved valley."""
        return move

    def _penalised(self, params: Array, model: Quadratic) -> tuple[Array, Array]:
        """The loss and its gradient, with the prior's."""
        if self.prior is None:
            return model.loss, model.gradient
        pull = self.prior.precision * (away := params - self.prior.mean)
        return model.loss + dot(pull, away) / 2, model.gradient + pull

    def _mean_curvature(self) -> Array:
        mean: Array = diagonals(self.model.gram).mean(axis=1)
        return mean + 1e-100

    def _least_damping(self) -> Array:
        return _LEAST_DAMPING * self._mean_curvature()


def _damped_solve(gram: Array, damping: Array, right: Array) -> Array:
    damped = gram.copy()
    diagonals(damped)[...] += damping
    solution: Array = np.linalg.solve(damped, right[..., None]).astype(float, copy=False)
    return solution[..., 0]
