"""What a model predicts, beside what it should have."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.inputs import read
from .._support.validation import Array
from ..model import Model, ModelLike, as_model
from ..studies.teachers import input_ranges
from .canvas import BLUE, GREY, RED, axes, plain

Predictor = ModelLike | Callable[[Array], ArrayLike]
_Outputs = Callable[[Array], Array]

CURVE_POINTS = 2000
MAP_POINTS = 160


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
    targets, predict = _column("y", y, len(rows), output), _predictor(model, params, output)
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


def prediction_map(
    model: Predictor,
    params: ArrayLike | None = None,
    *,
    bounds: ArrayLike | None = None,
    output: int = 0,
    colorbar: bool = True,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """A model of two inputs as an image. `style` goes to `imshow`.

    `bounds` is (low, high), or one such pair for each input. The default is the network's unit square in the
    model's units, or for a regressor two standard deviations either side of its data's centre. `model` and
    `output` are as for `fit`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import cqnn
    >>> net = cqnn.QNN(n_layers=1, n_qubits=1, n_inputs=2)
    >>> model = cqnn.Model(net, net.random_params(seed=0))
    >>> ax = cqnn.plots.prediction_map(model, bounds=(-1, 1))
    """
    predict, style = _predictor(model, params, output), {"cmap": "viridis", **style}
    return image(predict, _window(model, bounds), "$F$" if colorbar else None, ax, style)


def residual_map(
    model: Predictor,
    target: Predictor,
    *,
    params: ArrayLike | None = None,
    bounds: ArrayLike | None = None,
    output: int = 0,
    colorbar: bool = True,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """target − model over two inputs, white where they agree. `target` is another model or a function.

    The other arguments are as for `prediction_map`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import cqnn
    >>> net = cqnn.QNN(n_layers=1, n_qubits=1, n_inputs=2)
    >>> model = cqnn.Model(net, net.random_params(seed=0))
    >>> ax = cqnn.plots.residual_map(model, lambda X: X[:, 0] * X[:, 1])
    """
    wanted, got = _predictor(target, None, output), _predictor(model, params, output)
    centred = {} if style.keys() & {"vmin", "vmax"} else {"norm": CenteredNorm()}
    style = {"cmap": "RdBu_r", **centred, **style}
    label = "$f - F$" if colorbar else None
    return image(lambda rows: wanted(rows) - got(rows), _window(model, bounds), label, ax, style)


def grid(bounds: ArrayLike = (0, 1), size: int = MAP_POINTS) -> Array:
    """The centres of size × size cells as rows, with the first input running fastest."""
    limits = input_ranges(bounds, 2)
    centres = [low + (high - low) * (np.arange(size) + 0.5) / size for low, high in limits]
    return np.stack(np.meshgrid(*centres), axis=-1).reshape(-1, 2)


def _window(source: Any, bounds: ArrayLike | None) -> Array:
    model = getattr(source, "model_", source)
    if bounds is None and isinstance(model, Model) and model.net.n_inputs == 2:
        corners = np.array([[0.0], [1.0]] if model is source else [[-2.0], [2.0]])
        return np.sort(model.unscaled_inputs(corners).T)
    return input_ranges((0, 1) if bounds is None else bounds, 2)


def image(
    function: _Outputs, bounds: Array, label: str | None, ax: Axes | None, style: dict[str, Any]
) -> Axes:
    values = function(grid(bounds)).reshape(MAP_POINTS, MAP_POINTS)
    ax = axes(ax)
    image = ax.imshow(values, **{"origin": "lower", "extent": tuple(bounds.flat), "aspect": "auto", **style})
    ax.set(xlabel="$x_1$", ylabel="$x_2$", box_aspect=1)
    if label:
        bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.04, 0, 0.05, 1)))
        bar.ax.set_title(label, loc="left", fontsize="medium")
    return ax


def _predictor(model: Predictor, params: ArrayLike | None, output: int) -> _Outputs:
    source = model if callable(model) else as_model(model, params)

    def predict(rows: Array) -> Array:
        if isinstance(source, Model) and source.net.n_inputs != rows.shape[1]:
            raise ValueError(
                f"model must have {rows.shape[1]} inputs for this plot; got {source.net.n_inputs}"
            )
        outputs = source.predict(rows) if isinstance(source, Model) else source(rows)
        return _column("the model's outputs", outputs, len(rows), output)

    return predict


def _reach(regressor: Any, rows: Array, output: int) -> Array:
    """Half the width of the 95% intervals."""
    named = (
        pd.DataFrame(rows, columns=regressor.feature_names_in_)
        if hasattr(regressor, "feature_names_in_")
        else rows
    )
    return 1.96 * _column(
        "the model's errors", regressor.predict(named, return_std=True)[1], len(rows), output
    )


def _column(name: str, value: ArrayLike, n_rows: int, output: int) -> Array:
    array = check.finite_array(name, value)
    if array.ndim not in (1, 2) or len(array) != n_rows:
        raise ValueError(f"{name} must have shape ({n_rows},) or ({n_rows}, n_outputs); got {array.shape}")
    columns = array.reshape(n_rows, -1)
    if check.integer("output", output, minimum=0) >= columns.shape[1]:
        raise ValueError(f"output must be below {columns.shape[1]}, the number of outputs; got {output}")
    return columns[:, output]
