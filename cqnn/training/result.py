"""What `fit` returns."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from .._support.validation import Array


@dataclass(frozen=True, eq=False)
class Restart:
    """One run from one start.

    Examples
    --------
    >>> import cqnn
    >>> result = cqnn.fit(cqnn.QNN(1, 1), [[0.0], [1.0]], [0.2, 0.6], "adam", max_iter=5)
    >>> first = result.restarts[0]
    >>> first.n_iter, first.stop_reason, first.history.shape
    (5, 'max_iter', (6,))
    """

    params: Array
    """Where it ended, (n_params,)."""
    history: Array
    """The loss at the start and after each iteration, (n_iter + 1,)."""
    stop_reason: str
    """One of "converged", "stalled", "target_loss", "max_iter" and "diverged"."""

    @property
    def loss(self) -> float:
        return float(self.history[-1])

    @property
    def n_iter(self) -> int:
        return len(self.history) - 1

    def __repr__(self) -> str:
        return f"<Restart: loss {self.loss:.3g} after {self.n_iter} iterations ({self.stop_reason})>"


@dataclass(frozen=True, eq=False, repr=False)
class FitResult(Restart):
    """The restart with the lowest loss, and all of them in the order of their starts.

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
        """Each restart's final loss, (R,)."""
        return np.array([restart.loss for restart in self.restarts])

    def __repr__(self) -> str:
        reasons = Counter(restart.stop_reason for restart in self.restarts)
        return (
            f"<FitResult: loss {self.loss:.3g} after {self.n_iter} iterations of {self.optimizer}; "
            f"restarts: {', '.join(f'{count} {reason}' for reason, count in reasons.items())}>"
        )
