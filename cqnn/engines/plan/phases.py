"""A Clifford gate with its global phase, and the rotations that leave it a mere permutation of amplitudes."""

import cmath
import math
from collections.abc import Sequence

from ...program.pauli import IDENTITY, PauliString, Span
from ...program.slots import ONE
from .frame import Frame, Turn


class PhasedFrame(Frame):
    """Also follows one `outcome` b that C|0…0⟩ can give, and the `phase` of its amplitude."""

    def __init__(self, n_qubits: int) -> None:
        super().__init__(n_qubits)
        self._qubits, self.outcome, self.phase = range(n_qubits), 0, 0.0

    def absorb(self, qubits: Sequence[int], letters: str, angle: float) -> None:
        """The rotation mixes the amplitudes at b and at P·b, of which the larger is followed on."""
        axis, ratio = PauliString.of(letters, qubits), self._ratio(self.image(qubits, letters))
        cos, sin = math.cos(angle / 2), math.sin(angle / 2)
        here = cos - 1j * sin * ratio
        there = (cos * ratio - 1j * sin) * 1j ** axis.times(PauliString(self.outcome, 0)).phase
        if abs(there) > abs(here):
            self.outcome, here = self.outcome ^ axis.x, there
        eighth = math.pi / 4  # exact, so that rounding cannot build up
        self.phase = round((self.phase + cmath.phase(here)) / eighth) % 8 * eighth
        super().absorb(qubits, letters, angle)

    def make_classical(self) -> list[Turn]:
        """Absorb quarter turns until C|0…0⟩ is a basis state, and return the rotations that undo them."""
        undoing: list[Turn] = []
        for qubit in self._qubits:
            if flips := self.image([qubit], "Z").x:
                # C·Z·C† on one of the flipped qubits stabilises the state. The axis is that times our Z.
                xs, zs = ([bool(self.image([q], p).x & flips & -flips) for q in self._qubits] for p in "ZX")
                zs[qubit] ^= True
                letters = "".join("IXZY"[x + 2 * z] for x, z in zip(xs, zs, strict=True))
                undoing.append(Turn(self.image(self._qubits, letters), {(ONE, ONE): -math.pi / 2}))
                self.absorb(self._qubits, letters, math.pi / 2)
        return undoing

    def _ratio(self, string: PauliString) -> complex:
        """⟨b|C·string|0⟩ / ⟨b|C|0⟩. The images of Z leave ⟨b|C alone, and may cancel the string's flips."""
        images, flips = [], Span()
        for qubit in self._qubits if string.x else ():
            if flips.add((image := self.image([qubit], "Z")).x):
                images.append(IDENTITY.times(image, phase=2 * (self.outcome >> qubit & 1)))
        if string.x not in flips:
            return 0
        used = flips.coordinates(string.x)
        for index, image in enumerate(images):
            string = image.times(string) if used >> index & 1 else string
        return 1j**string.phase
