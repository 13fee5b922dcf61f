"""A device's errors as Aer applies them, and runs of constant gates with their errors as few channels."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cirq
import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit.quantum_info import Choi, SuperOp

from ..._support.validation import Array
from ...program import Channel, Fixed, Gate, Rotation
from ...program.pauli import PAULI_MATRICES, Matrix
from .backends import noise_on

ROUNDING = 1e-14


class DeviceNoise:
    """The errors on some of a device's qubits, which Aer's model has no public way to look up.

    Aer puts a gate's error after it and a measurement's before it. One for particular qubits overrides one
    for all. Idle qubits relax only in a delay, and these circuits have none.
    """

    def __init__(self, backend: BackendV2, places: Sequence[int]) -> None:
        from qiskit_aer import AerSimulator
        from qiskit_aer.noise import NoiseModel

        if isinstance(backend, AerSimulator):
            self._model = backend.options.noise_model or NoiseModel()
        else:
            self._model = noise_on(set(places), backend.target)
        self.error = cache(self._error)

    def _error(self, name: str, places: tuple[int, ...]) -> SuperOp:
        general = self._model._default_quantum_errors.get(name)
        error = self._model._local_quantum_errors.get(name, {}).get(places, general)
        return _identity(len(places)) if error is None else error.to_quantumchannel()

    def reading(self, turn: QuantumCircuit, place: int) -> Array:
        """The weights of I, X, Y and Z in the mean of a bit worth ±1, measured after these gates."""
        channel = _identity(1)
        for item in turn.data:
            channel = channel.compose(SuperOp(item.operation)).compose(self.error(item.name, (place,)))
        channel = channel.compose(self.error("measure", (place,)))
        misreading = self._model._local_readout_errors.get((place,), self._model._default_readout_error)
        chances = np.eye(2) if misreading is None else misreading.probabilities  # [true bit, read bit]
        observable = np.diag(chances @ [1, -1]).ravel() @ channel.data
        weights = (np.reshape([*PAULI_MATRICES.values()], (4, 4)).conj() @ observable).real / 2
        return np.where(np.abs(weights) > ROUNDING, weights, 0)


class _Block(NamedTuple):
    qubits: tuple[int, ...]
    channel: SuperOp


class Fuser:
    """Collects gates in time order, and multiplies constant ones wherever one lies within the other."""

    def __init__(self) -> None:
        self._steps: list[Rotation | _Block | None] = []
        self._latest: dict[int, int] = {}

    def append(self, step: Rotation | _Block) -> None:
        self._latest |= dict.fromkeys(step.qubits, len(self._steps))
        self._steps.append(step)

    def apply(self, qubits: tuple[int, ...], channel: SuperOp) -> None:
        """As in Qiskit, the first qubit is the least significant."""
        if np.array_equal(channel.data, np.eye(len(channel.data))):
            return
        before = _identity(len(qubits))
        for index in {self._latest[qubit] for qubit in qubits if qubit in self._latest}:
            if isinstance(block := self._steps[index], _Block):
                open_qubits = {qubit for qubit in block.qubits if self._latest[qubit] == index}
                if open_qubits >= set(qubits):
                    self._steps[index] = _followed(block, _Block(qubits, channel))
                    return
                if set(block.qubits) <= open_qubits & set(qubits):
                    before, self._steps[index] = _followed(_Block(qubits, before), block).channel, None
        self.append(_Block(qubits, before.compose(channel)))

    def moments(self) -> tuple[tuple[Gate, ...], ...]:
        """Every gate, as early as it can be."""
        moments: dict[int, list[Gate]] = {}
        depths: dict[int, int] = {}
        for step in filter(None, self._steps):
            depth = max(depths.get(qubit, 0) for qubit in step.qubits)
            depths |= dict.fromkeys(step.qubits, depth + 1)
            moments.setdefault(depth, []).append(_gate(step) if isinstance(step, _Block) else step)
        return tuple(map(tuple, moments.values()))


def _identity(n_qubits: int) -> SuperOp:
    return SuperOp(np.eye(4**n_qubits))


def _followed(block: _Block, part: _Block) -> _Block:
    return _Block(block.qubits, block.channel.compose(part.channel, [*map(block.qubits.index, part.qubits)]))


def _gate(block: _Block) -> Fixed | Channel:
    qubits, kraus = block.qubits[::-1], _kraus(block.channel)
    return Channel(qubits, kraus) if len(kraus) > 1 else Fixed(qubits, kraus[0], cirq.MatrixGate(kraus[0]))


def _kraus(channel: SuperOp) -> Matrix:
    """The fewest operators. Qiskit's own conversion drops those of weight under 1e-8."""
    weights, vectors = np.linalg.eigh(Choi(channel).data)
    kept = weights > ROUNDING
    columns = vectors[:, kept] * np.sqrt(weights[kept])
    return np.ascontiguousarray(columns.reshape(*channel.dim, -1).T)
