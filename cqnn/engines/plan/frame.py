"""Moving every Clifford gate to the end of the circuit, where it only relabels the readout."""

from collections.abc import Iterator, Sequence

from ...program import Channel, Fixed, Program, Rotation
from ...program.pauli import IDENTITY, PauliString, quarter_turns
from ...program.slots import ONE, Terms
from ...program.synthesis import pauli_rotations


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

    def absorb(self, qubits: Sequence[int], letters: str, angle: float) -> None:
        """Append a rotation by a multiple of π/2."""
        axis, turns = self.image(qubits, letters), quarter_turns(angle) or 0
        for qubit, letter in zip(qubits, letters, strict=True):
            images = self._images[qubit]
            for name in images:
                for _ in range(turns if letter not in ("I", name) else 0):
                    images[name] = images[name].times(axis, phase=-1)


def without_cliffords(
    program: Program, frame: Frame | None = None
) -> tuple[list[tuple[PauliString, Terms]], Frame]:
    """The circuit as rotations, each an axis and an angle, followed by one Clifford."""
    frame, rotations = frame or Frame(program.n_qubits), []
    for qubits, letters, angle in _rotations(program):
        constant = angle.get((ONE, ONE), 0.0)
        if angle.keys() - {(ONE, ONE)} or quarter_turns(constant) is None:
            rotations.append((frame.image(qubits, letters), angle))
        else:
            frame.absorb(qubits, letters, constant)
    return rotations, frame


def _rotations(program: Program) -> Iterator[tuple[tuple[int, ...], str, Terms]]:
    for gate in program.gates:
        match gate:
            case Rotation():
                yield gate.qubits, gate.paulis, program.slots.terms[gate.slot]
            case Fixed():
                for letters, angle in pauli_rotations(gate.matrix):
                    yield gate.qubits, letters, {(ONE, ONE): angle}
            case Channel():
                raise ValueError("a state vector cannot hold the mixed state of a noisy network")
