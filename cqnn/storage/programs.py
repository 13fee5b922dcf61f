"""A `Program` as plain data, and back. The kernel trusts a program, so reading checks all its promises."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any

import cirq
import numpy as np
from numpy.typing import NDArray

from ..program import MAX_GATES, Direction, Fixed, Gate, Pauli, Program, Readout, Rotation, Term
from ..slots import SlotTable
from . import expressions, schema, unitaries
from .schema import require


def to_record(program: Program) -> schema.Program:
    """Everything in the program, with each distinct fixed gate once."""
    index_of: dict[bytes, int] = {}
    matrices: list[schema.Unitary] = []

    def gate_record(gate: Gate) -> schema.Rotation | schema.Fixed:
        if isinstance(gate, Rotation):
            return schema.Rotation(*gate)
        index = index_of.setdefault(gate.matrix.tobytes(), len(matrices))
        if index == len(matrices):
            matrices.append(unitaries.to_record(gate))
        return schema.Fixed(gate.qubits, index)

    table = program.slots
    return schema.Program(
        qubits=_labels(program.qubits),
        param_names=program.param_names,
        input_names=program.input_names,
        moments=[[gate_record(gate) for gate in moment] for moment in program.moments],
        unitaries=matrices,
        readouts=[[_term_record(term) for term in readout] for readout in program.readouts],
        slots=schema.Slots(
            slot=table.slot.tolist(),
            param=table.param.tolist(),
            feature=table.feature.tolist(),
            coefficient=table.coefficient.tolist(),
            nonlinear=[expressions.to_tree(feature) for feature in table.nonlinear],
        ),
        absolute=program.absolute,
        readout_axis=program.readout_axis,
    )


def _term_record(term: Term) -> schema.Term:
    factors: list[Any] = [tuple(factor) for factor in term.factors]
    return schema.Term(float(term.coefficient), factors)


def _labels(qubits: Sequence[cirq.Qid]) -> list[int | tuple[int, int] | str]:
    """Loading never imports a user's class, so other kinds of qubit become names that sort as they did."""
    labels = [label for label in map(_label, qubits) if label is not None]
    if len(labels) == len(qubits) and _ascending(map(_qubit, labels)):
        return labels
    return [f"{index}:{qubit if _prints_itself(qubit) else 'qubit'}" for index, qubit in enumerate(qubits)]


def _prints_itself(qubit: cirq.Qid) -> bool:
    """Python's own description holds a memory address, which would change from run to run."""
    return str(qubit) != object.__repr__(qubit)


def _label(qubit: cirq.Qid) -> int | tuple[int, int] | str | None:
    match qubit:
        case cirq.LineQubit(x=Integral()) | cirq.LineQid(x=Integral()):
            return int(qubit.x)
        case cirq.GridQubit(row=Integral(), col=Integral()) | cirq.GridQid(row=Integral(), col=Integral()):
            return int(qubit.row), int(qubit.col)
        case cirq.NamedQubit() | cirq.NamedQid():
            return qubit.name
    return None


def _qubit(label: int | tuple[int, int] | str) -> cirq.Qid:
    if isinstance(label, tuple):
        return cirq.GridQubit(*label)
    return cirq.NamedQubit(label) if isinstance(label, str) else cirq.LineQubit(label)


def from_record(record: schema.Program) -> Program:
    """Rebuild the program, or raise ValueError with the rule that the record breaks."""
    qubits = tuple(map(_qubit, record.qubits))
    require(_ascending(qubits), "qubits must be distinct and in order")
    names = record.param_names + record.input_names
    require(len(set(names)) == len(names), "parameters and inputs must have distinct names")
    require(record.readout_axis or len(record.readouts) == 1, "several readouts need a readout axis")
    require(sum(map(len, record.moments)) <= MAX_GATES, f"a circuit may have at most {MAX_GATES:,} gates")

    matrices = [unitaries.from_record(unitary) for unitary in record.unitaries]
    moments = tuple(tuple(_gate(g, len(qubits), matrices) for g in moment) for moment in record.moments)
    readouts = tuple(_readout(terms, len(qubits)) for terms in record.readouts)

    angles = [gate.slot for moment in moments for gate in moment if isinstance(gate, Rotation)]
    factors = (factor for readout in readouts for term in readout for factor in term.factors)
    weights = [slot for factor in factors if isinstance(factor, Direction) for slot in factor.slots]
    n_slots = len(angles) + len(weights)
    require(sorted(angles + weights) == [*range(n_slots)], "each slot must be used exactly once")
    slots = _slots(record.slots, n_slots, len(record.param_names), len(record.input_names))
    require(not slots.has_inputs[weights].any(), "a readout's weights must not depend on the inputs")
    return Program(
        qubits=qubits,
        moments=moments,
        readouts=readouts,
        slots=slots,
        param_names=record.param_names,
        input_names=record.input_names,
        absolute=record.absolute,
        readout_axis=record.readout_axis,
    )


def _gate(
    record: schema.Rotation | schema.Fixed,
    n_qubits: int,
    matrices: Sequence[tuple[NDArray[np.complex128], cirq.Gate]],
) -> Gate:
    qubits = record.qubits
    require(max(qubits) < n_qubits, "a gate must act on the listed qubits")
    require(len(set(qubits)) == len(qubits), "a gate must act on distinct qubits")
    if isinstance(record, schema.Rotation):
        require(len(record.paulis) == len(qubits), "a rotation must have one Pauli letter for each qubit")
        return Rotation(qubits, record.paulis, record.slot)
    require(record.unitary < len(matrices), "a fixed gate must be one of the listed unitaries")
    matrix, gate = matrices[record.unitary]
    require(len(matrix) == 1 << len(qubits), "a fixed gate must have as many qubits as its matrix")
    return Fixed(qubits, matrix, gate)


def _readout(records: Sequence[schema.Term], n_qubits: int) -> Readout:
    terms = []
    for record in records:
        factors = tuple(Pauli(q, f) if isinstance(f, str) else Direction(q, f) for q, f in record.factors)
        require(_ascending([*(f.qubit for f in factors), n_qubits]), "a term's qubits must be in order")
        require(len(set(map(type, factors))) < 2, "a term must not mix Pauli letters and weights")
        require(record.coefficient, "a term's coefficient must not be zero")
        terms.append(Term(record.coefficient, factors))
    paulis = (term.factors for term in terms if all(isinstance(f, Pauli) for f in term.factors))
    require(_ascending(paulis), "a readout's Pauli terms must be distinct and in order")
    return tuple(terms)


def _slots(record: schema.Slots, n_slots: int, n_params: int, n_inputs: int) -> SlotTable:
    columns = (record.slot, record.param, record.feature)
    require(
        {*map(len, columns)} == {len(record.coefficient)}, "the slot table's columns must be equally long"
    )
    for column, size in zip(columns, (n_slots, n_params, n_inputs + len(record.nonlinear)), strict=True):
        require(
            max(column, default=-1) < size, "the slot table must use listed slots, parameters and features"
        )
    require(_ascending(zip(*columns, strict=True)), "the slot table's terms must be distinct and in order")
    require(all(record.coefficient), "the slot table's coefficients must not be zero")
    slot, param, feature = (np.array(column, np.int32) for column in columns)
    nonlinear = tuple(expressions.from_tree(tree, n_inputs) for tree in record.nonlinear)
    return SlotTable(n_slots, n_inputs, slot, param, feature, np.array(record.coefficient, float), nonlinear)


def _ascending(values: Iterable[Any]) -> bool:
    return all(left < right for left, right in pairwise(values))
