"""Guesses at the next wave, and a cheap estimate of what each would explain."""

import numpy as np
from scipy.linalg import lapack

from .._support.validation import Array
from .evidence import Candidate
from .posterior import cholesky
from .samples import Dataset

_GUESSES, _CURVED_GUESSES = 24, 4


def slow_frequencies(X: Array, residuals: Array, spread: Array, rng: np.random.Generator) -> Array:
    """Values of ω (N, n) for waves of up to a few cycles. `spread` (n,) says how much each input matters."""
    omega: Array = rng.normal(size=(_GUESSES, X.shape[1])) * np.sqrt(spread)
    omega[0] = residuals @ X * spread
    curved = omega[1 : 1 + _CURVED_GUESSES]
    for _ in range(3):  # power iteration, towards the directions in which the residuals curve most
        curved[:] = (residuals * (curved @ X.T)) @ X * spread
        curved /= np.abs(curved).max(axis=1, keepdims=True) + 1e-300
    turns = np.std(X @ omega.T, axis=0)
    omega *= (np.geomspace(0.15, 1.5, _GUESSES) / np.where(turns > 1e-100, turns, np.inf))[:, None]
    return omega


def most_promising(
    omega: Array, last: Candidate, jacobian: Array, residuals: Array, samples: Dataset
) -> Array:
    """The wave (ω, uy, uz) that would explain most while `last`, with Jacobian (K, D), adjusts to it."""
    root = np.sqrt(samples.weight)
    angles = 2 * omega @ samples.X.T
    columns = np.stack([-np.sin(angles), np.cos(angles)], axis=1) * root
    match = (columns @ (root * residuals))[..., None]
    alone = novel = columns @ columns.mT + (0.1 + 1e-9 * samples.count) * np.eye(2)
    if jacobian.shape[1] <= len(root):
        old = jacobian * root[:, None]
        overlap = columns.reshape(-1, len(root)) @ old
        taken = lapack.dpotrs(cholesky(old.T @ old, last.noise / last.prior.variance), overlap.T, True)[0].T
        novel = alone - overlap.reshape(len(omega), 2, -1) @ taken.reshape(len(omega), 2, -1).mT
    best = np.argmax(match.mT @ np.linalg.solve(novel, match))
    return np.append(omega[best], np.linalg.solve(alone[best], match[best]))
