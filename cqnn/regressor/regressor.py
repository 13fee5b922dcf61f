"""The scikit-learn regressor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_X_y

from .._support import validation as check
from .._support.inputs import read
from .._support.validation import Array, on_host
from ..engines import EngineLike
from . import slips
from .estimator import Estimator, unmasked, weights
from .regression import Regression
from .samples import Dataset


@dataclass(repr=False, eq=False, kw_only=True)
class QNNRegressor(MultiOutputMixin, RegressorMixin, Estimator):  # type: ignore[misc]
    """A quantum neural network for raw, noisy data. It scales, sizes and regularises itself.

    Each setting that is left as None is chosen from the data.

    Parameters
    ----------
    n_layers, n_qubits, entangle, encoding, readout
        As in `QNN`, for each output.
    network
        A `QNN` of your own, in place of those five. With a list of readouts it fits all outputs at once;
        otherwise each output gets a copy.
    restarts
        The starts for each layered network that is tried.
    max_iter
        The most iterations for any one start.
    robust
        Whether slips of the pen, in the inputs or the targets, are set aside, with a warning.
    warm_start
        Whether `fit` goes on from the last fit, with its network and scaling, if that can follow the data.
    random_state
        Anything that `numpy.random.default_rng` takes.
    engine
        Where `fit` trains: "native", "cuda", or an object of either engine. It is not saved.
    progress
        Whether to show a progress bar. None shows it for a long fit, on a terminal or in a notebook.

    Attributes
    ----------
    model_
        The whole predictor, as a `Model`. Several outputs are a list of readouts.
    noise_std_
        The root mean square error on rows that were held out, () or (m,).
    feature_importances_
        Each input's share (n,) in how much the predictions change when the inputs are shuffled in turn.
    outliers_
        The indices of the training rows that `robust` left out, for any output. They are not saved.
    n_iter_
        The iterations of the chosen start.

    Examples
    --------
    >>> import cqnn, numpy as np
    >>> X = np.linspace(0, 10, 50)[:, None]
    >>> regressor = cqnn.QNNRegressor(random_state=0).fit(X, 20 + 5 * np.sin(X[:, 0]))
    >>> regressor.predict([[np.pi / 2]]).round(2)
    array([25.])
    """

    warm_start: bool = False

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit X (K, n) to y (K,) or (K, m). A weight of 2 is the same as giving the row twice.

        Returns
        -------
        QNNRegressor
            This regressor, fitted.
        """
        design, data = self._design(), read("X", X := on_host(X))
        resume = check.flag("warm_start", self.warm_start) and hasattr(self, "model_")
        rows, targets = check_X_y(
            data.values, unmasked("y", y), dtype=np.float64, multi_output=True, y_numeric=True, estimator=self
        )
        targets = check.finite_array("y", targets)
        if resume:
            self._rows(X)
        design.check_data(data, rows.shape[1], targets.shape[1:], "a column")
        if resume:
            design.check_resumable(self.model_.net, rows.shape[1], targets.shape[1:])
        weight = weights(sample_weight, len(rows))
        samples, labels = Dataset.distinct(rows, targets.reshape(len(rows), -1), weight)
        with self._searching(Regression, design) as search:
            samples = slips.trusted(samples, search.unexplained) if design.robust else samples
            if resume:
                found = search.warm(samples, self.model_, self.noise_std_)
            else:
                found = search.cold(samples, targets.ndim == 2)
        found.model.inputs = self.model_.inputs if resume else found.model.inputs.fitted_to(data)
        self.noise_std_: Array = found.noise_std.reshape(targets.shape[1:])
        self.spreads_ = found.spreads
        self._keep(found, X, labels, samples)
        return self

    def predict(self, X: ArrayLike, return_std: bool = False, engine: EngineLike = "native") -> Any:
        """The predictions for X (K, n).

        Returns
        -------
        values : ndarray (K[, m])
        std : ndarray (K[, m]), only with `return_std`
            The standard deviation of a new observation about each value: the 95% interval is the value
            ± 1.96·std. It always comes from the native engine.
        """
        rows = self._rows(X)
        values = self.model_.predict(rows, engine)
        if not check.flag("return_std", return_std):
            return values
        return values, std_about(self, rows, values if engine == "native" else self.model_.predict(rows))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The R² of the predictions.

        Returns
        -------
        float
            At most 1. With several outputs, it is the mean of theirs.
        """
        return float(super().score(X, unmasked("y", y), unmasked("sample_weight", sample_weight)))


def std_about(regressor: QNNRegressor, rows: Array, values: Array) -> Array:
    """The standard deviations about the native engine's `values` (K[, m]), for rows of numbers (K, n)."""
    columns, scaled = (
        values.reshape(len(rows), len(regressor.spreads_)).T,
        regressor.model_.scaled_inputs(rows),
    )
    std = [spread.std(scaled, column) for spread, column in zip(regressor.spreads_, columns, strict=True)]
    return np.column_stack(std).reshape(values.shape)
