"""The regressor's peers, and the splits and scores that they share with it."""

from collections.abc import Callable

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler

import cqnn

Split = tuple[np.ndarray, np.ndarray]
PROCESS = "Gaussian process"

MODELS: dict[str, Callable] = {
    "cqnn": lambda n: cqnn.QNNRegressor(random_state=0),
    "Ridge": lambda n: RidgeCV(np.logspace(-3, 3, 13)),
    PROCESS: lambda n: GaussianProcessRegressor(
        ConstantKernel() * Matern(np.ones(n), (1e-2, 1e3), nu=2.5) + WhiteKernel(0.1)
    ),
    "ExtraTrees": lambda n: ExtraTreesRegressor(random_state=0),
    "Boosting": lambda n: HistGradientBoostingRegressor(random_state=0),
    "MLP": lambda n: MLPRegressor(max_iter=1000, random_state=0),
}


def folds(count: int) -> list[Split]:
    return list(KFold(5, shuffle=True, random_state=0).split(range(count)))


def ten_rows(count: int) -> list[Split]:
    orders = (np.random.default_rng(seed).permutation(count) for seed in range(3))
    return [(order[:10], order[10:]) for order in orders]


def forecast(count: int) -> list[Split]:
    return [(np.arange(past := int(0.8 * count)), np.arange(past, count))]


def predictions(name: str, X: np.ndarray, y: np.ndarray, splits: list[Split]) -> np.ndarray:
    """The truth, the prediction and its standard deviation (3, K), for the test rows of all the splits."""
    parts = []
    for train, test in splits:
        scaler, offset, scale = StandardScaler().fit(X[train]), y[train].mean(), y[train].std() or 1
        model = MODELS[name](X.shape[1])
        if name == "cqnn":
            mean, std = model.fit(X[train], y[train]).predict(X[test], return_std=True)
        else:
            model.fit(scaler.transform(X[train]), (y[train] - offset) / scale)
            rows = scaler.transform(X[test])
            mean, std = model.predict(rows, True) if name == PROCESS else (model.predict(rows), np.nan)
            mean, std = offset + scale * mean, scale * std
        parts.append(np.broadcast_arrays(y[test], mean, std))
    return np.hstack(parts)


def r2(found: np.ndarray) -> float:
    truth, mean, _ = found
    return 1 - np.mean((truth - mean) ** 2) / truth.var()


def top_fifth(found: np.ndarray) -> np.ndarray:
    return found[:, found[1] >= np.quantile(found[1], 0.8)]


def coverage(found: np.ndarray) -> float:
    truth, mean, std = found
    return np.mean(np.abs(truth - mean) <= 1.96 * std)


def winkler(found: np.ndarray) -> float:
    """The mean interval score at 95%: the width, and 40 times any miss."""
    truth, mean, std = found
    return np.mean(2 * 1.96 * std + 40 * np.maximum(np.abs(truth - mean) - 1.96 * std, 0))
