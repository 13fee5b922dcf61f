"""What the searches for a regressor's and a classifier's model share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from tqdm import tqdm

from .._support.validation import Array
from ..engines import Engine
from .design import Design
from .evidence import Candidate, Trainer
from .likelihood import Likelihood
from .samples import Dataset, Units

SEARCH_ROWS = 4000  # a search sees a random subset, and only its winner trains on all rows
FOLDS = 5

_FURTHER_STEPS = 20
_SHUFFLED_ROWS = 500
_LARGEST_ANGLE = 1e9

Learner = Callable[[Trainer, np.random.Generator], Candidate]


@dataclass(frozen=True)
class Search:
    """One call of an estimator's `fit`."""

    design: Design
    rng: np.random.Generator
    engine: Engine
    bar: tqdm
    likelihood: ClassVar[Likelihood]

    def _effects(self, fits: Sequence[Candidate], X: Array) -> Array:
        """The share (n, m) that each input has in the change of each output when it is shuffled."""
        shuffled = self.rng.permutation(X := X[:_SHUFFLED_ROWS])
        tables = [X, *(np.where(own, shuffled, X) for own in np.eye(X.shape[1], dtype=bool))]
        outputs = np.mean([[fit.predict(table) for table in tables] for fit in fits], axis=0)
        squares = np.mean((outputs[1:] - outputs[0]) ** 2, axis=1) + 1e-30
        return np.asarray(squares / squares.sum(axis=0))

    def _further(self, fit: Candidate, samples: Dataset) -> Candidate:
        """The fit carried on to other rows, on which its evidence so far does not count."""
        start, tol = replace(fit, evidence=-np.inf, n_iter=0), 0.1 * max(1, samples.count / 10_000)
        return self._trainer(samples).train(start, _FURTHER_STEPS, tol)

    def _trainer(self, samples: Dataset) -> Trainer:
        return Trainer(samples, self.likelihood, self.engine, self.design.max_iter, self.bar.update)

    def _input_units(self, samples: Dataset) -> list[Units]:
        """Standard units, and for a user's own circuit the units that it may have been written for."""
        standard = Units.standard(samples.X, samples.weight)
        if self.design.network is None:
            return [standard]
        raw = Units(np.zeros_like(standard.offset), np.ones_like(standard.scale))
        if (table := self.design.network.program.slots).nonlinear or table.mixed:
            return [raw]
        return [standard, raw] if np.abs(samples.X).max() <= _LARGEST_ANGLE else [standard]
