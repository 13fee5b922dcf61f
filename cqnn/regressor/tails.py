"""Keeping a fit from swinging back just beyond an input's long tail, where new rows are bound to fall."""

import numpy as np

from .._support.validation import Array
from .evidence import Candidate, Trainer
from .posterior import model_variance
from .samples import NO_ROW, Dataset

_LONG_TAIL = 2.5  # times as far from the median as the outer tenth begins
_ROWS_PER_INPUT, _MOST_ROWS = 2, 12
_STRETCHES = np.linspace(1.1, 2.3, 13)  # of the way from the medians to a far row
_DOUBT = 1.0  # in a guess at twice that way, for targets of variance 1
_WILD, _SURE = 1, 5  # in the guess's standard deviations, and in the model's


def anchors(candidate: Candidate, trainer: Trainer) -> Dataset | None:
    """Light rows that carry the fit on beyond its furthest rows, levelling off, if it swings wildly there."""
    samples, function, vector = trainer.samples, candidate.function, candidate.vector
    centre, rays = _long_tails(samples.X)
    if not len(rays):
        return None
    ends = function.predict(vector, centre + rays)
    rises, stretches = ends - function.predict(vector, centre[None]), _STRETCHES[:, None, None]
    X, y = np.concatenate(centre + stretches * rays), np.concatenate(ends + np.log(stretches) * rises)
    doubt_at_twice = _DOUBT * np.hypot(1, np.abs(rises).max(axis=1) / 2)
    doubt = np.outer(np.sqrt(_STRETCHES - 1), doubt_at_twice).reshape(-1, 1)

    outputs, jacobian = function.jacobian(vector, X)
    misses = np.abs(outputs - y)
    variance = model_variance(jacobian, np.sqrt(candidate.prior.variance), trainer.explained(candidate))
    # A swing that the data demand, as of a tone, is left alone.
    unsettled = misses < doubt + _SURE * np.sqrt(variance)
    if not np.any(unsettled & (misses > _WILD * doubt)):
        return None
    weight = np.minimum(candidate.noise / doubt[:, 0] ** 2, 1)
    return Dataset(X, y, weight, np.full(len(X), NO_ROW)).where(unsettled.all(axis=1))


def _long_tails(X: Array) -> tuple[Array, Array]:
    """The inputs' medians, and the way from there to each of the rows furthest out in a long tail."""
    low, centre, high = np.quantile(X, [0.1, 0.5, 0.9], axis=0)
    width = np.where(centre < X, high - centre, centre - low)
    reach = np.abs(X - centre) / np.where(width > 0, width, np.inf)
    rows = np.unique(np.argsort(-reach, axis=0, kind="stable")[:_ROWS_PER_INPUT])
    furthest = reach[rows].max(axis=1)
    order = np.argsort(-furthest, kind="stable")[: min(_MOST_ROWS, np.sum(furthest > _LONG_TAIL))]
    return centre, X[rows[order]] - centre
