"""How gates act on Pauli strings in the Heisenberg picture, P → U†PU.

A string is an integer with two bits a qubit, the first qubit lowest. With I, X, Z, Y = 0, 1, 2, 3, the
product of two strings is their exclusive or, up to a phase.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, reduce

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..validation import Array

Indices = NDArray[np.int64]
Complex = NDArray[np.complex128]

LETTERS = "IXZY"
NEGLIGIBLE = 1e-14
"""An angle or a matrix entry this close to a special value is taken to be that value."""

_MATRICES = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[1, 0], [0, -1]], [[0, -1j], [1j, 0]]])
_PHASES = np.array([[0, 0, 0, 0], [0, 0, 3, 1], [0, 1, 0, 3], [0, 3, 1, 0]])  # a·b = i^phase · (a ^ b)
_LOW_BITS = int("01" * 32, 2)


@dataclass(frozen=True, eq=False)
class Clifford:
    """A gate that takes each string in `source` to the one in `to`, times a sign."""

    to: Indices
    source: Indices
    signs: Array


def rounding_of(angles: ArrayLike) -> Array:
    """How close to a special value each angle is taken to be that value. One of many turns is less sharp."""
    return np.clip(1e-15 * np.abs(angles), NEGLIGIBLE, 1e-10)


def encode(letters: str, positions: Iterable[int]) -> int:
    """The string with these letters at these positions."""
    return sum(LETTERS.index(letter) << 2 * at for letter, at in zip(letters, positions, strict=True))


def place(strings: Indices, positions: Sequence[int]) -> Indices:
    """Move the letters of strings on qubits 0, 1, … to these positions."""
    return sum(((strings >> 2 * k & 3) << 2 * at for k, at in enumerate(positions)), np.zeros_like(strings))


def dual(string: int) -> int:
    """The mask on which the strings that anticommute with this one have odd parity."""
    return (string & _LOW_BITS) << 1 | string >> 1 & _LOW_BITS


def anticommute(first: int, second: int) -> bool:
    return (dual(first) & second).bit_count() % 2 == 1


@cache
def rotation_entries(paulis: str) -> Indices:
    """Rows (to, from, weight) for a rotation, where the weights 0 to 3 are 1, cos, sin and −sin.

    A string P that anticommutes with the axis G becomes cos·P + sin·iGP.
    """
    strings = np.arange(4 ** len(paulis))
    phases = 1 + sum(_PHASES[LETTERS.index(g), strings >> 2 * k & 3] for k, g in enumerate(paulis))
    turned = np.asarray(phases) % 2 == 0
    partners = np.column_stack([strings ^ encode(paulis, range(len(paulis))), strings, 2 + phases % 4 // 2])
    return np.concatenate([np.column_stack([strings, strings, turned]), partners[turned]])


@cache
def quarter_turns(paulis: str, count: int) -> Clifford:
    """A rotation by count·π/2, which is a Clifford gate."""
    cos, sin = ((1, 0), (0, 1), (-1, 0), (0, -1))[count]
    to, source, weight = rotation_entries(paulis).T
    values = np.array([1.0, cos, sin, -sin])[weight]
    return Clifford(to[values != 0], source[values != 0], values[values != 0])


@lru_cache(maxsize=4)
def on_strings(matrix_bytes: bytes, n_qubits: int) -> Array:
    """The unitary with these entries, as a table with each string's image in a row."""
    size = 2**n_qubits
    unitary = np.frombuffer(matrix_bytes, np.complex128).reshape(size, size)
    letters = np.arange(size * size)[:, None] >> 2 * np.arange(n_qubits) & 3
    strings = np.array([reduce(np.kron, _MATRICES[row]) for row in letters])
    images = unitary.conj().T @ strings @ unitary
    table: Array = np.tensordot(images, strings.conj(), ((1, 2), (1, 2))).real / size
    return table


@lru_cache(maxsize=256)
def clifford(matrix_bytes: bytes, n_qubits: int) -> Clifford | None:
    """The unitary with these entries, if it is a Clifford gate."""
    table = on_strings(matrix_bytes, n_qubits)
    if np.abs(table - np.rint(table)).max() > NEGLIGIBLE:
        return None
    source, to = np.nonzero(np.rint(table))
    return Clifford(to, source, np.rint(table[source, to]))
