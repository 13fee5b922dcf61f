"""What can be said of the conditions before solving: whether there are enough, and whether they agree."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._support.validation import Array
from ..program.features import input_symbol, inputs_of
from .problem import Box, Problem, Relation

_ANYWHERE = 0.2371, -0.6113  # places in [−1, 1] that no condition is likely to name


def check(problem: Problem) -> None:
    """Refuse conditions that are plainly too few, or that contradict each other."""
    if clash := _clash(problem, at_edges=False):
        raise ValueError(f"the conditions contradict each other: {clash}")
    for axis, symbol in enumerate(problem.inputs):
        needed, given = _counts(problem, axis)
        if given < needed and all(_is_regular(equation, axis, problem.box) for equation in problem.equations):
            is_periodic = given > 0 and _is_periodic(problem)
            remedy = ". A periodic one needs its derivatives to match too" if is_periodic else ""
            raise ValueError(
                f"conditions are missing: the problem is of order {needed} in {symbol}, so it needs {needed} "
                f"at fixed values of {symbol}; got {given}{remedy}"
            )


def corners(problem: Problem) -> list[str]:
    """A sentence on conditions that disagree only where they meet, which still leaves something to solve."""
    if clash := _clash(problem, at_edges=True):
        return [f"No smooth function can meet conditions that contradict each other at an edge: {clash}."]
    return []


def surplus(problem: Problem) -> list[str]:
    """A sentence for each input that has more conditions than it needs. They may still agree."""
    return [
        f"There are {given} conditions at fixed {symbol} for a problem of order {needed} in it, so they may "
        "contradict the equations."
        for axis, symbol in enumerate(problem.inputs)
        for needed, given in [_counts(problem, axis)]
        if given > needed
    ]


def _counts(problem: Problem, axis: int) -> tuple[int, int]:
    """The order along one input, which for a system is that of its determinant, and the conditions there."""
    orders = np.full((len(problem.unknowns),) * 2, -1e6)
    for row, equation in zip(orders, problem.equations, strict=True):
        for term in equation.terms:
            row[term.unknown] = max(row[term.unknown], term.orders[axis])
    needed = orders[linear_sum_assignment(orders, maximize=True)].sum()
    others = set(problem.axes) - {axis}
    faces = [condition for condition in problem.conditions if others <= set(condition.free)]
    given = sum(any(term.place[axis] != input_symbol(axis) for term in face.terms) for face in faces)
    return max(int(needed), 0), given


def _is_regular(equation: Relation, axis: int, box: Box) -> bool:
    """False if an end may need no condition: a coefficient is infinite, or a leading one may vanish."""
    edge = np.full((21, len(box.low)), -1.0)
    edge[:, axis] = np.linspace(-1, 1, len(edge))
    X = box.points(edge)
    X[0, axis], X[-1, axis] = box.low[axis], box.high[axis]
    values = np.full((len(X), len(equation.terms)), 0.5)
    if not np.isfinite(equation.residuals(X, values)).all():
        return False
    order = max(term.orders[axis] for term in equation.terms)
    for term, coefficient, slopes in zip(
        equation.terms, equation.coefficients, equation.slopes(X, values).T, strict=True
    ):
        may_vanish = (
            set(inputs_of(coefficient)) - {axis}
            or (slopes * np.sign(slopes[0])).min() <= 1e-9 * np.abs(slopes).max()
        )
        if order and term.orders[axis] == order and may_vanish:
            return False
    return True


def _is_periodic(problem: Problem) -> bool:
    return any(len({term.place for term in condition.terms}) > 1 for condition in problem.conditions)


def _clash(problem: Problem, at_edges: bool) -> str:
    """Linear conditions that ask for different things at the same point, or nothing."""
    linear = [condition for condition in problem.conditions if condition.is_linear]
    columns: dict[tuple[object, ...], int] = {}
    owners: list[Relation] = []
    entries, sources = [], []
    for condition in linear:
        X = _probes(problem, condition, at_edges)
        zeros = np.zeros((len(X), len(condition.terms)))
        X = X[np.isfinite(condition.residuals(X, zeros))]
        zeros = zeros[: len(X)]
        places = [problem.box.unit(term.points(X)).round(9) + 0.0 for term in condition.terms]
        for row, slopes in enumerate(condition.slopes(X, zeros)):
            for term, points, slope in zip(condition.terms, places, slopes, strict=True):
                column = columns.setdefault((term.unknown, term.orders, *points[row]), len(columns))
                entries.append((len(owners), column, slope))
            owners.append(condition)
        sources += list(condition.residuals(X, zeros))
    if not owners:
        return ""
    matrix = np.zeros((len(owners), len(columns)))
    for row, column, slope in entries:
        matrix[row, column] += slope
    sizes = np.abs(matrix).max(axis=1, initial=1e-300)
    matrix, right = matrix / sizes[:, None], np.array(sources) / sizes
    misfit = np.abs(matrix @ np.linalg.lstsq(matrix, right)[0] - right)
    wrong = dict.fromkeys(owners[row].text for row in np.flatnonzero(misfit > 1e-7 * np.abs(right).max()))
    return " and ".join(wrong)


def _probes(problem: Problem, condition: Relation, at_edges: bool) -> Array:
    """A few points at which it must hold, with those where it meets other conditions if `at_edges`."""
    units = [[place] * len(problem.axes) for place in _ANYWHERE]
    points = [problem.box.points(np.array(units))]
    if at_edges:
        for other in problem.conditions:
            points += [term.points(points[0][:1]) for term in other.terms]
    X = np.vstack(points)
    X[:, [axis for axis in problem.axes if axis not in condition.free]] = 0
    return np.unique(X, axis=0)
