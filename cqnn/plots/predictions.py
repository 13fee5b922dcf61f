"""What a model predicts, beside what it should have."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.inputs import read
from .._support.validation import Array
from ..model import as_model
from . import classes
from .canvas import BLUE, GREY, RED, axes, plain
from .classes import Mask
from .outputs import CURVE_POINTS, Predictor, column, predictor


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

    `model` is a `Model`, a fitted estimator, a `QNN` with `params`, or a function from rows (K, n_inputs) to
    outputs. `output` picks one of several outputs. `held_out` is a mask of rows that the fit did not see,
    which stand out. A regressor's 95% intervals are drawn around its curve, or on those rows.

    A classifier shows its probabilities along one input, its regions over two, and with more a table of how
    often each class is taken for each.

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
    unseen = check.boolean_mask(
        "held_out", np.zeros(len(rows), bool) if held_out is None else held_out, len(rows)
    )
    if hasattr(model, "classes_"):
        ax = _classes(model, rows, y, unseen, input_name, target_name, ax)
    else:
        ax = _numbers(model, params, rows, y, unseen, output, input_name, target_name, ax)
    if data.times.get(0) == "date" and rows.shape[1] <= 1 + hasattr(model, "classes_"):
        ax.xaxis_date()  # Matplotlib counts days from 1970 too
    return ax


def _classes(
    classifier: Any,
    rows: Array,
    y: ArrayLike,
    unseen: Mask,
    input_name: str,
    target_name: str,
    ax: Axes | None,
) -> Axes:
    rows, inputs = classifier.model_.inputs.rows(rows), classifier.model_.inputs.names
    draw, labels = classes.confusion, {"xlabel": f"predicted {target_name}", "ylabel": target_name}
    if len(inputs) == 1:
        draw, labels = classes.curves, {"xlabel": input_name}
    elif len(inputs) == 2:
        draw, labels = classes.regions, {"xlabel": inputs[0], "ylabel": inputs[1]}
    codes, names = classes.codes_of(classifier, y, len(rows))
    draw(ax := axes(ax), classifier, rows, codes, names, unseen)
    ax.set(**{axis: plain(label) for axis, label in labels.items()})
    return ax


def _numbers(
    model: Predictor,
    params: ArrayLike | None,
    rows: Array,
    y: ArrayLike,
    unseen: Mask,
    output: int,
    input_name: str,
    target_name: str,
    ax: Axes | None,
) -> Axes:
    targets, predict = column("y", y, len(rows), output), predictor(model, params, output)
    if rows.shape[1] == 1:
        line_x = np.linspace(rows.min(), rows.max(), CURVE_POINTS)
        line_y, line_label = predict(line_x[:, None]), "model"
        points, labels = (rows[:, 0], targets), (input_name, target_name)
    else:
        points, labels = (targets, predict(rows)), (target_name, f"predicted {target_name}")
        line_x = line_y = np.array([np.min(points), np.max(points)])
        line_label = "perfect prediction"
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
    ax.legend(frameon=False, loc="best" if len(rows) <= 5000 else "upper left")
    return ax


def _reach(regressor: Any, rows: Array, output: int) -> Array:
    """Half the width of the 95% intervals."""
    from ..regressor.regressor import std_about  # scikit-learn is slow to import

    std = std_about(regressor, rows, regressor.model_.predict(rows))
    return 1.96 * column("the model's errors", std, len(rows), output)
