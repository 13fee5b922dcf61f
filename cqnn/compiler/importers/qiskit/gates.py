"""Qiskit's standard gates by name, with their phases. The few that are left out have no angles."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import cirq

from .steps import Phase, Qubits, Steps, controlled, half_turns, rotation

_FIXED: dict[str, cirq.Gate] = {
    **{"id": cirq.I, "x": cirq.X, "y": cirq.Y, "z": cirq.Z, "h": cirq.H},
    **{"s": cirq.S, "sdg": cirq.S**-1, "t": cirq.T, "tdg": cirq.T**-1},
    **{"sx": cirq.X**0.5, "sxdg": cirq.X**-0.5},
    **{"cx": cirq.CX, "cy": cirq.CY, "cz": cirq.CZ, "swap": cirq.SWAP, "iswap": cirq.ISWAP},
    **{"cs": cirq.CZ**0.5, "csdg": cirq.CZ**-0.5, "csx": cirq.CX**0.5, "ch": cirq.H.controlled()},
    **{"ccx": cirq.CCX, "ccz": cirq.CCZ, "cswap": cirq.CSWAP},
}
ROTATIONS = {name: name[1:].upper() for name in ("rx", "ry", "rz", "rxx", "ryy", "rzz", "rzx")}
_CONTROLLED = {"cp", "crx", "cry", "crz", "cu1", "cu3", "cu"}


def _phase_shift(qubits: Qubits, angle: Any) -> Steps:
    return [] if angle == 0 else [cirq.ZPowGate(exponent=half_turns(angle)).on(*qubits)]


def _u(qubits: Qubits, theta: Any, phi: Any, lam: Any, gamma: Any = 0) -> Steps:
    return [
        *_phase_shift(qubits, lam),
        rotation("Y", theta, qubits),
        *_phase_shift(qubits, phi),
        Phase(gamma),
    ]


def _turned(steps: Steps, angle: Any, qubit: cirq.Qid) -> Steps:
    """The steps with one qubit's axes turned about z."""
    return steps if angle == 0 else [cirq.rz(-angle).on(qubit), *steps, cirq.rz(angle).on(qubit)]


def _exchange(qubits: Qubits, theta: Any, sign: int) -> Steps:
    return [rotation("XX", theta / 2, qubits), rotation("YY", sign * theta / 2, qubits)]


_OTHERS: dict[str, Callable[..., Steps]] = {
    "global_phase": lambda qubits, angle: [Phase(angle)],
    **dict.fromkeys(["p", "u1"], _phase_shift),
    **dict.fromkeys(["u", "u3"], _u),
    "u2": lambda qubits, phi, lam: _u(qubits, math.pi / 2, phi, lam),
    "r": lambda qubits, theta, phi: _turned([rotation("X", theta, qubits)], phi, qubits[0]),
    "xx_plus_yy": lambda qubits, theta, beta: _turned(_exchange(qubits, theta, 1), -beta, qubits[0]),
    "xx_minus_yy": lambda qubits, theta, beta: _turned(_exchange(qubits, theta, -1), beta, qubits[1]),
}


def standard_gate(name: str, angles: Sequence[Any], qubits: Qubits) -> Steps | None:
    """The gate's steps, for angles that are floats or sympy expressions, or None if it is not listed."""
    if name in _FIXED:
        return [_FIXED[name].on(*qubits)]
    if name in ROTATIONS:
        return [rotation(ROTATIONS[name], angles[0], qubits)]
    if name in _CONTROLLED:
        return controlled(standard_gate(name[1:], angles, qubits[1:]) or [], qubits[:1], [1])
    return _OTHERS[name](qubits, *angles) if name in _OTHERS else None
