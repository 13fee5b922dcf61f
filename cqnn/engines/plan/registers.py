"""Laying out one entangled cluster's state vector and the stages over it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from ..._support.memory import TooLargeError, gibibytes
from ...program.pauli import IDENTITY, PauliString, Span
from ...program.slots import Terms
from . import schedule
from .bits import Op, real_form
from .clusters import Cluster
from .expansion import Expansion, Sides
from .frame import Turn
from .parts import Measurement, Register, Shear
from .stages import Layout
from .values import Numbering, Value, slot

MAX_BITS = 36


class Target(NamedTuple):
    """What a plan needs to know about the kernel that will run it."""

    lane_bits: int
    max_narrow_bits: int
    """A larger state spreads one sample's amplitudes over the lanes, and is visited in tiles."""
    methods: tuple[str, ...] = ("state",)
    """The ways of running that it may choose from."""
    hosted: bool = False
    """Whether it is given a table's factors as further parameters, and all its features, so needs no tape."""


def lay_out(cluster: Cluster, target: Target, numbering: Numbering, expansion: Expansion | None) -> Register:
    """The cluster's register. Its values are entered in the numbering."""

    def overlaps(value: Value) -> Iterable[tuple[Sides, Value]]:
        return (expansion.overlaps[value] if expansion else {(0, 0): value}).items()

    chains = [
        ([[weighted(*term) for term in factor] for factor in factors], [Op(0, 0, own)], sides)
        for factors, value in cluster.chains
        for sides, own in overlaps(value)
    ]
    weights = [op for factors, *_ in chains for factor in factors for op in factor]
    rotations = _rotations(cluster, weights)
    # With the flips as its index bits, in the order of their first use, the state grows from the front.
    basis = Span(op.flip for op in rotations + weights)
    paulis: dict[Sides, list[Op]] = defaultdict(list)
    for string, value in cluster.paulis.items():
        flip, phase, _ = real_form(string)
        for sides, own in overlaps(value):
            if flip in basis:
                paulis[sides].append(Op(flip, phase, own))
            else:  # it leads out of those entries, so its expectation is an empty polynomial
                numbering.polynomials.append(own)
    flips = {op.flip for op in chain(rotations, weights, *paulis.values())}
    layout = Layout(basis, flips, target.lane_bits, wide=len(basis) > target.max_narrow_bits)
    measurements = [
        Measurement(
            [layout.sums(factor, numbering.weights) for factor in factors],
            layout.sums(ops, numbering.measured),
            *sides,
        )
        for factors, ops, sides in [*(([], ops, sides) for sides, ops in paulis.items()), *chains]
    ]
    shape = layout.bits, layout.wide, sum(len(factors) for factors, *_ in chains)
    if not expansion or len(expansion.jets) == 1:  # the kernel takes a lone state to grow as a plain one
        return Register(*shape, layout.rotations(rotations, numbering.tangents), measurements, 1, [])
    stages, shears = [], []
    for run, bits in layout.commuting_runs(rotations, expansion.rates):
        stages += layout.passes(run, bits, numbering.tangents)
        shears += [
            Shear(len(stages), to, source, layout.passes(generators, bits, numbering.weights))
            for to, source, generators in expansion.shears(run)
        ]
    return Register(*shape, stages, measurements, len(expansion.jets), shears)


def _rotations(cluster: Cluster, weights: Sequence[Op]) -> list[Op]:
    """The rotations that the readouts can see, in the order that keeps the state small for longest."""
    flips, rotations = Span(op.flip for op in weights), []
    for index in schedule.visible(cluster, [*cluster.paulis, *cluster.factor_strings]):
        rotations.append(rotation(cluster.rotations[index]))
        flips.add(rotations[-1].flip)
        if len(flips) > MAX_BITS:
            break
    if len(flips) > MAX_BITS:
        n_qubits = cluster.qubits.bit_count()
        raise TooLargeError(
            f"the state of {n_qubits} entangled qubits takes up to {gibibytes(16 << n_qubits)}, where "
            f"{gibibytes(8 << MAX_BITS)} can be simulated"
        )
    return schedule.narrow_first(rotations[::-1], cluster.qubits.bit_length() + 1)


def rotation(turn: Turn) -> Op:
    return weighted(IDENTITY.times(turn.axis, phase=-1), turn.angle, turn.quarters)


def weighted(string: PauliString, terms: Terms, quarters: int = 0) -> Op:
    flip, phase, sign = real_form(string)
    return Op(flip, phase, slot(terms, sign, quarters))
