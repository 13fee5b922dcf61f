"""Grouping ops into stages that fit in cache, and rotations into passes that fit in registers."""

import random
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import accumulate, count
from operator import xor

from ...program.pauli import Span
from .bits import Op
from .parts import Pass, Stage
from .schedule import commuting_runs, take
from .values import Value

TILE_BITS = 12
MIN_BITS = 3  # Pauli sums take eight words at a time
_FIRST_BITS = 12  # the size at which a wide state starts
_RUN_BITS = 3  # a tile is gathered in runs of at least 2**3 neighbouring words
_BANK_BITS = 4  # a GPU's shared memory serves 16 words at once

Staged = list[tuple[Stage, list[Op]]]
"""Stages, each with its ops in the order that it runs them."""


class Layout:
    """A state whose index bits stand for the masks of `basis`, which makes the stages over it.

    Each method adds its ops' values to a list, in the order that the stages run them.
    """

    def __init__(self, basis: Span, flips: set[int], lane_bits: int, wide: bool) -> None:
        self._pass_size = 4 if lane_bits == 3 else 3  # AVX-512 has twice the registers
        self.basis = Span(lane_masks(basis, flips, lane_bits) + basis.basis) if wide else basis
        self.bits, self.wide, self._lane_bits = max(len(self.basis), MIN_BITS), wide, lane_bits
        self._first_bits = min(self.bits, _FIRST_BITS) if wide else 0

    def sums(self, ops: Sequence[Op], values: list[Value]) -> list[Stage]:
        """Stages that measure or apply the ops."""
        return self._stages(self._in_basis(ops), values, self.bits, self.bits, rotations=False)

    def rotations(self, ops: Sequence[Op], values: list[Value]) -> list[Stage]:
        """Stages of rotations, over which the state grows."""
        return self._stages(self._in_basis(ops), values, self.bits, self._first_bits, rotations=True)

    def commuting_runs(
        self, ops: Sequence[Op], moves: Callable[[Op], object]
    ) -> Iterator[tuple[list[Op], int]]:
        """The arguments of `passes` for each run of `schedule.commuting_runs`."""
        return commuting_runs(self._in_basis(ops), moves, max(self._first_bits, MIN_BITS), self.bits)

    def passes(self, run: Sequence[Op], bits: int, values: list[Value]) -> list[Stage]:
        """Stages of rotations or generators, over the first 2**bits entries."""
        ops = [op._replace(phase=op.phase % (1 << bits)) for op in run]
        return self._stages(ops, values, bits, bits, rotations=True)

    def _in_basis(self, ops: Sequence[Op]) -> list[Op]:
        return [op.in_basis(self.basis) for op in ops]

    def _stages(
        self, ops: list[Op], values: list[Value], bits: int, active: int, rotations: bool
    ) -> list[Stage]:
        if self.wide:
            staged = _tiled(ops, bits, self._lane_bits, rotations * self._pass_size, active)
        else:
            staged = _whole(ops, bits, rotations * self._pass_size, active)
        values += [op.value for _, ordered in staged for op in ordered]
        return [stage for stage, _ in staged]


def lane_masks(reached: Span, flips: set[int], lane_bits: int) -> list[int]:
    """Index masks for the SIMD lanes of a wide state, such that no op pairs two lanes of one word.

    They come from the masks that the state reaches first, so that it need not start large.
    """
    draw, lanes, words = random.Random(0), [], [0]
    for _ in range(lane_bits):
        forbidden = {flip ^ word for flip in flips | {0} for word in words}
        lane = next(mask for mask in _candidates(reached, draw) if mask not in forbidden)
        lanes.append(lane)
        words += [lane ^ word for word in words]
    return lanes


def _candidates(reached: Span, draw: random.Random) -> Iterator[int]:
    for size in range(min(_FIRST_BITS, len(reached)), len(reached) + 1):
        for _ in range(100):
            yield reduce(xor, (mask * draw.getrandbits(1) for mask in reached.basis[:size]))
    # Only a very deep circuit uses so many flips. A bit that none has doubles the state.
    yield from (1 << bit for bit in count(max(reached.basis).bit_length()))


def _whole(ops: Sequence[Op], bits: int, rotations: bool, active: int) -> Staged:
    """One stage over a state whose lanes hold samples. Rotations grow it from `active` index bits."""
    if not ops:
        return []
    ordered, passes = _passes(ops, active, bits, rotations) if rotations else (list(ops), [])
    return [(Stage(bits, bits, ordered[0].value, [op[:2] for op in ordered], passes), ordered)]


def _tiled(ops: Sequence[Op], bits: int, lane_bits: int, rotations: bool, active: int) -> Staged:
    """Stages over a wide state, whose lowest index bits are the lanes."""
    pending, staged = deque(ops), []
    while pending:
        active = max(active, pending[0].flip.bit_length())
        tile = _Tile(active, lane_bits, pending[0])
        taken = take(pending, tile.admits, bits if rotations else None, patience=4 * bits)
        inner, outer = tile.masks()
        in_tile = [op.in_basis(inner) for op in taken]
        ordered, passes = _passes(in_tile, len(inner), len(inner), rotations) if rotations else (in_tile, [])
        phase_of = {op.value: op.phase for op in taken}
        local, phases = [op[:2] for op in ordered], [phase_of[op.value] for op in ordered]
        staged.append(
            (Stage(active, len(inner), ordered[0].value, local, passes, inner.basis, outer, phases), ordered)
        )
    return staged


class _Tile:
    """A subspace that fits in cache, is closed under the ops that it admits, and leaves the lanes free."""

    def __init__(self, bits: int, lane_bits: int, first: Op) -> None:
        self._bits, self._units = bits, [1 << bit for bit in range(lane_bits, bits)]
        self._inner, self._with_lanes = Span(), Span(1 << bit for bit in range(lane_bits))
        for mask in [first.flip, *self._units[:_RUN_BITS]]:
            self._extend(mask)

    def admits(self, op: Op) -> bool:
        return op.flip.bit_length() <= self._bits and (op.flip in self._inner or self._extend(op.flip))

    def masks(self) -> tuple[Span, list[int]]:
        for mask in self._units:
            self._extend(mask)
        return Span(sorted(self._inner.basis)), self._with_lanes.complement(self._bits)

    def _extend(self, mask: int) -> bool:
        return len(self._inner) < TILE_BITS and self._with_lanes.add(mask) and self._inner.add(mask)


def _passes(ops: Sequence[Op], active: int, bits: int, size: int) -> tuple[list[Op], list[Pass]]:
    """Group rotations with independent flips. The state grows from `active` index bits as they need."""
    pending, ordered, passes = deque(ops), [], []
    while pending:
        active = max(active, pending[0].flip.bit_length())
        group = take(pending, _independent(active, size), bits, patience=12)
        ordered += group
        passes.append(_pass(group, active))
    return ordered, passes


def _independent(bits: int, size: int) -> Callable[[Op], bool]:
    flips = Span()
    return lambda op: len(flips) < size and op.flip.bit_length() <= bits and flips.add(op.flip)


def _pass(ops: list[Op], bits: int) -> Pass:
    start = 0
    for gate, op in enumerate(ops):
        for place, other in enumerate(ops[:gate] + ops[gate + 1 :]):
            start |= (op.phase & other.flip).bit_count() % 2 << 32 + 4 * gate + place
    moves = [
        mask | sum((op.phase & mask).bit_count() % 2 << 35 + 4 * gate for gate, op in enumerate(ops))
        for mask in _moves(Span(op.flip for op in ops), bits)
    ]
    return Pass(len(ops), bits, start, [op.flip for op in ops], list(accumulate(moves, xor)))


def _moves(span: Span, bits: int) -> list[int]:
    """Masks that lead from one group to the others, which complete the span of its flips.

    Move i changes bit i, so that a GPU's neighbouring threads use different banks of shared memory.
    """
    size = len(span)
    for bit in range(min(_BANK_BITS, bits - size)):
        if not span.add(1 << bit):
            span.add(1 << bit | span.complement(bits)[-1])
    return span.basis[size:] + span.complement(bits)
