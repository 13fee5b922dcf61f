"""The one loop that drives every optimiser."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from .._support import validation as check
from .._support.validation import Array, on_host
from .objective import Objective
from .optimizer import Mask, Optimizer, select_rows
from .result import Checkpoint, Progress, Restart

OWN_ENDS = ("diverged", "converged", "stalled")
"""The reasons for which an optimiser itself gives up a restart."""


@dataclass(frozen=True)
class Rules:
    """Who watches a fit, and when it stops. `fit` explains them."""

    max_iter: int
    target_loss: float | None = None
    validation: Objective | None = None
    patience: int | None = None
    callback: Callable[[Progress], object] | None = None
    bar: tqdm | None = None

    @classmethod
    def checked(
        cls, max_iter: int, target_loss: Any, validation: Objective | None, patience: Any, callback: Any
    ) -> Self:
        if target_loss is not None:
            target_loss = check.number("target_loss", target_loss)
        if patience is not None:
            patience = check.integer("patience", patience)
            check.require(validation is not None, "patience needs validation=(X, y); got None")
        if not (callback is None or callable(callback)):
            raise TypeError(f"callback must be a function; got {type(callback).__name__}")
        return cls(max_iter, target_loss, validation, patience, callback)


class _Best(NamedTuple):
    """Where each restart's validation loss was lowest."""

    loss: Array
    iteration: NDArray[np.intp]
    params: Array

    def updated(self, loss: Array, iteration: int, params: Array) -> "_Best":
        better = loss < self.loss
        return _Best(
            np.where(better, loss, self.loss),
            np.where(better, iteration, self.iteration),
            np.where(better[:, None], params, self.params),
        )


class Loop:
    """Steps the `active` restarts together, and replaces each in `runs` when it stops.

    They have had equally many iterations, and `optimizer` is new at the `free` part of their last parameters.
    Unless someone watches, only losses and stop flags leave the engine before a restart stops.
    """

    def __init__(
        self, optimizer: Optimizer, objective: Objective, runs: list[Restart], active: list[int], free: Mask
    ) -> None:
        self.optimizer, self.objective, self.runs, self.free = optimizer, objective, runs, free
        self.active, self.steps = active, runs[active[0]].n_iter
        self.histories = {place: runs[place].history[:-1].tolist() for place in active}
        self.validations: dict[int, list[float]] = {}
        self.best: _Best | None = None
        self.finished: set[int] = set()
        self.remeasures = optimizer.estimates

    def run(self, rules: Rules) -> bool:
        """Step until every restart has stopped. Return whether the callback stopped them."""
        first, last, stops = self.steps, self.steps + rules.max_iter, self._resume(rules.validation)
        optimizer, histories = self.optimizer, self.histories
        is_watched = any(value is not None for name, value in vars(rules).items() if name != "max_iter")
        whole = None
        try:
            while True:
                losses = on_host(optimizer.loss).tolist()
                for row, place in enumerate(self.active):
                    histories[place].append(losses[row])
                if rules.validation is not None:
                    self._validate(rules.validation)
                # Steps replace arrays and never change them, so this stays whole wherever Ctrl-C falls.
                whole = vars(optimizer).copy(), self.active, self.steps, self.best
                if is_watched:
                    stops = self._watch(rules, losses, stops, self.steps > first)
                if self.steps == last:
                    stops["max_iter"] = np.ones(len(losses), bool)
                if stops and (count := self._stop(stops)):
                    if rules.bar is not None:
                        rules.bar.update(count * (last - self.steps))  # the steps that were saved
                    if not self.active:
                        return "callback" in stops
                stops = optimizer.step()
                self.steps += 1
        except KeyboardInterrupt:
            if whole:
                state, self.active, self.steps, self.best = whole
                vars(optimizer).update(state)
                self.remeasures = False  # a device would take minutes, and be paid for them
                rows = [row for row, place in enumerate(self.active) if place not in self.finished]
                self._finish(dict.fromkeys(rows, "interrupted"))
            raise

    def _resume(self, validation: Objective | None) -> dict[str, Mask]:
        """Take up where the restarts left off, and return those that have nothing left to do."""
        optimizer, engine = self.optimizer, self.objective.engine
        runs, losses = [self.runs[place] for place in self.active], on_host(optimizer.loss)
        # The data may be new, and then what was learned about the loss's shape is void.
        same = (losses == [run.history[-1] for run in runs]) | optimizer.estimates
        for row, run in enumerate(runs):
            if same[row] or not optimizer.is_monotone:
                for name, value in run.checkpoint.memory.items():
                    getattr(optimizer, name)[row : row + 1] = engine.resident(value[None])
        if validation is not None:
            self.remeasures |= self.steps > 0 and not same.all()
            params = np.array([run.params[self.free] for run in runs])
            lowest = on_host(validation.value(engine.resident(params))) if self.steps else np.nan * losses
            lowest[np.isnan(lowest)] = np.inf
            self.best = _Best(lowest, np.array([run.best_iter for run in runs]), params)
            for place, run in zip(self.active, runs, strict=True):
                earlier = np.nan * run.history if run.validation_history is None else run.validation_history
                self.validations[place] = earlier[:-1].tolist()
        reasons = np.array([run.stop_reason for run in runs])
        stops = {why: same & (reasons == why) for why in OWN_ENDS}
        stops["diverged"] |= ~np.isfinite(losses)
        return stops

    def _validate(self, validation: Objective) -> None:
        assert self.best is not None
        losses = on_host(validation.value(self.optimizer.params))
        for place, loss in zip(self.active, losses.tolist(), strict=True):
            self.validations[place].append(loss)
        self.best = self.best.updated(losses, self.steps, on_host(self.optimizer.params))

    def _watch(
        self, rules: Rules, losses: list[float], stops: dict[str, Mask], moved: bool
    ) -> dict[str, Mask]:
        """Show this iteration to whoever watches, and add their reasons to stop."""
        if rules.bar is not None:
            rules.bar.set_postfix_str(f"loss {min(losses):.3g}", refresh=False)
            rules.bar.update(len(losses) * moved)
        if rules.target_loss is not None and (reached := np.array(losses) <= rules.target_loss).any():
            if self.optimizer.estimates:  # one batch may be lucky
                reached &= on_host(self.objective.value(self.optimizer.params)) <= rules.target_loss
            stops = {"target_loss": reached} | stops
        if rules.patience is not None and self.best is not None:
            stops["early_stopping"] = self.steps - self.best.iteration >= rules.patience
        if rules.callback is not None and moved and _asks_to_stop(rules.callback, self._progress(losses)):
            stops["callback"] = np.ones(len(losses), bool)
        return stops

    def _progress(self, losses: list[float]) -> Progress:
        checked = [self.validations[place][-1] for place in self.active] if self.validations else None
        row = int(np.argsort(checked or losses, kind="stable")[0])  # NaN comes last
        place, by_place = self.active[row], dict(zip(self.active, losses, strict=True))
        params = self._with_frozen(place, on_host(self.optimizer.params[row]))
        return Progress(self.steps, place, params, losses[row], checked[row] if checked else None, by_place)

    def _stop(self, stops: dict[str, Mask]) -> int:
        """Finish each restart that has a reason to stop, under its first one. Return how many there were."""
        reasons: dict[int, str] = {}
        for why, rows in stops.items():
            for row in on_host(rows).nonzero()[0].tolist():
                reasons.setdefault(row, why)
        if reasons:
            self._finish(reasons)
            going = np.array([row for row in range(len(self.active)) if row not in reasons], np.intp)
            self.active = [self.active[row] for row in going]
            if self.active:
                self.optimizer.keep(going)
                self.objective, self.best = self.objective.kept(going), select_rows(self.best, going)
        return len(reasons)

    def _finish(self, reasons: dict[int, str]) -> None:
        optimizer, steps, rows = self.optimizer, self.steps, np.array([*reasons], np.intp)
        last, best = on_host(optimizer.params[rows]), select_rows(self.best, rows)
        kept = best.params if best else last
        memory = {name: on_host(getattr(optimizer, name)[rows]) for name in optimizer.memory}
        if self.remeasures:
            objective = self.objective.kept(rows)
            measured = on_host(objective.value(objective.engine.resident(kept)))
        for index, (row, reason) in enumerate(reasons.items()):
            place = self.active[row]
            history, at = (
                np.array(self.histories[place][: steps + 1]),
                int(best.iteration[index] if best else steps),
            )
            loss = float(measured[index] if self.remeasures else history[at])
            if at == steps:
                history[-1] = loss
            learned = {} if reason in OWN_ENDS else {name: value[index] for name, value in memory.items()}
            settings = self.runs[place].checkpoint.settings
            self.runs[place] = Restart(
                params=self._with_frozen(place, kept[index]),
                history=history,
                stop_reason=reason,
                loss=loss,
                best_iter=at,
                validation_loss=float(best.loss[index]) if best else None,
                validation_history=np.array(self.validations[place][: steps + 1]) if best else None,
                checkpoint=Checkpoint(self._with_frozen(place, last[index]), learned, settings),
            )
            self.finished.add(place)

    def _with_frozen(self, place: int, trained: Array) -> Array:
        params = self.runs[place].checkpoint.params.copy()
        params[self.free] = trained
        return params


def _asks_to_stop(callback: Callable[[Progress], Any], progress: Progress) -> bool:
    try:
        answer = callback(progress)
    except StopIteration:
        return True
    return isinstance(answer, bool | np.bool_) and bool(answer)  # `file.write` returns a count
