"""What `fit` returns, and what it shows to a callback."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._support.validation import Array


class Settings(dict[str, Any]):
    """The arguments of `fit` that a resumed fit takes over. A pickle has `...` in place of a function."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Settings, ({name: ... if callable(value) else value for name, value in self.items()},)


class Checkpoint(NamedTuple):
    """All that a restart needs to go on: its last parameters, and what its optimiser had learned."""

    params: Array
    memory: dict[str, Array]
    settings: Settings


@dataclass(frozen=True, eq=False)
class Restart:
    """One run from one start. `fit` takes it as `init`, to go on with it alone.

    Examples
    --------
    >>> import cqnn
    >>> result = cqnn.fit(cqnn.QNN(1, 1), [[0.0], [1.0]], [0.2, 0.6], "adam", max_iter=5)
    >>> first = result.restarts[0]
    >>> first.n_iter, first.stop_reason, first.history.shape
    (5, 'max_iter', (6,))
    """

    params: Array
    """Where it ended, or with `validation` where that loss was lowest, (n_params,)."""
    history: Array
    """The loss at the start and after each iteration, (n_iter + 1,)."""
    stop_reason: str
    """Why it ended:

    - "converged", "target_loss", "max_iter" or "early_stopping": it met `tol`, `target_loss`, `max_iter` or
      `patience`.
    - "stalled": the steps of "lm" or "lbfgs" shrank to nothing on a slope, or the gradient has vanished.
    - "diverged": a step overflowed or left an angle's domain. It keeps its last finite parameters.
    - "callback" or "interrupted": the callback or Ctrl-C stopped the fit. A restart that never began is
      "interrupted", with a loss of NaN.
    """
    loss: float
    """The loss of `params` on all the training data."""
    best_iter: int
    """The iteration that gave `params`."""
    validation_loss: float | None
    """The loss of `params` on the validation data, if there was any."""
    validation_history: Array | None
    """That at the start and after each iteration, (n_iter + 1,)."""
    checkpoint: Checkpoint = field(repr=False)

    @property
    def n_iter(self) -> int:
        """The number of iterations."""
        return len(self.history) - 1

    def __repr__(self) -> str:
        return f"<Restart: {_summary(self)} ({self.stop_reason})>"


def unstarted(params: Array, settings: Settings) -> Restart:
    """A restart that has yet to be evaluated."""
    checkpoint = Checkpoint(params, {}, settings)
    return Restart(params, np.array([np.nan]), "interrupted", np.nan, 0, None, None, checkpoint)


@dataclass(frozen=True, eq=False, repr=False)
class FitResult(Restart):
    """The restart with the lowest loss, or validation loss, and all of them in the order of their starts.

    Examples
    --------
    >>> import cqnn
    >>> result = cqnn.fit(cqnn.QNN(1, 1), [[0.0], [1.0]], [0.2, 0.6], restarts=4)
    >>> result.optimizer, result.params.shape, result.losses.shape
    ('lm', (3,), (4,))
    >>> result.loss == min(restart.loss for restart in result.restarts)
    True
    """

    restarts: tuple[Restart, ...]
    optimizer: str

    @property
    def losses(self) -> Array:
        """Each restart's `loss`, (R,)."""
        return np.array([restart.loss for restart in self.restarts])

    def __repr__(self) -> str:
        reasons = Counter(restart.stop_reason for restart in self.restarts)
        return (
            f"<FitResult: {_summary(self)} of {self.optimizer}; "
            f"restarts: {', '.join(f'{count} {reason}' for reason, count in reasons.items())}>"
        )


def best_of(restarts: list[Restart], optimizer: str) -> FitResult:
    def rank(run: Restart) -> tuple[float, ...]:
        checked = np.inf if run.validation_loss is None else run.validation_loss
        return not np.isfinite(run.loss), checked, run.loss

    return FitResult(**vars(min(restarts, key=rank)), restarts=tuple(restarts), optimizer=optimizer)


def _summary(run: Restart) -> str:
    checked = "" if run.validation_loss is None else f" (validation {run.validation_loss:.3g})"
    return f"loss {run.loss:.3g}{checked} after {run.n_iter} iterations"


@dataclass(frozen=True, eq=False)
class Progress:
    """What a callback sees after an iteration: the leader among the restarts that took it.

    Restarts run in groups if they do not fit in memory together, or differ in their frozen parameters. The
    iterations then count anew for each group.

    Examples
    --------
    >>> import cqnn
    >>> seen = []
    >>> result = cqnn.fit(cqnn.QNN(1, 1), [[0.0], [1.0]], [0.2, 0.6], max_iter=3, callback=seen.append)
    >>> [progress.iteration for progress in seen], seen[-1].loss == result.loss
    ([1, 2, 3], True)
    """

    iteration: int
    """Counted from 1, and on through resumed fits."""
    restart: int
    """The leader's place in the result's `restarts`."""
    params: Array
    """A copy of its parameters, (n_params,)."""
    loss: float
    validation_loss: float | None
    losses: dict[int, float]
    """The loss of each restart that took the iteration, by its place."""
