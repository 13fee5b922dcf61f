"""Grouping rotations into passes, whose words fit in registers."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import accumulate, islice
from operator import or_, xor

from ...program.pauli import Span
from .bits import Op
from .parts import COUPLED_SHAPES, PLAIN_SHAPES, SHAPES, Pass, Shape
from .pending import Pending, windows

_BANK_BITS = 4  # a GPU's shared memory serves 16 words at once
_FEWEST_COUPLED_BITS = 8  # on a smaller state, longer passes measure slower
_STARTS = 3  # ops that are tried as a pass's first


def in_passes(
    ops: Sequence[Op], active: int, bits: int, axes: int, coupled: bool
) -> tuple[list[Op], list[Pass]]:
    """The ops in their new order, and their passes, each on groups of at most 2**axes words.

    The state grows from `active` index bits as they need.
    """
    ordered, passes = [], []
    for pending in windows(ops, bits):
        while pending.left:
            active = max(active, pending.first().flip.bit_length())
            shapes: list[Shape] = [PLAIN_SHAPES[axes - 1]]
            if coupled and active >= _FEWEST_COUPLED_BITS:
                shapes += [shape for shape in COUPLED_SHAPES if max(shape).bit_length() == axes]
            fitting = pending.left & ~reduce(or_, pending.flipping[active:], 0)
            group, shape = _longest(pending, fitting, shapes)
            ordered += (taken := pending.remove(group))
            passes.append(_pass(taken, shape, active))
    return ordered, passes


def _longest(pending: Pending, fitting: int, shapes: Sequence[Shape]) -> tuple[list[int], Shape]:
    """The most of the fitting ops that can run next with one of these shapes, or with its beginning."""
    best: tuple[list[int], Shape] = [], ()
    for shape in shapes:
        for start in islice(pending.ready(pending.left, fitting), _STARTS):
            if len(shape) <= len(best[0]):
                break
            group = [start, *_continued(pending, fitting, start, shape)]
            while shape[: len(group)] not in SHAPES:
                group.pop()
            if len(group) > len(best[0]):
                best = group, shape[: len(group)]
    return best


def _continued(pending: Pending, fitting: int, last: int, shape: Shape) -> Iterator[int]:
    """Ops that can follow the first, for as long as their flips have this shape."""
    left, flips = pending.left, Span()
    for place, wanted in enumerate(shape[1:]):
        left &= ~(1 << last)
        flips.add(pending.ops[last].flip)
        # Two rotations on one qubit do not commute. The first two decide what the later couples must be like.
        allowed = fitting & pending.anticommuting[last] if shape in COUPLED_SHAPES and not place else fitting
        for index in pending.ready(left, allowed):
            flip = pending.ops[index].flip
            if wanted == (flips.coordinates(flip) if flip in flips else 1 << len(flips)):
                yield (last := index)
                break
        else:
            return


def _pass(ops: list[Op], shape: Shape, bits: int) -> Pass:
    span, start = Span(op.flip for op in ops), 0
    for gate, (op, local) in enumerate(zip(ops, shape, strict=True)):
        others = [flip for axis, flip in enumerate(span.basis, 1) if axis != local.bit_length()]
        for place, flip in enumerate(others):
            start |= (op.phase & flip).bit_count() % 2 << 32 + 4 * gate + place
    moves = [
        mask | sum((op.phase & mask).bit_count() % 2 << 35 + 4 * gate for gate, op in enumerate(ops))
        for mask in _moves(span, bits)
    ]
    return Pass(SHAPES.index(shape), bits, start, [op.flip for op in ops], list(accumulate(moves, xor)))


def _moves(span: Span, bits: int) -> list[int]:
    """Masks that lead from one group to the others, which complete the span of its flips.

    Move i changes bit i, so that a GPU's neighbouring threads use different banks of shared memory.
    """
    size = len(span)
    for bit in range(min(_BANK_BITS, bits - size)):
        if not span.add(1 << bit):
            span.add(1 << bit | span.complement(bits)[-1])
    return span.basis[size:] + span.complement(bits)
