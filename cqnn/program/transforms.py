"""Putting networks side by side, on qubits of their own."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import cirq

from . import Channel, Direction, Fixed, Gate, Pauli, Program, Readout, Rotation, Term
from .slots import ONE, SlotTable, Terms


def side_by_side(programs: Sequence[Program]) -> Program:
    """One program with the readouts of all. They must have the same inputs and features."""
    tracks: list[list[list[Gate]]] = []
    readouts: list[Readout] = []
    slots: list[Terms] = []
    names: list[str] = []
    n_qubits = 0
    for index, program in enumerate(programs):
        tracks.append([[_gate(gate, n_qubits, len(slots)) for gate in moment] for moment in program.moments])
        readouts += [
            tuple(Term(c, tuple(_factor(f, n_qubits, len(slots)) for f in factors)) for c, factors in readout)
            for readout in program.readouts
        ]
        slots += [
            {(ONE if p == ONE else p + len(names), f): c for (p, f), c in terms.items()}
            for terms in program.slots.terms
        ]
        names += [f"y{index}_{name}" for name in program.param_names]
        n_qubits += program.n_qubits
    first = programs[0]
    return replace(
        first,
        qubits=tuple(cirq.LineQubit.range(n_qubits)),
        moments=tuple(
            tuple(g for part in parts for g in part) for parts in zip_longest(*tracks, fillvalue=())
        ),
        readouts=tuple(readouts),
        slots=SlotTable.from_terms(slots, first.n_inputs, first.slots.nonlinear),
        param_names=tuple(names),
        readout_axis=True,
    )


def _gate(gate: Gate, first_qubit: int, first_slot: int) -> Gate:
    qubits = tuple(first_qubit + qubit for qubit in gate.qubits)
    match gate:
        case Rotation():
            return Rotation(qubits, gate.paulis, first_slot + gate.slot)
        case Fixed() | Channel():
            return replace(gate, qubits=qubits)


def _factor(factor: Pauli | Direction, first_qubit: int, first_slot: int) -> Pauli | Direction:
    if isinstance(factor, Direction):
        return Direction(first_qubit + factor.qubit, first_slot + factor.first_slot)
    return Pauli(first_qubit + factor.qubit, factor.letter)
