"""A small noisy task, with validation data."""

import numpy as np

import cqnn

OPTIMIZERS = ["lm", "lbfgs", "adam", "gd", "spsa", "qng"]
NET = cqnn.QNN(3, 2, 1)
RNG = np.random.default_rng(0)
X, X2, START = RNG.uniform(-2, 2, 20), RNG.uniform(-2, 2, 60), NET.random_params(RNG)
Y, Y2 = np.sin(2 * X) + 0.4 * RNG.normal(size=20), np.sin(2 * X2)


def error(params, X, y, weights=None):
    return np.average((NET.predict(params, X) - y) ** 2, weights=weights)
