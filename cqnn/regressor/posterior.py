"""A function linearised at a vector, and the Gaussian posterior that it gives (Laplace's approximation).

With A the weighted Jacobian and S the prior's standard deviations over the noise's, the posterior covariance
is the prior's, less the part that the data explain: noise · S·(I − W·Wᵀ)·S, where I − W·Wᵀ = (I + S·AᵀA·S)⁻¹.
"""

import numpy as np
from scipy.linalg import lapack

from .._support.validation import Array
from ..training.gauss_newton import Quadratic

_JITTER = 1e-13  # of each diagonal entry, which keeps a singular matrix positive despite rounding


def determination(local: Quadratic, spread: Array) -> tuple[Array, float]:
    """For S² = spread, how far the data fix each unknown (0 to 1), and log det(I + S·AᵀA·S)."""
    if local.rows is not None:
        factor, logdet = _wide_factor(local.rows * np.sqrt(spread))
        return np.vecdot(factor, factor), logdet
    inverse, logdet = _inverse_root(local.gram.copy(), 1 / spread)
    return np.maximum(1 - np.vecdot(inverse.T, inverse.T) / spread, 0), logdet + np.log(spread).sum()


def posterior_factor(local: Quadratic, spread: Array) -> Array:
    """W (D, r)."""
    if local.rows is not None:
        return _wide_factor(local.rows * np.sqrt(spread))[0]
    inverse = _inverse_root(local.gram.copy(), 1 / spread)[0] / np.sqrt(spread)
    left, directions = np.linalg.eigh(inverse.T @ inverse)
    factor: Array = (directions * np.sqrt(np.clip(1 - left, 0, 1)))[:, left < 1 - 1e-9]
    return factor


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


def _inverse_root(gram: Array, diagonal: Array | float) -> tuple[Array, float]:
    """The inverse of that factor, and the matrix's log determinant."""
    lower = cholesky(gram, diagonal)
    return lapack.dtrtri(lower, lower=True)[0], 2 * np.log(lower.diagonal()).sum()


def _wide_factor(scaled: Array) -> tuple[Array, float]:
    """W and the log determinant from A·S, through a matrix with a row for each output."""
    inverse, logdet = _inverse_root(scaled @ scaled.T, 1.0)
    return scaled.T @ inverse.T, logdet
