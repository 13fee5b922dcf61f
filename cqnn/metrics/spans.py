"""A growing span of vectors: exact for whole numbers, and otherwise in floats that watch their rounding."""

import numpy as np

from .._support.validation import Array

_PRIME = 1_048_573  # small enough that a float holds a sum of 2**13 products
_ROUNDING, _CERTAIN = 1e-10, 1e-7  # the size of a vector's new part, where the vectors have size about 1
_SHARE_OF_LARGEST = 0.1


class ModularSpan:
    """Whole numbers modulo a prime, held as floats for quick products, in reduced echelon form."""

    def __init__(self, length: int) -> None:
        self.basis, self._rng = np.zeros((0, length)), np.random.default_rng(0)

    def mixture(self, vectors: Array) -> Array:
        """A random combination of the rows."""
        return self._rng.integers(_PRIME, size=len(vectors)) @ vectors % _PRIME

    def extend(self, vectors: Array) -> Array:
        """Add the vectors, and return the new rows of the basis."""
        new = _echelon(_reduced(vectors % _PRIME, self.basis))
        self.basis = np.concatenate([_reduced(self.basis, new), new])
        return new


def _reduced(vectors: Array, rows: Array) -> Array:
    return (vectors - vectors[:, (rows != 0).argmax(axis=1)] @ rows) % _PRIME


def _echelon(vectors: Array) -> Array:
    vectors = vectors[vectors.any(axis=1)]
    if half := len(vectors) // 2:
        first = _echelon(vectors[:half])
        second = _echelon(_reduced(vectors[half:], first))
        return np.concatenate([_reduced(first, second), second])
    return vectors * pow(int(vectors[vectors != 0][0]), -1, _PRIME) % _PRIME if len(vectors) else vectors


class RoundedSpan:
    """Real vectors, with an orthonormal basis."""

    def __init__(self, length: int) -> None:
        self.basis, self._rng = np.zeros((0, length)), np.random.default_rng(0)

    def mixture(self, vectors: Array) -> Array:
        """A random combination of the rows, of about their size."""
        return self._rng.normal(0, len(vectors) ** -0.5, len(vectors)) @ vectors

    def extend(self, vectors: Array) -> Array:
        """Add the clearest of what is new, and return that. Faint directions would magnify rounding."""
        _, sizes, directions = np.linalg.svd(self._outside(vectors), full_matrices=False)
        if ((sizes > _ROUNDING) & (sizes <= _CERTAIN)).any():
            raise ValueError(
                f"there are at least {len(self.basis):,} dimensions, and others fade into rounding; the "
                "count is exact with Clifford gates, and shared parameters whose factors are simple"
            )
        new = self._outside(directions[sizes > max(_CERTAIN, _SHARE_OF_LARGEST * sizes[0])])
        self.basis = np.concatenate([self.basis, new])
        return new

    def _outside(self, vectors: Array) -> Array:
        return vectors - vectors @ self.basis.T @ self.basis
