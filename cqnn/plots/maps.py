"""Functions of two inputs, as images."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from numpy.typing import ArrayLike

from .._support.validation import Array
from ..model import Model
from ..studies.teachers import input_ranges
from .canvas import axes, plain
from .outputs import Outputs, Predictor, predictor

MAP_POINTS = 160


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
    model's units, or for an estimator two standard deviations either side of its data's centre. `model` and
    `output` are as for `fit`. A classifier shows the probability of `classes_[output]`.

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
    predict, style = predictor(model, params, output), {"cmap": "viridis", **style}
    label = "$F$"
    if hasattr(model, "classes_") and output in range(len(model.classes_)):
        label, style = (
            f"P({plain(model.classes_[output])})",
            style if "norm" in style else {"vmin": 0, "vmax": 1} | style,
        )
    return image(predict, _window(model, bounds), label if colorbar else None, ax, style)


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
    wanted, got = predictor(target, None, output), predictor(model, params, output)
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
    function: Outputs, bounds: Array, label: str | None, ax: Axes | None, style: dict[str, Any]
) -> Axes:
    values = function(grid(bounds)).reshape(MAP_POINTS, MAP_POINTS)
    ax = axes(ax)
    shown = ax.imshow(values, **{"origin": "lower", "extent": tuple(bounds.flat), "aspect": "auto", **style})
    ax.set(xlabel="$x_1$", ylabel="$x_2$", box_aspect=1)
    if label:
        bar = ax.figure.colorbar(shown, cax=ax.inset_axes((1.04, 0, 0.05, 1)))
        bar.ax.set_title(label, loc="left", fontsize="medium")
    return ax
