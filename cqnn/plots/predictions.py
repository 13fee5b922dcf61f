"""What a model predicts, beside what it should have."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.inputs import read
from .._support.validation import Array
from ..model import as_model
from .canvas import BLUE, GREY, RED, axes, plain
from .outputs import Predictor, column, predictor

CURVE_POINTS = 2000


def fit(
    model: Predictor,
    X: ArrayLike,
    y: ArrayLike,
    *,
    params: ArrayLike | None = None,
    held_out: ArrayLike | None = None,
    output: int = 0,
    input_name: str = "x",
    target_name: str = "y",
    ax: Axes | None = None,
) -> Axes:
    """With one input, the data and the model's curve. With more, predictions against targets.

    `model` is a `Model`, a fitted regressor, a `QNN` with `params`, or a function from rows (K, n_inputs) to
    outputs. `output` picks one of several outputs. `held_out` is a mask of rows that the fit did not see,
    which stand out. A regressor's 95% intervals are drawn around its curve, or on those rows.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import cqnn
    >>> net = cqnn.QNN(n_layers=2, n_qubits=2)
    >>> params = net.random_params(seed=0)
    >>> ax = cqnn.plots.fit(net, [0.0, 0.5, 1.0], [1.0, 0.2, -0.4], params=params)
    """
    data = read("X", X)
    values = data.values if callable(model) else as_model(model, params).inputs.checked(data)
    rows = check.finite_array("X", values)
    rows = rows[:, None] if rows.ndim == 1 else rows
    if rows.ndim != 2 or not rows.size:
        raise ValueError(f"X must have shape (n_samples, n_inputs), with at least one row; got {rows.shape}")
    targets, predict = column("y", y, len(rows), output), predictor(model, params, output)
    if rows.shape[1] == 1:
        line_x = np.linspace(rows.min(), rows.max(), CURVE_POINTS)
        line_y, line_label = predict(line_x[:, None]), "model"
        points, labels = (rows[:, 0], targets), (input_name, target_name)
    else:
        points, labels = (targets, predict(rows)), (target_name, f"predicted {target_name}")
        line_x = line_y = np.array([np.min(points), np.max(points)])
        line_label = "perfect prediction"
    unseen = check.boolean_mask(
        "held_out", np.zeros(len(rows), bool) if held_out is None else held_out, len(rows)
    )
    ax = axes(ax)
    style: dict[str, Any] = {"markersize": 3.5, "mew": 0, "rasterized": len(rows) > 5000}
    ax.plot(*(part[~unseen] for part in points), "o", color=GREY, alpha=0.6, label="data", **style)
    ax.plot(line_x, line_y, color=BLUE, label=line_label)
    if unseen.any():
        ax.plot(*(part[unseen] for part in points), "o", color=RED, label="held out", **style)
    if hasattr(model, "model_") and rows.shape[1] == 1:
        reach = _reach(model, line_x[:, None], output)
        ax.fill_between(
            line_x, line_y - reach, line_y + reach, color=BLUE, alpha=0.15, lw=0, label="95% interval"
        )
    elif hasattr(model, "model_") and unseen.any():
        reach, centres = _reach(model, rows[unseen], output), points[1][unseen]
        ax.vlines(
            targets[unseen],
            centres - reach,
            centres + reach,
            RED,
            alpha=0.25,
            lw=0.8,
            label="95% interval",
            rasterized=len(rows) > 5000,
        )
    ax.set(xlabel=plain(labels[0]), ylabel=plain(labels[1]))
    if rows.shape[1] == 1 and data.times.get(0) == "date":
        ax.xaxis_date()  # Matplotlib counts days from 1970 too
    ax.legend(frameon=False, loc="best" if len(rows) <= 5000 else "upper left")
    return ax


def _reach(regressor: Any, rows: Array, output: int) -> Array:
    """Half the width of the 95% intervals."""
    names = getattr(regressor, "feature_names_in_", None)
    _, std = regressor.predict(rows if names is None else pd.DataFrame(rows, columns=names), return_std=True)
    return 1.96 * column("the model's errors", std, len(rows), output)
