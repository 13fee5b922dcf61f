"""Pauli operators on a real vector, and the linear algebra over GF(2) that places them."""

from collections.abc import Iterable
from typing import NamedTuple

from .frame import PauliString
from .values import Value


class Op(NamedTuple):
    """The real matrix that sends entry i to entry i ^ flip, negated if i & phase has odd parity.

    `value` holds its angle, its weight or its expectation.
    """

    flip: int
    phase: int
    value: Value

    def commutes(self, other: "Op") -> bool:
        return (self.flip & other.phase ^ self.phase & other.flip).bit_count() % 2 == 0


IMAGINARY = 1
"""The index bit that tells an amplitude's imaginary part from its real part. Qubit q is bit q + 1."""


def real_form(string: PauliString) -> tuple[int, int, int]:
    """The string's flip, phase and sign. Multiplying by i acts as X·Z on the imaginary bit."""
    imaginary = string.phase & IMAGINARY
    return string.x << 1 | imaginary, string.z << 1 | imaginary, 1 - (string.phase & 2)


class Span:
    """The bit masks that XOR can make from `basis`, which keeps the order in which its masks came."""

    def __init__(self, masks: Iterable[int] = ()) -> None:
        self.basis: list[int] = []
        self._rows: dict[int, tuple[int, int]] = {}  # top bit -> a mask, and its coordinates
        for mask in masks:
            self.add(mask)

    def __len__(self) -> int:
        return len(self.basis)

    def __contains__(self, mask: int) -> bool:
        return not self._reduce(mask)[0]

    def add(self, mask: int) -> bool:
        """Extend the span, and return whether it grew."""
        rest, coordinates = self._reduce(mask)
        if rest:
            self._rows[rest.bit_length()] = rest, coordinates ^ 1 << len(self.basis)
            self.basis.append(mask)
        return bool(rest)

    def rewrite(self, op: Op) -> Op:
        """The op for a vector indexed by coordinates in this basis. Its flip must be in the span."""
        phase = sum((op.phase & mask).bit_count() % 2 << bit for bit, mask in enumerate(self.basis))
        return Op(self._reduce(op.flip)[1], phase, op.value)

    def complement(self, bits: int) -> list[int]:
        """Single bits that extend the span to all masks of this width."""
        return [1 << bit for bit in range(bits) if bit + 1 not in self._rows]

    def _reduce(self, mask: int) -> tuple[int, int]:
        coordinates = 0
        while row := self._rows.get(mask.bit_length()):
            mask, coordinates = mask ^ row[0], coordinates ^ row[1]
        return mask, coordinates


class Barrier:
    """A set of ops, which tells whether another commutes with them all. It keeps only independent ones."""

    def __init__(self, bits: int) -> None:
        self._bits, self._span = bits, Span()
        self._ops: list[Op] = []

    def add(self, op: Op) -> None:
        if self._span.add(op.flip << self._bits | op.phase):
            self._ops.append(op)

    def blocks(self, op: Op) -> bool:
        return not all(map(op.commutes, reversed(self._ops)))
