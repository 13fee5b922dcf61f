"""What `solve` returns."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import sympy
from numpy.typing import ArrayLike

from .._support.validation import Array
from ..model import Model
from .problem import Problem


@dataclass(frozen=True, eq=False)
class Solution:
    """A network that solves differential equations, and how well it does.

    Examples
    --------
    >>> import cqnn, sympy
    >>> t, u = sympy.Symbol("t"), sympy.Function("u")
    >>> solution = cqnn.solve(u(t).diff(t) + u(t), [u(0) - 1], {t: (0, 1)})
    >>> solution.converged, solution.unknowns, solution.error < 1e-8
    (True, (u(t),), True)
    """

    model: Model
    """Its inputs are in the domain's order, and its outputs in that of `unknowns`."""
    converged: bool
    residual: float
    """The root mean square on fresh points, over equations and conditions, each scaled to its terms' size."""
    error: float
    """An estimate of the relative error. It is only a rough guide unless the solution has `converged`."""
    message: str
    problem: Problem = field(repr=False)

    @property
    def unknowns(self) -> tuple[sympy.Expr, ...]:
        """The unknown functions, in the order of the model's outputs."""
        return self.problem.unknowns

    @property
    def domain(self) -> dict[sympy.Symbol, tuple[float, float]]:
        """The range of each input."""
        ranges = zip(*(side.tolist() for side in self.problem.box), strict=True)
        return dict(zip(self.problem.inputs, ranges, strict=True))

    def residuals(self, X: ArrayLike) -> Array:
        """Each equation's left side less its right, at X (K, n_inputs), in your own units.

        Returns
        -------
        ndarray (K, n_equations)
        """
        rows, columns = self.model.inputs.rows(X), []
        for equation in self.problem.equations:
            terms = [
                self.model.derivatives([term.orders]).predict(term.points(rows))[:, term.unknown]
                for term in equation.terms
            ]
            columns.append(equation.residuals(rows, np.column_stack(terms)))
        return np.column_stack(columns)

    def __repr__(self) -> str:
        return f"<Solution for {', '.join(map(str, self.unknowns))}. {self.message}>"
