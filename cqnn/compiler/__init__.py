"""From a Cirq circuit to a `Program`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product
from numbers import Integral

import cirq
import numpy as np
import scipy.linalg
import sympy

from .._support.validation import flag
from ..program import MAX_MATRIX_QUBITS, MAX_QUBITS, Program, check_size
from ..program.gates import Channel, Fixed, Gate, Rotation
from ..program.pauli import Matrix
from ..program.readouts import moved
from ..program.slots import Terms
from ..program.source import Source
from . import readouts
from .angles import AngleReader
from .channels import DEPHASING, kraus_operators, with_orthonormal_rows, without_final_measurements
from .decomposition import SOUND, Decomposer
from .gate_forms import Form, is_written_as_rotation, rotation_forms

Symbols = Sequence[sympy.Symbol | str]

_DECOMPOSE_ABOVE_QUBITS = 3
_CIRQ_DECOMPOSES_ABOVE_QUBITS = 4  # there, Cirq takes a gate's parts sooner than its matrix


def compile_circuit(
    circuit: cirq.AbstractCircuit,
    observable: readouts.Observables,
    inputs: Symbols,
    params: Symbols,
    *,
    absolute: bool = False,
    last_params: Symbols = (),
    keep_source: bool = True,
) -> Program:
    """Compile a circuit. Its parameters are `params`, then the readouts' weights, then `last_params`."""
    if not isinstance(circuit, cirq.AbstractCircuit):
        raise TypeError(f"circuit must be a cirq.Circuit; got {type(circuit).__name__}")
    check_size(sum(map(len, circuit)))
    observables = readouts.listed(observable, "observable", sorted(circuit.all_qubits()))
    qubits = tuple(sorted(circuit.all_qubits() | readouts.qubits_of(observables)))
    if not qubits:
        raise ValueError("circuit must act on at least one qubit; got an empty circuit")
    if len(qubits) > MAX_QUBITS:
        raise ValueError(f"a circuit may have at most {MAX_QUBITS:,} qubits; got {len(qubits):,}")
    first_names, weight_names = _names("params", params), readouts.weight_names(observables, len(qubits))
    param_names = (*first_names, *weight_names, *_names("params", last_params))
    input_names = _names("inputs", inputs)
    if twice := [name for name, uses in Counter(param_names + input_names).items() if uses > 1]:
        raise ValueError(
            f"inputs, params and readout weights must have distinct names; got {twice[0]!r} twice"
        )

    lowering = _Lowering(qubits, AngleReader(param_names, input_names))
    written = without_final_measurements(circuit)
    moments = tuple(lowering.moment(moment, index) for index, moment in written.items())
    measured = readouts.compiled(
        observables, lowering.index_of, lowering.reader, len(first_names), lowering.angles
    )
    return Program(
        qubits=qubits,
        moments=moments,
        readouts=measured,
        slots=lowering.reader.table(lowering.angles),
        param_names=param_names,
        input_names=input_names,
        absolute=flag("absolute", absolute),
        readout_axis=isinstance(observable, list | tuple),
        source=Source(_as_written(circuit, [*written.values()])) if keep_source else None,
    )


def _as_written(circuit: cirq.AbstractCircuit, kept: list[cirq.Moment]) -> cirq.FrozenCircuit:
    """A qubit that was only measured stays in the circuit, where noise will find it."""
    if kept and (idle := sorted(circuit.all_qubits().difference(*(moment.qubits for moment in kept)))):
        kept[0] = kept[0].with_operations(cirq.I.on_each(idle))
    return cirq.FrozenCircuit(kept, tags=circuit.tags)


def recompiled(program: Program, circuit: cirq.AbstractCircuit) -> Program:
    """The program with another circuit on its qubits and symbols, and the same readouts."""
    check_size(sum(map(len, circuit)))
    if strays := circuit.all_qubits() - set(program.qubits):
        raise ValueError(f"noise must act on the network's own qubits; got {min(strays)!r}")
    reader = AngleReader(program.param_names, program.input_names).extend(program.slots)
    lowering = _Lowering(program.qubits, reader)
    moments = tuple(lowering.moment(moment, index) for index, moment in enumerate(circuit))
    slots = lowering.angles

    def copied(slot: int) -> int:
        slots.append(program.slots.terms[slot])
        return len(slots) - 1

    return replace(
        program,
        moments=moments,
        readouts=moved(program.readouts, copied),
        slots=lowering.reader.table(slots),
        source=Source(circuit.freeze()),
    )


def _names(argument: str, symbols: Symbols) -> tuple[str, ...]:
    if isinstance(symbols, set | frozenset):
        raise TypeError(f"{argument} must be a list of sympy symbols, in order; got a set")
    flat = np.ravel(np.array(symbols, dtype=object))
    for symbol in flat:
        if not isinstance(symbol, sympy.Symbol | str):
            raise TypeError(f"{argument} must be a list of sympy symbols; got {symbol!r}")
    return tuple(symbol if isinstance(symbol, str) else symbol.name for symbol in flat)


class _Lowering:
    """Turns operations into rotations, fixed gates and channels, and collects the rotations' angles."""

    def __init__(self, qubits: Sequence[cirq.Qid], reader: AngleReader) -> None:
        self.index_of = {qubit: index for index, qubit in enumerate(qubits)}
        self.reader = reader
        self.angles: list[Terms] = []
        self._decomposer = Decomposer()
        self._n_gates = 0
        self._channels: dict[int, tuple[cirq.Gate, Matrix]] = {}

    def moment(self, moment: cirq.Moment, index: int) -> tuple[Gate, ...]:
        gates: list[Gate] = []
        for operation in moment:
            try:
                gates += self._gates(operation.untagged)
            except (ValueError, TypeError, RecursionError) as error:
                raise ValueError(f"cannot compile {operation!s:.300} in moment {index}: {error}") from None
        return tuple(gates)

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
        if isinstance(inner, cirq.CircuitOperation) and isinstance(inner.repetitions, Integral):
            check_size(abs(int(inner.repetitions)) * max(1, sum(map(len, inner.circuit))))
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
            acted = tuple(qubit for qubit, letter in zip(qubits, paulis, strict=True) if letter != "I")
            self.angles.append({key: share * coefficient for key, coefficient in terms.items()})
            yield Rotation(acted, paulis.replace("I", ""), len(self.angles) - 1)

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
