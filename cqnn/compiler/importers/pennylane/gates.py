"""Steps as Cirq operations, global phase included."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import cirq
import numpy as np
import pennylane as qml
import sympy

from ....program.gates import placed, rotation_gate
from .formulas import expression
from .steps import FIXED, WORDS, Controls, Step, inverse, steps

_ONTO_Z = {"X": (cirq.H, cirq.H), "Y": (cirq.X**0.5, cirq.X**-0.5)}  # and back

Gates = Iterator[tuple[cirq.Gate, Sequence[Hashable], Controls]]


def operations(found: Iterable[tuple[Step, Sequence[Any]]], qubits: Mapping[Any, cirq.Qid]) -> Iterator[Any]:
    """The steps' angles are numbers or formulas."""
    for step, angles in found:
        for gate, wires, controls in _gates(step, angles):
            operation = placed(gate, (qubits[wire] for wire in wires))
            bits = {qubits[wire]: bit for wire, bit in controls}
            yield operation.controlled_by(*bits, control_values=[*bits.values()]) if bits else operation


def _gates(step: Step, angles: Sequence[Any]) -> Gates:
    kind, wires, options, controls, is_inverse = step
    sign = -1 if is_inverse else 1
    if kind in FIXED:
        is_own_inverse = kind not in (qml.S, qml.T, qml.SX, qml.ISWAP)
        yield FIXED[kind] if is_own_inverse else FIXED[kind] ** sign, wires, controls
    elif kind in ("matrix", "channel"):
        matrices = np.frombuffer(options, complex).reshape(-1, 2 ** len(wires), 2 ** len(wires))
        matrices = matrices.conj().mT if is_inverse else matrices
        gate = (
            cirq.MatrixGate(matrices[0], unitary_check=False)
            if kind == "matrix"
            else cirq.KrausChannel(matrices)
        )
        yield gate, wires, controls
    elif kind is qml.PhaseShift:
        yield cirq.ZPowGate(exponent=sign * _angle(angles[0]) / np.pi), wires, controls
    elif rotations := _pauli_rotations(step, angles):
        for word, angle in rotations[::sign]:
            letters = {wire: letter for wire, letter in zip(wires, word, strict=True) if letter != "I"}
            yield from _rotation(letters, sign * _angle(angle), controls)
    else:
        parts = steps(
            kind.compute_decomposition(*angles, wires=qml.wires.Wires(wires), **dict(options)), controls
        )
        for part in inverse(parts) if is_inverse else parts:
            yield from _gates(*part)


def _pauli_rotations(step: Step, angles: Sequence[Any]) -> list[tuple[str, Any]]:
    """The words and their angles, if that is all that the step is."""
    if step.kind == "rotations":
        return [(word, angles[0][..., index]) for index, word in enumerate(step.options)]
    if step.kind is qml.GlobalPhase:
        return [("I" * len(step.wires), 2 * angles[0])]
    if step.kind in (qml.PauliRot, qml.MultiRZ):
        return [(dict(step.options).get("pauli_word", "Z" * len(step.wires)), angles[0])]
    return [(WORDS[step.kind], angles[0])] if step.kind in WORDS else []


def _rotation(letters: Mapping[Hashable, str], angle: Any, controls: Controls) -> Gates:
    word, wires = "".join(letters.values()), [*letters]
    if not word:
        phase = np.exp(-0.5j * angle) if isinstance(angle, float) else sympy.exp(-sympy.I * angle / 2)
        yield cirq.GlobalPhaseGate(phase), wires, controls
    elif word in WORDS.values():
        yield rotation_gate(word, angle), wires, controls
    else:  # Clifford gates cost the kernel nothing, and Cirq takes 40 ms to make one phasor with a symbol
        turns = [(_ONTO_Z[letter], [wire]) for wire, letter in letters.items() if letter != "Z"]
        parity = [(cirq.CNOT, [wire, wires[-1]], ()) for wire in wires[:-1]]
        yield from ((there, wire, ()) for (there, _), wire in turns)
        yield from (*parity, (cirq.rz(angle), wires[-1:], controls), *reversed(parity))
        yield from ((back, wire, ()) for (_, back), wire in turns)


def _angle(value: Any) -> Any:
    angle = expression(value)
    return angle if angle.free_symbols else complex(angle).real
