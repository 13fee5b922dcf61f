"""Telling a tape's constants from the values that are traced or differentiated."""

import sys
from typing import Any

import numpy as np
from autograd.tracer import Box
from numpy.typing import NDArray
from scipy.sparse import issparse


class Unsupported(ValueError):
    """A tape has something that a network cannot hold."""


def known(value: Any, dtype: type = complex) -> NDArray[Any] | None:
    """The value in NumPy, unless that would lose a formula or a derivative."""
    if isinstance(value, Box):
        return None
    if (torch := sys.modules.get("torch")) and torch.is_tensor(value):
        if torch.autograd.forward_ad.unpack_dual(value).tangent is not None:
            return None
        value = value.cpu().resolve_conj()
    try:
        return np.asarray(value.toarray() if issparse(value) else value, dtype)
    except (TypeError, RuntimeError):  # as formulas, JAX's tracers and PyTorch's graphs each object
        return None


def require_constant(op: Any) -> None:
    for value in op.data:
        constant(op, value)


def constant(owner: Any, value: Any) -> NDArray[np.complex128]:
    """One of an operator's values, which must be constant."""
    if (array := known(value)) is None:
        raise Unsupported(
            f"{owner.name} must be constant, since only angles and the coefficients of observables can vary. "
            "Write it with rotations"
        )
    return array
