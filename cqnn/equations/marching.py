"""A first guess for a non-linear initial-value problem, from one short window of time after another.

Over a long time at once, least squares finds false minima, such as a pendulum that creeps to rest.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import sympy

from .._support.validation import Array
from ..program.features import input_symbol
from .growth import BOLD_REACH, Grower, Guess
from .problem import Box, Problem, Relation
from .stages import Approximation

_SHORTEST = 1e-10  # window, as a share of the whole time
_FEW_HARMONICS, _MOST_HARMONICS = 8.5, 30  # along time, in a window


class Time(NamedTuple):
    """The input that plays time, the end at which the conditions hold, and the other end."""

    axis: int
    start: float
    end: float

    def at(self, share: float) -> float:
        return self.start + share * (self.end - self.start)


def time_of(problem: Problem) -> Time | None:
    """None unless it is an initial-value problem."""
    for axis in reversed(problem.axes):
        places = {term.place[axis] for relation in problem.relations for term in relation.terms}
        fixed, ends = places - {input_symbol(axis)}, [float(side[axis]) for side in problem.box]
        for start, end in (ends, ends[::-1]):
            if fixed and all(p.is_number and abs(p - start) <= 1e-9 * abs(end - start) for p in fixed):
                return Time(axis, start, end)
    return None


@dataclass(frozen=True, eq=False)
class _Joint(Relation):
    """The condition that a term is what it was at the end of the window before."""

    before: Approximation

    def residuals(self, X: Array, values: Array) -> Array:
        known = self.before.waves.at(self.terms[0].points(X), self.terms).values(self.before.params)
        return (values - known)[:, 0]


@dataclass
class Windows:
    """Solutions on consecutive windows, as one function. It keeps its last value beyond them."""

    time: Time
    accuracy: float
    pieces: list[Approximation] = field(default_factory=list)
    ends: list[float] = field(default_factory=list)
    """As shares of the whole time."""
    length: float = 0.25
    """Of the next window."""

    @property
    def reached(self) -> float:
        return max(self.ends, default=0.0)

    def __call__(self, X: Array) -> Array:
        axis, start, end = self.time
        owners = np.searchsorted(self.ends[:-1], (X[:, axis] - start) / (end - start))
        values = np.empty((len(X), len(self.pieces[0].problem.unknowns)))
        for owner in np.unique(owners):
            piece = self.pieces[owner]
            values[owners == owner] = piece(np.clip(X[owners == owner], *piece.problem.box))
        return values

    def guess(self) -> Guess:
        """For the whole time."""
        harmonics = np.array([piece.waves.harmonics for piece in self.pieces])
        fewest = harmonics.max(axis=0)
        fewest[self.time.axis] *= np.sqrt(len(harmonics))
        return Guess(self, min(10 * self.accuracy, 1e-2), fewest, BOLD_REACH)


def march(problem: Problem, time: Time, grower: Grower, guess: Guess) -> Windows:
    """Go as far as the solution and the budget allow, with longer windows after each easy one."""
    windows = Windows(time, 1e-6 if len(problem.axes) == 1 else 3e-3)
    while windows.reached < 1 and windows.length > _SHORTEST and grower.budget.left > 0:
        end, stalls = min(1, windows.reached + windows.length), 0
        for stage in grower.stages(_window(problem, windows, end), guess):
            # With one input, a shorter window is always a cheaper cure than more waves.
            stalls += stage.has_stalled or (len(problem.axes) == 1 and stage.fall > 0.3)
            harmonics = stage.solution.waves.harmonics.copy()
            if stage.residual <= windows.accuracy or stalls > 1 or harmonics[time.axis] > _MOST_HARMONICS:
                break
        if stage.residual <= windows.accuracy:
            windows.pieces.append(stage.solution)
            windows.ends.append(end)
            windows.length *= 2 if harmonics[time.axis] < _MOST_HARMONICS / 2 else 1
        else:
            windows.length = (end - windows.reached) / 4
        harmonics[time.axis] = min(harmonics[time.axis], _FEW_HARMONICS)
        guess = Guess(windows if windows.pieces else guess.function, harmonics=harmonics)
    return windows


def _window(problem: Problem, windows: Windows, end: float) -> Problem:
    """The problem from where the windows have reached to this share of its time."""
    axis, now = windows.time.axis, windows.time.at(windows.reached)
    low, high = problem.box.low.copy(), problem.box.high.copy()
    low[axis], high[axis] = sorted([now, windows.time.at(end)])
    if not windows.pieces:
        return replace(problem, box=Box(low, high))
    conditions = [condition for condition in problem.conditions if axis in condition.free]
    terms = [term for equation in problem.equations for term in equation.terms]
    for value in problem.values:
        joint = value._replace(place=(*value.place[:axis], sympy.Float(now), *value.place[axis + 1 :]))
        for order in range(max(term.orders[axis] for term in terms if term.unknown == value.unknown)):
            term = joint.derivative(axis, order)
            conditions.append(_Joint("", input_symbol(len(problem.axes)), (term,), windows.pieces[-1]))
    return replace(problem, box=Box(low, high), conditions=tuple(conditions))
