"""A network's source circuit as plain data, and back."""

from collections.abc import Sequence
from contextlib import suppress

import cirq
import msgspec
import numpy as np
import sympy

from .._support.validation import require
from ..compiler import compile_circuit
from ..compiler.gate_forms import plain_power, rotation_forms
from ..compiler.phase import with_global_phase
from ..program import Fixed, Program, check_size
from ..program.gates import cirq_gate, placed
from ..program.source import Source, SymbolicPhase
from . import gates, schema, unitaries


def is_plain(program: Program) -> bool:
    """Whether the program's own record gives back the gates and moments of its source."""
    if program.source is None:
        return True
    fixed = {id(gate.gate): gate for gate in program.gates if isinstance(gate, Fixed)}
    return program.is_as_written and all(map(unitaries.keeps_its_class, fixed.values()))


def to_record(program: Program) -> schema.Circuit | None:
    """The source circuit with each distinct gate once, or None where it would add nothing."""
    if is_plain(program):
        return None
    writer, circuit = _Writer(program), program.source_circuit()
    moments = writer.moments(circuit, program.qubits)
    return schema.Circuit(writer.records, moments, gates.tag_records(circuit.tags))


def from_record(record: schema.Circuit, program: Program) -> Source:
    reader = _Reader(program)
    try:
        for gate in record.gates:
            reader.add(gate)
        circuit = reader.circuit(record.moments, program.qubits).with_tags(*gates.tags_from(record.tags))
    except Exception as error:  # Cirq has many ways to refuse
        raise ValueError(f"its circuit must be made of valid gates ({error!s:.200})") from None
    require(len(circuit) == len(program.moments), "its circuit must have the program's moments")
    return Source(circuit)


class _Writer:
    def __init__(self, program: Program) -> None:
        self.records: list[schema.Gate | schema.Subcircuit] = []
        self._inputs = set(program.input_names)
        self._symbols = program.input_symbols + program.param_symbols
        self._symbol_index = {symbol.name: index for index, symbol in enumerate(self._symbols)}
        self._by_content: dict[bytes, int] = {}
        self._by_identity: dict[int, tuple[cirq.Gate, int]] = {}

    def moments(self, circuit: cirq.AbstractCircuit, qubits: Sequence[cirq.Qid]) -> list[schema.Moment]:
        index_of = {qubit: index for index, qubit in enumerate(qubits)}

        def record(op: cirq.Operation) -> schema.Operation:
            places = tuple(index_of[qubit] for qubit in op.qubits)
            return schema.Operation(self._index(op.untagged), places, gates.tag_records(op.tags))

        return [schema.Moment([*map(record, moment)], gates.tag_records(moment.tags)) for moment in circuit]

    def _index(self, operation: cirq.Operation) -> int:
        if isinstance(operation, cirq.CircuitOperation):
            once = operation.replace(repetitions=1, repetition_ids=None).mapped_circuit()
            body = self.moments(once, operation.qubits)
            return self._listed(schema.Subcircuit(len(operation.qubits), body, int(operation.repetitions)))
        if (gate := operation.gate) is None:
            return self._index(_equivalent(operation, self._inputs))
        if id(gate) not in self._by_identity:
            record = self._record(gate)
            index = self._listed(record) if record else self._index(_equivalent(operation, self._inputs))
            self._by_identity[id(gate)] = gate, index  # holding the gate keeps its id from being reused
        return self._by_identity[id(gate)][1]

    def _record(self, gate: cirq.Gate) -> schema.Gate | None:
        with suppress(ValueError):
            record = gates.to_record(gate, self._symbol_index)
            known = msgspec.json.encode(record) in self._by_content
            if known or gates.comes_back(gate, record, self._symbols):
                return record
        return None

    def _listed(self, record: schema.Gate | schema.Subcircuit) -> int:
        index = self._by_content.setdefault(msgspec.json.encode(record), len(self.records))
        if index == len(self.records):
            self.records.append(record)
        return index


def _equivalent(operation: cirq.Operation, input_names: set[str]) -> cirq.Operation:
    """One operation of Cirq's own on the same qubits, so that noise falls in the same places."""
    qubits, gate = operation.qubits, operation.gate
    if not qubits:
        if isinstance(gate, SymbolicPhase):
            return gate.plain.on()
        return cirq.global_phase_operation(cirq.unitary(operation, np.eye(1)).item())
    if gate and (power := plain_power(gate)) and type(power) is not type(gate) and rotation_forms(gate):
        return power.on(*qubits)
    line, names = cirq.LineQubit.range(len(qubits)), {*cirq.parameter_names(operation)}
    if not names and cirq.is_parameterized(operation):  # as with PhasedFSimGate, only its parts name them
        names = {*cirq.parameter_names(cirq.decompose(operation))}
    inputs, params = (
        [*map(sympy.Symbol, sorted(some))] for some in (names & input_names, names - input_names)
    )
    # The identities keep a measurement from counting as final.
    alone = cirq.Circuit(operation.with_qubits(*line), cirq.Moment(cirq.I.on_each(line)))
    compiled = compile_circuit(alone, "z_sum", inputs, params)
    exact = with_global_phase(compiled)
    angles = (exact or compiled).slots.expressions(params, inputs)
    parts = [
        (cirq.MatrixGate(part.matrix) if isinstance(part, Fixed) else cirq_gate(part, angles)).on(
            *(line[qubit] for qubit in part.qubits)
        )
        for part in (exact.moments[1] if exact else compiled.moments[0])
    ]
    if exact and angles[-1] != 0:
        phase = sympy.exp(-sympy.I * angles[-1] / 2)
        parts.append(cirq.global_phase_operation(phase if phase.free_symbols else complex(phase)))
    if len(parts) == 1 and parts[0].qubits == tuple(line) and not names:
        return parts[0].with_qubits(*qubits)
    circuit = compiled.on_every_qubit(cirq.Circuit(parts)).freeze()
    return cirq.CircuitOperation(circuit, qubit_map=dict(zip(line, qubits, strict=True)))


class _Reader:
    def __init__(self, program: Program) -> None:
        self._symbols = program.input_symbols + program.param_symbols
        self._gates: list[cirq.Gate | cirq.CircuitOperation] = []
        self._sizes: list[int] = []

    def add(self, record: schema.Gate | schema.Subcircuit) -> None:
        """Build the next gate. A subcircuit may use only those before it."""
        match record:
            case schema.Gate():
                self._sizes.append(1)
                self._gates.append(gates.from_record(record, self._symbols))
            case schema.Subcircuit():
                once = sum(self._sizes[op.gate] for moment in record.moments for op in moment.operations)
                self._sizes.append(max(1, abs(record.repetitions)) * max(1, once))
                check_size(self._sizes[-1])
                body = self.circuit(record.moments, cirq.LineQubit.range(record.n_qubits))
                self._gates.append(cirq.CircuitOperation(body, record.repetitions))

    def circuit(self, moments: list[schema.Moment], qubits: Sequence[cirq.Qid]) -> cirq.FrozenCircuit:
        def operation(record: schema.Operation) -> cirq.Operation:
            gate, places = self._gates[record.gate], [qubits[qubit] for qubit in record.qubits]
            plain = placed(gate, places) if isinstance(gate, cirq.Gate) else _moved(gate, places)
            return plain.with_tags(*gates.tags_from(record.tags))

        return cirq.FrozenCircuit(
            cirq.Moment.from_ops(*map(operation, moment.operations), tags=gates.tags_from(moment.tags))
            for moment in moments
        )


def _moved(subcircuit: cirq.CircuitOperation, qubits: Sequence[cirq.Qid]) -> cirq.CircuitOperation:
    """Cirq sorts a subcircuit's qubits, so it needs a map for any other order."""
    ordered = sorted(qubits)
    body = subcircuit.circuit.unfreeze().transform_qubits(dict(zip(subcircuit.qubits, ordered, strict=True)))
    moves = {old: new for old, new in zip(ordered, qubits, strict=True) if old != new}
    return subcircuit.replace(circuit=body.freeze(), qubit_map=moves)
