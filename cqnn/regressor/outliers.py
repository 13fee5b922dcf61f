"""Telling gross errors in the targets from noise with long tails."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import median_abs_deviation

from .._support.validation import Array
from .evidence import Candidate
from .samples import Dataset, Units

_SUSPECT, _GROSS = 5, 10  # in robust standard deviations of the errors
_MOST_SHARE = 0.25


def errors(candidate: Candidate, units: Units, samples: Dataset) -> Array:
    """The errors (K, m), in the units of samples.y."""
    return units.offset + units.scale * candidate.function.predict(candidate.vector, samples.X) - samples.y


def trusted(errors: Array, y: Array) -> NDArray[np.bool_]:
    """The rows to keep. Large errors are outliers only if, on the whole, they lie far past the threshold."""
    noise, signal = median_abs_deviation([errors, y], axis=1, scale="normal")
    if not signal.all():
        return np.ones(len(y), bool)
    # An error that is small beside the signal does no harm, however clean the other rows are.
    scores = (np.abs(errors - np.median(errors, axis=0)) / np.maximum(noise, signal / 10)).max(axis=1)
    suspect: NDArray[np.bool_] = scores > _SUSPECT
    if 0 < suspect.mean() <= _MOST_SHARE and np.mean(scores[suspect] ** 2) > _GROSS**2:
        return ~suspect
    return np.ones(len(y), bool)


def removed(candidate: Candidate, units: Units, samples: Dataset) -> Dataset:
    """The samples without those that are outliers to this candidate."""
    return samples.where(trusted(errors(candidate, units, samples), samples.y))


def like_those_seen(candidate: Candidate, units: Units, samples: Dataset, seen: Dataset) -> Dataset:
    """The samples without those that this candidate misses far more widely than any that it has seen."""
    worst = np.abs(errors(candidate, units, seen)).max(axis=0)
    limit = _SUSPECT * np.maximum(worst, units.scale)
    return samples.where((np.abs(errors(candidate, units, samples)) <= limit).all(axis=1))


def clearly_worse(errors: Array, others: Array) -> bool:
    """Whether a paired test finds the first errors larger, apart from a constant that outliers may add."""
    first, second = (((e - e.mean(axis=0)) / np.abs(errors).max(axis=0)) ** 2 for e in (errors, others))
    excess = (first - second).sum(axis=1)
    return bool(excess.mean() > 3 * excess.std() / np.sqrt(len(excess)))
