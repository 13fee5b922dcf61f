"""Losses, each a function of the outputs F and the targets y."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.lazy import scipy
from .._support.validation import Array
from .user_loss import LossFunction, UserLoss

PointLosses = tuple[Array, Array, Array | float]
"""Each output's loss, its slope in F, and the curvature of the parabola that stands in for it."""


class Loss(ABC):
    """The mean over samples and readouts of a convex function of each output."""

    @abstractmethod
    def pointwise(self, outputs: Array, y: Array) -> PointLosses:
        """For outputs (R, K, m) and y (K, m), arrays shaped like the outputs."""

    def targets(self, name: str, y: ArrayLike, shape: tuple[int, ...], on_device: bool) -> Array:
        """The user's targets for outputs of this shape, checked and in the form that `pointwise` takes."""
        return check.shaped_array(name, y, shape, on_device)

    def mean(self, outputs: Array, y: Array, weights: Array | None) -> tuple[Array, Array]:
        """The loss (R,) and its derivative in the outputs (R, K, m), for weights (K, 1) with a mean of 1."""
        value, slope, _ = self.pointwise(outputs, y)
        if weights is not None:
            value, slope = value * weights, slope * weights
        return value.mean(axis=(1, 2)), slope / outputs[0].size

    def decoupled(self, outputs: Array, jacobian: Array) -> Array:
        """The Jacobian (R, K, m, P) of the quantities in which `pointwise` gives the curvature."""
        return jacobian


class Squared(Loss):
    """(F − y)², the paper's Eq. 5."""

    def pointwise(self, outputs: Array, y: Array) -> PointLosses:
        error = outputs - y
        return error * error, 2 * error, 2.0


@dataclass(frozen=True)
class Huber(Loss):
    """(F − y)²/2 for errors up to `delta`, and delta·(|F − y| − delta/2) beyond.

    Examples
    --------
    >>> import cqnn
    >>> net, X, y = cqnn.QNN(1, 1), [[0.0]] * 5, [0.1, 0.1, 0.1, 0.1, 9.0]
    >>> result = cqnn.fit(net, X, y, loss=cqnn.training.Huber(delta=0.04))
    >>> net.predict(result.params, [[0.0]]).round(3)  # the outlier moves it by only delta/4
    array([0.11])
    """

    delta: float = 1.0

    def __post_init__(self) -> None:
        if check.number("delta", self.delta) <= 0:
            raise ValueError(f"delta must be positive; got {self.delta}")

    def pointwise(self, outputs: Array, y: Array) -> PointLosses:
        """The loss of each output (R, K, m), for y (K, m).

        Returns
        -------
        value, slope, curvature : ndarray (R, K, m)
            The curvature is that of the parabola which stands in for the loss.
        """
        error = outputs - y
        slope = np.clip(error, -self.delta, self.delta)
        return slope * (error - slope / 2), slope, self.delta / np.maximum(np.abs(error), self.delta)


class Logistic(Loss):
    """The cross-entropy of two classes, with F as the log-odds of class 1."""

    def targets(self, name: str, y: ArrayLike, shape: tuple[int, ...], on_device: bool) -> Array:
        y = super().targets(name, y, shape, on_device)
        if np.all(np.abs(y) == 1):
            return (y + 1) / 2
        if y.min() < 0 or y.max() > 1:
            raise ValueError(
                f"{name} must hold labels 0 and 1, labels -1 and 1, or probabilities for loss='logistic'; "
                f"got values from {y.min()} to {y.max()}"
            )
        return y

    def pointwise(self, outputs: Array, y: Array) -> PointLosses:
        chance = scipy.special.expit(outputs)
        value = y * np.logaddexp(0, -outputs) + (1 - y) * np.logaddexp(0, outputs)
        return value, chance - y, np.maximum(chance * (1 - chance), 1e-8)


class Softmax(Loss):
    """The cross-entropy of m classes, with the outputs as their logits. It is a mean over samples alone."""

    def targets(self, name: str, y: ArrayLike, shape: tuple[int, ...], on_device: bool) -> Array:
        if len(shape) < 2 or shape[1] < 2:
            raise ValueError(
                "loss='softmax' needs a list of readouts, one for each class; for one, use 'logistic'"
            )
        y = check.finite_array(name, y)
        if y.shape not in (shape[:1], shape):
            raise ValueError(
                f"{name} must have shape {shape[:1]} or {shape} for loss='softmax'; got {y.shape}"
            )
        chances = (y[:, None] == np.arange(shape[1])).astype(float) if y.ndim == 1 else y
        totals = chances.sum(axis=1)
        if (wrong := (np.abs(totals - 1) > 1e-6) | (chances < 0).any(axis=1)).any():
            raise ValueError(
                f"{name} must hold labels from 0 to {shape[1] - 1}, or rows of probabilities, for "
                f"loss='softmax'; got {y[wrong][0]}"
            )
        normalised: Array = chances / totals[:, None]
        return normalised

    def pointwise(self, outputs: Array, y: Array) -> PointLosses:
        logs, m = _log_softmax(outputs), outputs.shape[-1]
        chances = np.exp(logs)
        return -m * y * logs, m * (chances - y), m * np.maximum(chances, 1e-8)

    def decoupled(self, outputs: Array, jacobian: Array) -> Array:
        """That of the log-probabilities. Their variance under p is the curvature diag(p) − ppᵀ."""
        jacobian -= np.exp(_log_softmax(outputs))[..., None, :] @ jacobian
        return jacobian


def _log_softmax(outputs: Array) -> Array:
    """As SciPy's, which does not take CuPy's arrays."""
    shifted = outputs - outputs.max(axis=-1, keepdims=True)
    logs: Array = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return logs


_NAMED = {"squared": Squared(), "huber": Huber(), "logistic": Logistic(), "softmax": Softmax()}


def resolve_loss(loss: str | Loss | LossFunction) -> Loss | UserLoss:
    """The loss that the `loss=` argument stands for."""
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, type):
        raise TypeError(f"loss must be a name, a function or an instance; got the class {loss.__name__}")
    return UserLoss(loss) if callable(loss) else _NAMED[check.option("loss", loss, _NAMED)]
