"""The scikit-learn classifier."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_X_y

from .._support import validation as check
from .._support.inputs import read
from .._support.validation import Array, on_host
from ..engines import EngineLike
from . import slips
from .classification import Classification
from .estimator import Estimator, unmasked, weights
from .samples import Dataset

MAX_CLASSES = 100
_RECURRING = 0.95  # distinct inputs for each distinct row. With fewer, equal rows are no mere copies.


@dataclass(repr=False, eq=False, kw_only=True)
class QNNClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """A quantum neural network for two or more classes, with calibrated probabilities.

    It scales, sizes and regularises itself. Each setting that is left as None is chosen from the data.

    Parameters
    ----------
    n_layers, n_qubits, entangle, encoding, readout
        As in `QNN`, for each class. Two classes need only one network.
    network
        A `QNN` of your own, in place of those five. With a list of readouts it has one for each class;
        otherwise each class gets a copy.
    class_weight
        What each class's probability is multiplied by: a dict from labels, in which a class that is left out
        has 1, or "balanced", which predicts as if all classes were equally common.
    robust
        Whether rows with a slip of the pen in their inputs are set aside, with a warning.
    restarts, max_iter, random_state, engine, progress
        As in `QNNRegressor`.

    Attributes
    ----------
    classes_
        The labels, sorted, in the order of the probabilities' columns.
    model_
        The logits, as a `Model` with a readout for each class, or with one for the log odds of the second of
        two classes.
    feature_importances_, outliers_, n_iter_
        As in `QNNRegressor`.

    Examples
    --------
    >>> import cqnn, numpy as np
    >>> hours = np.arange(96.0)[:, None]
    >>> light = np.where(np.cos(2 * np.pi * (hours[:, 0] + 0.5) / 24) < 0, "day", "night")
    >>> classifier = cqnn.QNNClassifier(random_state=0).fit(hours, light)
    >>> classifier.predict([[108], [120]])
    array(['day', 'night'], dtype='<U5')
    """

    class_weight: Mapping[Any, float] | str | None = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit X (K, n) to labels y (K,). A weight of 2 is the same as giving the row twice.

        Returns
        -------
        QNNClassifier
            This classifier, fitted.
        """
        design, data = self._design(), read("X", X := on_host(X))
        rows, y = check_X_y(data.values, _complete(y), dtype=np.float64, estimator=self)
        check_classification_targets(y)
        (classes, codes), weight = np.unique(y, return_inverse=True), weights(sample_weight, len(rows))
        totals = np.bincount(codes, weight / weight.max()).astype(float)
        _check_count(totals)
        design.check_data(data, rows.shape[1], classes.shape, "a class")
        # Weighing the loss by class would tend to this shift of the logits too, but with more noise.
        factors = _factors(self.class_weight, classes, totals) * (totals > 0)
        shift = np.log(np.maximum(factors / (factors.max() or 1), np.finfo(float).tiny))
        samples, labels = Dataset.distinct(rows, codes[:, None].astype(float), weight, _RECURRING)
        samples = replace(samples, y=1.0 * (samples.y == np.arange(len(classes))))
        with self._searching(Classification, design) as search:
            samples = slips.trusted_in_classes(samples) if design.robust else samples
            found = search.best(samples, shift)
        found.model.inputs = found.model.inputs.fitted_to(data)
        self.classes_: NDArray[Any] = classes
        self._keep(found, X, labels, samples)
        return self

    def predict(self, X: ArrayLike, engine: EngineLike = "native") -> NDArray[Any]:
        """The likeliest class for each row of X (K, n).

        Returns
        -------
        ndarray (K,)
            Labels from `classes_`.
        """
        likeliest = self.predict_log_proba(X, engine).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def predict_proba(self, X: ArrayLike, engine: EngineLike = "native") -> Array:
        """Each class's probability, for X (K, n).

        Returns
        -------
        ndarray (K, n_classes)
        """
        return np.exp(self.predict_log_proba(X, engine))

    def predict_log_proba(self, X: ArrayLike, engine: EngineLike = "native") -> Array:
        """The logarithms of the probabilities, which stay finite where those round to zero.

        Returns
        -------
        ndarray (K, n_classes)
        """
        return log_probabilities(self.estimate(X, engine).values)

    def decision_function(self, X: ArrayLike, engine: EngineLike = "native") -> Array:
        """The logits, whose softmax is the probabilities.

        Returns
        -------
        ndarray (K, n_classes), or (K,) for two classes
            For two, the log odds of the second.
        """
        logits = self.estimate(X, engine).values
        return logits[:, 1] - logits[:, 0] if logits.shape[1:] == (2,) else logits

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy of the predictions.

        Returns
        -------
        float
            The share of the rows, by weight, whose class is the likeliest.
        """
        return float(super().score(X, unmasked("y", y), unmasked("sample_weight", sample_weight)))


def log_probabilities(logits: Array) -> Array:
    """Those of the classes (K, m), from the outputs of a classifier's model."""
    columns = logits if logits.ndim == 2 else np.column_stack([np.zeros_like(logits), logits])
    return np.asarray(log_softmax(columns, axis=1))


def _complete(y: Any) -> Any:
    """The labels, unless one is missing. Among text in a list, NumPy would make NaN a label "nan"."""
    labels = unmasked("y", y)
    if (
        np.ndim(labels)
        and (missing := pd.isna(np.array(y, object) if isinstance(y, list | tuple) else labels)).any()
    ):
        raise ValueError(
            f"y must have no missing labels, such as NaN; got one in row {np.argwhere(missing)[0, 0]}"
        )
    return labels


def _check_count(totals: Array) -> None:
    if np.count_nonzero(totals) < 2:
        raise ValueError("y must have at least two classes with some weight; got one class")
    if len(totals) > MAX_CLASSES:
        raise ValueError(
            f"y may have {MAX_CLASSES} classes; got {len(totals):,}. Merge the rare ones, or use "
            "QNNRegressor if they are amounts"
        )


def _factors(class_weight: Any, classes: NDArray[Any], totals: Array) -> Array:
    """What each class's probability is multiplied by."""
    if isinstance(class_weight, str):
        check.option("class_weight", class_weight, ("balanced",))
        return 1 / np.where(totals > 0, totals, 1)
    if not isinstance(given := {} if class_weight is None else class_weight, Mapping):
        raise TypeError(f"class_weight must be a dict, 'balanced' or None; got {class_weight!r:.60}")
    # A fold may lack a class, so a stray label is a mistake only if some class goes unnamed.
    labels = classes.tolist()
    if (strays := [label for label in given if label not in labels]) and set(labels) - set(given):
        raise ValueError(f"class_weight must name classes from {labels!s:.200}; got {strays[0]!r}")
    factors = check.shaped_array("class_weight", [given.get(label, 1) for label in labels], classes.shape)
    if factors.min() < 0 or not factors.any():
        raise ValueError(f"class_weight must have no negative weight, and a positive one; got {given!r:.200}")
    return factors
