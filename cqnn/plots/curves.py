"""How losses and harmonic counts change as networks grow."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._support import validation as check
from ..network import QNN
from ..studies import describe, summarize
from .canvas import COLORS, GREY, axes, plain

_AXIS_NAMES = {"n_layers": "layers $L$", "n_qubits": "qubits $Q$", "n_params": "parameters $N_p$"}
_MARKERS = "os^Dv"


def loss_against_depth(
    results: pd.DataFrame,
    *,
    x: str | None = None,
    by: str | Sequence[str] | None = None,
    statistic: str = "mean",
    held_out: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """A study's losses on a log scale, from its table or its summary.

    Parameters
    ----------
    x
        The column along the horizontal axis. By default "n_layers", or "n_params" if there are circuits of
        your own, which have no layers.
    by
        The columns that tell curves apart. By default: teacher, optimizer, family and n_qubits. Students
        that would still share a place on one curve each get their own.
    statistic
        "mean", with bars of one standard deviation that stop at the lowest loss; or "median", with bars from
        the lowest loss to the highest.
    held_out
        Whether to add the loss on fresh points, as dotted lines.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import cqnn
    >>> students = [cqnn.QNN(1, 1), cqnn.QNN(2, 1)]
    >>> table = cqnn.studies.Study(students, cqnn.QNN(1, 1), draws=2).run(workers=1)
    >>> ax = cqnn.plots.loss_against_depth(table)
    """
    check.option("statistic", statistic, ("mean", "median"))
    if not isinstance(results, pd.DataFrame):
        raise TypeError(f"results must be a study's table or its summary; got {type(results).__name__}")
    summary = results if "loss_mean" in results else summarize(results)
    x = x or _default_axis(summary)
    curves = list(_curves(summary, x, ("teacher", "optimizer", "family", "n_qubits") if by is None else by))
    ax, handles = axes(ax), []
    for curve, style in curves:
        centre, low, high = curve[f"loss_{statistic}"], curve.loss_min, curve.loss_max
        if statistic == "mean":
            low, high = np.maximum(centre - curve.loss_std, low), centre + curve.loss_std
        handles += ax.plot(curve[x], centre, **style)
        ax.vlines(curve[x], low, high, color=style["color"], linewidth=0.9, alpha=0.7)
        if held_out:
            ax.plot(curve[x], curve[f"test_loss_{statistic}"], ":", color=style["color"], linewidth=1.2)
    if held_out:
        handles += ax.plot([], [], ":", color=GREY, linewidth=1.2, label="held out")
    return _finished(ax, x, rf"{statistic} loss $\mathcal{{C}}$", handles)


def gamma(networks: Iterable[QNN] | pd.DataFrame, *, x: str | None = None, ax: Axes | None = None) -> Axes:
    """Harmonics per parameter on a log scale, for some networks or for a table from `cqnn.studies`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import cqnn
    >>> ax = cqnn.plots.gamma([cqnn.QNN(n_layers, 2) for n_layers in (1, 2, 3)])
    """
    table = networks if isinstance(networks, pd.DataFrame) else describe(networks)
    finite = table[np.isfinite(table.gamma.astype(float))].drop_duplicates("student")
    if finite.empty:
        raise ValueError("networks must include one with a finite Fourier series and Γ below 1e308; got none")
    x = x or _default_axis(finite)
    curves = list(_curves(finite, x, ("family", "n_qubits")))
    ax = axes(ax)
    handles = [ax.plot(curve[x], curve.gamma.astype(float), **style)[0] for curve, style in curves]
    return _finished(ax, x, r"$\Gamma = N_h / N_p$", handles)


def _default_axis(table: pd.DataFrame) -> str:
    return "n_params" if table.n_layers.isna().any() else "n_layers"


def _curves(table: pd.DataFrame, x: str, by: str | Sequence[str]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each curve's rows in the order of `x`, and its style. Labels hold only what differs between curves."""
    if table[check.option("x", x, list(table))].isna().any():
        student = table.student[table[x].isna()].iloc[0]
        raise ValueError(
            f"x must be a column that every network has, such as 'n_params'; {student!r} has no {x}"
        )
    columns = [check.option("by", name, list(table)) for name in ([by] if isinstance(by, str) else by)]
    keys = [name for name in columns if name != x and table[name].nunique() > 1] or ["family"]
    if table.drop_duplicates([*keys, "student"]).duplicated([*keys, x]).any():
        keys = [name for name in keys if name not in ("family", "n_qubits")] + ["student"]
    for index, (values, curve) in enumerate(table.groupby(keys, sort=False)):
        words = (f"$Q$ = {v}" if key == "n_qubits" else plain(v) for key, v in zip(keys, values, strict=True))
        style = {"color": COLORS[index % len(COLORS)], "marker": _MARKERS[index % len(_MARKERS)]}
        yield curve.sort_values(x), {**style, "markersize": 4, "linewidth": 1.4, "label": ", ".join(words)}


def _finished(ax: Axes, x: str, ylabel: str, handles: list[Any]) -> Axes:
    ax.set(xlabel=_AXIS_NAMES.get(x, plain(x)), ylabel=ylabel, yscale="log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.grid(axis="y", alpha=0.25, linewidth=0.6)
    ax.legend(handles=handles, frameon=False)
    return ax
