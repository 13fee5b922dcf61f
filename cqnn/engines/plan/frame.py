"""Moving every Clifford gate to the end of the circuit, where it only relabels the readout."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...program import Channel, Fixed, Program, Rotation
from ...program.pauli import IDENTITY, PauliString, quarter_turns, without_identities
from ...program.slots import ONE, Terms
from ...program.synthesis import pauli_rotations

_TURNED = {a: {a: a, b: c, c: b} for a, b, c in ("XYZ", "YZX", "ZXY")}  # by a quarter turn about a

_Gate = tuple[tuple[int, ...], str, Terms]


class Turn(NamedTuple):
    """A rotation about the axis, by the angle less so many quarter turns."""

    axis: PauliString
    angle: Terms
    quarters: int = 0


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
    program: Program, frame: Frame | None = None, local: bool = True
) -> tuple[list[Turn], Frame]:
    """The circuit as rotations, followed by one Clifford.

    If `local`, some angles give up a quarter turn to that Clifford, so that it does not entangle |0…0⟩.
    Neighbouring gates then keep flips that span few index bits, and many fit in one pass or tile.
    """
    frame, rotations, gates = frame or Frame(program.n_qubits), [], list(_rotations(program))
    turning = _worth_turning(gates) if local else {}
    for index, (qubits, letters, angle) in enumerate(gates):
        if _quarter_turns(angle) is not None:
            frame.absorb(qubits, letters, angle.get((ONE, ONE), 0.0))
        elif index in turning and any(not frame.image(qubits, axis).x for axis in turning[index]):
            rotations.append(Turn(frame.image(qubits, letters), angle, quarters=1))
            frame.absorb(qubits, letters, math.pi / 2)
        else:
            rotations.append(Turn(frame.image(qubits, letters), angle))
    return rotations, frame


def _worth_turning(gates: Sequence[_Gate]) -> dict[int, set[str]]:
    """For rotations on one qubit, the axes from which that qubit needs their quarter turn.

    It then lies along the axis of its next Clifford gate on several qubits, which leaves it unentangled.
    """
    found: dict[int, set[str]] = {}
    wanted: dict[int, set[str]] = {}  # for each qubit, the axes from which later turns lead there
    for index, (qubits, letters, angle) in reversed(list(enumerate(gates))):
        if len(qubits) == 1 and qubits[0] not in wanted:
            continue
        acting, turns = dict(zip(*without_identities(qubits, letters), strict=True)), _quarter_turns(angle)
        if len(acting) > 1 and turns and turns % 2:
            wanted.update({qubit: {letter} for qubit, letter in acting.items()})
        elif len(acting) == 1 and acting.keys() <= wanted.keys():
            ((qubit, about),) = acting.items()
            turned = {_TURNED[about][axis] for axis in wanted[qubit]}
            if turns is None and len(qubits) == 1:
                found[index] = turned - wanted[qubit]
                wanted[qubit] |= turned
            elif turns and turns % 2:
                wanted[qubit] = turned
    return found


def _quarter_turns(angle: Terms) -> int | None:
    return None if angle.keys() - {(ONE, ONE)} else quarter_turns(angle.get((ONE, ONE), 0.0))


def _rotations(program: Program) -> Iterator[_Gate]:
    for gate in program.gates:
        match gate:
            case Rotation():
                yield gate.qubits, gate.paulis, program.slots.terms[gate.slot]
            case Fixed():
                for letters, angle in pauli_rotations(gate.matrix):
                    yield gate.qubits, letters, {(ONE, ONE): angle}
            case Channel():
                raise ValueError("a state vector cannot hold the mixed state of a noisy network")
