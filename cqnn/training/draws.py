"""A fit's random choices. Each depends only on the seed and the step, so a resumed fit meets the same."""

import numpy as np

from .._support.validation import Array
from .objective import Objective

_SHUFFLES, _SIGNS = range(2)


class Draws:
    """All restarts share them, so none depends on which others run beside it."""

    def __init__(self, seed: int, batch_size: int | None) -> None:
        self.seed, self.batch_size = seed, batch_size
        self._epoch, self._order = -1, np.arange(0)

    def batch(self, objective: Objective, step: int) -> Objective:
        """The objective on this step's rows. Each epoch takes every row once, in a new order."""
        if (size := self.batch_size) is None:
            return objective
        epoch, place = divmod(step, -(-len(objective.X) // size))
        if epoch != self._epoch:
            self._epoch, self._order = epoch, self._rng(_SHUFFLES, epoch).permutation(len(objective.X))
        return objective.on_samples(self._order[place * size : (place + 1) * size])

    def signs(self, step: int, size: int) -> Array:
        return np.where(self._rng(_SIGNS, step).random(size) < 0.5, -1.0, 1.0)

    def _rng(self, purpose: int, count: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(purpose, count)))
