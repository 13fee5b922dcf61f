"""Cirq's channels and measurements as Kraus operators."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from .._support.lazy import cirq
from ..program import MAX_CHANNEL_QUBITS, check_size
from ..program.pauli import Matrix

DEPHASING = np.array([np.diag([1, 0]), np.diag([0, 1])], np.complex128)
"""What a measurement does to a qubit when nothing reads the result."""

_TOLERANCE = 1e-7  # matrices typed with eight digits, or kept in single precision, will do


def kraus_operators(gate: cirq.Gate) -> Matrix | None:
    """The operators (n, d, d) of a gate that is a channel in its own right. Equal ones share an array."""
    if not _is_channel(gate):
        return None
    if (n_qubits := gate.num_qubits()) > MAX_CHANNEL_QUBITS:
        raise ValueError(f"a channel may act on at most {MAX_CHANNEL_QUBITS} qubits; got {n_qubits}")
    given, size = np.array(cirq.kraus(gate, (), atol=1e-14), np.complex128), 2**n_qubits
    if not len(given):
        return None
    if given.shape[1:] != (size, size):
        raise ValueError(f"its Kraus operators must have shape {size, size}; got {given.shape[1:]}")
    return _trace_preserving(given.tobytes(), size)


def _is_channel(gate: cirq.Gate) -> bool:
    if isinstance(gate, cirq.KrausChannel):  # a thermal model makes thousands, and Cirq's checks are slow
        return True
    stated = hasattr(gate, "_kraus_") or hasattr(gate, "_mixture_") or hasattr(gate, "_apply_channel_")
    return stated and not cirq.is_parameterized(gate) and not cirq.has_unitary(gate)


@lru_cache(maxsize=4096)
def _trace_preserving(entries: bytes, size: int) -> Matrix:
    """Engines skip the channels that a readout cannot see, so rounded operators are made to sum exactly."""
    kraus = np.frombuffer(entries, np.complex128).reshape(-1, size, size)
    rows = kraus[kraus.any(axis=(1, 2))].reshape(-1, size).T
    exact = with_orthonormal_rows(rows, "Kraus operators must preserve the trace")
    return np.ascontiguousarray(exact.T).reshape(-1, size, size)


def with_orthonormal_rows(matrix: Matrix, rule: str) -> Matrix:
    """The nearest such matrix. One that is further off than rounding explains breaks the `rule`."""
    error = np.abs(matrix @ matrix.conj().T - np.eye(len(matrix))).max()
    if not error <= _TOLERANCE * len(matrix):
        raise ValueError(f"its {rule}; got an error of {error:.1e}")
    if error < 1e-14 * len(matrix):
        return matrix
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return np.asarray(left @ right)


def without_final_measurements(
    circuit: cirq.AbstractCircuit, used_later: frozenset[cirq.Qid] = frozenset()
) -> dict[int, cirq.Moment]:
    """The moments by their index, less the measurements that no gate follows. An emptied moment goes too."""
    kept, busy = {}, set(used_later)
    for index, moment in reversed([*enumerate(circuit)]):
        if any(map(_may_measure, moment)):
            left = [rest for operation in moment if (rest := _unmeasured(operation, busy)) is not None]
            if not left:
                continue
            moment = cirq.Moment(left, tags=moment.tags)
        kept[index] = moment
        busy |= moment.qubits
    return dict(reversed(kept.items()))


def unrolled_size(operation: cirq.Operation) -> int:
    """The number of operations once its subcircuits are written out."""
    if not isinstance(inner := operation.untagged, cirq.CircuitOperation):
        return 1
    rounds = 1 if cirq.is_parameterized(inner.repetitions) else abs(int(inner.repetitions))
    return rounds * max(1, sum(map(unrolled_size, inner.circuit.all_operations())))


def _may_measure(operation: cirq.Operation) -> bool:
    if (gate := operation.gate) is not None:
        return isinstance(gate, cirq.MeasurementGate | cirq.PauliMeasurementGate)
    inner = operation.untagged
    return isinstance(inner, cirq.CircuitOperation) and any(map(_may_measure, inner.circuit.all_operations()))


def _unmeasured(operation: cirq.Operation, busy: set[cirq.Qid]) -> cirq.Operation | None:
    if not _may_measure(operation):
        return operation
    if not isinstance(inner := operation.untagged, cirq.CircuitOperation):
        return None if busy.isdisjoint(operation.qubits) else operation
    if inner.repeat_until or cirq.is_parameterized(inner.repetitions):
        return operation  # the compiler refuses it
    check_size(unrolled_size(inner))
    unrolled = inner.mapped_circuit()
    moments = [*without_final_measurements(unrolled, frozenset(busy)).values()]
    if moments == unrolled.moments:
        return operation
    return cirq.CircuitOperation(cirq.FrozenCircuit(moments)).with_tags(*operation.tags) if moments else None
