"""Networks side by side, by several measures."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes

from .._support import validation as check
from ..studies.measures import MEASURES
from .canvas import BLUE, axes, plain

_USUAL = ("n_harmonics", "gamma", *MEASURES, "loss_mean", "test_loss_mean")
_LABELS = {
    "n_harmonics": "harmonics $N_h$",
    "gamma": r"$\Gamma = N_h / N_p$",
    "lie_dimension": "Lie dimension",
    "fourier_correlation": "Fourier correlation",
    "loss_mean": "loss",
    "test_loss_mean": "held-out loss",
}
_WIDE_RANGE = 30  # from the least value to the greatest, beyond which the scale is logarithmic


def compare(
    table: pd.DataFrame, columns: str | Sequence[str] | None = None, *, ax: Sequence[Axes] | None = None
) -> list[Axes]:
    """A panel for each of a table's `columns`, with a point for each student and its standard error.

    The table is from `studies.describe` or `studies.summarize`, or joins the two. By default the columns are
    its N_h, Γ, measures and mean losses. `ax` has axes for each.

    Returns
    -------
    list of matplotlib.axes.Axes

    Examples
    --------
    >>> import cqnn
    >>> nets = [cqnn.QNN(2, 3, entangler=name) for name in ("e2", "cz_ring")]
    >>> len(cqnn.plots.compare(cqnn.studies.describe(nets, ["expressibility"], x=0.5)))
    3
    """
    if not isinstance(table, pd.DataFrame) or "student" not in table:
        raise TypeError(f"table must be a table from cqnn.studies, with students; got {type(table).__name__}")
    if columns is None:
        columns = [name for name in _USUAL if name in table and table[name].notna().any()]
    names = [check.option("columns", name, list(table)) for name in np.atleast_1d(columns).tolist()]
    check.require(names, "columns must name at least one column; got none")
    if ax is None:
        size = 2 + 2.2 * len(names), 1.1 + 0.3 * len(table)
        ax = pyplot.subplots(1, len(names), figsize=size, layout="constrained")[1]
    panels = [*map(axes, np.ravel(np.array(ax, object)))]
    check.require(
        len(panels) == len(names), f"ax must have {len(names)} axes, one a column; got {len(panels)}"
    )
    places = np.arange(len(table))
    for panel, name in zip(panels, names, strict=True):
        # N_h may outgrow a float, and is then left out as infinite.
        values = np.array(
            [np.nan if pd.isna(cell) else float(Decimal(cell)) for cell in table[name].tolist()]
        )
        panel.errorbar(values, places, xerr=table.get(f"{name}_stderr"), fmt="o", color=BLUE, markersize=5)
        shown = values[np.isfinite(values)]
        if len(shown) and shown.max() > _WIDE_RANGE * shown.min() > 0:
            panel.set_xscale("log")
        panel.set(xlabel=_LABELS.get(name, plain(name).replace("_", " ")), ylim=(len(table) - 0.5, -0.5))
        panel.set_yticks(places, [plain(student) if panel is panels[0] else "" for student in table.student])
        panel.grid(axis="y", alpha=0.25, linewidth=0.6)
    return panels
