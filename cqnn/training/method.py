"""An optimiser with its checked settings."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._support import validation as check
from .._support.validation import Array
from ..engines import Engine
from .descent import SPSA, Adam, GradientDescent, NaturalGradient, Schedule
from .draws import Draws
from .gauss_newton import held_entries
from .lbfgs import LBFGS, MEMORY
from .levenberg import LevenbergMarquardt
from .loop import Loop, Rules
from .objective import Objective
from .optimizer import Mask, Optimizer
from .result import Restart, Settings, unstarted

OPTIMIZERS: dict[str, Callable[..., Optimizer]] = {
    "lm": LevenbergMarquardt,
    "lbfgs": LBFGS,
    "adam": Adam,
    "gd": GradientDescent,
    "spsa": SPSA,
    "qng": NaturalGradient,
}
DESCENTS = ("adam", "gd", "spsa", "qng")
TOL = 1e-10
_LEARNING_RATE = 0.02


def _spsa_rate(step: int) -> float:
    """This and the perturbation fall with Spall's exponents (IEEE Trans. Aerosp. Electron. Syst. 34, 817)."""
    return float(0.04 / (1 + step / 50) ** 0.602)


def _spsa_perturbation(step: int) -> float:
    return float(0.05 / (1 + step) ** 0.101)


class Method:
    """How every restart is trained. `fit` explains the settings."""

    def __init__(
        self,
        optimizer: str,
        max_iter: int | None,
        learning_rate: float | Schedule | None,
        tol: float = TOL,
        perturbation: float | Schedule | None = None,
        batch_size: int | None = None,
        seed: int = 0,
    ) -> None:
        self.optimizer, self.tol = optimizer, check.number("tol", tol)
        check.require(self.tol >= 0, f"tol must not be negative; got {tol}")
        usual = 200 if optimizer == "lm" else 1000
        self.max_iter = usual if max_iter is None else check.integer("max_iter", max_iter, minimum=0)
        for name, value in (("learning_rate", learning_rate), ("batch_size", batch_size)):
            if value is not None and optimizer not in DESCENTS:
                raise ValueError(f"{name} needs optimizer 'adam', 'gd', 'spsa' or 'qng'; got {optimizer!r}")
        if perturbation is not None and optimizer != "spsa":
            raise ValueError(f"perturbation needs optimizer 'spsa'; got {optimizer!r}")
        self.rows, self.seed = batch_size, seed
        default = _spsa_rate if optimizer == "spsa" else partial(_constant, _LEARNING_RATE)
        self.schedules = {"rate": _schedule("learning_rate", learning_rate, default, may_reach_zero=True)}
        if optimizer == "spsa":
            self.schedules["perturbation"] = _schedule("perturbation", perturbation, _spsa_perturbation)

    def batch_size(self, engine: Engine, n_params: int, n_outputs: int, other_entries: int = 0) -> int:
        """The restarts that fit on the engine at once, if each also holds some other numbers."""
        if self.optimizer == "lm":
            entries = held_entries(n_params, n_outputs, engine.batch_entries)
        else:
            entries = n_params * (n_params if self.optimizer == "qng" else MEMORY) + n_outputs
        return max(1, engine.batch_entries // (entries + other_entries))

    @np.errstate(all="ignore")  # A restart that overflows says so in its stop reason.
    def advance(
        self, objective: Objective, runs: list[Restart], batch: list[int], free: Mask, rules: Rules
    ) -> bool:
        """Train a batch of the runs together, in place. Return whether the callback stopped them."""
        if self.optimizer == "qng":
            objective.program.require_plain("optimizer='qng'")
        starts = objective.engine.resident(np.array([runs[place].checkpoint.params[free] for place in batch]))
        options: dict[str, Any] = {}
        if self.optimizer in DESCENTS:
            draws = Draws(self.seed, self.rows if self.rows and self.rows < len(objective.X) else None)
            options = self.schedules | {"draws": draws, "steps": runs[batch[0]].n_iter}
        optimizer = OPTIMIZERS[self.optimizer](objective, starts, self.tol, **options)
        return Loop(optimizer, objective, runs, batch, free).run(rules)

    def run(self, objective: Objective, starts: Array) -> list[Restart]:
        """Train the starts (R, P) together, with nobody watching."""
        runs = [unstarted(start, Settings()) for start in starts]
        self.advance(
            objective, runs, [*range(len(runs))], np.ones(starts.shape[1], bool), Rules(self.max_iter)
        )
        return runs


def _schedule(
    name: str, given: float | Schedule | None, default: Schedule, may_reach_zero: bool = False
) -> Schedule:
    if given is None:
        return default
    if callable(given):
        return partial(_checked, name, given, may_reach_zero)
    value = check.number(name, given)
    check.require(value > 0, f"{name} must be positive; got {given}")
    return partial(_constant, value)


def _constant(value: float, step: int) -> float:
    return value


def _checked(name: str, schedule: Schedule, may_reach_zero: bool, step: int) -> float:
    value = check.number(f"{name}({step})", schedule(step))
    if value < 0 or not (value or may_reach_zero):
        raise ValueError(f"{name} must be positive; got {value} at step {step}")
    return value
