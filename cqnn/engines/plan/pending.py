"""Which ops must wait for which. A set of ops is an integer with a bit for each."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from .bits import Op

_WINDOW = 4096  # ops that are planned together, in memory that grows with its square


class Pending:
    """Ops in time order, and the set of those that are `left` to place."""

    def __init__(self, ops: Sequence[Op], bits: int) -> None:
        self.ops, self.left, self._bits = ops, (1 << len(ops)) - 1, bits
        self.flipping = self._by_bit([op.flip for op in ops])
        """For each index bit, the ops that flip it."""

    def first(self) -> Op:
        return self.ops[next(members(self.left))]

    def remove(self, indices: Sequence[int]) -> list[Op]:
        self.left &= ~sum(1 << index for index in indices)
        return [self.ops[index] for index in indices]

    @cached_property
    def anticommuting(self) -> list[int]:
        """For each op, those that it may not pass."""
        phasing, found = self._by_bit([op.phase for op in self.ops]), {}
        for flip, phase in {op[:2] for op in self.ops}:
            others = 0
            for bit in members(flip | phase % (1 << self._bits)):
                others ^= phasing[bit] * (flip >> bit & 1) ^ self.flipping[bit] * (phase >> bit & 1)
            found[flip, phase] = others
        return [found[op[:2]] for op in self.ops]

    @cached_property
    def followers(self) -> list[int]:
        """Each op, with all the later ones that must wait for it."""
        followers = [1 << index for index in range(len(self.ops))]
        for index in reversed(range(len(self.ops))):
            later = self.anticommuting[index] >> index << index
            while later := later & ~followers[index]:
                followers[index] |= followers[next(members(later))]
        return followers

    def ready(self, left: int, among: int = -1) -> Iterator[int]:
        """The ops of one set that wait for no other in it, and are among a second set."""
        while left & among:
            if among >> (index := (left & -left).bit_length() - 1) & 1:
                yield index
            left &= ~self.followers[index]

    def _by_bit(self, masks: Sequence[int]) -> list[int]:
        return [int("".join("01"[mask >> bit & 1] for mask in masks)[::-1], 2) for bit in range(self._bits)]


def windows(ops: Sequence[Op], bits: int) -> Iterator[Pending]:
    return (Pending(ops[start : start + _WINDOW], bits) for start in range(0, len(ops), _WINDOW))


def members(ops: int) -> Iterator[int]:
    while ops:
        yield (ops & -ops).bit_length() - 1
        ops &= ops - 1
