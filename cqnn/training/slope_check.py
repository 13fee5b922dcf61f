"""Whether a user's loss has the derivative that it claims."""

from collections.abc import Callable

import numpy as np

from .._support.validation import Array

_STEPS = np.array([-1e-3, -1e-4, 1e-4, 1e-3])  # long enough for a loss in single precision


def check_slope(values_at: Callable[[Array], Array], outputs: Array, slope: Array) -> None:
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
