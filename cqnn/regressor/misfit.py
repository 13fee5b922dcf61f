"""The residuals that the regressor minimises."""

from dataclasses import dataclass
from functools import partial

from .._support.validation import Array, on_host
from ..engines import Engine
from ..training.cores import Cores
from ..training.gauss_newton import Quadratic, quadratic
from ..training.levenberg import check_size
from ..training.optimizer import dot
from .functions import RegressionFunction


@dataclass(frozen=True)
class Misfit:
    """Half the weighted sum of squared errors. The samples stay with the engine; models come to the host."""

    function: RegressionFunction
    engine: Engine
    cores: Cores
    X: Array
    y: Array
    root_weight: Array | None

    def quadratic(self, vectors: Array) -> Quadratic:
        check_size(vectors.shape[1], self.y.size)
        linearise = partial(self._linearised, self.engine.resident(vectors))
        shape = len(self.y), self.y.shape[1], vectors.shape[1]
        return Quadratic._make(
            map(on_host, quadratic(linearise, shape, self.engine.batch_entries, self.cores))
        )

    def _linearised(self, vectors: Array, part: slice) -> tuple[Array, Array, Array]:
        outputs, jacobian = self.function.jacobians(vectors, self.X[part], self.engine)
        errors = outputs - self.y[part]
        if self.root_weight is not None:
            errors *= self.root_weight[part]
            jacobian *= self.root_weight[part, None]
        residuals = errors.reshape(len(vectors), -1)
        return dot(residuals, residuals) / 2, jacobian.reshape(*residuals.shape, -1), residuals
