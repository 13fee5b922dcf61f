"""A network's source circuit as plain data, and back. Only the listed classes of Cirq's are ever built."""

import json
from collections.abc import Sequence
from numbers import Complex, Integral, Real
from typing import Any

import cirq
import msgspec
import numpy as np
import sympy

from .._support.validation import require
from ..compiler import compile_circuit
from ..compiler.gate_forms import plain_power, rotation_forms
from ..program import MAX_CHANNEL_QUBITS, MAX_QUBITS, Fixed, Program, check_size
from ..program.gates import cirq_gate
from ..program.source import Source, resolved
from . import expressions, schema, unitaries

_NAMES = """
    Rx Ry Rz XPowGate YPowGate ZPowGate HPowGate XXPowGate YYPowGate ZZPowGate MSGate SwapPowGate ISwapPowGate
    CXPowGate CYPowGate CZPowGate CCXPowGate CCYPowGate CCZPowGate CSwapGate FSimGate PhasedFSimGate
    PhasedXPowGate PhasedXZGate PhasedISwapPowGate PauliInteractionGate PauliStringPhasorGate DensePauliString
    DiagonalGate TwoQubitDiagonalGate ThreeQubitDiagonalGate MatrixGate IdentityGate GlobalPhaseGate WaitGate
    ControlledGate ParallelGate PhaseGradientGate QuantumFourierTransformGate QubitPermutationGate
    UniformSuperpositionGate CliffordGate SingleQubitCliffordGate
    AmplitudeDampingChannel GeneralizedAmplitudeDampingChannel PhaseDampingChannel BitFlipChannel
    PhaseFlipChannel DepolarizingChannel AsymmetricDepolarizingChannel KrausChannel MixedUnitaryChannel
    RandomGateChannel ResetChannel StatePreparationChannel MeasurementGate PauliMeasurementGate
    Duration ProductOfSums SumOfProducts MeasurementKey VirtualTag RoutingSwapTag
"""
_CLASSES: dict[str, Any] = {name: getattr(cirq, name) for name in _NAMES.split()}
_CLASSES |= {name: type(getattr(cirq, name)) for name in "XYZ"}
_NAME_OF = {kind: name for name, kind in _CLASSES.items()}
_TEXT_FIELDS = ("key", "name", "path")  # elsewhere, Cirq takes text for a symbol
_COUNT_FIELDS = {"n_qubits": MAX_CHANNEL_QUBITS, "num_qubits": MAX_QUBITS, "num_copies": MAX_QUBITS}
_MAX_DEPTH = 32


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
    return schema.Circuit(writer.gates, moments, writer.tags(circuit.tags))


def from_record(record: schema.Circuit, program: Program) -> Source:
    reader = _Reader(program)
    try:
        for gate in record.gates:
            reader.add(gate)
        circuit = reader.circuit(record.moments, program.qubits).with_tags(*reader.tags(record.tags))
    except Exception as error:  # Cirq has many ways to refuse
        raise ValueError(f"its circuit must be made of valid gates ({error!s:.200})") from None
    require(len(circuit) == len(program.moments), "its circuit must have the program's moments")
    return Source(circuit)


class _Writer:
    def __init__(self, program: Program) -> None:
        self.gates: list[schema.Gate | schema.Subcircuit] = []
        self._program, self._reader = program, _Reader(program)
        self._symbol_index = {symbol.name: index for index, symbol in enumerate(self._reader.symbols)}
        self._by_content: dict[bytes, int] = {}
        self._by_identity: dict[int, tuple[cirq.Gate, int]] = {}

    def moments(self, circuit: cirq.AbstractCircuit, qubits: Sequence[cirq.Qid]) -> list[schema.Moment]:
        index_of = {qubit: index for index, qubit in enumerate(qubits)}

        def record(op: cirq.Operation) -> schema.Operation:
            places = tuple(index_of[qubit] for qubit in op.qubits)
            return schema.Operation(self._index(op.untagged), places, self.tags(op.tags))

        return [schema.Moment([*map(record, moment)], self.tags(moment.tags)) for moment in circuit]

    def tags(self, tags: Sequence[Any]) -> list[Any]:
        return [self._tag(tag) for tag in tags]

    def _tag(self, tag: Any) -> Any:
        if type(tag) in (bool, int, str, cirq.VirtualTag, cirq.RoutingSwapTag):
            return self._value(tag)
        return type(tag).__name__ if str(tag) == object.__repr__(tag) else str(tag)

    def _index(self, operation: cirq.Operation) -> int:
        if isinstance(operation, cirq.CircuitOperation):
            once = operation.replace(repetitions=1, repetition_ids=None).mapped_circuit()
            body = self.moments(once, operation.qubits)
            return self._listed(schema.Subcircuit(len(operation.qubits), body, int(operation.repetitions)))
        if (gate := operation.gate) is None:
            return self._index(self._equivalent(operation))
        if id(gate) not in self._by_identity:
            try:
                index = self._listed(schema.Gate(*self._object(gate)), gate)
            except Exception:  # it is not listed, or Cirq does not rebuild it from its fields
                index = self._index(self._equivalent(operation))
            self._by_identity[id(gate)] = gate, index  # holding the gate keeps its id from being reused
        return self._by_identity[id(gate)][1]

    def _listed(self, record: schema.Gate | schema.Subcircuit, gate: cirq.Gate | None = None) -> int:
        key = msgspec.json.encode(record)
        if key not in self._by_content:
            if isinstance(record, schema.Gate):
                rebuilt = self._reader.built(record.name, json.loads(key)[2])
                plain = {name: sympy.Symbol(name) for name in cirq.parameter_names(gate)}  # no assumptions
                same = rebuilt == gate or resolved(rebuilt, plain) == resolved(gate, plain)
                require(same, "a gate must come back as it was")
            self._by_content[key] = len(self.gates)
            self.gates.append(record)
        return self._by_content[key]

    def _equivalent(self, operation: cirq.Operation) -> cirq.Operation:
        """One operation of Cirq's own on the same qubits, so that noise falls in the same places."""
        qubits, gate = operation.qubits, operation.gate
        if not qubits:
            return cirq.global_phase_operation(1)
        if gate and (power := plain_power(gate)) and type(power) is not type(gate) and rotation_forms(gate):
            return power.on(*qubits)
        line, names = cirq.LineQubit.range(len(qubits)), cirq.parameter_names(operation)
        inputs = sorted(names & set(self._program.input_names))
        # The identities keep a measurement from counting as final.
        alone = cirq.Circuit(operation.with_qubits(*line), cirq.Moment(cirq.I.on_each(line)))
        part = compile_circuit(alone, "z_sum", inputs, sorted(names - set(inputs)))
        angles = part.slots.expressions(*([*map(sympy.Symbol, n)] for n in (part.param_names, inputs)))
        parts = [
            (cirq.MatrixGate(g.matrix) if isinstance(g, Fixed) else cirq_gate(g, angles)).on(
                *(line[qubit] for qubit in g.qubits)
            )
            for g in part.moments[0]
        ]
        if len(parts) == 1 and parts[0].qubits == tuple(line) and not cirq.is_parameterized(gate):
            return parts[0].with_qubits(*qubits)
        circuit = part.on_every_qubit(cirq.Circuit(parts)).freeze()
        return cirq.CircuitOperation(circuit, qubit_map=dict(zip(line, qubits, strict=True)))

    def _object(self, value: Any) -> tuple[str, dict[str, Any]]:
        name, fields = _NAME_OF[type(value)], value._json_dict_()
        if isinstance(value, cirq.PauliInteractionGate):  # Cirq's JSON form leaves it out
            fields["exponent"] = value.exponent
        return name, {key: self._value(part) for key, part in fields.items()}

    def _value(self, value: Any) -> Any:
        match value:
            case None | bool() | str():
                return value
            case sympy.Basic():
                return ["expression", expressions.to_tree(value, lambda s: self._symbol_index[s.name])]
            case np.ndarray() if value.dtype.kind in "fc":
                return ["array", [*value.shape], value.real.ravel().tolist(), value.imag.ravel().tolist()]
            case np.ndarray() | np.generic():
                return self._value(value.tolist())
            case Integral():
                return int(value)
            case Real():
                return float(value)
            case Complex():
                return ["complex", float(value.real), float(value.imag)]
            case list() | tuple():
                return ["list", *map(self._value, value)]
            case dict():
                return {str(key): self._value(part) for key, part in value.items()}
            case _:
                return ["object", *self._object(value)]


class _Reader:
    def __init__(self, program: Program) -> None:
        self.symbols = [*map(sympy.Symbol, program.input_names + program.param_names)]
        self._gates: list[cirq.Gate | cirq.CircuitOperation] = []
        self._sizes: list[int] = []

    def add(self, record: schema.Gate | schema.Subcircuit) -> None:
        """Build the next gate. A subcircuit may use only those before it."""
        match record:
            case schema.Gate():
                gate, size = self.built(record.name, record.fields), 1
                require(isinstance(gate, cirq.Gate), f"{record.name} is not a gate")
            case schema.Subcircuit():
                body = self.circuit(record.moments, cirq.LineQubit.range(record.n_qubits))
                size = max(1, abs(record.repetitions)) * max(1, self._size(record.moments))
                check_size(size)
                gate = cirq.CircuitOperation(body, record.repetitions)
        self._gates.append(gate)
        self._sizes.append(size)

    def _size(self, moments: list[schema.Moment]) -> int:
        return sum(self._sizes[op.gate] for moment in moments for op in moment.operations)

    def circuit(self, moments: list[schema.Moment], qubits: Sequence[cirq.Qid]) -> cirq.FrozenCircuit:
        def operation(record: schema.Operation) -> cirq.Operation:
            gate, places = self._gates[record.gate], [qubits[qubit] for qubit in record.qubits]
            plain = gate.on(*places) if isinstance(gate, cirq.Gate) else _placed(gate, places)
            return plain.with_tags(*self.tags(record.tags))

        return cirq.FrozenCircuit(
            cirq.Moment(map(operation, moment.operations), tags=self.tags(moment.tags)) for moment in moments
        )

    def tags(self, records: list[Any]) -> tuple[Any, ...]:
        return tuple(self._value(record, _MAX_DEPTH, text=True) for record in records)

    def built(self, name: str, fields: dict[str, Any], depth: int = _MAX_DEPTH) -> Any:
        require(name in _CLASSES, f"a gate must be of a listed class; got {name!r:.40}")
        arguments = {key: self._value(part, depth - 1, key in _TEXT_FIELDS) for key, part in fields.items()}
        for key in arguments.keys() & _COUNT_FIELDS:
            require(arguments[key] <= _COUNT_FIELDS[key], f"{key} must be at most {_COUNT_FIELDS[key]}")
        kind = _CLASSES[name]
        return getattr(kind, "_from_json_dict_", kind)(**arguments)

    def _value(self, record: Any, depth: int, text: bool) -> Any:
        require(depth > 0, f"a gate may be nested {_MAX_DEPTH} deep")
        match record:
            case None | bool() | int() | float():
                return record
            case str() if text:
                return record
            case dict():
                return {key: self._value(part, depth - 1, text=False) for key, part in record.items()}
            case ["expression", tree]:
                return expressions.with_symbols(tree, self.symbols)
            case ["array", list(shape), list(real), list(imag)]:
                return (np.array(real, float) + 1j * np.array(imag, float)).reshape(shape)
            case ["complex", real, imag]:
                return complex(real, imag)
            case ["list", *parts]:
                return tuple(self._value(part, depth - 1, text) for part in parts)
            case ["object", str(name), dict(fields)]:
                return self.built(name, fields, depth)
            case _:
                raise ValueError(
                    f"a gate's field must be a number or a listed kind of value; got {record!r:.80}"
                )


def _placed(subcircuit: cirq.CircuitOperation, qubits: Sequence[cirq.Qid]) -> cirq.CircuitOperation:
    """Cirq sorts a subcircuit's qubits, so it needs a map for any other order."""
    ordered = sorted(qubits)
    body = subcircuit.circuit.unfreeze().transform_qubits(dict(zip(subcircuit.qubits, ordered, strict=True)))
    moves = {old: new for old, new in zip(ordered, qubits, strict=True) if old != new}
    return subcircuit.replace(circuit=body.freeze(), qubit_map=moves)
