"""A surface linearised at a vector, and the Gaussian posterior that it gives (Laplace's approximation).

With A the weighted Jacobian and S the prior's standard deviations over the noise's, the posterior covariance
is the prior's, less the part that the data explain: noise · S·(I − W·Wᵀ)·S, where I − W·Wᵀ = (I + S·AᵀA·S)⁻¹.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from .._support.validation import Array

_JITTER = 1e-13  # of each diagonal entry, which keeps a singular matrix positive despite rounding


@dataclass(frozen=True)
class Tall:
    """For at least as many outputs as unknowns."""

    misfit: float
    gradient: Array
    gram: Array

    def step(self, stiffness: Array, pull: Array) -> Array:
        """The d that minimises |r + A·d|² + Σ stiffness·d² + 2·pull·d."""
        return -solve(cholesky(self.gram.copy(), stiffness), self.gradient + pull)

    def determined(self, spread: Array) -> tuple[Array, float]:
        """For S² = spread, how far the data fix each unknown (0 to 1), and log det(I + S·AᵀA·S)."""
        lower = cholesky(self.gram.copy(), 1 / spread)
        inverse = lapack.dtrtri(lower, lower=True)[0]
        logdet = 2 * np.log(lower.diagonal()).sum() + np.log(spread).sum()
        return np.maximum(1 - np.vecdot(inverse.T, inverse.T) / spread, 0), logdet

    def explained(self, spread: Array) -> Array:
        """W (D, r)."""
        inverse = lapack.dtrtri(cholesky(self.gram.copy(), 1 / spread), lower=True)[0] / np.sqrt(spread)
        left, directions = np.linalg.eigh(inverse.T @ inverse)
        factor: Array = (directions * np.sqrt(np.clip(1 - left, 0, 1)))[:, left < 1 - 1e-9]
        return factor


@dataclass(frozen=True)
class Wide:
    """The same for fewer outputs than unknowns, through matrices with a row for each output."""

    misfit: float
    gradient: Array
    rows: Array
    residuals: Array

    def step(self, stiffness: Array, pull: Array) -> Array:
        drift, scaled = -pull / stiffness, self.rows / np.sqrt(stiffness)
        weights = solve(cholesky(scaled @ scaled.T, 1.0), self.residuals + self.rows @ drift)
        step: Array = drift - weights @ self.rows / stiffness
        return step

    def determined(self, spread: Array) -> tuple[Array, float]:
        factor, logdet = self._factor(spread)
        return np.vecdot(factor, factor), logdet

    def explained(self, spread: Array) -> Array:
        return self._factor(spread)[0]

    def _factor(self, spread: Array) -> tuple[Array, float]:
        scaled = self.rows * np.sqrt(spread)
        lower = cholesky(scaled @ scaled.T, 1.0)
        return scaled.T @ lapack.dtrtri(lower, lower=True)[0].T, 2 * np.log(lower.diagonal()).sum()


def model_variance(jacobian: Array, prior_std: Array, explained: Array) -> Array:
    """The posterior variance of outputs (K, m), from their Jacobian (K, m, D) and W."""
    rows = (jacobian * prior_std).reshape(-1, len(prior_std))
    known = rows @ explained
    variance: Array = np.maximum(np.vecdot(rows, rows) - np.vecdot(known, known), 0)
    return variance.reshape(jacobian.shape[:2])


def cholesky(gram: Array, diagonal: Array | float) -> Array:
    """The lower factor of gram + diag(diagonal). It overwrites `gram`."""
    entries = np.einsum("ii->i", gram)
    entries += _JITTER * entries + diagonal
    lower: Array = lapack.dpotrf(gram.T, lower=True, overwrite_a=True)[0]
    return lower


def solve(lower: Array, right: Array) -> Array:
    solution: Array = lapack.dpotrs(lower, right, lower=True)[0]
    return solution
