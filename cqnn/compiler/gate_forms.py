"""Cirq's parametrised gates as products of commuting Pauli rotations."""

from itertools import product
from typing import Any, NamedTuple

import cirq
import numpy as np
import sympy

from ..program import MAX_GATES
from ..program.pauli import walsh_sums
from ..program.source import SymbolicPhase


class Form(NamedTuple):
    """The product of exp(−i·share·angle·P/2) over Pauli strings P. The all-I string is the global phase."""

    shares: dict[str, float]
    angle: Any


_AXES: dict[type, str] = {cirq.Rx: "X", cirq.Ry: "Y", cirq.Rz: "Z"}

# The shares of πt in G**t.
_POWERS: dict[type[cirq.EigenGate], dict[str, float]] = {
    cirq.XPowGate: {"I": -1, "X": 1},
    cirq.YPowGate: {"I": -1, "Y": 1},
    cirq.ZPowGate: {"I": -1, "Z": 1},
    cirq.XXPowGate: {"II": -1, "XX": 1},
    cirq.YYPowGate: {"II": -1, "YY": 1},
    cirq.ZZPowGate: {"II": -1, "ZZ": 1},
    cirq.CZPowGate: {"II": -0.5, "ZI": 0.5, "IZ": 0.5, "ZZ": -0.5},
    cirq.CXPowGate: {"II": -0.5, "ZI": 0.5, "IX": 0.5, "ZX": -0.5},
    cirq.ISwapPowGate: {"II": 0, "XX": -0.5, "YY": -0.5},
    cirq.SwapPowGate: {"II": -0.5, "XX": 0.5, "YY": 0.5, "ZZ": 0.5},
}
_DIAGONALS = (cirq.DiagonalGate, cirq.TwoQubitDiagonalGate, cirq.ThreeQubitDiagonalGate)
_MAX_CONTROLS = 14  # each one doubles the strings


def is_written_as_rotation(gate: cirq.Gate) -> bool:
    """Whether the gate keeps its angle even when that is a number, instead of becoming a matrix."""
    if isinstance(gate, cirq.ControlledGate):  # Cirq's matrix would read a phasor's I letters as Z
        return isinstance(gate.sub_gate, cirq.PauliStringPhasorGate) and "I" in _letters(gate.sub_gate)
    return type(gate) in _AXES or isinstance(gate, cirq.PauliStringPhasorGate)


def rotation_forms(gate: cirq.Gate) -> list[Form]:
    """Commuting forms whose product is the gate, or none if it is of another kind."""
    if type(gate) in _AXES:
        # The JSON form has the angle as it was given; `exponent` has been divided by π.
        return [Form({_AXES[type(gate)]: 1}, gate._json_dict_()["rads"])]
    if isinstance(gate, cirq.PauliStringPhasorGate):
        paulis = _letters(gate)
        return [
            Form({paulis: 1}, _radians(gate.exponent_neg - gate.exponent_pos)),
            Form({"I" * len(paulis): -1}, _radians(gate.exponent_neg + gate.exponent_pos)),
        ]
    if isinstance(gate, cirq.ControlledGate):
        return _controlled(gate)
    if isinstance(gate, SymbolicPhase):
        return rotation_forms(gate.plain)
    if isinstance(gate, cirq.GlobalPhaseGate):
        return [Form({"": -2}, _phase(gate.coefficient))]
    if isinstance(gate, _DIAGONALS) and type(gate) in _DIAGONALS:
        return _diagonal(gate.diag_angles_radians, gate.num_qubits())
    for kind, shares in _POWERS.items():
        if isinstance(gate, kind) and _inherits(
            gate, kind, "_eigen_components", "_unitary_", "_apply_unitary_"
        ):
            phase = "I" * gate.num_qubits()
            return [Form(shares | {phase: shares[phase] - 2 * gate.global_shift}, _radians(gate.exponent))]
    return []


def plain_power(gate: cirq.Gate | None) -> cirq.Gate | None:
    """The power of a Cirq gate that a subclass claims to be, if it has kept the eigenvectors."""
    for kind in _POWERS:
        if isinstance(gate, kind) and _inherits(gate, kind, "_eigen_components"):
            return kind(exponent=gate.exponent, global_shift=gate.global_shift)
    return None


def _inherits(gate: cirq.Gate, kind: type, *methods: str) -> bool:
    return type(gate) is kind or all(
        getattr(type(gate), method, None) is getattr(kind, method, None) for method in methods
    )


def _letters(phasor: cirq.PauliStringPhasorGate) -> str:
    return "".join("IXYZ"[code] for code in phasor.dense_pauli_string.pauli_mask)


def _diagonal(phases: Any, n_qubits: int) -> list[Form]:
    """One form for each string of Zs, by the Walsh transform, in which equal phases cancel exactly."""
    sums = walsh_sums(np.array(phases, dtype=object))
    strings = map("".join, product("IZ", repeat=n_qubits))
    return [
        Form({paulis: -2 / len(sums)}, angle)
        for paulis, angle in zip(strings, sums, strict=True)
        if angle != 0 or "Z" not in paulis
    ]


def _controlled(gate: cirq.ControlledGate) -> list[Form]:
    """Each control multiplies the generator by its projector, (I ± Z)/2."""
    if gate.num_controls() > _MAX_CONTROLS:
        raise ValueError(f"a gate may have at most {_MAX_CONTROLS} controls; got {gate.num_controls()}")
    patterns = set(gate.control_values.expand())
    targets = rotation_forms(gate.sub_gate)
    if len(patterns) * len(targets) << gate.num_controls() > 2 * MAX_GATES:
        raise ValueError(f"a circuit may have at most {MAX_GATES:,} gates; this one alone has more")
    forms = []
    for pattern in sorted(patterns):
        for shares, angle in targets:
            for value in reversed(pattern):
                projector = {"I": 0.5, "Z": 0.5 - value}
                shares = {
                    c + paulis: w * share for c, w in projector.items() for paulis, share in shares.items()
                }
            forms.append(Form(shares, angle))
    return forms


def _phase(coefficient: Any) -> Any:
    """The angle of a product of exp(i·angle) and powers such as 1j**t, which Cirq's decompositions write."""
    powers = (factor.as_base_exp() for factor in sympy.Mul.make_args(sympy.sympify(coefficient, strict=True)))
    return sum(
        (t * sympy.log(base) / sympy.I).expand() if t.has(sympy.I) else t * sympy.arg(base)
        for base, t in powers
    )


def _radians(half_turns: Any) -> Any:
    return half_turns * (sympy.pi if isinstance(half_turns, sympy.Basic) else np.pi)
