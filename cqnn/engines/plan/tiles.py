"""Choosing the tiles of a wide state, so that each visit to memory serves as many ops as it can."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from operator import or_
from typing import NamedTuple

from ...program.pauli import Span
from .bits import Op
from .pending import Pending, members, windows

TILE_BITS = 12
_RUN_BITS = 2  # a tile is gathered in runs of at least 2**2 neighbouring words, where the ops allow
_CANDIDATES = 24  # flips that are compared for each of a tile's dimensions


class Tile(NamedTuple):
    """Ops on the first 2**bits entries, which keep to the span of `inner`. `outer` leads to its copies."""

    ops: list[Op]
    bits: int
    inner: Span
    outer: list[int]


def tiles(ops: Sequence[Op], bits: int, lane_bits: int, active: int, ordered: bool) -> Iterator[Tile]:
    """The state grows from `active` index bits. If `ordered`, only ops that commute may change places."""
    for pending in windows(ops, bits):
        while pending.left:
            active = max(active, pending.first().flip.bit_length())
            tile = _next_tile(pending, active, lane_bits, _RUN_BITS, ordered)
            yield tile if tile.ops else _next_tile(pending, active, lane_bits, 0, ordered)


def _next_tile(pending: Pending, bits: int, lane_bits: int, run_bits: int, ordered: bool) -> Tile:
    """Add the flip that frees the most ops, for as long as there is room. The lanes stay outside the span."""
    inner, with_lanes = Span(), Span(1 << bit for bit in range(lane_bits))

    def extend(mask: int) -> None:
        if len(inner) < TILE_BITS and with_lanes.add(mask):
            inner.add(mask)

    def fits(index: int) -> bool:
        return pending.ops[index].flip.bit_length() <= bits and pending.ops[index].flip not in with_lanes

    def excluded(outside: list[int]) -> Iterator[int]:
        ops = reduce(or_, outside) & pending.left
        return pending.ready(ops) if ordered else members(ops)

    def free(outside: list[int]) -> int:
        held = [pending.followers[index] for index in excluded(outside)] if ordered else outside
        return pending.left & ~reduce(or_, held, 0)

    # For each index bit, the ops whose flips still have it once they are reduced by the tile's span.
    outside = list(pending.flipping)
    for bit in range(lane_bits, min(lane_bits + run_bits, bits)):
        extend(1 << bit)
        outside[bit] = 0
    while len(inner) < TILE_BITS and (candidates := [*islice(filter(fits, excluded(outside)), _CANDIDATES)]):
        best = max(candidates, key=lambda index: free(_reduced(outside, index)).bit_count())
        extend(pending.ops[best].flip)
        outside = _reduced(outside, best)
    for bit in range(lane_bits, bits):
        extend(1 << bit)
    ops = pending.remove([*members(free(outside))])
    return Tile(ops, bits, Span(sorted(inner.basis)), with_lanes.complement(bits))


def _reduced(outside: Sequence[int], index: int) -> list[int]:
    """One step of Gaussian elimination, by the flip of this op."""
    pivot = next(ops for ops in outside if ops >> index & 1)
    return [ops ^ pivot if ops >> index & 1 else ops for ops in outside]
