"""Every pass over the samples that training makes, for several starts at once."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from .._support.validation import Array, on_host
from ..engines import Engine
from ..training.cores import Cores
from ..training.gauss_newton import held_entries, tall
from ..training.levenberg import check_size
from ..training.optimizer import dot
from .posterior import Tall, Wide
from .samples import Samples
from .surfaces import Surface


class Misfit:
    """The weighted sum of squared errors. The samples stay with the engine, and results come to the host."""

    def __init__(self, samples: Samples, engine: Engine, cores: Cores) -> None:
        self.engine, self.cores = engine, cores
        self.X, self.y = engine.resident(samples.X), engine.resident(samples.y)
        self.root = engine.resident(np.sqrt(samples.weight)[:, None]) if samples.weighted else None

    def batch_size(self, n_unknowns: int) -> int:
        """The vectors that one call may take."""
        budget = self.engine.batch_entries
        return max(1, budget // held_entries(n_unknowns, self.y.size, budget))

    def values(self, surface: Surface, vectors: Array) -> Sequence[float]:
        """The sum at each of the vectors (R, D)."""
        outputs = surface.predictions(self.engine.resident(vectors), self.X, self.engine)
        residuals = self._residuals(outputs, slice(None))
        return list(on_host(dot(residuals, residuals)))

    def linearised(self, surface: Surface, vectors: Array) -> Sequence[Tall | Wide]:
        """The sum near each of them."""
        size = vectors.shape[1]
        check_size(size, self.y.size)
        linearise = partial(self._weighted, surface, self.engine.resident(vectors))
        if self.y.size < size:
            parts = zip(*map(on_host, linearise(slice(None))), strict=True)
            return [Wide(misfit, residuals @ rows, rows, residuals) for misfit, rows, residuals in parts]
        model = tall(linearise, (len(self.y), self.y.shape[1], size), self.engine.batch_entries, self.cores)
        return list(map(Tall, on_host(model.loss), on_host(model.gradient), on_host(model.gram)))

    def _weighted(self, surface: Surface, vectors: Array, part: slice) -> tuple[Array, Array, Array]:
        outputs, jacobian = surface.jacobians(vectors, self.X[part], self.engine)
        if self.root is not None:
            jacobian *= self.root[part, None]
        residuals = self._residuals(outputs, part)
        return dot(residuals, residuals), jacobian.reshape(*residuals.shape, -1), residuals

    def _residuals(self, outputs: Array, part: slice) -> Array:
        residuals = outputs - self.y[part]
        if self.root is not None:
            residuals *= self.root[part]
        return residuals.reshape(len(outputs), -1)
