"""PennyLane's observables as the terms of a readout, whose weights stay in their framework."""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from itertools import product
from math import prod
from typing import Any

import cirq
import numpy as np
import pennylane as qml

from ....program import MAX_MATRIX_QUBITS
from ...observable import Observable
from .values import Unsupported, constant, require_constant

MAX_OUTCOME_WIRES = 12  # each outcome is a readout

Factors = tuple[tuple[Hashable, str], ...]
"""Wires with their labels, as `Observable.from_terms` takes them."""
Terms = Sequence[tuple[Factors, Any]]
Choices = tuple[tuple[Hashable, tuple[str, ...]], ...]
"""Wires, each with several labels."""


def observable_of(measurement: Any) -> Any:
    """What a measurement reads, which may be a function of mid-circuit outcomes."""
    if measurement.obs is not None:
        return measurement.obs
    return qml.Hermitian(np.diag(measurement.eigvals()), measurement.wires)


def terms(op: Any) -> Terms:
    """The observable as a weighted sum. Weights may have an imaginary part, which expectations drop."""
    if (sentence := op.pauli_rep) is not None:
        return [(tuple(word.items()), weight) for word, weight in sentence.items()]
    if isinstance(op, qml.ops.Sum):
        return [term for part in op.operands for term in terms(part)]
    if isinstance(op, qml.ops.SProd):
        return [(factors, op.scalar * weight) for factors, weight in terms(op.base)]
    if isinstance(op, qml.ops.Prod) and not op.has_overlapping_wires:
        return [
            (tuple(pair for factors, _ in parts for pair in factors), prod(weight for _, weight in parts))
            for parts in product(*map(terms, op.operands))
        ]
    if isinstance(op, qml.ops.qubit.BasisStateProjector):
        labels = ("-Z" if bit else "+Z" for bit in constant(op, op.data[0]))
        return [(tuple(zip(op.wires, labels, strict=True)), 1.0)]
    return _matrix_terms(op)


def _matrix_terms(op: Any) -> Terms:
    if len(op.wires) > MAX_MATRIX_QUBITS or not (op.has_matrix or op.has_sparse_matrix):
        raise Unsupported(
            f"the observable {op.name} has no matrix on at most {MAX_MATRIX_QUBITS} qubits. Write it as a "
            "sum of Pauli words, projectors or smaller matrices"
        )
    require_constant(op)
    matrix = constant(op, op.matrix() if op.has_matrix else op.sparse_matrix())
    wire_of: dict[cirq.Qid, Hashable] = dict(zip(cirq.LineQubit.range(len(op.wires)), op.wires, strict=True))
    hermitian = Observable((matrix + matrix.conj().T) / 2, [*wire_of])
    return [
        (tuple((wire_of[qubit], label) for qubit, label in sorted(factors)), weight)
        for factors, weight in hermitian.terms.items()
    ]


def outcomes(measurement: Any) -> Choices:
    """For `probs`, each wire with the labels of its two projectors."""
    word = dict.fromkeys(measurement.wires, "Z")
    if (op := measurement.obs) is not None:
        if len(op.pauli_rep or ()) != 1:
            raise Unsupported(f"probs needs wires or a Pauli word; got {op.name}. Turn the basis with gates")
        word.update(*op.pauli_rep)
    if len(word) > MAX_OUTCOME_WIRES:
        raise Unsupported(f"probs may read at most {MAX_OUTCOME_WIRES} wires. Read fewer, or use a Projector")
    return tuple((wire, (f"+{letter}", f"-{letter}")) for wire, letter in word.items())


@lru_cache(maxsize=32)
def products(choices: Choices) -> Sequence[Terms]:
    """A readout for each way to pick one label on every wire. The last wire changes fastest."""
    pairs = ([(wire, label) for label in labels] for wire, labels in choices)
    return [((tuple(pair for pair in picked if pair[1] != "I"), 1.0),) for picked in product(*pairs)]


def observable(readout: Terms, qubits: Mapping[Any, cirq.Qid]) -> Observable:
    """The readout, for weights that are real numbers or sympy expressions."""
    return Observable.from_terms(
        ([(qubits[wire], label) for wire, label in factors], weight) for factors, weight in readout
    )
