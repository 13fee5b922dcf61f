"""A classifier beside its data: curves along one input, regions over two, and a table of counts for more."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from numpy.typing import NDArray

from .._support.validation import Array
from .canvas import COLORS, plain
from .maps import MAP_POINTS, grid
from .outputs import CURVE_POINTS, probabilities

_MOST_NAMED = 20  # classes in a legend, or with their counts written out

Codes = NDArray[np.intp]
Mask = NDArray[np.bool_]


def codes_of(classifier: Any, y: Any, n_rows: int) -> tuple[Codes, list[str]]:
    """Each row's class by number, and the classes' names. Those that the classifier never saw come last."""
    if (labels := np.asarray(y)).shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"y must have shape ({n_rows},); got {labels.shape}")
    cells = labels.ravel().tolist()
    number = {label: code for code, label in enumerate(dict.fromkeys(classifier.classes_.tolist() + cells))}
    return np.array([number[label] for label in cells]), [*map(plain, number)]


def curves(ax: Axes, classifier: Any, rows: Array, codes: Codes, names: list[str], unseen: Mask) -> None:
    """Each class's probability, above a line of marks for its rows."""
    line = np.linspace(rows.min(), rows.max(), CURVE_POINTS)
    for chances, color in zip(probabilities(classifier, line[:, None]).T, _colors(len(names)), strict=False):
        ax.plot(line, chances, color=color)
    _scatter(ax, np.column_stack([rows, -0.05 - 0.15 * codes / len(names)]), codes, names, unseen)
    ax.set(ylabel="probability", yticks=np.linspace(0, 1, 6))


def regions(ax: Axes, classifier: Any, rows: Array, codes: Codes, names: list[str], unseen: Mask) -> None:
    """The likeliest class's colour, which fades where it is unsure, behind the rows."""
    margin = 0.05 * np.where(np.ptp(rows, axis=0) > 0, np.ptp(rows, axis=0), 1)
    bounds = np.column_stack([rows.min(axis=0) - margin, rows.max(axis=0) + margin])
    chances = probabilities(classifier, grid(bounds))
    pixels = _colors(len(names))[chances.argmax(axis=1)]
    pixels[:, 3] = 0.4 * np.diff(np.sort(chances)[:, -2:])[:, 0]
    ax.imshow(pixels.reshape(MAP_POINTS, -1, 4), origin="lower", extent=tuple(bounds.flat), aspect="auto")
    _scatter(ax, rows, codes, names, unseen)


def confusion(ax: Axes, classifier: Any, rows: Array, codes: Codes, names: list[str], unseen: Mask) -> None:
    """How often each class is taken for each, among the rows held out if there are any."""
    shown, counts = unseen if unseen.any() else ~unseen, np.zeros((len(names), len(names)), int)
    np.add.at(counts, (codes[shown], probabilities(classifier, rows[shown]).argmax(axis=1)), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts) if len(names) <= _MOST_NAMED else ():
        color = "white" if shares[row, column] > 0.5 else "black"
        ax.text(column, row, str(count), color=color, ha="center", va="center", fontsize="small")
    ax.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(names)), names)
    ax.set_title("rows held out" if unseen.any() else "all rows", fontsize="medium")


def _scatter(ax: Axes, points: Array, codes: Codes, names: list[str], unseen: Mask) -> None:
    style: dict[str, Any] = {"markersize": 3.5, "rasterized": len(points) > 5000}
    marks = [
        ax.plot(*points[codes == code].T, "o", color=color, mew=0, **style)[0]
        for code, color in enumerate(_colors(len(names)))
    ]
    if unseen.any():
        marks += ax.plot(*points[unseen].T, "o", color="black", mfc="none", mew=0.7, **style)
    if len(names) <= _MOST_NAMED:
        labels = [*names, "held out"][: len(marks)]
        ax.legend(marks, labels, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def _colors(count: int) -> Array:
    few = count <= len(COLORS)
    return np.asarray(to_rgba_array(COLORS[:count]) if few else colormaps["turbo"](np.linspace(0, 1, count)))
