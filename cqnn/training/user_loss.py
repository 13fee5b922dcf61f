"""A user's function as the loss, and whether it has the derivative that it claims."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.validation import Array, on_host

LossFunction = Callable[[Array, Array], tuple[ArrayLike, ArrayLike]]

_CHECK_EVERY = 20  # iterations; a stall takes longer than this to stop a restart
_STEPS = np.array([-1e-3, -1e-4, 1e-4, 1e-3])  # long enough for a loss in single precision


class UserLoss:
    """The function sees one restart's outputs and a copy of y, in NumPy and in their own shapes."""

    def __init__(self, function: LossFunction) -> None:
        self.function, self._calls = function, count()

    def targets(self, name: str, y: ArrayLike, shape: tuple[int, ...], on_device: bool) -> Array:
        """As in `Loss`. With a list of readouts, a row of y may have any shape, and labels stay integers."""
        targets = check.finite_array(name, y)
        check.shaped_array(name, targets, (shape[0], *targets.shape[1:]) if shape[1:] else shape)
        are_labels = targets.shape != shape and np.asarray(on_host(y)).dtype.kind in "iu"
        self._output_row, self._target_row = shape[1:], targets.shape[1:]
        self._target_type = int if are_labels else float
        return targets

    def mean(self, outputs: Array, y: Array, weights: Array | None) -> tuple[Array, Array]:
        restarts = on_host(outputs).reshape(len(outputs), len(y), *self._output_row)
        y, weights = on_host(y).reshape(len(y), *self._target_row), on_host(weights)
        values, slopes = zip(*(self._one(restart, y, weights) for restart in restarts), strict=True)
        if next(self._calls) % _CHECK_EVERY == 0:
            for restart, slope in zip(restarts, slopes, strict=True):
                _check_slope(lambda nearby: self._one(nearby, y, weights)[0], restart, slope)
        return np.array([value.mean() for value in values]), np.reshape(slopes, outputs.shape)

    def _one(self, outputs: Array, y: Array, weights: Array | None) -> tuple[Array, Array]:
        result: Any = self.function(outputs.copy(), y.astype(self._target_type))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(f"loss must return (value, derivative in F); got {type(result).__name__}")
        value, slope = (np.array(part, float) for part in result)
        shapes = dict.fromkeys([(), outputs.shape[:1], outputs.shape])
        if value.shape not in shapes or slope.shape != outputs.shape:
            raise ValueError(
                f"loss must return a value of shape {' or '.join(map(str, shapes))} and a derivative of "
                f"shape {outputs.shape}; got {value.shape} and {slope.shape}"
            )
        if weights is not None:
            check.require(
                value.ndim, "loss must return a value for each sample to take weights; got one number"
            )
            value, slope = ((part.T * weights[:, 0]).T for part in (value, slope))
        return value, slope / value.size


def _check_slope(values_at: Callable[[Array], Array], outputs: Array, slope: Array) -> None:
    """Refuse `slope` as the derivative of the mean of `values_at`, if differences plainly contradict it.

    At a kink or a jump, or if the loss is random, the differences disagree with each other and prove nothing.
    """
    sizes = np.random.default_rng(0).uniform(0.5, 1, outputs.shape) * (np.abs(outputs).max() or 1)
    direction = np.copysign(sizes, slope)
    try:
        here, *nearby = (values_at(outputs + step * direction) for step in (0, *_STEPS))
    except (ValueError, ArithmeticError, AssertionError):  # a step has left the function's domain
        return
    rates = np.array([np.mean(values - here) for values in nearby]) / _STEPS
    found, spread, claimed = rates.mean(), np.ptp(rates), np.vdot(slope, direction)
    precision = np.finfo(np.float32 if np.all(here == here.astype(np.float32)) else float).eps
    rounding = 10 * precision * (np.abs(here).mean() + abs(claimed) + 1e-3) / np.abs(_STEPS).min()
    smooth = spread <= 0.1 * abs(found)
    if smooth and abs(claimed - found) > 10 * spread + 0.01 * abs(found) + rounding:
        raise ValueError(
            f"loss must return its value's derivative in F, but the derivative does not match the value: "
            f"it gives a slope of {claimed:.3g} where the value changes at a rate of {found:.3g}"
        )
