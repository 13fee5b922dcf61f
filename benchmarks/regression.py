"""`QNNRegressor` with default settings, beside ridge, an MLP, histogram boosting and a Gaussian process.

Name any of the parts (standard, tones, real, million) to run only those.
"""

import resource
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from scipy.stats import rankdata
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes, make_friedman1, make_friedman3
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, cross_val_score, train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cqnn

from .timing import seconds, table


def standardised(model: object) -> TransformedTargetRegressor:
    return TransformedTargetRegressor(make_pipeline(StandardScaler(), model), transformer=StandardScaler())


MODELS: dict[str, Callable] = {
    "cqnn": lambda: cqnn.QNNRegressor(random_state=0),
    "Ridge": lambda: standardised(RidgeCV(np.logspace(-3, 3, 13))),
    "MLP": lambda: standardised(MLPRegressor(max_iter=1000, random_state=0)),
    "Boosting": lambda: HistGradientBoostingRegressor(random_state=0),
    "Gaussian process": lambda: standardised(
        GaussianProcessRegressor(ConstantKernel() * RBF() + WhiteKernel())
    ),
}


def folds(seed: int) -> KFold:
    return KFold(5, shuffle=True, random_state=seed)


def cross_validated(X: np.ndarray, y: np.ndarray, shuffles: int = 1) -> list[float]:
    """Each model's mean R² over the same folds."""
    return [
        np.mean([cross_val_score(model(), X, y, cv=folds(seed)) for seed in range(shuffles)])
        for model in MODELS.values()
    ]


def shown(scores: list[float]) -> list[str]:
    return [f"{score:.4f}" for score in scores]


def coverage(X: np.ndarray, y: np.ndarray) -> float:
    """The share of held-out points inside cqnn's 95% intervals."""
    inside = 0
    for train, test in folds(0).split(X):
        mean, std = MODELS["cqnn"]().fit(X[train], y[train]).predict(X[test], return_std=True)
        inside += np.sum(np.abs(y[test] - mean) <= 1.96 * std)
    return inside / len(y)


def standard() -> None:
    def row(name: str, X: np.ndarray, y: np.ndarray, shuffles: int = 1) -> list[object]:
        scores = shown(cross_validated(X, y, shuffles))
        return [name, *scores, seconds(lambda: MODELS["cqnn"]().fit(X, y)), f"{coverage(X, y):.1%}"]

    problems = [
        ("diabetes (five shuffles)", *load_diabetes(return_X_y=True), 5),
        ("Friedman 1", *make_friedman1(1000, noise=1, random_state=0)),
        ("Friedman 3", *make_friedman3(600, noise=0.05, random_state=0)),
    ]
    header = ["Data", *MODELS, "cqnn's fit (s)", "In its 95% intervals"]
    table("Five-fold R²", header, (row(*problem) for problem in problems))


def tones() -> None:
    x, scores = np.linspace(-np.pi, np.pi, 100)[:, None], []
    phases = x * [11, 11.2, 13]
    for seed in range(10):
        y = np.hstack([np.cos(phases), np.sin(phases)]) @ np.random.default_rng(seed).uniform(size=6)
        x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=0.2, random_state=seed)
        scores.append([model().fit(x_train, y_train).score(x_test, y_test) for model in MODELS.values()])
    rows = [["Median", *shown(np.median(scores, axis=0))], ["Worst", *shown(np.min(scores, axis=0))]]
    table("Held-out R² on ten mixtures of tones at 11, 11.2 and 13", ["", *MODELS], rows)


def real() -> None:
    from . import datasets  # statsmodels would count towards the memory of the million rows' process

    series = datasets.series()
    scores = {name: cross_validated(*data) for name, data in (datasets.tables() | series).items()}
    ranks = rankdata(-np.array(list(scores.values())), axis=1).mean(axis=0)
    rows = [*([name, *shown(row)] for name, row in scores.items()), ["Mean rank", *ranks]]
    table("Five-fold R² on real data", ["Data", *MODELS], rows)

    def forecasts(X: np.ndarray, y: np.ndarray) -> list[float]:
        past = int(0.8 * len(y))
        return [model().fit(X[:past], y[:past]).score(X[past:], y[past:]) for model in MODELS.values()]

    table(
        "R² of forecasts of the last 20%", ["Data", *MODELS], ([n, *forecasts(*d)] for n, d in series.items())
    )


def million_rows() -> list[object]:
    X, y = make_friedman1(1_100_000, noise=1, random_state=0)
    model = MODELS["cqnn"]()
    time = seconds(lambda: model.fit(X[:1_000_000], y[:1_000_000]))
    score = model.score(X[1_000_000:], y[1_000_000:])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return [f"{score:.4f}", time, peak / 1e6]


def million() -> None:
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        row = fresh.submit(million_rows).result()
    table("A million rows of Friedman 1", ["Held-out R²", "Fit (s)", "Whole process's peak (MB)"], [row])


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    # The million rows go first, since a child process inherits its parent's peak of memory.
    parts = {part.__name__: part for part in (million, standard, tones, real)}
    for name in sys.argv[1:] or parts:
        parts[name]()
