"""Dropping and reordering rotations, so that the state stays small for as long as possible."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence

from ...program.pauli import PauliString, Span
from .bits import IMAGINARY, Barrier, Op
from .clusters import Cluster


def visible(cluster: Cluster, observed: Sequence[PauliString]) -> Iterator[int]:
    """The indices of the rotations that these strings can see, last first."""
    barrier, support = Barrier(cluster.qubits.bit_length()), 0
    for string in observed:
        barrier.add(string)
        support |= string.support
    for index in reversed(range(len(cluster.rotations))):
        axis = cluster.rotations[index].axis
        if (axis.x | axis.z) & support and barrier.blocks(axis):
            barrier.add(axis)
            support |= axis.support
            yield index


def narrow_first(rotations: Sequence[Op], bits: int) -> list[Op]:
    """Put off each rotation that would double the number of non-zero entries for as long as possible."""
    pending, ordered = deque(rotations), []
    reached = Span([IMAGINARY])
    while pending:
        reached.add(pending[0].flip)
        ordered += take(pending, lambda op: op.flip in reached, bits, patience=8 * bits)
    return ordered


def commuting_runs(
    rotations: Sequence[Op], moves: Callable[[Op], object], active: int, bits: int
) -> Iterator[tuple[list[Op], int]]:
    """Runs in which each rotation that `moves` commutes with all after it, and the index bits in use."""
    pending = deque(rotations)
    while pending:
        active = max(active, pending[0].flip.bit_length())
        yield take(pending, _commuting(moves, active, bits), bits, patience=8 * bits), active


def _commuting(moves: Callable[[Op], object], active: int, bits: int) -> Callable[[Op], bool]:
    barrier = Barrier(bits)

    def admits(op: Op) -> bool:
        fits = op.flip.bit_length() <= active and not barrier.blocks(op)
        if fits and moves(op):
            barrier.add(op)
        return fits

    return admits


def take(pending: deque[Op], admits: Callable[[Op], bool], bits: int | None, patience: int) -> list[Op]:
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
