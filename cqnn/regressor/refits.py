"""Fitting again where a shortcut, a warm start or leaving out far rows, turns out to cost accuracy."""

from dataclasses import replace

import numpy as np

from .._support.validation import Array
from .samples import Dataset, Units, far_rows
from .search import Search
from .solution import Regression

_GROUP_ROWS, _GROUP_SHARE = 5, 0.01  # far rows that are too many to pass for slips of the pen
_MISSED = 2.0  # times the noise
_HARMLESS, _DECISIVE = 1.1, 1.5  # ratios of two fits' errors
_NEGLIGIBLE = 1e-3  # an error, as a share of the targets' spread


def cold(search: Search, samples: Dataset) -> Regression:
    """A new fit. Far rows stay out, unless they are a group that can be fitted at no cost to the rest."""
    near, far = _split(search, samples)
    fit = search.solve(near)
    group = len(far.X) >= max(_GROUP_ROWS, _GROUP_SHARE * len(samples.X))
    if not group or np.all(fit.error(far) <= _MISSED * fit.solution.noise_std):
        return fit
    whole = search.solve(samples)
    helps = np.any(fit.error(far) > _DECISIVE * whole.error(far))
    return whole if helps and not _beats(fit, whole, samples, _HARMLESS) else fit


def warm(search: Search, last: Regression, samples: Dataset) -> Regression:
    """The last fit carried on, unless it cannot follow these samples and a new one does far better."""
    near, _ = _split(search, samples)
    fit = Regression(search.resume(last.solution, replace(near, X=last.inputs.of(near.X))), last.inputs)
    left_out = len(fit.solution.rows) < len(samples.X)
    noisier = np.any(fit.solution.noise_std > _MISSED * last.solution.noise_std)
    unrelated = np.any(last.error(near) > _spread(near))
    if not (left_out or noisier or unrelated):
        return fit
    new = cold(search, samples)
    return new if _beats(new, fit, samples, _DECISIVE) else fit


def _split(search: Search, samples: Dataset) -> tuple[Dataset, Dataset]:
    """The rows whose inputs are in the bulk, and those that `robust` suspects."""
    far = far_rows(samples.X) & search.design.robust
    return samples.where(~far) if far.any() else samples, samples.where(far)


def _beats(fit: Regression, rival: Regression, samples: Dataset, ratio: float) -> bool:
    """Whether the rival errs this many times more for some output, on the rows that `fit` trusts."""
    trusted = samples.where(np.isin(samples.label, fit.solution.rows))
    return bool(np.any(rival.error(trusted) > ratio * fit.error(trusted) + _NEGLIGIBLE * _spread(trusted)))


def _spread(samples: Dataset) -> Array:
    """The standard deviation of each target, which is zero for a constant."""
    spread: Array = np.minimum(Units.standard(samples.y, samples.weight).scale, np.ptp(samples.y, axis=0))
    return spread
