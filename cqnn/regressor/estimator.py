"""What the regressor and the classifier share: their settings, and the way in for data."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from .._support import validation as check
from .._support.cores import Cores
from .._support.inputs import read
from .._support.progress import progress_bar
from .._support.seeds import generator
from .._support.validation import Array, on_host
from ..compiler.readouts import ObservableLike
from ..engines import EngineLike, Estimate, resolve
from ..engines.shift import ForwardEngine
from ..model import Model
from ..network import QNN
from .design import Design
from .samples import NO_ROW, Dataset
from .search import Search

_PATIENCE = 2.0  # seconds before the progress bar shows unasked

_Search = TypeVar("_Search", bound=Search)


class OutlierWarning(UserWarning):
    """An estimator left some training rows out, and lists them in `outliers_`."""


@dataclass(repr=False, eq=False)
class Estimator(BaseEstimator):  # type: ignore[misc]
    """The settings are fields, from which each subclass gets the constructor that scikit-learn reads."""

    n_layers: int | None = None
    n_qubits: int | None = None
    _: KW_ONLY
    entangle: str | None = None
    encoding: str | None = None
    readout: ObservableLike | None = None
    network: QNN | None = None
    restarts: int | None = None
    max_iter: int = 300
    robust: bool = True
    random_state: Any = None
    engine: EngineLike = "native"
    progress: bool | None = None

    def estimate(self, X: ArrayLike, engine: EngineLike = "native") -> Estimate:
        """The outputs of `model_`, with the standard errors of an engine that samples.

        Returns
        -------
        Estimate
            `values` and `stderr`, each (K[, m]). They are a regressor's predictions or a classifier's logits.
        """
        rows = self._rows(X)
        return self.model_.estimate(rows, engine)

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

    def _design(self) -> Design:
        return Design(**{field.name: getattr(self, field.name) for field in fields(Design)})

    @contextmanager
    def _searching(self, kind: type[_Search], design: Design) -> Iterator[_Search]:
        rng = generator(self.random_state, "random_state", spawn=True)
        if isinstance(engine := resolve(self.engine), ForwardEngine):
            raise ValueError(
                f"engine must be 'native' or 'cuda' to train; got {self.engine!r}, which `predict` can take"
            )
        delay = 0 if self.progress is True else _PATIENCE
        with Cores(), progress_bar(0, self.progress, desc="Fitting", unit=" steps", delay=delay) as bar:
            yield kind(design, rng, engine, bar)

    def _keep(self, found: Any, X: Any, labels: NDArray[np.intp], samples: Dataset) -> None:
        """Take on a search's result. It comes last, so that a fit that fails leaves the earlier one whole."""
        validate_data(self, X, skip_check_array=True)
        self.model_: Model = found.model
        self.n_iter_, self.feature_importances_ = found.n_iter, found.effects.mean(axis=1)
        self.outliers_ = np.flatnonzero((labels != NO_ROW) & ~np.isin(labels, samples.label))
        if len(self.outliers_):
            warnings.warn(
                f"Set aside {len(self.outliers_):,} of {len(labels):,} rows as slips of the pen. `outliers_` "
                "lists them, and robust=False trains on them too",
                OutlierWarning,
                stacklevel=3,
            )


def unmasked(name: str, value: Any) -> Any:
    """An array for scikit-learn, which would ignore a mask."""
    return None if value is None else check.unmasked_array(name, on_host(value))


def weights(sample_weight: ArrayLike | None, count: int) -> Array:
    weight = check.finite_array("sample_weight", 1.0 if sample_weight is None else sample_weight)
    weight = check.shaped_array("sample_weight", weight, (count,)) if weight.ndim else np.full(count, weight)
    if weight.min() < 0:
        raise ValueError(f"sample_weight must not be negative; got {weight.min()}")
    if not weight.any():
        raise ValueError("sample_weight must have a positive weight; got all zero")
    return weight
