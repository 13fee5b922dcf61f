"""States as Pauli rotations of |0…0⟩. The words do not depend on the state, so one circuit serves a batch."""

from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ...._support.validation import Array
from ....program.pauli import walsh_sums
from .values import Unsupported

MAX_STATE_QUBITS = 12  # a state takes a rotation for each amplitude


def state_rotations(state: NDArray[np.complex128]) -> tuple[tuple[str, ...], Array]:
    """For amplitudes (..., 2**n), Möttönen's words and angles: Y for the sizes, then Z for any phases."""
    n = state.shape[-1].bit_length() - 1
    if n > MAX_STATE_QUBITS:
        raise Unsupported(f"StatePrep may act on at most {MAX_STATE_QUBITS} qubits. Prepare it with gates")
    if not np.allclose(np.linalg.norm(state, axis=-1), 1):
        raise Unsupported("StatePrep needs a state of norm 1. Give it normalize=True")
    sizes, phases = np.abs(state), np.angle(state)
    angles = [-2 * _walsh(phases)] if phases.any() else []
    for _ in range(n):
        angles.insert(0, 2 * _walsh(np.arctan2(sizes[..., 1::2], sizes[..., ::2])))
        sizes = np.hypot(sizes[..., ::2], sizes[..., 1::2])
    return _words(n, bool(phases.any())), np.concatenate(angles, -1)


def replacing_channel(density: NDArray[np.complex128]) -> NDArray[np.complex128]:
    """The Kraus operators that turn any state into this density matrix."""
    if density.ndim > 2:
        raise Unsupported("QubitDensityMatrix cannot be broadcast. Prepare the states with gates")
    weights, vectors = np.linalg.eigh(density)
    kraus = np.einsum("ak,jb->kjab", vectors * np.sqrt(weights.clip(0)), np.eye(len(density)))
    return np.asarray(kraus.reshape(-1, *density.shape))


@cache
def _words(n: int, has_phases: bool) -> tuple[str, ...]:
    words = ["".join(z) + "Y" + "I" * (n - 1 - wire) for wire in range(n) for z in product("IZ", repeat=wire)]
    return (*words, *map("".join, product("IZ", repeat=n) if has_phases else ()))


def _walsh(values: Array) -> Array:
    """The weights of the strings of I and Z whose sum has this diagonal."""
    weights: Array = walsh_sums(values) / values.shape[-1]
    return weights
