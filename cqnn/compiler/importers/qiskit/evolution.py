"""exp(−i·t·H), exactly, as Qiskit's own simulator has it."""

from typing import Any

import cirq
import numpy as np
from qiskit.quantum_info import Operator, SparseObservable, SparsePauliOp

from ....program import MAX_MATRIX_QUBITS
from ...observable import Observable
from .observables import observable_of
from .steps import Phase, Qubits, Refusal, Steps, rotation


def evolution(hamiltonian: Any, time: Any, qubits: Qubits) -> Steps:
    """A rotation for each term if they commute, and otherwise for each term in H's eigenbasis."""
    if isinstance(hamiltonian, Operator):
        return _in_eigenbasis(hamiltonian.data, time, qubits[::-1])
    parts = hamiltonian if isinstance(hamiltonian, list) else [hamiltonian]
    paulis = SparsePauliOp.sum(
        [SparsePauliOp.from_sparse_observable(p) if isinstance(p, SparseObservable) else p for p in parts]
    ).simplify(atol=0, rtol=0)
    x, z = paulis.paulis.x.astype(np.float32), paulis.paulis.z.astype(np.float32)
    if not x.any() or not ((x @ z.T + z @ x.T) % 2).any():
        return _rotations(observable_of(paulis, qubits), time)
    used = np.flatnonzero((x + z).any(axis=0))
    narrow = [(letters, np.searchsorted(used, at), c) for letters, at, c in paulis.to_sparse_list()]
    _check_width(len(used))
    matrix = SparsePauliOp.from_sparse_list(narrow, len(used)).to_matrix()
    return _in_eigenbasis(matrix, time, [qubits[index] for index in used[::-1]])


def _check_width(n_qubits: int) -> None:
    if n_qubits > MAX_MATRIX_QUBITS:
        raise Refusal(
            f"its terms do not commute, so it is exact on at most {MAX_MATRIX_QUBITS} qubits; got "
            f"{n_qubits}. For its product formula, import circuit.decompose() or the transpiled circuit"
        )


def _in_eigenbasis(matrix: Any, time: Any, qubits: Qubits) -> Steps:
    _check_width(len(qubits))
    energies, vectors = np.linalg.eigh(matrix)
    if isinstance(time, float):
        return [cirq.MatrixGate(vectors * np.exp(-1j * time * energies) @ vectors.conj().T).on(*qubits)]
    there, back = (cirq.MatrixGate(basis).on(*qubits) for basis in (vectors.conj().T, vectors))
    return [there, *_rotations(Observable(np.diag(energies), qubits), time), back]


def _rotations(commuting: Observable, time: Any) -> Steps:
    steps: Steps = []
    for factors, weight in commuting.terms.items():
        letters = dict(sorted(factors))
        paulis = "".join(letters.values())
        steps.append(rotation(paulis, 2 * weight * time, [*letters]) if paulis else Phase(-weight * time))
    return steps
