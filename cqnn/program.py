"""The compiled form of a network, which engines, analysis and export all read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any, NamedTuple, Self

import cirq
import numpy as np
import sympy
from numpy.typing import NDArray

from .slots import ONE, SlotTable
from .validation import Array

MAX_QUBITS = 10_000
MAX_GATES = 1_000_000
MAX_ANGLE_TERMS = 10_000_000
MAX_MATRIX_QUBITS = 8
MAX_PAULI_TERMS = 4**8


class Rotation(NamedTuple):
    """exp(−i·angle·P/2), where P has one of X, Y, Z on each qubit and the angle is a slot of its own."""

    qubits: tuple[int, ...]
    paulis: str
    slot: int


@dataclass(frozen=True, eq=False)
class Fixed:
    """A constant unitary. As in Cirq, the first qubit is the matrix's most significant bit."""

    qubits: tuple[int, ...]
    matrix: NDArray[np.complex128]
    gate: cirq.Gate


Gate = Rotation | Fixed


class Pauli(NamedTuple):
    """X, Y or Z on one qubit, as a factor of a readout's term."""

    qubit: int
    letter: str


class Direction(NamedTuple):
    """u0·I + ux·X + uy·Y + uz·Z on one qubit. The weights are four slots of its own, free of the inputs."""

    qubit: int
    first_slot: int

    @property
    def slots(self) -> range:
        return range(self.first_slot, self.first_slot + 4)


class Term(NamedTuple):
    """A real coefficient times one-qubit factors on ascending qubits: all `Pauli`, or all `Direction`."""

    coefficient: float
    factors: tuple[Pauli | Direction, ...]


Readout = tuple[Term, ...]
"""A sum of terms. Pauli terms are distinct, non-zero and sorted, so equal readouts are written alike."""

_ONE_QUBIT_ROTATIONS = {"X": cirq.rx, "Y": cirq.ry, "Z": cirq.rz}
_TWO_QUBIT_POWERS: dict[str, Callable[..., cirq.Gate]] = {
    "XX": cirq.XXPowGate,
    "YY": cirq.YYPowGate,
    "ZZ": cirq.ZZPowGate,
}


@dataclass(frozen=True, eq=False)
class Program:
    """Gates on |0…0⟩, then readouts. It equals the user's circuit up to a global phase.

    Gates and readouts name qubits by their index in `qubits`. A moment lists its gates in time order; they
    overlap only where one of the user's gates became several.
    """

    qubits: tuple[cirq.Qid, ...]
    moments: tuple[tuple[Gate, ...], ...]
    readouts: tuple[Readout, ...]
    slots: SlotTable
    param_names: tuple[str, ...]
    input_names: tuple[str, ...]
    absolute: bool = False
    """Whether the outputs are |⟨M⟩| instead of ⟨M⟩."""
    readout_axis: bool = False
    """Whether the user gave a list of readouts, so that outputs have a last axis for them."""

    @property
    def n_qubits(self) -> int:
        return len(self.qubits)

    @property
    def n_params(self) -> int:
        return len(self.param_names)

    @property
    def n_inputs(self) -> int:
        return len(self.input_names)

    @cached_property
    def gates(self) -> tuple[Gate, ...]:
        """Every gate, in time order."""
        return tuple(gate for moment in self.moments for gate in moment)

    @cached_property
    def groups(self) -> dict[str, NDArray[np.bool_]]:
        """A mask of the parameters for each role. A shared parameter takes the first role that fits."""
        table = self.slots
        width = np.zeros(table.n_slots, int)
        for gate in self.gates:
            if isinstance(gate, Rotation):
                width[gate.slot] = len(gate.qubits)
        roles = {
            "omega": table.feature != ONE,
            "beta": table.has_inputs[table.slot],
            "entangler": width[table.slot] > 1,
            "readout": width[table.slot] == 0,
        }
        groups, left = {}, np.ones(self.n_params, bool)
        for role, terms in roles.items():
            groups[role] = left & np.isin(np.arange(self.n_params), table.param[terms])
            left &= ~groups[role]
        groups["alpha"] = left
        return {role: groups[role] for role in ("omega", "beta", "alpha", "readout", "entangler")}

    def bind(self, mask: NDArray[np.bool_], values: Array) -> Self:
        """Fix the masked parameters at `values` (one each)."""
        names = tuple(name for name, fixed in zip(self.param_names, mask, strict=True) if not fixed)
        return replace(self, slots=self.slots.bind(mask, values), param_names=names)

    def circuit(self, slots: Sequence[Any]) -> cirq.Circuit:
        """The Cirq circuit for these slot values, each a number or a sympy expression."""
        moments: list[cirq.Moment] = []
        for moment in self.moments:
            moments += cirq.Circuit(self._operations(moment, slots)).moments or [cirq.Moment()]
        touched = {qubit for gate in self.gates for qubit in gate.qubits}
        idle = [cirq.I(qubit) for index, qubit in enumerate(self.qubits) if index not in touched]
        if idle:  # Cirq forgets a qubit that no gate touches.
            moments[:1] = [cirq.Moment(*moments[:1], *idle)]
        return cirq.Circuit.from_moments(*moments)

    def pauli_sum(self, readout: Readout, slots: Sequence[float]) -> cirq.PauliSum:
        """One readout for these slot values, multiplied out."""
        size = sum(prod(4 if isinstance(f, Direction) else 1 for f in term.factors) for term in readout)
        if size > max(MAX_PAULI_TERMS, 4 * len(readout)):
            raise ValueError(f"this readout has {size} Pauli terms; at most {MAX_PAULI_TERMS} can be listed")
        strings: list[cirq.PauliString[cirq.Qid]] = []
        for term in readout:
            products: list[tuple[float, dict[cirq.Qid, str]]] = [(term.coefficient, {})]
            for factor in term.factors:
                parts = (
                    [(1.0, factor.letter)]
                    if isinstance(factor, Pauli)
                    else [(slots[slot], letter) for slot, letter in zip(factor.slots, "IXYZ", strict=True)]
                )
                qubit = self.qubits[factor.qubit]
                products = [(c * u, {**ps, qubit: letter}) for c, ps in products for u, letter in parts]
            strings += [cirq.PauliString(paulis, coefficient=c) for c, paulis in products]
        return cirq.PauliSum.from_pauli_strings(strings)

    def _operations(self, moment: Sequence[Gate], slots: Sequence[Any]) -> Iterator[cirq.Operation]:
        for gate in moment:
            cirq_gate = gate.gate if isinstance(gate, Fixed) else rotation_gate(gate.paulis, slots[gate.slot])
            yield cirq_gate.on(*(self.qubits[qubit] for qubit in gate.qubits))


def rotation_gate(paulis: str, angle: Any) -> cirq.Gate:
    """exp(−i·angle·P/2) as a Cirq gate."""
    symbolic = isinstance(angle, sympy.Expr) and not angle.is_number
    angle = angle if symbolic else float(angle)
    if paulis in _ONE_QUBIT_ROTATIONS:
        return _ONE_QUBIT_ROTATIONS[paulis](angle)
    half_turns = angle / (sympy.pi if symbolic else np.pi)
    if paulis in _TWO_QUBIT_POWERS:
        return _TWO_QUBIT_POWERS[paulis](exponent=half_turns, global_shift=-0.5)
    return cirq.PauliStringPhasorGate(
        cirq.DensePauliString(paulis), exponent_neg=half_turns / 2, exponent_pos=-half_turns / 2
    )
