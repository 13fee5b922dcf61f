"""The scikit-learn estimator."""

from __future__ import annotations

import warnings
from dataclasses import fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, check_X_y, validate_data

from .._support import validation as check
from .._support.inputs import read
from .._support.progress import progress_bar
from .._support.seeds import generator
from .._support.validation import Array, on_host
from ..compiler.readouts import ObservableLike
from ..engines import Engine, EngineLike, Estimate, resolve
from ..engines.shift import ForwardEngine
from ..model import Model
from ..network import QNN
from ..training.cores import Cores
from . import slips
from .design import Design
from .samples import NO_ROW, Dataset
from .search import Search

_PATIENCE = 2.0  # seconds before the progress bar shows unasked


class QNNRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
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

    def __init__(
        self,
        n_layers: int | None = None,
        n_qubits: int | None = None,
        *,
        entangle: str | None = None,
        encoding: str | None = None,
        readout: ObservableLike | None = None,
        network: QNN | None = None,
        restarts: int | None = None,
        max_iter: int = 300,
        robust: bool = True,
        warm_start: bool = False,
        random_state: Any = None,
        engine: EngineLike = "native",
        progress: bool | None = None,
    ) -> None:
        self.n_layers = n_layers
        self.n_qubits = n_qubits
        self.entangle = entangle
        self.encoding = encoding
        self.readout = readout
        self.network = network
        self.restarts = restarts
        self.max_iter = max_iter
        self.robust = robust
        self.warm_start = warm_start
        self.random_state = random_state
        self.engine = engine
        self.progress = progress

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit X (K, n) to y (K,) or (K, m). A weight of 2 is the same as giving the row twice.

        Returns
        -------
        QNNRegressor
            This regressor, fitted.
        """
        design = Design(**{field.name: getattr(self, field.name) for field in fields(Design)})
        resume = check.flag("warm_start", self.warm_start) and hasattr(self, "model_")
        rng = generator(self.random_state, "random_state", spawn=True)
        engine, X, y = _training_engine(self.engine), on_host(X), _unmasked("y", y)
        data = read("X", X)
        rows, targets = check_X_y(
            data.values, y, dtype=np.float64, multi_output=True, y_numeric=True, estimator=self
        )
        if resume:
            self._rows(X)
        elif design.network is not None:
            design.network.inputs.check_labels(data)
        targets = check.finite_array("y", targets)
        samples, labels = Dataset.distinct(
            rows, targets.reshape(len(rows), -1), _weights(sample_weight, len(rows))
        )
        design.check_shapes(rows.shape[1], targets.shape[1:])
        if resume:
            design.check_resumable(self.model_.net, rows.shape[1], targets.shape[1:])
        delay = 0 if self.progress is True else _PATIENCE
        with Cores(), progress_bar(0, self.progress, desc="Fitting", unit=" steps", delay=delay) as bar:
            search = Search(design, rng, engine, targets.ndim == 2, bar)
            samples = slips.trusted(samples, search.unexplained) if design.robust else samples
            found = search.warm(samples, self.model_, self.noise_std_) if resume else search.cold(samples)
        # Last, so that a fit that fails or is interrupted leaves the earlier one whole.
        validate_data(self, X, y, skip_check_array=True)
        found.model.inputs = self.model_.inputs if resume else found.model.inputs.fitted_to(data)
        self.model_: Model = found.model
        self.noise_std_: Array = found.noise_std.reshape(targets.shape[1:])
        self.spreads_, self.n_iter_ = found.spreads, found.n_iter
        self.feature_importances_ = found.effects.mean(axis=1)
        self.outliers_ = np.flatnonzero((labels != NO_ROW) & ~np.isin(labels, samples.label))
        if len(self.outliers_):
            warnings.warn(
                f"Set aside {len(self.outliers_):,} of {len(rows):,} rows as slips of the pen. `outliers_` "
                "lists them, and robust=False trains on them too",
                stacklevel=2,
            )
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
        exact = values if engine == "native" else self.model_.predict(rows)
        columns, scaled = exact.reshape(len(rows), len(self.spreads_)).T, self.model_.scaled_inputs(rows)
        std = [spread.std(scaled, column) for spread, column in zip(self.spreads_, columns, strict=True)]
        return values, np.column_stack(std).reshape(values.shape)

    def estimate(self, X: ArrayLike, engine: EngineLike = "native") -> Estimate:
        """The predictions, with the standard errors of an engine that samples.

        Returns
        -------
        Estimate
            `values` and `stderr`, each (K[, m]).
        """
        rows = self._rows(X)
        return self.model_.estimate(rows, engine)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The R² of the predictions.

        Returns
        -------
        float
            At most 1. With several outputs, it is the mean of theirs.
        """
        return float(super().score(X, _unmasked("y", y), _unmasked("sample_weight", sample_weight)))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _rows(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        data = read("X", X := on_host(X))
        rows: Array = check_array(
            data.values, dtype=np.float64, ensure_min_samples=0, estimator=self, input_name="X"
        )
        validate_data(self, X, reset=False, skip_check_array=True)
        self.model_.inputs.checked(data)
        return rows


def _training_engine(choice: EngineLike) -> Engine:
    if isinstance(engine := resolve(choice), ForwardEngine):
        raise ValueError(
            f"engine must be 'native' or 'cuda' to train; got {choice!r}, which `predict` can take"
        )
    return engine


def _unmasked(name: str, value: Any) -> Any:
    """An array for scikit-learn, which would ignore a mask."""
    return None if value is None else check.unmasked_array(name, on_host(value))


def _weights(sample_weight: ArrayLike | None, count: int) -> Array:
    weight = check.finite_array("sample_weight", 1.0 if sample_weight is None else sample_weight)
    weight = check.shaped_array("sample_weight", weight, (count,)) if weight.ndim else np.full(count, weight)
    if weight.min() < 0:
        raise ValueError(f"sample_weight must not be negative; got {weight.min()}")
    if not weight.any():
        raise ValueError("sample_weight must have a positive weight; got all zero")
    return weight
