"""The ways to a solution, from the plainest on."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..model import Model
from .growth import Grower, Guess
from .marching import march, time_of
from .problem import Problem
from .stages import Stage
from .stretching import Stretch

_FEW = 500  # weights, below which more digits and smaller weights cost next to nothing
_MANY = 2000  # weights for an ordinary equation, beyond which a stretch is the better hope
_ROUNDING = 1e-10  # of a residual
_MODERATE_WEIGHT = 100
_REACHES = 4.0, 8.0


class Found(NamedTuple):
    stage: Stage
    stretch: Stretch | None = None
    reached: float | None = None
    """The time beyond which an initial-value problem could not be followed, if there is one."""

    def model(self) -> Model:
        model = self.stage.solution.waves.model(self.stage.solution.params)
        return self.stretch.model(model) if self.stretch else model


def search(problem: Problem, grower: Grower, guess: Guess, tol: float) -> Found:
    """Grow waves on the whole box, from a march through time if that applies. If they fail, stretch it."""
    reached = None
    if not problem.is_linear and (time := time_of(problem)):
        windows = march(problem, time, grower.with_share(0.4), guess)
        guess = windows.guess() if windows.reached == 1 else guess
        reached = time.at(windows.reached) if windows.reached < 1 and windows.length < 1e-3 else None
    if len(problem.axes) > 1:
        return Found(_best(grower.stages(problem, guess), tol), reached=reached)
    found = [Found(_best(grower.with_share(0.6).stages(problem, guess), tol, _MANY), None, reached)]
    for stretch in (Stretch(problem.box, reach) for reach in _REACHES):
        if min(own.stage.error for own in found) > tol / 100 and found[0].stage.residual > _ROUNDING:
            stages = grower.with_share(0.5).stages(stretch.problem(problem), stretch.guess(guess))
            found.append(Found(_best(stages, tol, _MANY / 2), stretch, reached))
    return min(found, key=lambda own: _badness(own.stage))


def _best(stages: Iterator[Stage], tol: float, enough_params: float = np.inf) -> Stage:
    """Go on until the error is well below `tol`, or the residual is down to rounding."""
    seen = []
    for stage in stages:
        seen.append(stage)
        size = stage.solution.waves.n_params
        is_moderate = np.abs(stage.solution.params).max() < _MODERATE_WEIGHT
        if stage.error < tol / 100 and (size > _FEW or (stage.error < tol / 1e4 and is_moderate)):
            return stage
        if size > enough_params or all(own.has_stalled and own.residual < _ROUNDING for own in seen[-2:]):
            break
    return min(reversed(seen), key=_badness)


def _badness(stage: Stage) -> tuple[float, float]:
    return min(stage.error, 1e-3), max(stage.residual, _ROUNDING)  # a large error is only a rough guess
