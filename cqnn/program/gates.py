"""The kinds of gate in a program. Qubits are named by their index in it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._support.lazy import cirq, sympy
from .pauli import PAULI_MATRICES, Matrix

NAMED_MATRICES: dict[str, Matrix] = {
    **{letter: PAULI_MATRICES[letter] for letter in "XYZ"},
    "H": np.sqrt(0.5) * (PAULI_MATRICES["X"] + PAULI_MATRICES["Z"]),
    "CZ": np.diag(np.array([1, 1, 1, -1], complex)),
    "CX": np.eye(4, dtype=complex)[[0, 1, 3, 2]],
    "CCX": np.eye(8, dtype=complex)[[0, 1, 2, 3, 4, 5, 7, 6]],
}
"""The commonest fixed gates, by their names in Cirq."""


class Rotation(NamedTuple):
    """exp(−i·angle·P/2), where P has one of X, Y, Z on each qubit and the angle is a slot of its own."""

    qubits: tuple[int, ...]
    paulis: str
    slot: int


@dataclass(frozen=True, eq=False)
class Fixed:
    """A constant unitary. As in Cirq, the first qubit is the matrix's most significant bit."""

    qubits: tuple[int, ...]
    matrix: Matrix
    written: cirq.Gate | str
    """Cirq's gate, or one of the names in `NAMED_MATRICES`, which need no Cirq."""

    @property
    def gate(self) -> cirq.Gate:
        return getattr(cirq, self.written) if isinstance(self.written, str) else self.written


@dataclass(frozen=True, eq=False)
class Channel:
    """ρ → Σ K·ρ·K† over the Kraus operators (n, d, d), whose qubits are ordered as in `Fixed`."""

    qubits: tuple[int, ...]
    kraus: Matrix


Gate = Rotation | Fixed | Channel


def fits_its_qubits(gate: Gate) -> bool:
    match gate:
        case Rotation():
            return len(gate.paulis) == len(gate.qubits)
        case Fixed():
            return len(gate.matrix) == 1 << len(gate.qubits)
        case Channel():
            return gate.kraus.shape[1:] == (1 << len(gate.qubits),) * 2


def shifted(gate: Gate, first_qubit: int, first_slot: int) -> Gate:
    """The gate with its qubits and its slot counted on from these."""
    qubits = tuple(first_qubit + qubit for qubit in gate.qubits) if first_qubit else gate.qubits
    match gate:
        case Rotation():
            return Rotation(qubits, gate.paulis, first_slot + gate.slot)
        case Fixed() | Channel():
            return replace(gate, qubits=qubits) if first_qubit else gate


def cirq_gate(gate: Gate, slots: Sequence[Any]) -> cirq.Gate:
    """The gate for these slot values, each a number or a sympy expression."""
    match gate:
        case Rotation():
            return rotation_gate(gate.paulis, slots[gate.slot])
        case Fixed():
            return gate.gate
        case Channel():
            return cirq.KrausChannel(gate.kraus)


def gives_back(gate: Gate, written: Any) -> bool:
    """Whether `cirq_gate` gives the gate that the user wrote, in kind and in phase."""
    match gate:
        case Rotation():
            own: Any = rotation_gate(gate.paulis, 1.0)
            if type(written) is not type(own):
                return False
            if isinstance(written, cirq.PauliStringPhasorGate):
                return bool(written.exponent_neg == -written.exponent_pos)
            return bool(written.global_shift == own.global_shift)
        case Fixed():
            return gate.gate is written
        case Channel():
            return False


def rotation_gate(paulis: str, angle: Any) -> cirq.Gate:
    """exp(−i·angle·P/2), for a number or a sympy expression."""
    symbolic = isinstance(angle, sympy.Expr) and not angle.is_number
    angle = angle if symbolic else float(angle)
    if len(paulis) == 1:
        return {"X": cirq.rx, "Y": cirq.ry, "Z": cirq.rz}[paulis](angle)
    half_turns = angle / (sympy.pi if symbolic else np.pi)
    if paulis in ("XX", "YY", "ZZ"):
        power: cirq.Gate = getattr(cirq, f"{paulis}PowGate")(exponent=half_turns, global_shift=-0.5)
        return power
    return phasor(cirq.DensePauliString(paulis), half_turns / 2, -half_turns / 2)


def phasor(dense_pauli_string: cirq.DensePauliString, exponent_neg: Any, exponent_pos: Any) -> cirq.Gate:
    """Cirq's `PauliStringPhasorGate`, whose constructor spends 20 ms to see if a formula is constant."""
    given = {"exponent_neg": exponent_neg, "exponent_pos": exponent_pos}
    formulas = {name: value for name, value in given.items() if getattr(value, "free_symbols", None)}
    if dense_pauli_string.coefficient != 1:  # Cirq then swaps the exponents, or refuses
        formulas = {}
    gate = cirq.PauliStringPhasorGate(dense_pauli_string, **given | dict.fromkeys(formulas, 0))
    vars(gate).update({f"_{name}": formula for name, formula in formulas.items()})
    return gate


def placed(gate: cirq.Gate, qubits: Iterable[cirq.Qid]) -> cirq.Operation:
    """`gate.on`, which would build a phasor all over again."""
    if type(gate) is not cirq.PauliStringPhasorGate or not cirq.is_parameterized(gate):
        return gate.on(*qubits)
    operation = cirq.PauliStringPhasorGate(gate.dense_pauli_string).on(*qubits)
    vars(operation)["_gate"] = gate
    return operation
