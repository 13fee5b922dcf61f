"""The solution of a differential equation, and how far it is from meeting it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from .._support import validation as check
from .._support.validation import Array
from ..equations import Solution
from .canvas import COLORS, axes, plain
from .maps import image
from .outputs import CURVE_POINTS


def solution(
    solved: Solution,
    *,
    at: Mapping[Any, float] | None = None,
    residual: bool = False,
    output: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """What `cqnn.solve` found: curves over one input, or an image over two.

    `at` fixes some inputs, as in `{t: 0.5}`. Of the others, any beyond the first two stay in the middle of
    their range. `residual` draws the equations' residuals instead. `output` picks an unknown, or an
    equation; by default curves show all, and an image the first.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import cqnn, sympy
    >>> t, u = sympy.Symbol("t"), sympy.Function("u")
    >>> ax = cqnn.plots.solution(cqnn.solve(u(t).diff(t) + u(t), [u(0) - 1], {t: (0, 1)}))
    """
    if not isinstance(solved, Solution):
        raise TypeError(f"solved must be what cqnn.solve returns; got {type(solved).__name__}")
    domain, at = solved.domain, dict(at or {})
    shown = [symbol for symbol in domain if symbol not in at][:2]
    if not at.keys() <= domain.keys() or not shown:
        raise ValueError(f"at must fix some of {list(domain)}, and leave one; got {list(at)}")
    names = [plain(unknown.func) for unknown in solved.unknowns]
    if residual:
        names = [f"residual {index + 1}" for index in range(len(names))] if len(names) > 1 else ["residual"]
    if output is not None and check.integer("output", output, minimum=0) >= len(names):
        raise ValueError(f"output must be below {len(names)}, the number of unknowns; got {output}")
    point = {symbol: check.number("at", at.get(symbol, sum(ends) / 2)) for symbol, ends in domain.items()}

    def values(rows: Array) -> Array:
        X = np.tile(list(point.values()), (len(rows), 1))
        X[:, [list(domain).index(symbol) for symbol in shown]] = rows
        return solved.residuals(X) if residual else solved.model.predict(X).reshape(len(X), -1)

    if len(shown) == 1:
        ax, line = axes(ax), np.linspace(*domain[shown[0]], CURVE_POINTS)
        for index, curve in enumerate(values(line[:, None]).T):
            if output in (None, index):
                ax.plot(line, curve, color=COLORS[index % len(COLORS)], label=names[index])
        ax.legend(frameon=False)
    else:
        style = {"cmap": "RdBu_r", "norm": CenteredNorm()} if residual else {"cmap": "viridis"}
        bounds, index = np.array([domain[symbol] for symbol in shown]), output or 0
        ax = image(lambda rows: values(rows)[:, index], bounds, names[index], ax, style)
        ax.set_ylabel(plain(shown[1]))
    notes = [f"{symbol} = {value:g}" for symbol, value in point.items() if symbol not in shown]
    if not solved.converged:
        notes.append("not converged")
    ax.set(xlabel=plain(shown[0]), title=plain(", ".join(notes)))
    return ax
