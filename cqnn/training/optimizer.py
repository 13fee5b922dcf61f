"""What optimisers have in common, and the loop that drives them."""

from abc import ABC, abstractmethod
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from .._support.validation import Array, on_host
from .objective import Objective
from .result import Restart

Mask = NDArray[np.bool_]


class Optimizer(ABC):
    """Advances R restarts together, with one evaluation of the objective a step.

    Every array attribute has one row per restart, and no row ever depends on another. The arrays are the
    engine's, so an optimiser uses only what NumPy and CuPy both have.
    """

    params: Array
    loss: Array

    @abstractmethod
    def step(self) -> dict[str, Mask]:
        """Try one step. Return which restarts should now stop, under each reason."""

    def keep(self, going: NDArray[np.intp]) -> None:
        """Forget the other restarts."""
        vars(self).update({name: select_rows(value, going) for name, value in vars(self).items()})


def select_rows(value: Any, going: NDArray[np.intp] | int) -> Any:
    """These restarts' part of an array, an objective or a named tuple."""
    if isinstance(value, Objective):
        return value.kept(going)
    if isinstance(value, tuple):
        return type(value)(*(select_rows(part, going) for part in value))
    return value[going] if hasattr(value, "shape") else value


def dot(a: Array, b: Array) -> Array:
    """Each restart's inner product. CuPy has no `vecdot`."""
    products: Array = (a * b).sum(axis=1)
    return products


def diagonals(matrices: Array) -> Array:
    """A writable view of the diagonals of C-ordered matrices (R, N, N)."""
    return matrices.reshape(len(matrices), -1)[:, :: matrices.shape[1] + 1]


def advance(params: Array, step: Array) -> tuple[Array, Mask]:
    """The parameters after each step, and which steps were finite. The others are not taken."""
    moved = params + step
    finite = np.isfinite(dot(moved, moved))
    return chosen(finite, moved, params), finite


def chosen(rows: Mask, new: Array, old: Array) -> Array:
    """`new` for these restarts and `old` for the others."""
    if isinstance(rows, np.ndarray) and np.count_nonzero(rows) == len(rows):  # a GPU would have to wait
        return new
    return np.where(rows if new.ndim == 1 else rows[:, None], new, old)


class Trial(NamedTuple):
    """Each restart's move from `params`, with the fall in its loss and the fall that was expected."""

    params: Array
    loss: Array
    move: Array
    finite: Mask
    gain: Array
    expected: Array
    gradients: tuple[Array, Array]


def endings(trial: Trial, tol: float) -> dict[str, Mask]:
    """The restarts whose move overflows, no longer changes the loss, or is down to rounding error.

    Rejections shrink a move away from a minimum too. Such a restart has stalled: its loss is noisy or not
    finite nearby, or the `gradients` at the two ends of the move show that it could still fall.
    """
    params, loss, move, finite, gain, expected, gradients = trial
    flat = np.maximum(np.abs(gain), expected) <= tol * np.abs(loss)
    ended = flat | (dot(move, move) <= 1e-30 * dot(params, params))
    if isinstance(ended, np.ndarray) and not ended.any():  # a GPU would have to wait
        return {"diverged": ~finite}
    before, after = (dot(gradient, move) for gradient in gradients)
    # The fall to the bottom of a parabola along the move, looking no further than about one radian.
    fall = before**2 / (2 * np.abs(after - before) + np.abs(before) * np.sqrt(dot(move, move)) + 1e-300)
    doubt = np.minimum(np.maximum(np.abs(gain), fall), np.abs(loss))
    settled = doubt <= max(tol**0.5, 1e-5) * np.abs(loss) + 1e-10
    return {"diverged": ~finite, "converged": ended & settled, "stalled": ended & ~settled}


def minimise(optimizer: Optimizer, max_iter: int, target_loss: float, bar: tqdm | None) -> list[Restart]:
    """Step until every restart has stopped. Only losses and stop flags leave the engine before then."""
    active = list(range(len(optimizer.params)))
    histories: list[list[float]] = [[] for _ in active]
    finished: dict[int, Restart] = {}
    stops = {"diverged": ~np.isfinite(optimizer.loss)}
    for steps in range(max_iter + 1):
        losses = on_host(optimizer.loss)
        for restart, loss in zip(active, losses.tolist(), strict=True):
            histories[restart].append(loss)
        stops = {"target_loss": losses <= target_loss} | {why: on_host(rows) for why, rows in stops.items()}
        stopped = reduce(or_, stops.values()) if steps < max_iter else np.ones(len(active), bool)
        n_stopped = int(np.count_nonzero(stopped))
        if bar is not None:
            bar.set_postfix_str(f"loss {losses.min():.3g}", refresh=False)
            bar.update(len(active) * (steps > 0) + n_stopped * (max_iter - steps))  # steps spent, or saved
        if n_stopped:
            ended = np.flatnonzero(stopped)
            for row, params in zip(ended, on_host(optimizer.params[ended]), strict=True):
                reason = next((reason for reason, rows in stops.items() if rows[row]), "max_iter")
                finished[active[row]] = Restart(params, np.array(histories[active[row]]), reason)
            if n_stopped == len(active):
                break
            active = [restart for restart, stop in zip(active, stopped, strict=True) if not stop]
            optimizer.keep(np.flatnonzero(~stopped))
        stops = optimizer.step()
    return [finished[restart] for restart in sorted(finished)]
