"""A Gaussian prior whose widths the data choose, by MacKay's evidence rule."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from .._support.validation import Array
from ..training.gauss_newton import Quadratic

_LEAST_VARIANCE = 1e-16
_JITTER = 1e-13  # of each diagonal entry, which keeps a singular matrix positive despite rounding


class Family(NamedTuple):
    """Unknowns in groups that share a variance, such as all the frequencies of one input.

    The groups' variances come from one inverse gamma distribution, whose scale is learnt too. So a group can
    stand out from the others, but only as far as the evidence pays for.
    """

    unknowns: NDArray[np.intp]
    """Places in the vector."""
    group: NDArray[np.intp]
    """The group of each, numbered from 0."""
    ceiling: float = np.inf
    """The largest variance."""


@dataclass(frozen=True)
class Prior:
    """Independent Gaussians, one for each unknown. Those in no family keep their variance."""

    mean: Array
    variance: Array
    families: tuple[Family, ...] = ()
    samples_per_group: float = 20
    """With fewer samples than this, a family's groups are held closer together, lest chance rank them."""

    def adapted(self, vector: Array, determined: Array, n_samples: float) -> tuple[Self, float]:
        """The prior after one round of the rule, and the log probability of this one's variances."""
        squares, updated, plausibility = (vector - self.mean) ** 2, self.variance.copy(), 0.0
        for unknowns, group, ceiling in (family for family in self.families if len(family.unknowns)):
            energy, known = np.bincount(group, squares[unknowns]), np.bincount(group, determined[unknowns])
            precision = np.empty(len(known))
            precision[group] = 1 / self.variance[unknowns]
            degrees_of_freedom = 1 + self.samples_per_group * len(known) / n_samples
            typical = len(known) / precision.sum()
            plausibility += degrees_of_freedom / 2 * np.log(typical * precision).sum()
            # The family's scale moves first, by the rule for one shared variance, and its groups follow.
            typical *= min(max(energy @ precision / (known.sum() + 1e-12), 0.25), 4)
            variance = (energy + degrees_of_freedom * typical) / (known + degrees_of_freedom)
            updated[unknowns] = variance.clip(_LEAST_VARIANCE, ceiling)[group]
        return replace(self, variance=updated), plausibility


def determination(local: Quadratic, spread: Array) -> tuple[Array, float]:
    """How far the data fix each unknown (0 to 1), and log det(I + S·AᵀA·S), by Laplace's approximation.

    A is the weighted Jacobian, and S² = `spread` is the prior's variances over the noise.
    """
    if local.rows is not None:
        scaled = local.rows * np.sqrt(spread)
        inverse, logdet = _inverse_root(scaled @ scaled.T, 1.0)
        return np.sum((inverse @ scaled) ** 2, axis=0), logdet
    inverse, logdet = _inverse_root(local.gram.copy(), 1 / spread)
    return np.maximum(1 - np.vecdot(inverse.T, inverse.T) / spread, 0), logdet + np.log(spread).sum()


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
