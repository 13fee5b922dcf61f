"""Grouping ops into stages that fit in cache, and rotations into passes that fit in registers."""

import random
from collections import deque
from collections.abc import Callable, Sequence
from itertools import accumulate
from operator import xor

from .bits import Op, Span
from .parts import Pass, Stage
from .schedule import take

TILE_BITS = 12
_RUN_BITS = 3  # a tile is gathered in runs of at least 2**3 neighbouring words

Staged = list[tuple[Stage, list[Op]]]
"""Stages, each with its ops in the order that it runs them."""


def lane_masks(reached: Span, flips: set[int], lane_bits: int) -> list[int]:
    """Index masks for the SIMD lanes of a wide state, such that no op pairs two lanes of one word.

    They come from the masks that the state reaches first, so that it need not start large.
    """
    early, draw = reached.basis[: TILE_BITS + lane_bits], random.Random(0)
    lanes, words = [], [0]
    unused_bit = 1 << max(mask.bit_length() for mask in reached.basis)
    for lane in range(lane_bits):
        for _ in range(1000):
            mask = 0
            for part in early:
                mask ^= part * draw.getrandbits(1)
            if mask not in words and flips.isdisjoint(mask ^ word for word in words):
                break
        else:
            mask = unused_bit << lane
        lanes.append(mask)
        words += [mask ^ word for word in words]
    return lanes


def whole(ops: Sequence[Op], bits: int, pass_size: int) -> Staged:
    """One stage over a state whose lanes hold samples. `pass_size` is 0 unless the ops are rotations."""
    if not ops:
        return []
    ordered, passes = _passes(ops, 0, bits, pass_size)
    return [(Stage(bits, bits, ordered[0].value, [op[:2] for op in ordered], passes), ordered)]


def tiled(ops: Sequence[Op], bits: int, lane_bits: int, pass_size: int) -> Staged:
    """Stages over a wide state, whose lowest index bits are the lanes."""
    pending, staged = deque(ops), []
    active = min(bits, TILE_BITS + lane_bits) if pass_size else bits
    while pending:
        active = max(active, pending[0].flip.bit_length())
        tile = _Tile(active, lane_bits, pending[0])
        taken = take(pending, tile.admits, bits if pass_size else None, patience=4 * bits)
        inner, outer = tile.masks()
        ordered, passes = _passes([*map(inner.rewrite, taken)], len(inner), len(inner), pass_size)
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
    if not size:
        return list(ops), []
    pending, ordered, passes = deque(ops), [], []
    while pending:
        active = max(active, pending[0].flip.bit_length())
        group = take(pending, _independent(size, active), bits, patience=4)
        ordered += group
        passes.append(_pass(group, active))
    return ordered, passes


def _independent(size: int, bits: int) -> Callable[[Op], bool]:
    flips = Span()
    return lambda op: len(flips) < size and op.flip.bit_length() <= bits and flips.add(op.flip)


def _pass(ops: list[Op], bits: int) -> Pass:
    offsets, start = [0], 0
    for gate, op in enumerate(ops):
        offsets += [offset ^ op.flip for offset in offsets]
        for place, other in enumerate(ops[:gate] + ops[gate + 1 :]):
            start |= (op.phase & other.flip).bit_count() % 2 << 32 + 4 * gate + place
    moves = [
        bit | sum(1 << 35 + 4 * gate for gate, op in enumerate(ops) if op.phase & bit)
        for bit in Span(op.flip for op in ops).complement(bits)
    ]
    return Pass(len(ops), bits, start, offsets, list(accumulate(moves, xor)))
