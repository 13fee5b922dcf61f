"""From raw samples to a solution: units, outputs, outliers, and rows beyond those that selection sees."""

from dataclasses import dataclass, replace

import numpy as np

from ..engines import Engine
from . import outliers, tails
from .design import Design
from .evidence import Candidate, Trainer
from .samples import Dataset, Units, far_rows
from .selection import select
from .solution import Regression, Solution

_SELECTION_ROWS = 4000  # selection sees a random subset, and only its winner trains on all rows
_STEPS_ON_ALL_ROWS = 20
_TRIMMING_ROUNDS = 3
_LARGEST_ANGLE = 1e9


@dataclass(frozen=True)
class Search:
    """One call of `QNNRegressor.fit`."""

    design: Design
    rng: np.random.Generator
    engine: Engine
    output_axis: bool

    def solve(self, samples: Dataset) -> Regression:
        """The likeliest fit to raw samples."""
        network = self.design.network
        together = not self.output_axis or (network is not None and network.output_shape)
        groups = [samples.y] if together else [column[:, None] for column in samples.y.T]
        results = []
        for inputs in self._input_units(samples):
            X = inputs.of(samples.X)
            parts, evidences = zip(*(self._solve(replace(samples, X=X, y=y)) for y in groups), strict=True)
            results.append((sum(evidences), parts, inputs))
        _, parts, inputs = max(results, key=lambda result: result[0])
        return Regression(parts[0] if together else Solution.joined(parts), inputs)

    def resume(self, solution: Solution, samples: Dataset) -> Solution:
        """Go on from a solution, on samples whose inputs are already in its units."""
        candidate, units = solution.resumed()
        if self.design.robust:
            samples = outliers.removed(candidate, units, samples)
        return self._finish(candidate, units, samples, self.design.max_iter)[0]

    def _input_units(self, samples: Dataset) -> list[Units]:
        """Standard units, and for a user's own circuit the units that it may have been written for."""
        standard = Units.standard(samples.X, samples.weight)
        if self.design.network is None:
            return [standard]
        raw = Units(np.zeros_like(standard.offset), np.ones_like(standard.scale))
        if (table := self.design.network.program.slots).nonlinear or table.mixed:
            return [raw]
        return [standard, raw] if np.abs(samples.X).max() <= _LARGEST_ANGLE else [standard]

    def _solve(self, samples: Dataset) -> tuple[Solution, float]:
        """The solution for one group of outputs, and its evidence."""
        subset = samples.at_most(_SELECTION_ROWS, self.rng)
        best, units = self._select(subset)
        if self.design.robust and (trimmed := self._trimmed(best, units, subset)):
            best, units = trimmed
            samples = outliers.removed(best, units, samples)
        if len(samples.X) > _SELECTION_ROWS:
            if self.design.robust:
                samples = outliers.like_those_seen(best, units, samples, subset)
            return self._finish(replace(best, n_iter=0), units, samples, _STEPS_ON_ALL_ROWS)
        if guesses := tails.anchors(best, self._trainer(samples, units)):
            samples = samples.plus(replace(guesses, y=units.offset + units.scale * guesses.y))
            best = select(self.design, self._trainer(samples, units), self.rng)
        return self._finish(best, units, samples, self.design.max_iter)

    def _select(self, samples: Dataset) -> tuple[Candidate, Units]:
        units = Units.standard(samples.y, samples.weight)
        return select(self.design, self._trainer(samples, units), self.rng), units

    def _trimmed(self, best: Candidate, units: Units, samples: Dataset) -> tuple[Candidate, Units] | None:
        """A new choice without the gross outliers, unless there are none or it predicts clearly worse."""
        errors = first_errors = outliers.errors(best, units, samples)
        kept = np.ones(len(errors), bool)
        for _ in range(_TRIMMING_ROUNDS):
            trusted = outliers.trusted(errors, samples.y)
            if kept.all():  # the first choice may have bent itself to a huge outlier
                trusted &= ~far_rows(samples.y)
            if trusted.all() or np.array_equal(trusted, kept):
                break
            kept = trusted
            best, units = self._select(samples.where(kept))
            errors = outliers.errors(best, units, samples)
        return None if kept.all() or outliers.clearly_worse(errors, first_errors) else (best, units)

    def _finish(self, best: Candidate, units: Units, samples: Dataset, until: int) -> tuple[Solution, float]:
        trainer = self._trainer(samples, units)
        # At least one step, since the evidence so far may be for other rows.
        start = replace(best, evidence=-np.inf, n_iter=min(best.n_iter, self.design.max_iter - 1))
        final = trainer.train(start, until, tol=0.01 * max(1, samples.count / 1000))
        return Solution.of(final, trainer, units), final.evidence

    def _trainer(self, samples: Dataset, units: Units) -> Trainer:
        return Trainer(replace(samples, y=units.of(samples.y)), self.engine, self.design.max_iter)
