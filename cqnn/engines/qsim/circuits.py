"""A program as qsim's own circuits, with qubit i as bit i of an amplitude's index.

`QSimSimulator` spends a hundred times longer translating a small circuit than running it, so this calls the
binding beneath it. That is why qsimcirq's version is bounded.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, ClassVar, cast

import cirq
import numpy as np
from qsimcirq import qsim
from qsimcirq.qsim_simulator import QSimOptions

from ..._support.memory import blocks
from ..._support.validation import Array
from ...measurement import Setting
from ...program import Channel, Fixed, Pauli, Program, Readout, Rotation
from ...program.pauli import PAULI_MATRICES, Matrix, rotation_matrix
from ...program.readouts import weight_slots
from ...program.synthesis import global_phase, pauli_rotations
from ...qasm.gates import MATRICES, rotation_instructions

_MatrixGate = tuple[tuple[int, ...], Matrix]
"""Qubits and their matrix: (d, d), or (N, d, d) if it differs from row to row."""

_MAX_MATRIX_QUBITS = 6
_MATRICES_AT_ONCE = 100_000
_PAULI_KINDS = {"X": qsim.kX, "Y": qsim.kY, "Z": qsim.kZ}
# One thread, since qsim's OpenMP hangs in a forked child once the parent has used more.
_OPTIONS = QSimOptions(cpu_threads=1).as_dict()  # type: ignore[no-untyped-call]


class Circuits(ABC):
    """Builds one program's circuits, and runs each once per seed."""

    _expect: ClassVar[Callable[..., Any]]
    _simulate: ClassVar[Callable[..., Any]]

    def __init__(self, program: Program, readouts: Sequence[Readout]) -> None:
        self.program, self.readouts = program, readouts
        self._weight_slots = np.array(weight_slots(readouts), int)
        self._weights: bytes | None = None
        self._observables: list[Any] = []

    @abstractmethod
    def build(self, slots: Array, setting: Setting | None = None) -> Iterator[Any]:
        """A circuit for each row of slot values, made ready for measuring if there is a setting."""

    def expectations(self, circuit: Any, row: Array, seeds: Sequence[int]) -> list[list[float]]:
        """Each readout's expectation in each run."""
        if (weights := row[self._weight_slots].tobytes()) != self._weights:
            self._weights, self._observables = weights, [_observable(terms, row) for terms in self.readouts]
        runs = (self._expect({**_OPTIONS, "c": circuit, "s": seed}, self._observables, 0) for seed in seeds)
        return [[value.real for value in run] for run in runs]

    def state(self, circuit: Any, seed: int = 0) -> Matrix:
        """One run's amplitudes, in single precision."""
        return np.asarray(self._simulate({**_OPTIONS, "c": circuit, "s": seed}, 0).view(np.complex64))

    def probabilities(self, circuit: Any, seeds: Sequence[int]) -> Iterator[Array]:
        """Each run's probabilities of all outcomes."""
        for seed in seeds:
            weights = np.square(np.abs(self.state(circuit, seed)), dtype=float)
            yield weights / weights.sum()


class IdealCircuits(Circuits):
    """Handing qsim a gate costs more than its arithmetic, so gates are merged, for many rows at once."""

    _expect = qsim.qsim_simulate_expectation_values
    _simulate = qsim.qsim_simulate_fullstate

    def build(self, slots: Array, setting: Setting | None = None) -> Iterator[Any]:
        for block in blocks(len(slots), _MATRICES_AT_ONCE // (1 + len(self.program.gates))):
            rows = slots[block]
            steps = cast(Iterator[_MatrixGate], _steps(self.program, rows, setting))
            gates = [
                (list(qubits), np.broadcast_to(_entries(matrix), (len(rows), 2 * 4 ** len(qubits))))
                for qubits, matrix in _merged(steps)
            ]
            for index in range(len(rows)):
                circuit = qsim.Circuit()
                circuit.num_qubits = self.program.n_qubits
                for time, (qubits, entries) in enumerate(gates):
                    qsim.add_matrix_gate(time, qubits, entries[index].tolist(), circuit)
                yield circuit


class NoisyCircuits(Circuits):
    """A program with channels, as trajectories. `noise` adds only its errors in measuring."""

    _expect = qsim.qtrajectory_simulate_expectation_values
    _simulate = qsim.qtrajectory_simulate_fullstate

    def __init__(self, program: Program, readouts: Sequence[Readout], noise: cirq.NoiseModel | None) -> None:
        super().__init__(program, readouts)
        self.noise = noise

    def build(self, slots: Array, setting: Setting | None = None) -> Iterator[Any]:
        misreading = [*self._misreading(setting)]
        for row in slots[:, None]:
            circuit = qsim.NoisyCircuit()
            circuit.num_qubits = self.program.n_qubits
            for time, step in enumerate(chain(_steps(self.program, row, setting), misreading)):
                if isinstance(step, Channel):
                    branches = _branches(np.asarray(step.kraus, complex).tobytes(), step.kraus.shape)
                    qsim.add_channel(time, [*step.qubits], branches, circuit)
                else:
                    qubits, matrix = step
                    qsim.add_matrix_gate_channel(time, [*qubits], _entries(matrix).ravel().tolist(), circuit)
            yield circuit

    def _misreading(self, setting: Setting | None) -> Iterator[Channel]:
        if setting is None or self.noise is None:
            return
        qubits = self.program.qubits
        measuring = cirq.Circuit(cirq.measure(*(qubits[qubit] for qubit in setting.qubits), key="m"))
        for operation in _before_measuring(cirq.Circuit(self.noise.noisy_moments(measuring, qubits))):
            yield Channel(tuple(map(qubits.index, operation.qubits)), np.array(cirq.kraus(operation)))


def _steps(program: Program, rows: Array, setting: Setting | None) -> Iterator[_MatrixGate | Channel]:
    for gate in program.gates:
        match gate:
            case Rotation() if len(gate.qubits) <= 2:
                yield gate.qubits, rotation_matrix(gate.paulis, rows[:, gate.slot])
            case Fixed() if len(gate.qubits) <= _MAX_MATRIX_QUBITS:
                yield gate.qubits, gate.matrix
            case Rotation():
                yield from _rotation(gate.qubits, gate.paulis, rows[:, gate.slot])
            case Fixed():
                yield gate.qubits[:1], np.exp(1j * global_phase(gate.matrix)) * PAULI_MATRICES["I"]
                for paulis, angle in pauli_rotations(gate.matrix):
                    acted = tuple(
                        qubit for qubit, letter in zip(gate.qubits, paulis, strict=True) if letter != "I"
                    )
                    yield from _rotation(acted, paulis.replace("I", ""), np.array([angle]))
            case Channel():
                yield gate
    if setting is not None:
        turns = setting.turns(rows).transpose(1, 2, 0)
        for qubit, (first, second) in zip(setting.qubits, turns, strict=True):
            yield (qubit,), rotation_matrix("Y", second) @ rotation_matrix("Z", first)


@lru_cache(maxsize=1024)
def _branches(entries: bytes, shape: tuple[int, ...]) -> list[tuple[float, list[float], bool]]:
    """For each Kraus operator: the least probability that it has, its matrix, and whether that is unitary."""
    kraus = np.frombuffer(entries, complex).reshape(shape)
    weights = np.linalg.svd(kraus, compute_uv=False) ** 2
    mixture = bool(np.ptp(weights, axis=1).max() < 1e-12)  # its branches are drawn without reading the state
    return [
        (weight, _entries(matrix / np.sqrt(weight) if mixture else matrix).tolist(), mixture)
        for matrix, weight in zip(kraus, weights[:, -1].tolist(), strict=True)
        if weight or not mixture
    ]


def _before_measuring(circuit: cirq.Circuit) -> list[cirq.Operation]:
    """The noise that a model puts ahead of a measurement, which is how Cirq describes readout error."""
    operations, measured = [], set[cirq.Qid]()
    for operation in circuit.all_operations():
        if cirq.is_measurement(operation):
            if getattr(operation.gate, "confusion_map", None):
                raise ValueError("noise must not use confusion maps, which qsim cannot run")
            measured.update(operation.qubits)
        elif measured.isdisjoint(operation.qubits):
            operations.append(operation)
    return operations


def _merged(operations: Iterable[_MatrixGate]) -> Iterator[_MatrixGate]:
    """The same product, with one-qubit gates taken into the next gate on one or two qubits."""
    waiting: dict[int, Matrix] = {}
    for qubits, matrix in operations:
        if len(qubits) == 1:
            waiting[qubits[0]] = matrix @ waiting[qubits[0]] if qubits[0] in waiting else matrix
        elif len(qubits) == 2:
            yield qubits, matrix @ _kron(*(waiting.pop(qubit, PAULI_MATRICES["I"]) for qubit in qubits))
        else:
            yield from [((qubit,), waiting.pop(qubit)) for qubit in qubits if qubit in waiting]
            yield qubits, matrix
    yield from (((qubit,), matrix) for qubit, matrix in waiting.items())


def _kron(a: Matrix, b: Matrix) -> Matrix:
    """For one-qubit matrices, row by row."""
    product = a[..., :, None, :, None] * b[..., None, :, None, :]
    return product.reshape(*product.shape[:-4], 4, 4)


def _rotation(qubits: tuple[int, ...], paulis: str, angles: Array) -> Iterator[_MatrixGate]:
    """As gates on one or two qubits, with its phase."""
    for name, own, angle in rotation_instructions(qubits, paulis, angles):
        yield own, MATRICES[name] if angle is None else rotation_matrix(name[1].upper(), angle)


def _entries(matrix: Matrix) -> Array:
    """Each matrix as qsim takes it: flat, with real and imaginary parts alternating."""
    return (
        np.ascontiguousarray(matrix, complex).reshape(*matrix.shape[:-2], matrix.shape[-1] ** 2).view(float)
    )


def _observable(readout: Readout, row: Array) -> tuple[list[Any], int]:
    """qsim's operator strings for a readout, and the number of qubits that they touch."""
    strings = []
    for term in readout:
        strings.append(string := qsim.OpString())
        string.weight = term.weight(row)
        for factor in term.factors:
            if isinstance(factor, Pauli):
                qsim.add_gate_to_opstring(_PAULI_KINDS[factor.letter], [factor.qubit], string)
            else:
                operator = np.sum([p.weight(row) * PAULI_MATRICES[p.letter] for p in factor.parts], axis=0)
                qsim.add_matrix_gate_to_opstring([factor.qubit], _entries(operator).tolist(), string)
    return strings, len({factor.qubit for term in readout for factor in term.factors})
