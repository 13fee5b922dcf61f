"""What optimisers have in common."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._support.validation import Array
from .objective import Objective

Mask = NDArray[np.bool_]


class Optimizer(ABC):
    """Advances R restarts together, with one evaluation of the objective a step.

    Every array attribute has one row per restart, and no row ever depends on another. The arrays are the
    engine's, so an optimiser uses only what NumPy and CuPy both have. A step replaces the arrays that are
    named here, and does not change them.
    """

    params: Array
    loss: Array
    memory: ClassVar[tuple[str, ...]] = ()
    """The arrays that a resumed restart takes over. The rest is found again from its parameters."""
    is_monotone: ClassVar[bool] = True
    """Whether it rejects steps that raise the loss, and so needs the same loss at every step."""
    estimates = False
    """Whether `loss` and the gradient are only estimates, as on a batch."""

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
    settled &= dot(gradients[0], gradients[0]) >= 1e-60 * loss**2  # far below rounding lies a barren plateau
    return {"diverged": ~finite, "converged": ended & settled, "stalled": ended & ~settled}
