"""One output of whatever predicts: a model, an estimator or a function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.validation import Array
from ..model import Model, ModelLike, as_model

Predictor = ModelLike | Callable[[Array], ArrayLike]
Outputs = Callable[[Array], Array]

CURVE_POINTS = 2000


def predictor(model: Predictor, params: ArrayLike | None, output: int) -> Outputs:
    source = model if callable(model) else as_model(model, params)

    def predict(rows: Array) -> Array:
        if isinstance(source, Model) and source.net.n_inputs != rows.shape[1]:
            raise ValueError(
                f"model must have {rows.shape[1]} inputs for this plot; got {source.net.n_inputs}"
            )
        if hasattr(model, "classes_"):
            return column("the probabilities", probabilities(model, rows), len(rows), output)
        outputs = source.predict(rows) if isinstance(source, Model) else source(rows)
        return column("the model's outputs", outputs, len(rows), output)

    return predict


def probabilities(classifier: Any, rows: Array) -> Array:
    """As `predict_proba`, for rows of numbers that have lost their columns' names."""
    from ..regressor.classifier import log_probabilities  # scikit-learn is slow to import

    return np.exp(log_probabilities(classifier.model_.predict(rows)))


def column(name: str, value: ArrayLike, n_rows: int, output: int) -> Array:
    array = check.finite_array(name, value)
    if array.ndim not in (1, 2) or len(array) != n_rows:
        raise ValueError(f"{name} must have shape ({n_rows},) or ({n_rows}, n_outputs); got {array.shape}")
    columns = array.reshape(n_rows, -1)
    if check.integer("output", output, minimum=0) >= columns.shape[1]:
        raise ValueError(f"output must be below {columns.shape[1]}, the number of outputs; got {output}")
    return columns[:, output]
