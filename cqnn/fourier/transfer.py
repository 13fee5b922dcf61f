"""How gates act on Pauli strings in the Heisenberg picture, P → U†PU.

A string is an integer with two bits a qubit, the first qubit lowest. With I, X, Z, Y = 0, 1, 2, 3, the product
of two strings is their exclusive or, up to a phase.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from itertools import combinations

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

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
class Transfer:
    """A fixed gate as a sparse real matrix on the strings of its qubits."""

    to: Indices
    source: Indices
    values: Array

    @property
    def is_clifford(self) -> bool:
        return bool((np.abs(self.values) == 1).all())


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
def quarter_turns(paulis: str, count: int) -> Transfer:
    """A rotation by count·π/2, which is a Clifford gate."""
    cos, sin = ((1, 0), (0, 1), (-1, 0), (0, -1))[count]
    to, source, weight = rotation_entries(paulis).T
    values = np.array([1.0, cos, sin, -sin])[weight]
    return Transfer(to[values != 0], source[values != 0], values[values != 0])


@cache
def pauli_matrices(n_qubits: int) -> Complex:
    """Every string's matrix, (4^n, 2^n, 2^n)."""
    letters = np.arange(4**n_qubits)[:, None] >> 2 * np.arange(n_qubits) & 3
    return np.array([reduce(np.kron, _MATRICES[row]) for row in letters])


@lru_cache(maxsize=256)
def fixed_gate(matrix_bytes: bytes, n_qubits: int) -> Transfer | list[tuple[str, float]]:
    """A unitary as a `Transfer`, or as commuting rotations (letters, angle) if those are more exact."""
    size = 2**n_qubits
    unitary = np.frombuffer(matrix_bytes, np.complex128).reshape(size, size)
    table = _components(unitary.conj().T @ pauli_matrices(n_qubits) @ unitary, n_qubits)
    dyadic = np.round(table * 1024) / 1024
    table = np.where(np.abs(table - dyadic) < NEGLIGIBLE, dyadic, table)
    if (table != dyadic).any() and (rotations := _commuting_rotations(unitary, n_qubits)):
        return rotations
    source, to = np.nonzero(table)
    return Transfer(to, source, table[source, to])


def _components(operators: Complex, n_qubits: int) -> Array:
    """Hermitian operators (..., 2^n, 2^n) as sums of strings, (..., 4^n)."""
    basis = pauli_matrices(n_qubits).reshape(4**n_qubits, -1)
    components: Array = (operators.reshape(*operators.shape[:-2], -1) @ basis.conj().T).real / 2**n_qubits
    return components


def _commuting_rotations(unitary: Complex, n_qubits: int) -> list[tuple[str, float]]:
    triangle, vectors = scipy.linalg.schur(unitary, output="complex")
    # The arbitrary phase keeps equal eigenvalues off the logarithm's cut.
    phases = np.angle(np.diag(triangle) * np.exp(0.1234j))
    angles = -2 * _components(vectors * phases @ vectors.conj().T, n_qubits)
    strings = [string for string in range(1, len(angles)) if abs(angles[string]) > NEGLIGIBLE]
    if any(anticommute(*pair) for pair in combinations(strings, 2)):
        return []
    return [("".join(LETTERS[s >> 2 * k & 3] for k in range(n_qubits)), float(angles[s])) for s in strings]
