"""The jobs that the kernel in csrc/core does."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any

from .._support.validation import Array


class JobKind(IntEnum):
    """`Job::Kind` in csrc/core/plan.h, with the arrays that each gives. F counts the features."""

    PREDICT = 0
    """Outputs (R, K, m)."""
    LOSS = 1
    """For given targets, the mean squared error (R,) and its gradient (R, P)."""
    VJP = 2
    """For a given cotangent, the gradients in the parameters (R, P) and the features (R, K, F)."""
    JACOBIAN = 3
    """Outputs (R, K, m) and their derivatives in the parameters (R, K, m, P)."""
    FEATURE_GRADIENT = 4
    """The outputs' derivatives in the features (R, K, m, F)."""
    PARAM_VJP = 5
    """For a given cotangent, the gradient in the parameters (R, P) alone."""
    FISHER = 6
    """Only on the CPU: the quantum Fisher information (R, K, P, P)."""
    HESSIAN = 7
    """Only on the CPU: for given targets, the upper triangle of the loss's Hessian (R, P, P)."""
    FORWARD = 8
    """PREDICT, but the CPU keeps what it finds for a VJP or PARAM_VJP with the same arguments."""


Simulate = Callable[[JobKind, Array, Array, Any], tuple[Array, ...]]
"""From parameters (R, P), features (K, F) and whatever else a job is given, to its arrays."""
