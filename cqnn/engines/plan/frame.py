"""Moving every Clifford gate to the end of the circuit, where it only relabels the readout."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...program import Fixed, Program
from ...slots import ONE, Terms
from ...synthesis import ROUNDING, pauli_rotations


class PauliString(NamedTuple):
    """i^phase · X^x · Z^z, where bit q of each mask stands for qubit q."""

    x: int
    z: int
    phase: int = 0

    def times(self, other: "PauliString", phase: int = 0) -> "PauliString":
        """i^phase · self · other."""
        phase += self.phase + other.phase + 2 * (self.z & other.x).bit_count()
        return PauliString(self.x ^ other.x, self.z ^ other.z, phase % 4)

    def on(self, qubits: int) -> "PauliString":
        """The part on the qubits in a mask: Hermitian, with a phase of 0 or 1."""
        return PauliString(self.x & qubits, self.z & qubits, (self.x & self.z & qubits).bit_count() % 2)

    @property
    def support(self) -> int:
        return self.x | self.z


IDENTITY = PauliString(0, 0)


class Frame:
    """The Clifford gates C met so far, kept as the images C†·P·C of each qubit's X and Z."""

    def __init__(self, n_qubits: int) -> None:
        self._images = [{"X": PauliString(1 << q, 0), "Z": PauliString(0, 1 << q)} for q in range(n_qubits)]

    def image(self, qubits: Sequence[int], letters: str) -> PauliString:
        string = IDENTITY
        for qubit, letter in zip(qubits, letters, strict=True):
            images = self._images[qubit]
            if letter != "I":
                string = string.times(images["X"].times(images["Z"], 1) if letter == "Y" else images[letter])
        return string

    def absorb(self, qubits: Sequence[int], letters: str, quarter_turns: int) -> None:
        """Append a rotation by a multiple of π/2."""
        axis = self.image(qubits, letters)
        for qubit, letter in zip(qubits, letters, strict=True):
            images = self._images[qubit]
            for name in images:
                for _ in range(quarter_turns % 4 if letter not in ("I", name) else 0):
                    images[name] = images[name].times(axis, phase=-1)


def without_cliffords(program: Program) -> tuple[list[tuple[PauliString, Terms]], Frame]:
    """The circuit as rotations, each an axis and an angle, followed by one Clifford."""
    frame, rotations = Frame(program.n_qubits), []
    for qubits, letters, angle in _rotations(program):
        turns = _quarter_turns(angle)
        if turns is None:
            rotations.append((frame.image(qubits, letters), angle))
        else:
            frame.absorb(qubits, letters, turns)
    return rotations, frame


def _rotations(program: Program) -> Iterator[tuple[tuple[int, ...], str, Terms]]:
    for gate in program.gates:
        if isinstance(gate, Fixed):
            for letters, angle in pauli_rotations(gate.matrix):
                yield gate.qubits, letters, {(ONE, ONE): angle}
        else:
            yield gate.qubits, gate.paulis, program.slots.terms[gate.slot]


def _quarter_turns(angle: Terms) -> int | None:
    if angle.keys() - {(ONE, ONE)}:
        return None
    radians = angle.get((ONE, ONE), 0.0)
    turns = round(radians / (math.pi / 2))
    return turns if abs(turns) <= 8 and abs(radians - turns * math.pi / 2) <= ROUNDING else None
