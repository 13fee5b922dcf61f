"""Cirq's operations as a program's gates."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product

import cirq
import numpy as np
import scipy.linalg

from ..program import MAX_MATRIX_QUBITS, check_size
from ..program.gates import Channel, Fixed, Gate, Rotation
from ..program.pauli import Matrix, without_identities
from ..program.slots import Terms, scaled
from .angles import AngleReader
from .channels import DEPHASING, kraus_operators, unrolled_size, with_orthonormal_rows
from .decomposition import SOUND, Decomposer
from .gate_forms import Form, is_written_as_rotation, rotation_forms

_DECOMPOSE_ABOVE_QUBITS = 3
_CIRQ_DECOMPOSES_ABOVE_QUBITS = 4  # there, Cirq takes a gate's parts sooner than its matrix


class Lowering:
    """Turns operations into rotations, fixed gates and channels, and collects the rotations' angles."""

    def __init__(self, qubits: Sequence[cirq.Qid], reader: AngleReader) -> None:
        self.index_of = {qubit: index for index, qubit in enumerate(qubits)}
        self.reader = reader
        self.angles: list[Terms] = []
        self._decomposer = Decomposer()
        self._n_gates = 0
        self._noise_moments: dict[int, tuple[cirq.Moment, tuple[Gate, ...]]] = {}
        self._channels: dict[int, tuple[cirq.Gate, Matrix]] = {}

    def moment(self, moment: cirq.Moment, index: int) -> tuple[Gate, ...]:
        if id(moment) in self._noise_moments:
            known = self._noise_moments[id(moment)][1]
            self._count(len(known))
            return known
        gates: list[Gate] = []
        for operation in moment:
            try:
                gates += self._gates(operation.untagged)
            except (ValueError, TypeError, RecursionError) as error:
                raise ValueError(f"cannot compile {operation!s:.300} in moment {index}: {error}") from None
        lowered = tuple(gates)
        if all(isinstance(gate, Channel) for gate in gates):
            self._noise_moments[id(moment)] = moment, lowered
        return lowered

    def _gates(self, operation: cirq.Operation) -> Iterator[Gate]:
        self._count(1)
        if any(qubit.dimension != 2 for qubit in operation.qubits):
            raise ValueError("it must act on qubits, not qudits")
        qubits, gate = tuple(self.index_of[qubit] for qubit in operation.qubits), operation.gate
        if gate is None:
            yield from self._decomposed(qubits, operation)
        elif isinstance(gate, cirq.MeasurementGate):
            yield from (Channel((qubit,), DEPHASING) for qubit in qubits)
        elif (kraus := self._kraus(gate)) is not None:
            yield Channel(qubits, kraus)
        elif qubits:  # a gate on no qubits is a global phase
            fixed = not is_written_as_rotation(gate) and _is_fixed(gate)
            if fixed and len(qubits) <= _DECOMPOSE_ABOVE_QUBITS:
                yield _as_matrix(qubits, operation)
            elif forms := rotation_forms(gate):
                yield from (rotation for form in forms for rotation in self._rotations(qubits, form))
            elif fixed and isinstance(gate, cirq.ControlledGate) and not _is_better_in_parts(gate):
                yield _as_matrix(qubits, operation)
            else:
                yield from self._decomposed(qubits, operation)

    def _kraus(self, gate: cirq.Gate) -> Matrix | None:
        """A noise model puts one gate on many qubits, which is then read once."""
        if id(gate) not in self._channels:
            if (kraus := kraus_operators(gate)) is None:
                return None
            self._channels[id(gate)] = gate, kraus  # holding the gate keeps its id from being reused
        return self._channels[id(gate)][1]

    def _decomposed(self, qubits: tuple[int, ...], operation: cirq.Operation) -> Iterator[Gate]:
        inner = getattr(operation, "sub_operation", operation).untagged
        if operation.classical_controls or getattr(inner, "repeat_until", None):
            raise ValueError("it must not be classically controlled, as nothing may read a measurement")
        check_size(unrolled_size(inner))
        if (parts := self._decomposer.parts(operation)) is not None:
            yield from (gate for part in parts for gate in self._gates(part.untagged))
        elif _is_fixed(operation):
            yield _as_matrix(qubits, operation)
        else:
            name = operation.gate or operation
            raise ValueError(f"{name} is not a rotation or a fixed unitary or channel, nor made of them")

    def _rotations(self, qubits: tuple[int, ...], form: Form) -> Iterator[Rotation]:
        shares = {paulis: share for paulis, share in form.shares.items() if share and paulis.strip("I")}
        terms = self.reader.read(form.angle) if shares else {}
        self._count(max(0, len(shares) - 1))
        for paulis, share in shares.items():
            self.angles.append(scaled(terms, share))
            yield Rotation(*without_identities(qubits, paulis), len(self.angles) - 1)

    def _count(self, gates: int) -> None:
        self._n_gates += gates
        check_size(self._n_gates)


def _is_fixed(gate: cirq.Gate | cirq.Operation) -> bool:
    return not cirq.is_parameterized(gate) and cirq.has_unitary(gate)


def _is_better_in_parts(gate: cirq.ControlledGate) -> bool:
    """Cirq decomposes some matrices only roughly, so only an exact gate too wide for a matrix is."""
    return gate.num_qubits() > MAX_MATRIX_QUBITS and type(gate.sub_gate) in SOUND


def _as_matrix(qubits: tuple[int, ...], operation: cirq.Operation) -> Fixed:
    if len(qubits) > MAX_MATRIX_QUBITS:
        raise ValueError(
            f"a gate that no decomposition matches runs as a matrix, which may act on at most "
            f"{MAX_MATRIX_QUBITS} qubits; got {len(qubits)}"
        )
    gate, size = operation.gate, 2 ** len(qubits)
    given = _unitary(operation if gate is None else gate)
    if np.shape(given) != (size, size):
        raise ValueError(f"its matrix must have shape {size, size}; got {np.shape(given)}")
    matrix = _nearest_unitary(np.asarray(given, np.complex128).tobytes(), size)
    if gate is None or cirq.num_qubits(getattr(gate, "sub_gate", gate)) > _CIRQ_DECOMPOSES_ABOVE_QUBITS:
        gate = cirq.MatrixGate(matrix)
    return Fixed(qubits, matrix, gate)


def _unitary(gate: cirq.Gate | cirq.Operation) -> Matrix:
    """`cirq.unitary` is wrong for control values True and False, which the simulator gets right."""
    if not isinstance(gate, cirq.ControlledGate | cirq.ControlledOperation):
        return cirq.unitary(gate)
    target = _unitary(gate.sub_gate if isinstance(gate, cirq.ControlledGate) else gate.sub_operation.untagged)
    active, idle = set(gate.control_values.expand()), np.eye(len(target))
    patterns = product((0, 1), repeat=cirq.num_qubits(gate.control_values))
    return np.asarray(scipy.linalg.block_diag(*(target if bits in active else idle for bits in patterns)))


@lru_cache(maxsize=64)
def _nearest_unitary(entries: bytes, size: int) -> Matrix:
    """Adjoint differentiation undoes gates, so a matrix that was rounded is made exactly unitary."""
    matrix = np.frombuffer(entries, np.complex128).reshape(size, size)
    return with_orthonormal_rows(matrix, "matrix must be unitary")
