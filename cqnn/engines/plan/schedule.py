"""Reordering commuting ops, so that the state stays small and each visit to memory does more."""

import random
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .bits import IMAGINARY, Barrier, Op, Span

TILE_BITS = 12
_RUN_BITS = 3  # a tile is gathered in runs of at least 2**3 neighbouring words


class Stage(NamedTuple):
    """Ops for one visit to the first 2**bits entries of a state.

    A wide state is visited tile by tile. The `inner` masks span a tile, and the `outer` ones lead to the
    others. The ops are in a tile's coordinates, and `outer_phases` has their phases in the state's.
    """

    bits: int
    ops: list[Op]
    passes: list[tuple[int, int]]
    """For rotations: how many are applied together in registers, and to how many index bits."""
    inner: Sequence[int] = ()
    outer: Sequence[int] = ()
    outer_phases: Sequence[int] = ()


def visible(rotations: Sequence[Op], observed: Sequence[Op], bits: int) -> list[Op]:
    """The rotations inside the readouts' light cone."""
    barrier, kept = Barrier(bits), []
    for op in observed:
        barrier.add(op)
    for op in reversed(rotations):
        if barrier.blocks(op):
            barrier.add(op)
            kept.append(op)
    return kept[::-1]


def narrow_first(rotations: Sequence[Op], bits: int) -> list[Op]:
    """Put off each rotation that would double the number of non-zero entries for as long as possible."""
    pending, ordered = deque(rotations), []
    reached = Span([IMAGINARY])
    while pending:
        reached.add(pending[0].flip)
        ordered += _take(pending, lambda op: op.flip in reached, bits, patience=8 * bits)
    return ordered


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


def whole(ops: Sequence[Op], bits: int, pass_size: int = 0) -> list[Stage]:
    """One stage over a state whose lanes hold samples. Only rotations have a `pass_size`."""
    return [Stage(bits, *_passes(ops, 0, bits, pass_size))]


def tiled(ops: Sequence[Op], bits: int, lane_bits: int, pass_size: int = 0) -> list[Stage]:
    """Stages over a wide state, whose lowest index bits are the lanes. Only rotations have a `pass_size`."""
    pending, stages = deque(ops), []
    active = min(bits, TILE_BITS + lane_bits) if pass_size else bits
    while pending:
        active = max(active, pending[0].flip.bit_length())
        tile = _Tile(active, lane_bits, pending[0])
        taken = _take(pending, tile.admits, bits if pass_size else None, patience=4 * bits)
        inner, outer = tile.masks()
        phases = {op.value: op.phase for op in taken}
        local, passes = _passes([*map(inner.rewrite, taken)], len(inner), len(inner), pass_size)
        stages.append(Stage(active, local, passes, inner.basis, outer, [phases[op.value] for op in local]))
    return stages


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


def _passes(ops: Sequence[Op], active: int, bits: int, size: int) -> tuple[list[Op], list[tuple[int, int]]]:
    """Group rotations with independent flips. The state grows from `active` index bits as they need."""
    if not size:
        return list(ops), []
    pending, ordered, passes = deque(ops), [], []
    while pending:
        active = max(active, pending[0].flip.bit_length())
        group = _take(pending, _independent(size, active), bits, patience=4)
        ordered += group
        passes.append((len(group), active))
    return ordered, passes


def _independent(size: int, bits: int) -> Callable[[Op], bool]:
    flips = Span()
    return lambda op: len(flips) < size and op.flip.bit_length() <= bits and flips.add(op.flip)


def _take(pending: deque[Op], admits: Callable[[Op], bool], bits: int | None, patience: int) -> list[Op]:
    """Remove the admitted ops that can move to the front. With `bits` None, order does not matter."""
    taken, skipped = [], []
    barrier, misses = Barrier(bits or 0), 0
    while pending and misses < patience:
        op = pending.popleft()
        if not barrier.blocks(op) and admits(op):
            taken.append(op)
            misses = 0
        else:
            skipped.append(op)
            misses += 1
            if bits is not None:
                barrier.add(op)
    pending.extendleft(reversed(skipped))
    return taken
