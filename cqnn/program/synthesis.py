"""Any unitary as a sequence of Pauli rotations, to machine precision."""

import cmath
import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, product

import numpy as np

from .._support.lazy import scipy
from .._support.validation import Array
from .pauli import Matrix, PauliString, commute, pauli_matrix

FixedRotation = tuple[str, float]
"""exp(−i·angle·P/2), as P's letters (I included) and the angle."""

ROUNDING = 4e-15
"""An angle that came out of a matrix is known this well."""

_NAMED_GATE_QUBITS = 3


def pauli_rotations(matrix: Matrix) -> tuple[FixedRotation, ...]:
    """Rotations, in time order, whose product is `matrix` up to a global phase."""
    return _factored(np.asarray(matrix, np.complex128).tobytes(), len(matrix))[0]


def global_phase(matrix: Matrix) -> float:
    """The phase that `pauli_rotations` leaves out."""
    return _factored(np.asarray(matrix, np.complex128).tobytes(), len(matrix))[1]


@lru_cache(maxsize=256)
def _factored(entries: bytes, size: int) -> tuple[tuple[FixedRotation, ...], float]:
    matrix = np.frombuffer(entries, np.complex128).reshape(size, size)
    if size <= 2**_NAMED_GATE_QUBITS:
        turns, phase = _significant(_logarithm(matrix))
        if all(commute(a, b) for a, b in combinations((PauliString.of(p) for p, _ in turns), 2)):
            return turns, phase
    return _significant(_shannon(matrix, ""))


def _significant(turns: Iterator[FixedRotation]) -> tuple[tuple[FixedRotation, ...], float]:
    """The rotations that do something, and the phase from those about the identity."""
    kept = [(paulis, angle) for paulis, angle in turns if abs(angle) > ROUNDING]
    phase = -math.fsum(angle for paulis, angle in kept if not paulis.strip("I")) / 2
    return tuple((paulis, angle) for paulis, angle in kept if paulis.strip("I")), phase


def _eigenphases(unitary: Matrix) -> tuple[Array, Matrix]:
    """Schur's vectors stay orthonormal where eigenvalues repeat, and those from `eig` do not."""
    triangle, vectors = scipy.linalg.schur(unitary, output="complex")
    order = np.abs(vectors).argmax(axis=0).argsort(kind="stable")  # keeps a controlled gate's blocks
    phases, vectors = np.angle(np.diag(triangle))[order], vectors[:, order]
    return np.where(phases < 1e-9 - np.pi, phases + 2 * np.pi, phases), vectors


def _logarithm(matrix: Matrix) -> Iterator[FixedRotation]:
    """The generator's Pauli terms. They commute for most named gates, such as CNOT, T and Toffoli."""
    phases, vectors = _eigenphases(matrix)
    generator = vectors * phases @ vectors.conj().T
    for letters in product("IXYZ", repeat=len(matrix).bit_length() - 1):
        yield "".join(letters), -2 * np.vdot(pauli_matrix(letters), generator).real / len(matrix)


def _shannon(matrix: Matrix, prefix: str) -> Iterator[FixedRotation]:
    """The quantum Shannon decomposition (Shende, Bullock and Markov), on the qubits after `prefix`."""
    half = len(matrix) // 2
    if half == 1:
        yield from _euler(matrix, prefix)
    elif not matrix[:half, half:].any():  # a control, or a diagonal gate
        yield from _block_diagonal((matrix[:half, :half], matrix[half:, half:]), prefix)
    else:
        after, angles, before = scipy.linalg.cossin(matrix, p=half, q=half, separate=True)
        yield from _block_diagonal(before, prefix)
        yield from _multiplexed(prefix + "Y", 2 * angles)
        yield from _block_diagonal(after, prefix)


def _euler(matrix: Matrix, prefix: str) -> Iterator[FixedRotation]:
    """One qubit's matrix as a phase and rotations about z, y and z."""
    (a, b), (c, d) = matrix.tolist()
    phase = cmath.phase(a * d - b * c) / 2
    upper, lower = (cmath.phase(entry) - phase for entry in (a, c))
    if not c:  # one rotation about z will do
        lower = -upper
    yield prefix + "Z", -upper - lower
    yield prefix + "Y", 2 * math.atan2(abs(c), abs(a))
    yield prefix + "Z", lower - upper
    yield prefix + "I", -2 * phase


def _block_diagonal(blocks: tuple[Matrix, Matrix], prefix: str) -> Iterator[FixedRotation]:
    upper, lower = blocks
    phases, vectors = _eigenphases(upper @ lower.conj().T)
    yield from _shannon(np.exp(0.5j * phases)[:, None] * (vectors.conj().T @ lower), prefix + "I")
    yield from _multiplexed(prefix + "Z", -phases)
    yield from _shannon(vectors, prefix + "I")


def _multiplexed(prefix: str, angles: Array) -> Iterator[FixedRotation]:
    """A rotation whose angle depends on the later qubits' bits, by the Walsh transform."""
    shares = scipy.linalg.hadamard(len(angles)) @ angles / len(angles)
    for letters, angle in zip(product("IZ", repeat=len(angles).bit_length() - 1), shares, strict=True):
        yield prefix + "".join(letters), float(angle)
