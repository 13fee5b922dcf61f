"""Pauli operators on a real vector."""

from itertools import repeat
from typing import NamedTuple

from ...program.pauli import Masks, PauliString, Span, commute
from .values import Value


class Op(NamedTuple):
    """The real matrix that sends entry i to entry i ^ flip, negated if i & phase has odd parity.

    `value` holds its angle, its weight or its expectation.
    """

    flip: int
    phase: int
    value: Value

    def in_basis(self, span: Span) -> "Op":
        """The op for a vector indexed by coordinates in the span's basis. Its flip must be in the span."""
        phase = sum((self.phase & mask).bit_count() % 2 << bit for bit, mask in enumerate(span.basis))
        return Op(span.coordinates(self.flip), phase, self.value)


IMAGINARY = 1
"""The index bit that tells an amplitude's imaginary part from its real part. Qubit q is bit q + 1."""


def real_form(string: PauliString) -> tuple[int, int, int]:
    """The string's flip, phase and sign. Multiplying by i acts as X·Z on the imaginary bit."""
    imaginary = string.phase & IMAGINARY
    return string.x << 1 | imaginary, string.z << 1 | imaginary, 1 - (string.phase & 2)


class Barrier:
    """Ops or strings, which tell whether another commutes with them all. Only independent ones are kept."""

    def __init__(self, bits: int) -> None:
        self._bits, self._span = bits, Span()
        self._ops: list[Masks] = []

    def add(self, op: Masks) -> None:
        if self._span.add(op[0] << self._bits | op[1]):
            self._ops.append(op)

    def blocks(self, op: Masks) -> bool:
        return not all(map(commute, repeat(op), reversed(self._ops)))
