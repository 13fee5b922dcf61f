"""A Gaussian prior whose widths the data choose, by MacKay's evidence rule."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._support.validation import Array

_LEAST_VARIANCE = 1e-16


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
        for unknowns, group, ceiling in self.families:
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
