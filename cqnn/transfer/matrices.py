"""How gates act on Pauli strings in the Heisenberg picture, P → U†PU.

An operator's entry for a string is at an index with two bits a qubit: its x bit, and above that its z bit.
So I, X, Z, Y are 0, 1, 2, 3, and a product's index is the exclusive or.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from .._support.validation import Array
from ..program.pauli import NEGLIGIBLE, PauliString, pauli_matrix

Indices = NDArray[np.int64]
Complex = NDArray[np.complex128]

LETTERS = "IXZY"
ANY = "?"
"""Stands for any letter."""
_STRINGS = [PauliString.of(letter) for letter in LETTERS]
_PHASES = np.array(
    [
        [a.times(b).phase - _STRINGS[i ^ j].phase for j, b in enumerate(_STRINGS)]
        for i, a in enumerate(_STRINGS)
    ]
)


@dataclass(frozen=True, eq=False)
class Clifford:
    """A gate that takes each string in `source` to the one in `to`, times a sign."""

    to: Indices
    source: Indices
    signs: Array


def encode(letters: str, positions: Iterable[int]) -> int:
    """The string with these letters at these positions."""
    return sum(LETTERS.index(letter) << 2 * at for letter, at in zip(letters, positions, strict=True))


def place(strings: Indices, positions: Sequence[int]) -> Indices:
    """Move the letters of strings on qubits 0, 1, … to these positions."""
    return sum(((strings >> 2 * k & 3) << 2 * at for k, at in enumerate(positions)), np.zeros_like(strings))


def string_at(index: int) -> PauliString:
    """The inverse of `encode`."""
    return PauliString.of("".join(LETTERS[index >> bit & 3] for bit in range(0, index.bit_length(), 2)))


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
def quarter_turn_clifford(paulis: str, count: int) -> Clifford:
    """A rotation by count·π/2, which is a Clifford gate."""
    cos, sin = ((1, 0), (0, 1), (-1, 0), (0, -1))[count]
    to, source, weight = rotation_entries(paulis).T
    values = np.array([1.0, cos, sin, -sin])[weight]
    return Clifford(to[values != 0], source[values != 0], values[values != 0])


@lru_cache(maxsize=16)
def on_strings(matrix_bytes: bytes, n_qubits: int) -> Array:
    """The unitary or the Kraus operators with these entries, as a table with each string's image in a row."""
    size = 2**n_qubits
    kraus = np.frombuffer(matrix_bytes, np.complex128).reshape(-1, size, size)
    strings = _string_matrices(n_qubits)
    images = sum((operator.conj().T @ strings @ operator for operator in kraus), np.zeros_like(strings))
    table: Array = np.tensordot(images.view(float), strings.view(float), ((1, 2), (1, 2))) / size
    return table


@cache
def _string_matrices(n_qubits: int) -> Complex:
    return np.array([pauli_matrix(letters[::-1]) for letters in product(LETTERS, repeat=n_qubits)])


@lru_cache(maxsize=256)
def clifford(matrix_bytes: bytes, n_qubits: int) -> Clifford | None:
    """The unitary with these entries, if it is a Clifford gate."""
    table = on_strings(matrix_bytes, n_qubits)
    if np.abs(table - np.rint(table)).max() > NEGLIGIBLE:
        return None
    source, to = np.nonzero(np.rint(table))
    return Clifford(to, source, np.rint(table[source, to]))


@lru_cache(maxsize=256)
def axes(matrix_bytes: bytes, n_qubits: int) -> str:
    """For each qubit, a letter there that the unitary with these entries commutes with, or ANY."""
    unitary = np.frombuffer(matrix_bytes, np.complex128).reshape(2**n_qubits, -1)

    def commutes(qubit: int, letter: str) -> bool:
        pauli = pauli_matrix(letter if other == qubit else "I" for other in range(n_qubits))
        return bool(np.abs(pauli @ unitary - unitary @ pauli).max() < NEGLIGIBLE)

    return "".join(next((a for a in "ZXY" if commutes(qubit, a)), ANY) for qubit in range(n_qubits))


@lru_cache(maxsize=4096)
def keeps_letters(table_bytes: bytes, letters: str) -> bool:
    """Whether a table maps the strings that have only I or these letters among themselves."""
    choices = (LETTERS if letter == ANY else {"I", letter} for letter in letters)
    inside = [encode("".join(string), range(len(letters))) for string in product(*choices)]
    images = np.frombuffer(table_bytes).reshape(4 ** len(letters), -1)[inside]
    return bool((np.abs(np.delete(images, inside, axis=1)) < NEGLIGIBLE).all())
