"""`QNNRegressor` with default settings, beside ridge, a Gaussian process, ExtraTrees, boosting and an MLP.

Name any of the parts (million, standard, tones, engel, unseen) to run only those.
"""

import resource
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from scipy.stats import rankdata
from sklearn.datasets import make_friedman1, make_friedman3
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, ShuffleSplit

import cqnn

from .timing import seconds, table
from .trials import MODELS, PROCESS, coverage, folds, forecast, predictions, r2, ten_rows, top_fifth, winkler


def standard() -> None:
    def row(name: str, X: np.ndarray, y: np.ndarray) -> list[object]:
        found = predictions("cqnn", X, y, folds(len(y)))
        time = seconds(lambda: cqnn.QNNRegressor(random_state=0).fit(X, y))
        return [name, f"{r2(found):.4f}", f"{coverage(found):.1%}", time]

    rows = [
        row("Friedman 1, 1,000 rows", *make_friedman1(1000, noise=1, random_state=0)),
        row("Friedman 3, 600 rows", *make_friedman3(600, noise=0.05, random_state=0)),
    ]
    table("Friedman's problems", ["Data", "Five-fold R²", "In the 95% intervals", "Fit (s)"], rows)


def tones() -> None:
    x, scores = np.linspace(-np.pi, np.pi, 100)[:, None], []
    phases = x * [11, 11.2, 13]
    for seed in range(10):
        y = np.hstack([np.cos(phases), np.sin(phases)]) @ np.random.default_rng(seed).uniform(size=6)
        splits = list(ShuffleSplit(1, test_size=0.2, random_state=seed).split(x))
        scores.append([r2(predictions(name, x, y, splits)) for name in MODELS])
    rows = [[f.__name__, *(f"{score:.4f}" for score in f(scores, axis=0))] for f in (np.median, np.min)]
    table("Held-out R² on ten mixtures of tones at 11, 11.2 and 13", ["", *MODELS], rows)


def engel() -> None:
    from statsmodels.datasets.engel import load_pandas

    data, rows = load_pandas().data, []
    X, y = data[["income"]].to_numpy(), data["foodexp"].to_numpy()
    for count in (2, 3, 5):
        splits = (KFold(count, shuffle=True, random_state=seed).split(X) for seed in range(10))
        leads = [
            np.mean([r2(predictions("cqnn", X, y, [s])) - r2(predictions("Ridge", X, y, [s])) for s in own])
            for own in splits
        ]
        rows.append([count, f"{np.mean(leads):.3f}", f"{min(leads):.3f}"])
    table("Engel's data: R² less ridge's, over ten shuffles", ["Folds", "Mean", "Worst"], rows)


def unseen() -> None:
    from .unseen import held_out

    def trial(kind: str, split: Callable, names: list[str]) -> dict[str, list[np.ndarray]]:
        sets = held_out(kind).items()
        return {name: [predictions(m, X, y, split(len(y))) for m in names] for name, (X, y) in sets}

    tables, series = (trial(kind, folds, [*MODELS]) for kind in ("tables", "series"))
    few = trial("tables", ten_rows, ["cqnn", "Ridge", PROCESS])
    report(tables, series, trial("series", forecast, [*MODELS]), few)


def report(tables: dict, series: dict, forecasts: dict, few: dict) -> None:
    """Each argument has, for each data set, the models' `predictions` in the order of MODELS."""
    both, rows = tables | series, []
    cases = {"Tables": tables, "Series, interpolated": series, "Both": both, "Series, forecast": forecasts}
    for case, results in cases.items():
        scores = np.array([[r2(found) for found in own] for own in results.values()])
        ranks, leads = rankdata(-scores, axis=1).mean(axis=0), scores[:, 0] - scores[:, 1]
        rows.append([case, *(f"{rank:.2f}" for rank in ranks), f"{leads.min():.3f}"])
    table("Mean rank in R²", ["", *MODELS, "cqnn's worst R² less ridge's"], rows)

    top = {name: [*map(top_fifth, own)] for name, own in both.items()}
    cases = {"All rows": both, "The top fifth of predictions": top, "10 rows": few, "Forecasts": forecasts}
    rows = []
    for case, results in cases.items():
        pairs = [(own[0], own[2]) for own in results.values()]
        shares = np.mean([[*map(coverage, pair)] for pair in pairs], axis=0)
        ratio = np.median([winkler(ours) / winkler(theirs) for ours, theirs in pairs])
        rows.append([case, *(f"{share:.1%}" for share in shares), f"{ratio:.2f}"])
    table("In the 95% intervals", ["", "cqnn", PROCESS, "Median ratio of Winkler scores"], rows)


def million_rows() -> list[object]:
    X, y = make_friedman1(1_100_000, noise=1, random_state=0)
    model = cqnn.QNNRegressor(random_state=0)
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
    parts = {part.__name__: part for part in (million, standard, tones, engel, unseen)}
    for name in sys.argv[1:] or parts:
        parts[name]()
