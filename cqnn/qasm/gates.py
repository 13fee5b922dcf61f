"""A program's gates in terms of the few that every OpenQASM reader knows, exact up to a global phase."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._support.lazy import cirq
from ..program import Channel, Fixed, Gate, Rotation
from ..program.gates import NAMED_MATRICES
from ..program.pauli import Matrix, quarter_turns, without_identities
from ..program.synthesis import pauli_rotations

_PHASES = {"s": 1j, "sdg": -1j, "t": 1j**0.5, "tdg": 1j**-0.5}
MATRICES = {name.lower(): matrix for name, matrix in NAMED_MATRICES.items()}
MATRICES |= {name: np.diag([1, phase]) for name, phase in _PHASES.items()}
_ROUNDING = 1e-13

# The gates that turn each Pauli into Z, and those that turn it back.
_TO_Z = {"X": ("h",), "Y": ("sdg", "h"), "Z": ()}
_FROM_Z = {"X": ("h",), "Y": ("h", "s"), "Z": ()}


class Instruction(NamedTuple):
    """One of `MATRICES`, or rx, ry or rz with its angle."""

    name: str
    qubits: tuple[int, ...]
    angle: Any = None


def instructions(gate: Gate, angles: Any) -> list[Instruction]:
    """A program's gate, for one angle per slot."""
    match gate:
        case Rotation():
            return rotation_instructions(gate.qubits, gate.paulis, angles[gate.slot])
        case Fixed():
            parts = _synthesised(np.asarray(gate.matrix, np.complex128).tobytes(), len(gate.qubits))
            return [part._replace(qubits=tuple(gate.qubits[q] for q in part.qubits)) for part in parts]
        case Channel():
            raise ValueError("QASM needs a network without noise; got one with a channel")


def rotation_instructions(qubits: tuple[int, ...], paulis: str, angle: Any) -> list[Instruction]:
    """The instructions for a rotation. An `angle` that is not a float is passed on to exactly one of them."""
    if len(qubits) == 1:
        return [Instruction(f"r{paulis.lower()}", qubits, angle)]
    if len(qubits) == 2 and isinstance(angle, float) and quarter_turns(angle) in (1, 3):
        # A quarter turn, such as the paper's E2, needs one two-qubit gate instead of two.
        core = [Instruction("cz", qubits), *(Instruction("rz", (qubit,), angle) for qubit in qubits)]
    else:
        ladder = [Instruction("cx", pair) for pair in pairwise(qubits)]
        core = [*ladder, Instruction("rz", qubits[-1:], angle), *reversed(ladder)]
    before, after = (
        [Instruction(name, (q,)) for q, letter in zip(qubits, paulis, strict=True) for name in change[letter]]
        for change in (_TO_Z, _FROM_Z)
    )
    return [*before, *core, *after]


@lru_cache(maxsize=256)
def _synthesised(entries: bytes, n_qubits: int) -> tuple[Instruction, ...]:
    matrix = np.frombuffer(entries, np.complex128).reshape(2**n_qubits, -1)
    return tuple(_parts(matrix, tuple(range(n_qubits))))


def _parts(matrix: Matrix, qubits: tuple[int, ...]) -> Iterator[Instruction]:
    if _same(matrix, np.eye(len(matrix))):
        return
    if name := next((name for name, known in MATRICES.items() if _same(matrix, known)), None):
        yield Instruction(name, qubits)
    elif len(qubits) == 2 and (operations := _fewest_cz(matrix)):
        for operation in operations:
            yield from _parts(cirq.unitary(operation), tuple(qubits[q.x] for q in operation.qubits))
    else:
        for paulis, angle in pauli_rotations(matrix):
            yield from rotation_instructions(*without_identities(qubits, paulis), float(angle))


def _same(a: NDArray[Any], b: NDArray[Any]) -> bool:
    """Whether two unitaries differ by no more than a phase and rounding."""
    if a.shape != b.shape:
        return False
    return bool(np.abs(a - b * np.vdot(b, a) / len(a)).max() < _ROUNDING * len(a))


def _fewest_cz(matrix: Matrix) -> list[Any]:
    """Cirq's circuit for a two-qubit matrix, or none where it has rounded to a simpler gate nearby."""
    a, b = cirq.LineQubit.range(2)
    operations = cirq.two_qubit_matrix_to_cz_operations(a, b, matrix, allow_partial_czs=False, atol=1e-12)
    return operations if _same(cirq.Circuit(operations).unitary([a, b]), matrix) else []
