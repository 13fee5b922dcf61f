"""What optimisers have in common, and the loop that drives them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..validation import Array
from .result import Restart

Mask = NDArray[np.bool_]


class Optimizer(ABC):
    """Advances R restarts together, with one evaluation of the objective a step.

    Every array attribute has one row per restart, and no row ever depends on another.
    """

    params: Array
    loss: Array

    @abstractmethod
    def step(self) -> dict[str, Mask]:
        """Try one step. Return which restarts should now stop, under each reason."""

    def keep(self, going: Mask) -> None:
        """Forget the other restarts."""
        vars(self).update({name: _rows(value, going) for name, value in vars(self).items()})


def _rows(value: Any, chosen: Mask) -> Any:
    if isinstance(value, tuple):
        return type(value)(*(_rows(part, chosen) for part in value))
    return value[chosen] if isinstance(value, np.ndarray) else value


def advance(params: Array, step: Array) -> tuple[Array, Mask]:
    """The parameters after each step, and which steps were finite. The others are not taken."""
    moved = params + step
    finite = np.asarray(np.isfinite(moved).all(axis=1))
    return (moved if finite.all() else np.where(finite[:, None], moved, params)), finite


def negligible(step: Array, params: Array) -> Mask:
    """Whether each step is down to rounding error."""
    small: Mask = np.vecdot(step, step) <= 1e-30 * np.vecdot(params, params)
    return small


def minimise(
    optimizer: Optimizer, max_iter: int, target_loss: float, report: Callable[[int, Array], None]
) -> list[Restart]:
    """Step until every restart has stopped. `report` hears of the steps spent or saved, and the losses."""
    active = list(range(len(optimizer.params)))
    histories: list[list[float]] = [[] for _ in active]
    finished: dict[int, Restart] = {}
    stops = {"diverged": ~np.isfinite(optimizer.loss)}
    for steps in range(max_iter + 1):
        for restart, loss in zip(active, optimizer.loss.tolist(), strict=True):
            histories[restart].append(loss)
        stops = {"target_loss": optimizer.loss <= target_loss, **stops}
        stopped = np.logical_or.reduce(list(stops.values())) | (steps == max_iter)
        report(len(active) * (steps > 0) + int(stopped.sum()) * (max_iter - steps), optimizer.loss)
        if stopped.any():
            for row in np.flatnonzero(stopped):
                reason = next((reason for reason, rows in stops.items() if rows[row]), "max_iter")
                history = np.array(histories[active[row]])
                finished[active[row]] = Restart(optimizer.params[row].copy(), history, reason)
            if stopped.all():
                break
            active = [restart for restart, stop in zip(active, stopped, strict=True) if not stop]
            optimizer.keep(~stopped)
        stops = optimizer.step()
    return [finished[restart] for restart in sorted(finished)]
