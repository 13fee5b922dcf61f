"""How far a new observation may fall from its prediction, learnt from errors that no fit had seen."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtri
from sklearn.linear_model import GammaRegressor

from .._support.validation import Array
from .samples import Dataset

MOST_LANDMARKS = 500

# The prior widths of the log variance's slope and curvature: along an input, the prediction and the distance.
_WIDTHS = np.array([[0.1, 0.5, 0.2], [0.03, 0.15, 0.1]])
_DISPERSION = 6.0  # of a squared error. It is 2 for Gaussian noise, and real noise has longer tails.
_FEW_ROWS = 3.0  # K errors widen an interval by this over K, much as Student's t does
_DRIFT_MARGIN = 1.3  # since the drift is measured only once
_HORIZON = 3.0  # the distance beyond the data at which a prediction is no better than the targets' mean


def unseen(outputs: Array, held: Array, samples: Dataset, metric: Array) -> Dataset:
    """The squared errors of one output (R, K) from fits that each held out a share (R, K) of the rows.

    Their X has the inputs, the prediction, and the distance to the nearest landmark that the fit saw.
    """
    X, share = samples.X, held.sum(axis=0)
    distances = [_distances(X, _landmarks(X[own < 1]), metric) for own in held]
    prediction, distance = np.sum(held * [outputs, distances], axis=1) / np.where(share, share, 1)
    table, squares = np.column_stack([X, prediction, distance]), (samples.y - prediction[:, None]) ** 2
    return replace(samples, X=table, y=squares, weight=samples.weight * share)


@dataclass(frozen=True)
class Spread:
    """One output's variance: noise that varies among the data, and a drift that grows away from them."""

    landmarks: Array
    """Made-up rows, whose columns are each spread as in the X from `unseen`."""
    metric: Array
    """What each input is multiplied by in a distance."""
    coefficients: Array
    """Of the noise's log variance: a constant, then the slopes and the curvatures along those columns."""
    drift: float = 0.0
    """The variance that each unit of distance adds, for targets less `offset` over `scale`."""
    offset: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, errors: Dataset, metric: Array) -> Self:
        """The noise that accounts for these squared errors."""
        spread, count = cls(_landmarks(errors.X), metric, np.zeros(0)), len(errors.X)
        widths = np.repeat(_WIDTHS, [len(metric), 1, 1], axis=1).ravel()
        level, fit = errors.mean(errors.y) + 1e-20, GammaRegressor(alpha=_DISPERSION / count)
        fit.fit(spread._features(errors.X) * widths, errors.y[:, 0] / level + 1e-3, errors.weight)
        constant = fit.intercept_ + np.log(level) + 2 * np.log1p(_FEW_ROWS / count)
        return replace(spread, coefficients=np.append(constant, fit.coef_ * widths))

    def drifting(self, far: Dataset, offset: float, scale: float) -> Self:
        """This spread in the targets' units, with a drift that accounts for errors far from a fit's rows."""
        surplus = max(float(far.weight @ (far.y[:, 0] - self.noise(far.X))), 0)
        drift = _DRIFT_MARGIN * surplus / (far.weight @ self._beyond(far.X) or np.inf)
        return replace(self, drift=float(drift), offset=float(offset), scale=float(scale))

    def widened(self, factor: float) -> Self:
        constant, *others = self.coefficients
        return replace(self, coefficients=np.append(constant + 2 * np.log(factor), others))

    def std(self, X: Array, values: Array) -> Array:
        """For scaled inputs (K, n), and their predictions (K,) in the targets' units."""
        distance = _distances(X, self.landmarks[:, :-2], self.metric)
        table = np.column_stack([X, (values - self.offset) / self.scale, distance])
        beyond = self._beyond(table)
        variance = self.noise(table) * (1 + beyond) + self.drift * beyond + (beyond / _HORIZON) ** 6
        return self.scale * np.sqrt(variance)

    def noise(self, table: Array) -> Array:
        return np.exp(float(self.coefficients[0]) + self._features(table) @ self.coefficients[1:])

    def _beyond(self, table: Array) -> Array:
        """How much further from the data than most rows are from each other."""
        return np.maximum(table[:, -1] - float(np.quantile(self.landmarks[:, -1], 0.9)), 0)

    def _features(self, table: Array) -> Array:
        """Each column's rank among the landmarks, on a normal scale, and then their squares."""
        scores = []
        for column, known in zip(table.round(6).T, self.landmarks.round(6).T, strict=True):
            values, counts = np.unique(known, return_counts=True)
            scores.append(np.interp(column, values, ndtri((counts.cumsum() - counts / 2) / len(known))))
        return np.column_stack([*scores, *np.square(scores)])


def _landmarks(table: Array) -> Array:
    """Each column of the first rows, which are a random sample, in an order of its own.

    Files keep these. Sorting first makes sure that no training row can be put back together from them.
    """
    return np.random.default_rng(0).permuted(np.sort(table[:MOST_LANDMARKS], axis=0), axis=0)


def _distances(X: Array, landmarks: Array, metric: Array) -> Array:
    tree = KDTree((landmarks if len(landmarks) else X) * metric)
    return np.asarray(tree.query(np.clip(X * metric, -1e40, 1e40))[0])
