"""Levenberg–Marquardt for residuals that should vanish to many digits, and the work that it may do."""

from dataclasses import dataclass
from typing import Protocol, cast

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular
from tqdm import tqdm

from .._support.validation import Array
from ..training.gauss_newton import Quadratic
from ..training.levenberg import LevenbergMarquardt
from ..training.optimizer import dot

_LEAST_DAMPING = 1e-28  # for residuals and parameters of size 1
_ROUNDING_LOSS = 1e-25
_BENDS = 4


@dataclass
class Budget:
    """The work that is left, counted in arithmetic, so that no result depends on a clock."""

    left: float
    bar: tqdm
    whole: "Budget | None" = None

    def share(self, share: float) -> "Budget":
        return Budget(share * self.left, self.bar, self)

    def spend(self, flops: float) -> None:
        self.left -= flops
        if self.whole:
            self.whole.spend(flops)
        else:
            self.bar.update(min(flops, self.bar.total - self.bar.n))


def step_cost(n_rows: int, n_params: int) -> float:
    """A QR decomposition, with the filling of its matrix and Python's own time."""
    return 2.0 * n_rows * n_params * (n_params + 600) + 3e7


def ridge(rows: Array, right: Array, damping: float) -> tuple[Array, Array]:
    """The d (P, m) with the least |rows·d − right|² + damping·|d|², and the triangle of its QR."""
    size, width = rows.shape[1], rows.shape[1] + right.shape[1]
    top, bottom = np.zeros((width, width), order="F"), np.empty((len(rows), width), order="F")
    np.fill_diagonal(top[:size], np.sqrt(damping))
    bottom[:, :size], bottom[:, size:] = rows, right
    top = lapack.dtpqrt(0, min(width, 48), top, bottom, overwrite_a=True, overwrite_b=True)[0]
    triangle = np.asfortranarray(top[:size, :size])
    return solve_triangular(triangle, top[:size, size:], check_finite=False), triangle


class Residuals(Protocol):
    def residuals(self, params: Array) -> Array:
        """A vector (N,) that should vanish."""

    def jacobian(self, params: Array) -> Array:
        """Its derivatives (N, P)."""


class Descent(LevenbergMarquardt):
    """One restart, whose moves come from a QR decomposition. A Gram matrix would lose half the digits."""

    triangle: Array
    """R of the last move, where RᵀR is the damped Gram matrix."""

    def __init__(self, system: Residuals, params: Array, budget: Budget, row_cost: float = 0) -> None:
        self.system, self.budget = system, budget
        super().__init__(self._linearised, params[None].copy(), damping=np.zeros(1), backoff=1e-2)
        self.cost = step_cost(*self._system()[0].shape) + len(self._system()[0]) * row_cost

    def run(self, most_steps: int, reach: float, is_patient: bool = False) -> bool:
        """Step until the loss stops falling, and return whether it did. Moves start about `reach` long."""
        self.damping = self.loss / reach**2
        for _ in range(most_steps):
            damping, trial = max(self.damping[0], _LEAST_DAMPING), self.attempt()
            loss, before, gain, expected = self.loss[0], trial.loss[0], trial.gain[0], trial.expected[0]
            # In weights, a move that was barely damped and did as foretold leaves nothing for another.
            is_free = not is_patient and damping <= max(_LEAST_DAMPING, before / reach**2)
            is_foretold = abs(gain - expected) < 0.2 * loss and damping * (trial.move**2).sum() < 0.1 * loss
            if (is_free and is_foretold) or loss < _ROUNDING_LOSS or expected < 1e-6 * before:
                return True
            if self.budget.left < self.cost / 2:
                break
            self.damping *= loss / before  # so that it ends as Newton's method
        return False

    def move(self, gradient: Array) -> Array:
        rows, residuals = self._system()
        self.budget.spend(self.cost)
        move, self.triangle = ridge(rows, residuals[:, None], self.damping[0])
        return -move.T

    def bent(self, move: Array) -> Array:
        """Cancel what the linear model missed, with the same decomposition, for as long as that helps."""
        (rows, residuals), step = self._system(), move[0]
        there = self.system.residuals(self.params[0] + step)
        for _ in range(_BENDS):
            missed = there - residuals - rows @ step
            if not np.linalg.norm(missed) > 0.03 * np.linalg.norm(there):
                break
            other = move[0] - cho_solve((self.triangle, False), missed @ rows, check_finite=False)
            beyond = self.system.residuals(self.params[0] + other)
            if not beyond @ beyond < there @ there:
                break
            step, there = other, beyond
        return np.array([step])

    def _least_damping(self) -> Array:
        return np.full(1, _LEAST_DAMPING)

    def _linearised(self, sets: Array) -> Quadratic:
        """The model, less the Gram matrix."""
        residuals, rows = self.system.residuals(sets[0])[None], self.system.jacobian(sets[0])
        return Quadratic(
            dot(residuals, residuals) / 2, residuals @ rows, np.empty((1, 0, 0)), rows[None], residuals
        )

    def _system(self) -> tuple[Array, Array]:
        """The Jacobian and the residuals, here."""
        return cast(Array, self.model.rows)[0], cast(Array, self.model.residuals)[0]
