"""An optimiser with its checked settings."""

from collections.abc import Callable

import numpy as np
from tqdm import tqdm

from .._support import validation as check
from .._support.validation import Array
from ..engines import Engine
from .descent import Adam, GradientDescent
from .gauss_newton import held_entries
from .lbfgs import LBFGS, MEMORY
from .levenberg import LevenbergMarquardt
from .objective import Objective
from .optimizer import Optimizer, minimise
from .result import Restart

OPTIMIZERS: dict[str, Callable[..., Optimizer]] = {
    "lm": LevenbergMarquardt,
    "lbfgs": LBFGS,
    "adam": Adam,
    "gd": GradientDescent,
}
TOL = 1e-10
_LEARNING_RATE = 0.02


class Method:
    """How every restart is trained. `fit` explains the settings."""

    def __init__(
        self,
        optimizer: str,
        max_iter: int | None,
        learning_rate: float | None,
        tol: float = TOL,
        target_loss: float | None = None,
    ) -> None:
        self.optimizer, self.settings = optimizer, {"tol": check.number("tol", tol)}
        check.require(self.settings["tol"] >= 0, f"tol must not be negative; got {tol}")
        if optimizer in ("adam", "gd"):
            rate = _LEARNING_RATE if learning_rate is None else check.number("learning_rate", learning_rate)
            check.require(rate > 0, f"learning_rate must be positive; got {learning_rate}")
            self.settings["learning_rate"] = rate
        elif learning_rate is not None:
            raise ValueError(f"learning_rate needs optimizer 'adam' or 'gd'; got {optimizer!r}")
        usual = 200 if optimizer == "lm" else 1000
        self.max_iter = usual if max_iter is None else check.integer("max_iter", max_iter, minimum=0)
        self.target_loss = -np.inf if target_loss is None else check.number("target_loss", target_loss)

    def batch_size(self, engine: Engine, n_params: int, n_outputs: int, other_entries: int = 0) -> int:
        """The restarts that fit on the engine at once, if each also holds some other numbers."""
        if self.optimizer == "lm":
            entries = held_entries(n_params, n_outputs, engine.batch_entries)
        else:
            entries = n_params * MEMORY + n_outputs
        return max(1, engine.batch_entries // (entries + other_entries))

    @np.errstate(all="ignore")  # A restart that overflows says so in its stop reason.
    def run(self, objective: Objective, starts: Array, bar: tqdm | None = None) -> list[Restart]:
        """Train the starts (R, P) together."""
        optimizer = OPTIMIZERS[self.optimizer](objective, objective.engine.resident(starts), **self.settings)
        return minimise(optimizer, self.max_iter, self.target_loss, bar)
