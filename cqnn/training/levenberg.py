"""Levenberg–Marquardt."""

import numpy as np

from .._support.validation import Array
from .gauss_newton import Quadratic
from .objective import Objective
from .optimizer import Mask, Optimizer, advance, diagonals, dot, endings

MAX_ENTRIES = 2**26
"""The largest matrix that a restart may need: half a gigabyte, or 8,192 parameters on as many outputs."""

_FIRST_DAMPING, _LEAST_DAMPING = 1.0, 1e-13  # relative to the mean curvature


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


class LevenbergMarquardt(Optimizer):
    """Damped Gauss–Newton steps. Parameters are angles, so all are damped alike."""

    def __init__(self, objective: Objective, params: Array, tol: float) -> None:
        self.objective, self.tol = objective, tol
        self.params = params
        self.model = objective.quadratic(params)
        self.loss = self.model.loss
        self.damping = _FIRST_DAMPING * self._mean_curvature()

    def step(self) -> dict[str, Mask]:
        self.damping = np.maximum(self.damping, _LEAST_DAMPING * self._mean_curvature())
        move = self._move()
        params, finite = advance(self.params, move)
        # Most moves are accepted, so the next model is worth having at once.
        model = self.objective.quadratic(params)
        gain = self.loss - model.loss
        expected = dot(move, self.damping[:, None] * move - self.model.gradient) / 2
        self.damping = adjusted_damping(self.damping, gain, expected)
        gradients = self.model.gradient, model.gradient
        ends = endings(self.params, self.loss, move, gain, expected, gradients, self.tol)
        self._accept(gain > 0, params, model)
        return {"diverged": ~finite, **ends}

    def _mean_curvature(self) -> Array:
        mean: Array = diagonals(self.model.gram).mean(axis=1)
        return mean + 1e-100

    def _move(self) -> Array:
        _, gradient, gram, rows, residuals = self.model
        right = gradient if residuals is None else residuals
        solution = self.objective.cores.map(_damped_solve, gram.shape[1] ** 3, gram, self.damping, right)
        return -solution if rows is None else -(solution[:, None] @ rows)[:, 0]

    def _accept(self, accepted: Mask, params: Array, model: Quadratic) -> None:
        if (rejected := np.flatnonzero(~accepted)).size:
            for new, old in zip((params, *model), (self.params, *self.model), strict=True):
                if new is not None and old is not None:
                    new[rejected] = old[rejected]
        self.params, self.model, self.loss = params, model, model.loss


def adjusted_damping(damping: Array, gain: Array, expected: Array) -> Array:
    """Less damping where the quadratic model foretold the gain, and more where it did not."""
    factor = np.maximum(1 - (2 * gain / expected - 1) ** 3, 1 / 3)
    return damping * np.where(gain > 0, factor, 4.0)


def _damped_solve(gram: Array, damping: Array, right: Array) -> Array:
    damped = gram.copy()
    diagonals(damped)[...] += damping[:, None]
    solution: Array = np.linalg.solve(damped, right[..., None]).astype(float, copy=False)
    return solution[..., 0]
