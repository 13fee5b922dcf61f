"""The ways of passing a model, and the change from a network's units to its user's."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.validation import Array
from ..model import Model, ModelLike
from ..network import QNN
from ..program.jets import Operator
from ..transfer.matrices import Complex


def last_argument(name: str, source: ModelLike, params: Any, value: Any) -> tuple[Any, Any]:
    """`params` and the argument after it, from f(net, params, value) or f(model, value)."""
    if value is None and not isinstance(source, QNN):
        params, value = None, params
    if value is None:
        raise TypeError(f"{name} must be given, after a network and its params or after a model; got None")
    return params, value


def in_user_units(model: Model, frequencies: Array, coefficients: Complex) -> tuple[Array, Complex]:
    """Terms (..., n) and (..., m) of the network's series as terms of the model's, without its offset."""
    if operators := model.net.program.operators:
        coefficients = coefficients * np.stack([_symbol(operator, frequencies) for operator in operators], -1)
    frequencies = model.unscaled_slopes(frequencies)
    if model.input_offset.any():
        coefficients = coefficients * np.exp(-1j * (frequencies @ model.input_offset))[..., None]
    return frequencies, coefficients * model.output_scale


def _symbol(operator: Operator, frequencies: Array) -> Complex:
    """The factor that a derivative puts on the wave of each frequency."""
    terms = (
        weight * np.prod(1j * frequencies[..., [*directions]], axis=-1) for directions, weight in operator
    )
    return sum(terms, np.zeros(frequencies.shape[:-1], complex))


def shaped(model: Model, values: Any) -> Any:
    """Drop the last axis, for the readouts, unless the network has a list of them."""
    return values if model.net.output_shape else values[..., 0][()]


def pattern_signs(pattern: ArrayLike, n_encodings: int) -> Array:
    """The paper's (a_1, a_2, …), each −2, 0 or 2, as flat signs."""
    entries = check.finite_array("pattern", pattern).ravel()
    if len(entries) != n_encodings:
        raise ValueError(
            f"pattern must have {n_encodings} entries, one per encoding gate; got {len(entries)}"
        )
    if (strays := entries[~np.isin(entries, (-2, 0, 2))]).size:
        raise ValueError(f"pattern must hold only -2, 0 and 2; got {strays[0]:g}")
    return entries / 2
