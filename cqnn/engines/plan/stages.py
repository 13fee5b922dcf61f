"""A state's layout in memory, and the stages that visit it."""

import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import count
from operator import xor

from ...program.pauli import Span
from .bits import Op
from .parts import Pass, Stage
from .passes import in_passes
from .schedule import commuting_runs
from .tiles import Tile, tiles
from .values import Value

MIN_BITS = 3  # Pauli sums take eight words at a time
_FIRST_BITS = 12  # the size at which a wide state starts

Grouping = Callable[[Sequence[Op], int, int], tuple[list[Op], list[Pass]]]


class Layout:
    """A state whose index bits stand for the masks of `basis`, which makes the stages over it.

    Each method adds its ops' values to a list, in the order that the stages run them.
    """

    def __init__(self, basis: Span, flips: set[int], lane_bits: int, wide: bool) -> None:
        self.basis = Span(lane_masks(basis, flips, lane_bits) + basis.basis) if wide else basis
        self.bits, self.wide, self._lane_bits = max(len(self.basis), MIN_BITS), wide, lane_bits
        self._first_bits = min(self.bits, _FIRST_BITS) if wide else 0

    def sums(self, ops: Sequence[Op], values: list[Value]) -> list[Stage]:
        """Stages that measure or apply the ops."""
        return self._stages(self._in_basis(ops), values, self.bits, self.bits, None)

    def rotations(self, ops: Sequence[Op], values: list[Value]) -> list[Stage]:
        """Stages of rotations, over which the state grows."""
        grouping = self._grouping(coupled=self._lane_bits > 0)
        return self._stages(self._in_basis(ops), values, self.bits, self._first_bits, grouping)

    def commuting_runs(
        self, ops: Sequence[Op], moves: Callable[[Op], object]
    ) -> Iterator[tuple[list[Op], int]]:
        """The arguments of `passes` for each run of `schedule.commuting_runs`."""
        return commuting_runs(self._in_basis(ops), moves, max(self._first_bits, MIN_BITS), self.bits)

    def passes(self, run: Sequence[Op], bits: int, values: list[Value]) -> list[Stage]:
        """Stages of rotations or generators, over the first 2**bits entries."""
        ops = [op._replace(phase=op.phase % (1 << bits)) for op in run]
        return self._stages(ops, values, bits, bits, self._grouping(coupled=False))

    def _in_basis(self, ops: Sequence[Op]) -> list[Op]:
        return [op.in_basis(self.basis) for op in ops]

    def _grouping(self, coupled: bool) -> Grouping:
        axes = 4 if self._lane_bits == 3 else 3  # AVX-512 has twice the registers
        return partial(in_passes, axes=axes, coupled=coupled)

    def _stages(
        self, ops: list[Op], values: list[Value], bits: int, active: int, grouping: Grouping | None
    ) -> list[Stage]:
        """Only rotations and their generators have a grouping into passes."""
        if self.wide:
            staged = [
                _tiled(tile, grouping) for tile in tiles(ops, bits, self._lane_bits, active, bool(grouping))
            ]
        else:
            staged = [_whole(ops, bits, active, grouping)] if ops else []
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


def _whole(ops: list[Op], bits: int, active: int, grouping: Grouping | None) -> tuple[Stage, list[Op]]:
    """A stage over a state whose lanes hold samples, and its ops in the order that it runs them."""
    ordered, passes = grouping(ops, active, bits) if grouping else (ops, [])
    return Stage(bits, bits, ordered[0].value, [op[:2] for op in ordered], passes), ordered


def _tiled(tile: Tile, grouping: Grouping | None) -> tuple[Stage, list[Op]]:
    """The same over a wide state, each of whose tiles looks like a narrow one."""
    ops, bits, inner, outer = tile
    stage, ordered = _whole([op.in_basis(inner) for op in ops], len(inner), len(inner), grouping)
    phase_of = {op.value: op.phase for op in ops}
    phases = [phase_of[op.value] for op in ordered]
    return stage._replace(bits=bits, inner=inner.basis, outer=outer, outer_phases=phases), ordered
