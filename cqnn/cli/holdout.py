"""`cqnn fit`'s trial on rows that it holds out, beside a linear baseline."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from .dataset import Dataset
from .outputs import report

MIN_HELD_OUT = 2
_ROUNDING = 1e-3  # of the target's spread: two errors this close are a tie
_CHANCE = 2.0  # standard errors of the difference between two log losses
_BASELINE = "linear baseline"

Mask = NDArray[np.bool_]


def rows(data: Dataset, share: float, forecast: bool, seed: int) -> Mask | None:
    """Which rows to hold out, if any."""
    n_rows, dates = len(data.X), data.columns.dates
    n_test = round(share * n_rows)
    if not forecast:
        order, which = np.random.default_rng(seed).permutation(n_rows), "chosen at random"
        order = _stratified(order, data.y.iloc[:, 0]) if data.classes else order
    elif dates:
        order, which = np.argsort(data.X[dates[0]].to_numpy(), kind="stable"), "the latest"
    else:
        order, which = np.arange(n_rows), "the last"
    held_out = np.isin(np.arange(n_rows), order[n_rows - n_test :])
    if min(n_test, n_rows - n_test) < MIN_HELD_OUT or (
        data.classes and data.y[~held_out].nunique().max() < 2
    ):
        if share:
            print("There are too few rows to measure a held-out error.")
        return None
    print(f"Held-out error on {n_test:,} rows, {which}:", flush=True)
    return held_out


def _stratified(order: NDArray[np.intp], labels: pd.Series) -> NDArray[np.intp]:
    """The order with each class spread evenly along it, and one row of each at its start."""
    classes = (shuffled := labels.iloc[order]).groupby(shuffled)
    turn, size = classes.cumcount().to_numpy(), classes.transform("size").to_numpy()
    return order[np.argsort((turn + 0.5 * (turn > 0)) / size, kind="stable")]


def compare_numbers(regressor: Any, data: Dataset, held_out: Mask) -> None:
    """Fit the regressor and the baseline to the other rows, and report their errors on these."""
    ridge = RidgeCV([10 ** (k / 2) for k in range(-12, 9)], alpha_per_target=True)
    X, y, errors = data.X, data.y, {}
    print(f"  {'':16}{'RMSE':>12}{'R²':>10}")
    for label, estimator in {"cqnn": regressor, _BASELINE: make_pipeline(StandardScaler(), ridge)}.items():
        estimator.fit(X[~held_out], y[~held_out].squeeze("columns"))
        predictions = estimator.predict(X[held_out]).reshape(held_out.sum(), -1)
        for (name, truth), predicted in zip(y[held_out].items(), predictions.T, strict=True):
            errors[label, name] = error = root_mean_squared_error(truth, predicted)
            which = f"  {name}" * (y.shape[1] > 1)
            print(f"  {label:16}{error:12.4g}{r2_score(truth, predicted):10.4f}{which}", flush=True)
    for name, truth in y.items():
        if errors["cqnn", name] > errors[_BASELINE, name] + _ROUNDING * truth.std():
            _concede(name)


def compare_classes(classifier: Any, data: Dataset, held_out: Mask) -> None:
    """The same for a classifier, and for a guess that knows only how common the classes are."""
    logistic = LogisticRegression(max_iter=1000, class_weight=classifier.class_weight)
    estimators = {
        "cqnn": classifier,
        _BASELINE: make_pipeline(StandardScaler(), logistic),
        "commonest class": DummyClassifier(),
    }
    X, y, losses, right = data.X, data.y.iloc[:, 0], {}, {}
    print(f"  {'':16}{'Accuracy':>12}{'Log loss':>10}")
    for label, estimator in estimators.items():
        chances = estimator.fit(X[~held_out], y[~held_out]).predict_proba(X[held_out])
        truth = y[held_out].to_numpy()[:, None] == estimator.classes_
        right[label] = pd.Series(estimator.classes_[chances.argmax(axis=1)] == y[held_out])
        losses[label] = -np.log(np.maximum(np.sum(chances * truth, axis=1), np.finfo(float).eps))
        print(f"  {label:16}{right[label].mean():12.1%}{losses[label].mean():10.4f}", flush=True)
    found = right["cqnn"].groupby(y[held_out]).agg(["sum", "size"])
    print("Right in each class:", ", ".join(f"{c} {hits} of {size}" for c, hits, size in found.itertuples()))
    if (excess := losses["cqnn"] - losses[_BASELINE]).mean() > _CHANCE * pd.Series(excess).sem():
        _concede(y.name)


def _concede(target: str) -> None:
    report("warning", f"the {_BASELINE} predicts {target} better on the held-out rows")
