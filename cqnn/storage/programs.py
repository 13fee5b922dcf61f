"""A `Program` as plain data, and back. It checks itself as it is rebuilt."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from .._support.lazy import cirq, sympy
from .._support.validation import is_ascending, require
from ..program import Channel, Direction, Fixed, Gate, Program, Rotation, Term
from ..program.jets import operator_of
from ..program.pauli import Matrix
from ..program.readouts import label_of, labelled, weight_slots
from ..program.slots import SlotTable
from . import schema, unitaries


def to_record(program: Program) -> schema.Program:
    """Everything in the program, with each distinct fixed gate and channel once."""
    fixed: dict[bytes, tuple[int, Fixed]] = {}
    channels: dict[tuple[int, bytes], tuple[int, Channel]] = {}

    def gate_record(gate: Gate) -> schema.Rotation | schema.Fixed | schema.Channel:
        match gate:
            case Rotation():
                return schema.Rotation(*gate)
            case Fixed():
                index, _ = fixed.setdefault(gate.matrix.tobytes(), (len(fixed), gate))
                return schema.Fixed(gate.qubits, index)
            case Channel():
                key = len(gate.qubits), gate.kraus.tobytes()
                index, _ = channels.setdefault(key, (len(channels), gate))
                return schema.Channel(gate.qubits, index)

    table = program.slots
    return schema.Program(
        qubits=_labels(program.labels),
        param_names=program.param_names,
        input_names=program.input_names,
        moments=[[gate_record(gate) for gate in moment] for moment in program.moments],
        unitaries=[unitaries.to_record(gate) for _, gate in fixed.values()],
        readouts=[[_term_record(term) for term in readout] for readout in program.readouts],
        slots=schema.Slots(
            slot=table.slot.tolist(),
            param=table.param.tolist(),
            feature=table.feature.tolist(),
            coefficient=table.coefficient.tolist(),
            nonlinear=_to_trees(table.nonlinear, table.n_inputs),
            factors=_to_trees(table.factors, table.n_inputs),
            mixed=_to_trees(table.mixed, table.n_inputs),
        ),
        absolute=program.absolute,
        derivatives=[*map(list, program.operators)],
        readout_axis=program.readout_axis,
        channels=[_kraus_record(gate) for _, gate in channels.values()],
        readings=[*(program.readings or {}).items()],
    )


def _to_trees(formulas: Sequence[sympy.Expr], n_inputs: int) -> list[Any]:
    if not formulas:
        return []
    from .expressions import to_trees  # it loads sympy

    return to_trees(formulas, n_inputs)


def _from_trees(trees: Sequence[Any], n_inputs: int, n_params: int) -> tuple[sympy.Expr, ...]:
    if not trees:
        return ()
    from .expressions import from_trees

    return from_trees(trees, n_inputs, n_params)


def _kraus_record(gate: Channel) -> schema.Kraus:
    return schema.Kraus(len(gate.qubits), gate.kraus.real.ravel().tolist(), gate.kraus.imag.ravel().tolist())


def _term_record(term: Term) -> schema.Term:
    factors: list[Any] = [
        (f.qubit, f.first_slot if isinstance(f, Direction) else label_of(f)) for f in term.factors
    ]
    coefficient = float(term.coefficient)
    return schema.Term(coefficient if term.slot is None else (coefficient, term.slot), factors)


def _labels(qubits: Sequence[Any]) -> list[int | tuple[int, int] | str]:
    """Loading never imports a user's class, so other kinds of qubit become names that sort as they did."""
    if all(isinstance(qubit, int) for qubit in qubits):
        return [*qubits]
    from .gates import text_of

    labels = [label for label in map(_label, qubits) if label is not None]
    if len(labels) == len(qubits) and is_ascending(map(_qubit, labels)):
        return labels
    return [f"{index}:{text_of(qubit, 'qubit')}" for index, qubit in enumerate(qubits)]


def _label(qubit: cirq.Qid) -> int | tuple[int, int] | str | None:
    match qubit:
        case cirq.LineQubit(x=Integral()) | cirq.LineQid(x=Integral()):
            return int(qubit.x)
        case cirq.GridQubit(row=Integral(), col=Integral()) | cirq.GridQid(row=Integral(), col=Integral()):
            return int(qubit.row), int(qubit.col)
        case cirq.NamedQubit() | cirq.NamedQid():
            return qubit.name
        case _:
            return None


def _qubit(label: int | tuple[int, int] | str) -> cirq.Qid:
    if isinstance(label, tuple):
        return cirq.GridQubit(*label)
    return cirq.NamedQubit(label) if isinstance(label, str) else cirq.LineQubit(label)


def from_record(record: schema.Program) -> Program:
    """Rebuild the program, or raise ValueError with the rule that the record breaks."""
    matrices = [unitaries.from_record(unitary) for unitary in record.unitaries]
    channels = [*map(_kraus, record.channels)]

    def gate(stored: schema.Rotation | schema.Fixed | schema.Channel) -> Gate:
        match stored:
            case schema.Rotation():
                return Rotation(stored.qubits, stored.paulis, stored.slot)
            case schema.Fixed():
                require(stored.unitary < len(matrices), "a fixed gate must be one of the listed unitaries")
                return Fixed(stored.qubits, *matrices[stored.unitary])
            case schema.Channel():
                require(stored.channel < len(channels), "a channel must be one of those listed")
                return Channel(stored.qubits, channels[stored.channel])

    moments = tuple(tuple(map(gate, moment)) for moment in record.moments)
    readouts = tuple(tuple(map(_term, terms)) for terms in record.readouts)
    n_slots = sum(isinstance(g, Rotation) for moment in moments for g in moment)
    n_slots += len(weight_slots(readouts))
    table, n_inputs = record.slots, len(record.input_names)
    slot, param, feature = (np.array(column, np.int32) for column in (table.slot, table.param, table.feature))
    formulas = [_from_trees(table.nonlinear, n_inputs, 0)]
    formulas += [
        _from_trees(trees, n_inputs, len(record.param_names)) for trees in (table.factors, table.mixed)
    ]
    on_a_line = all(isinstance(label, int) for label in record.qubits)
    return Program(
        labels=tuple(record.qubits if on_a_line else map(_qubit, record.qubits)),
        moments=moments,
        readouts=readouts,
        slots=SlotTable(
            n_slots, n_inputs, slot, param, feature, np.array(table.coefficient, float), *formulas
        ),
        param_names=record.param_names,
        input_names=record.input_names,
        absolute=record.absolute,
        operators=tuple(map(operator_of, record.derivatives)),
        readout_axis=record.readout_axis,
        readings=dict(record.readings) or None,
    )


def _kraus(record: schema.Kraus) -> Matrix:
    size = 2**record.n_qubits
    require(
        len(record.real) == len(record.imag) and len(record.real) % size**2 == 0,
        "a channel must be a list of square matrices",
    )
    kraus: Matrix = np.column_stack([record.real, record.imag]).view(np.complex128).reshape(-1, size, size)
    with np.errstate(all="ignore"):
        error = np.abs(np.einsum("kji,kjl->il", kraus.conj(), kraus) - np.eye(size)).max()
    require(error <= unitaries.TOLERANCE, "a channel must preserve the trace")
    return kraus


def _term(record: schema.Term) -> Term:
    factors = (labelled(q, f) if isinstance(f, str) else Direction(q, f) for q, f in record.factors)
    coefficient, slot = (
        record.coefficient if isinstance(record.coefficient, tuple) else (record.coefficient, None)
    )
    return Term(coefficient, tuple(factors), slot)
