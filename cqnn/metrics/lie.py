"""The dynamical Lie algebra: a circuit's generators, each seen from the start of the circuit."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.memory import TooLargeError
from .._support.validation import Array
from ..engines.plan.frame import without_cliffords
from ..network import QNN
from ..program import Program
from ..program.pauli import PauliString, commute
from ..program.slots import ONE, summed
from .closure import PauliSum, Strings, dimension, signed
from .draws import network, one_row

MAX_TURNS = 10_000
MAX_TERMS = 2048
_CANCELLED = 1e-12  # of a sum's largest weight


class _Turn(NamedTuple):
    """A rotation by rate × variable, or by the rate alone if that is None."""

    axis: PauliString
    rate: float
    variable: Hashable


def lie_dimension(net: QNN, x: ArrayLike | None = None, *, limit: int = 100_000) -> int:
    """The dimension of the dynamical Lie algebra (Larocca et al., arXiv:2105.14377).

    Move the fixed gates to the end, so that the circuit is C·Π exp(−i·angle·G). The algebra is the one that
    the G generate, without the identity. Commuting rotations that share a parameter and can be brought side
    by side are one gate, whose G is their sum. Inputs vary as parameters do, unless `x` fixes them.

    Parameters
    ----------
    limit
        The most Pauli strings that the algebra may involve. Past it, `fourier.TooLargeError` is raised.

    Returns
    -------
    int
        At most 4^Q − 1.

    Examples
    --------
    >>> import cqnn
    >>> [cqnn.metrics.lie_dimension(cqnn.QNN(3, 3, entangle=layers)) for layers in ("none", "all")]
    [9, 63]
    """
    network(net).program.require_plain("a Lie algebra")
    known = Strings(net.n_qubits, check.integer("limit", limit))
    sums: list[PauliSum] = []
    fixed: list[_Turn] = []
    earlier: set[PauliString] = set()
    for gate in _gates([*_turns(net.program, None if x is None else one_row(net, x))]):
        generator = _seen_from_start(gate, fixed)
        if gate[0].variable is not None:
            sums.append(generator)
            if len(generator) == 1:
                known.add(*generator)
        # A fixed gate changes nothing if the algebra so far has it, or if it could come before everything.
        elif all(string in known for string in generator) or all(commute(gate[0].axis, a) for a in earlier):
            continue
        else:
            fixed += gate
        earlier.update(turn.axis for turn in gate)
    return dimension(known, sums)


def _turns(program: Program, row: Array | None) -> Iterator[_Turn]:
    """The circuit without its Clifford gates, with a rotation for each term of each angle."""
    features = None if row is None else [*program.slots.features(row)[0].tolist(), 1.0]
    for string, terms, _ in without_cliffords(program, local=False)[0]:
        axis, sign = signed(string)
        if features:
            terms = summed(
                ((param, feature), c) if feature < ONE else ((param, ONE), c * features[feature])
                for (param, feature), c in terms.items()
            )
        for key, rate in sorted(terms.items(), reverse=True):  # the constant is last
            if rate:
                yield _Turn(axis, sign * rate, None if key == (ONE, ONE) else key)


def _gates(turns: Sequence[_Turn]) -> Iterator[list[_Turn]]:
    """The turns in an order that keeps the circuit, with those of one variable together where they can be."""
    places: dict[Hashable, list[int]] = defaultdict(list)
    for index, turn in enumerate(turns):
        places[index if turn.variable is None else turn.variable].append(index)
    if len(places) == len(turns):
        yield from ([turn] for turn in turns)
        return
    if len(turns) > MAX_TURNS:
        raise TooLargeError(
            f"a Lie algebra with shared parameters takes {MAX_TURNS:,} rotations; got {len(turns):,}"
        )
    before: list[int] = []  # for each turn, a mask of those that it must follow
    so_far: dict[PauliString, int] = defaultdict(int)  # for each axis, its turns and all that they follow
    for index, turn in enumerate(turns):
        before.append(reduce(or_, (mask for axis, mask in so_far.items() if not commute(turn.axis, axis)), 0))
        so_far[turn.axis] |= before[index] | 1 << index
    left = (1 << len(turns)) - 1

    def next_gate() -> tuple[Hashable, list[int]]:
        """A variable's turns that can come now. It waits, if it can, for those that could still join them."""
        forced = []
        for variable, own in places.items():
            if ready := [index for index in own if not before[index] & left]:
                mask = sum(1 << index for index in ready)
                if all(before[index] & mask for index in own if before[index] & left):
                    return variable, ready
                forced.append((variable, ready))
        return forced[0]

    while places:
        variable, gate = next_gate()
        left -= sum(1 << index for index in gate)
        places[variable] = [index for index in places[variable] if left >> index & 1]
        if not places[variable]:
            del places[variable]
        yield [turns[index] for index in gate]


def _seen_from_start(gate: Sequence[_Turn], fixed: Sequence[_Turn]) -> PauliSum:
    """K†·G·K, for the gate's generator G and the product K of the fixed rotations before it."""
    generator = _added([(turn.axis, turn.rate) for turn in gate])
    for axis, angle, _ in reversed(fixed):
        if turned := [(string, weight) for string, weight in generator.items() if not commute(axis, string)]:
            shrunk = {string: math.cos(angle) * weight for string, weight in turned}
            parts = [*(generator | shrunk).items()]
            for string, weight in turned:
                partner, sign = signed(axis.times(string, 1))
                parts.append((partner, sign * math.sin(angle) * weight))
            if len(generator := _added(parts)) > MAX_TERMS:
                raise TooLargeError(
                    f"a generator of this Lie algebra has more than {MAX_TERMS:,} Pauli strings"
                )
    return generator


def _added(parts: Sequence[tuple[PauliString, float]]) -> PauliSum:
    total: PauliSum = defaultdict(float)
    for string, weight in parts:
        total[string] += weight
    least = _CANCELLED * max(abs(weight) for _, weight in parts)
    return {string: weight for string, weight in total.items() if abs(weight) > least}
