"""A program as qsim's own circuits, with qubit i as bit i of an amplitude's index.

`QSimSimulator` spends a hundred times longer translating a small circuit than running it, so this calls the
binding beneath it. That is why qsimcirq's version is bounded.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import cirq
import numpy as np
from qsimcirq import QSimCircuit, QSimOptions, qsim

from ..measurement import Setting
from ..program import Direction, Fixed, Pauli, Program, Readout, rotation_gate
from ..qasm.gates import NAMED_GATES, Step, fixed_steps, rotation_steps
from ..validation import Array

_MAX_MATRIX_QUBITS = 6
_POWERS = {"rx": qsim.kXPowGate, "ry": qsim.kYPowGate, "rz": qsim.kZPowGate}
_PAULI_KINDS = {"X": qsim.kX, "Y": qsim.kY, "Z": qsim.kZ}
_PAULI_MATRICES = np.array([cirq.unitary(gate) for gate in (cirq.I, cirq.X, cirq.Y, cirq.Z)])
# One thread, since qsim's OpenMP hangs in a forked child once the parent has used more.
_OPTIONS = QSimOptions(cpu_threads=1).as_dict()


class Circuits(ABC):
    """Runs one program for a row of slot values, once per seed."""

    _expect: ClassVar[Callable[..., Any]]
    _simulate: ClassVar[Callable[..., Any]]

    def __init__(self, program: Program) -> None:
        self.program = program
        factors = (f for readout in program.readouts for term in readout for f in term.factors)
        trainable = any(isinstance(factor, Direction) for factor in factors)
        self._observables = None if trainable else self._observables_for(np.empty(0))

    @abstractmethod
    def _circuit(self, row: Array, setting: Setting | None) -> Any:
        """The circuit, made ready for measuring if there is a setting."""

    def expectations(self, row: Array, seeds: Sequence[int]) -> list[list[float]]:
        """Each readout's expectation in each run."""
        options = {**_OPTIONS, "c": self._circuit(row, None)}
        observables = self._observables or self._observables_for(row)
        return [[z.real for z in self._expect({**options, "s": seed}, observables, 0)] for seed in seeds]

    def probabilities(self, row: Array, setting: Setting, seeds: Sequence[int]) -> Iterator[Array]:
        """Each run's probabilities of all outcomes, along the setting's axes."""
        options = {**_OPTIONS, "c": self._circuit(row, setting)}
        for seed in seeds:
            state = self._simulate({**options, "s": seed}, 0).view(np.complex64)
            weights = np.square(np.abs(state), dtype=float)
            yield weights / weights.sum()

    def _observables_for(self, row: Array) -> list[tuple[list[Any], int]]:
        return [_observable(readout, row) for readout in self.program.readouts]


class IdealCircuits(Circuits):
    """Without noise, all but the angles is prepared once."""

    _expect = qsim.qsim_simulate_expectation_values
    _simulate = qsim.qsim_simulate_fullstate

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._gates = list(_prepared(program))

    def _circuit(self, row: Array, setting: Setting | None) -> Any:
        circuit = qsim.Circuit()
        circuit.num_qubits = self.program.n_qubits
        gates, half_turns = self._gates, (row / np.pi).tolist()
        if setting is not None:
            turns = [(_POWERS[name], [qubit]) for qubit in setting.qubits for name in ("rz", "ry")]
            gates = gates + [(*turn, slot) for slot, turn in enumerate(turns, len(row))]
            half_turns += (setting.turns(row).ravel() / np.pi).tolist()
        for time, (kind, qubits, data) in enumerate(gates):
            if kind is None:
                qsim.add_matrix_gate(time, qubits, data, circuit)
            else:
                qsim.add_gate(
                    kind, time, qubits, {"exponent": half_turns[data], "global_shift": 0.0}, circuit
                )
        return circuit


class NoisyCircuits(Circuits):
    """A noise model may depend on anything about a gate, so each row goes through Cirq."""

    _expect = qsim.qtrajectory_simulate_expectation_values
    _simulate = qsim.qtrajectory_simulate_fullstate

    def __init__(self, program: Program, noise: cirq.NoiseModel) -> None:
        super().__init__(program)
        self.noise = noise

    def _circuit(self, row: Array, setting: Setting | None) -> Any:
        circuit = self._noisy(self.program.circuit(row.tolist()))
        if setting is not None:
            qubits = [self.program.qubits[qubit] for qubit in setting.qubits]
            for rotation, angles in zip((cirq.rz, cirq.ry), setting.turns(row).T, strict=True):
                circuit += cirq.Moment(rotation(a).on(q) for q, a in zip(qubits, angles, strict=True))
            circuit += _before_measuring(self._noisy(cirq.Circuit(cirq.measure(*qubits, key="m"))))
        try:
            return QSimCircuit(circuit).translate_cirq_to_qtrajectory(self.program.qubits[::-1])[0]
        except NotImplementedError as error:
            raise ValueError(f"qsim cannot run this circuit with noise: {error}") from None

    def _noisy(self, circuit: cirq.Circuit) -> cirq.Circuit:
        return cirq.Circuit(self.noise.noisy_moments(circuit, self.program.qubits))


def _before_measuring(circuit: cirq.Circuit) -> cirq.Circuit:
    """The noise that a model puts ahead of a measurement, which is how Cirq describes readout error."""
    operations, measured = [], set[cirq.Qid]()
    for operation in circuit.all_operations():
        if cirq.is_measurement(operation):
            if getattr(operation.gate, "confusion_map", None):
                raise ValueError("noise must not use confusion maps, which qsim cannot run")
            measured.update(operation.qubits)
        elif measured.isdisjoint(operation.qubits):
            operations.append(operation)
    return cirq.Circuit(operations)


def _prepared(program: Program) -> Iterator[tuple[Any, list[int], Any]]:
    """(kind, qubits, slot) for each power gate with a slot's angle, and (None, qubits, matrix) otherwise."""
    varies = program.slots.has_params | program.slots.has_inputs
    constants, _ = program.slots.affine(np.zeros(program.n_params))
    for gate in program.gates:
        small = len(gate.qubits) <= _MAX_MATRIX_QUBITS
        if isinstance(gate, Fixed):
            yield from [_matrix(gate.qubits, gate.matrix)] if small else map(_constant, fixed_steps(gate))
        elif len(gate.qubits) == 2 and not varies[gate.slot]:
            yield _matrix(gate.qubits, _rotation(gate.paulis, constants[gate.slot]))
        else:
            for step in rotation_steps(gate.qubits, gate.paulis, gate.slot):
                yield (
                    _constant(step)
                    if step.angle is None
                    else (_POWERS[step.name], [*step.qubits], step.angle)
                )


def _rotation(paulis: str, angle: float) -> Any:
    pauli = np.kron(*(_PAULI_MATRICES["IXYZ".index(letter)] for letter in paulis))
    return np.cos(angle / 2) * np.eye(4) - 1j * np.sin(angle / 2) * pauli


def _constant(step: Step) -> tuple[None, list[int], list[float]]:
    gate = NAMED_GATES[step.name] if step.angle is None else rotation_gate(step.name[1].upper(), step.angle)
    return _matrix(step.qubits, cirq.unitary(gate))


def _matrix(qubits: Sequence[int], matrix: Any) -> tuple[None, list[int], list[float]]:
    return None, list(qubits), _interleaved(matrix)


def _interleaved(matrix: Any) -> list[float]:
    entries: list[float] = np.asarray(matrix, complex).ravel().view(float).tolist()
    return entries


def _observable(readout: Readout, row: Array) -> tuple[list[Any], int]:
    """qsim's operator strings for a readout, and the number of qubits that they touch."""
    strings = []
    for term in readout:
        strings.append(string := qsim.OpString())
        string.weight = term.coefficient
        for factor in term.factors:
            if isinstance(factor, Pauli):
                qsim.add_gate_to_opstring(_PAULI_KINDS[factor.letter], [factor.qubit], string)
            else:
                operator = np.tensordot(row[factor.slots], _PAULI_MATRICES, 1)
                qsim.add_matrix_gate_to_opstring([factor.qubit], _interleaved(operator), string)
    return strings, len({factor.qubit for term in readout for factor in term.factors})
