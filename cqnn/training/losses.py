"""Losses, each a function of the outputs F and the targets y."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from .._support import validation as check
from .._support.validation import Array, on_host
from .slope_check import check_slope

LossFunction = Callable[[Array, Array], tuple[ArrayLike, ArrayLike]]
PointLosses = tuple[Array, Array, Array | float]
"""Each output's loss, its slope in F, and the curvature of the parabola that stands in for it."""
_CHECK_EVERY = 20  # iterations; a stall takes longer than this to stop a restart


class Loss(ABC):
    """The mean over samples and readouts of a convex function of each output."""

    @abstractmethod
    def pointwise(self, outputs: Array, y: Array) -> PointLosses:
        """For outputs (R, K, m) and y (K, m), arrays shaped like the outputs."""

    def targets(self, y: Array) -> Array:
        """The user's targets in the form that `pointwise` takes."""
        return y

    def mean(self, outputs: Array, y: Array) -> tuple[Array, Array]:
        """The loss (R,) and its derivative in the outputs (R, K, m)."""
        value, slope, _ = self.pointwise(outputs, y)
        return value.mean(axis=(1, 2)), slope / y.size


class Squared(Loss):
    """(F − y)², the paper's Eq. 5."""

    def pointwise(self, outputs: Array, y: Array) -> PointLosses:
        error = outputs - y
        return error * error, 2 * error, 2.0


@dataclass(frozen=True)
class Huber(Loss):
    """(F − y)²/2 for errors up to `delta`, and delta·(|F − y| − delta/2) beyond."""

    delta: float = 1.0

    def __post_init__(self) -> None:
        if check.number("delta", self.delta) <= 0:
            raise ValueError(f"delta must be positive; got {self.delta}")

    def pointwise(self, outputs: Array, y: Array) -> PointLosses:
        error = outputs - y
        slope = np.clip(error, -self.delta, self.delta)
        return slope * (error - slope / 2), slope, self.delta / np.maximum(np.abs(error), self.delta)


class Logistic(Loss):
    """The cross-entropy of two classes, with F as the log-odds of class 1."""

    def targets(self, y: Array) -> Array:
        if np.all(np.abs(y) == 1):
            return (y + 1) / 2
        if y.min() < 0 or y.max() > 1:
            raise ValueError(
                "y must hold labels 0 and 1, labels -1 and 1, or probabilities for loss='logistic'; "
                f"got values from {y.min()} to {y.max()}"
            )
        return y

    def pointwise(self, outputs: Array, y: Array) -> PointLosses:
        chance = expit(outputs)
        value = y * np.logaddexp(0, -outputs) + (1 - y) * np.logaddexp(0, outputs)
        return value, chance - y, np.maximum(chance * (1 - chance), 1e-8)


@dataclass(frozen=True)
class UserLoss:
    """A user's function, which sees one restart's outputs and a copy of y, in NumPy and in y's own shape."""

    function: LossFunction
    shape: tuple[int, ...]
    _calls: Iterator[int] = field(default_factory=count, compare=False)

    def targets(self, y: Array) -> Array:
        return y

    def mean(self, outputs: Array, y: Array) -> tuple[Array, Array]:
        restarts, y = on_host(outputs).reshape(-1, *self.shape), on_host(y).reshape(self.shape)
        values, slopes = zip(*(self._one(restart, y) for restart in restarts), strict=True)
        if next(self._calls) % _CHECK_EVERY == 0:
            for restart, slope in zip(restarts, slopes, strict=True):
                check_slope(lambda nearby: self._one(nearby, y)[0], restart, slope)
        return np.array([value.mean() for value in values]), np.reshape(slopes, outputs.shape)

    def _one(self, outputs: Array, y: Array) -> tuple[Array, Array]:
        result: Any = self.function(outputs.copy(), y.copy())
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(f"loss must return (value, derivative in F); got {type(result).__name__}")
        value, slope = (np.array(part, float) for part in result)
        if value.shape not in ((), self.shape) or slope.shape != self.shape:
            raise ValueError(
                f"loss must return a value of shape () or {self.shape} and a derivative of shape "
                f"{self.shape}; got {value.shape} and {slope.shape}"
            )
        return value, slope / value.size


_NAMED = {"squared": Squared(), "huber": Huber(), "logistic": Logistic()}


def resolve_loss(loss: str | Loss | LossFunction, shape: tuple[int, ...]) -> Loss | UserLoss:
    """The loss that the `loss=` argument stands for, on targets of this shape."""
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, type):
        raise TypeError(f"loss must be a name, a function or an instance; got the class {loss.__name__}")
    return UserLoss(loss, shape) if callable(loss) else _NAMED[check.option("loss", loss, _NAMED)]
