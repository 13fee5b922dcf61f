"""Laying out one entangled cluster's state vector and the stages over it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..._support.memory import TooLargeError, gibibytes
from ...program.pauli import IDENTITY, PauliString, Span
from ...program.slots import Terms
from . import schedule
from .bits import Op, real_form
from .clusters import Cluster
from .expansion import Expansion, Sides
from .parts import Measurement, Register, Shear, Stage
from .stages import FIRST_BITS, lane_masks, tiled, whole
from .values import Numbering, Value, slot

_MIN_BITS = 3  # Pauli sums take eight words at a time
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

    sides = {own: pair for value in cluster.paulis.values() for pair, own in overlaps(value)}
    paulis = [Op(*real_form(s)[:2], own) for s, value in cluster.paulis.items() for _, own in overlaps(value)]
    chains = [
        ([[_weighted(*term) for term in factor] for factor in factors], [Op(0, 0, own)], pair)
        for factors, value in cluster.chains
        for pair, own in overlaps(value)
    ]
    weighted = [op for factors, *_ in chains for factor in factors for op in factor]
    width, flips = cluster.qubits.bit_length() + 1, Span(op.flip for op in weighted)
    rotations: list[Op] = []
    for index in schedule.visible(cluster, [*cluster.paulis, *cluster.factor_strings]):
        axis, angle = cluster.rotations[index]
        rotations.append(_weighted(IDENTITY.times(axis, phase=-1), angle))
        flips.add(rotations[-1].flip)
        if len(flips) > MAX_BITS:
            break
    if (bits := len(flips)) > MAX_BITS:
        n_qubits = cluster.qubits.bit_count()
        raise TooLargeError(
            f"the state of {n_qubits} entangled qubits takes up to {gibibytes(16 << n_qubits)}, where "
            f"{gibibytes(8 << MAX_BITS)} can be simulated"
        )
    rotations.reverse()
    rotations = schedule.narrow_first(rotations, width)
    # With the flips as its index bits, in the order of their first use, the state grows from the front.
    basis = Span(op.flip for op in rotations + weighted)
    # A string that leads out of those entries has expectation zero, which is an empty polynomial.
    numbering.polynomials += [op.value for op in paulis if op.flip not in basis]
    paulis = [op for op in paulis if op.flip in basis]
    wide = bits > target.max_narrow_bits
    if wide:
        used = {op.flip for op in rotations + weighted + paulis}
        basis = Span(lane_masks(basis, used, target.lane_bits) + basis.basis)
    bits = max(len(basis), _MIN_BITS)

    def stages(
        ops: Sequence[Op], values: list[Value], size: int = bits, start: int | None = None
    ) -> list[Stage]:
        """Over the first 2**size entries. Rotations have a `start`: the index bits in use before them."""
        ops = [Op(op.flip, op.phase % (1 << size), op.value) for op in ops]
        rotating, active = start is not None, size if start is None else start
        staged = (
            tiled(ops, size, target.lane_bits, rotating, active)
            if wide
            else whole(ops, size, rotating, active)
        )
        values += [op.value for _, ordered in staged for op in ordered]
        return [stage for stage, _ in staged]

    def in_basis(ops: Iterable[Op]) -> list[Op]:
        return [op.in_basis(basis) for op in ops]

    by_sides = [
        ([], [op for op in paulis if sides[op.value] == pair], pair) for pair in sorted({*sides.values()})
    ]
    measurements = [
        Measurement(
            [stages(in_basis(factor), numbering.weights) for factor in factors],
            stages(in_basis(ops), numbering.measured),
            *pair,
        )
        for factors, ops, pair in by_sides + chains
        if ops
    ]
    n_factors, first = sum(len(factors) for factors, *_ in chains), min(bits, FIRST_BITS) if wide else 0
    if not expansion:
        turns = stages(in_basis(rotations), numbering.tangents, start=first)
        return Register(bits, wide, n_factors, turns, measurements, n_coefficients=1, shears=[])
    turns, shears = [], []
    for run, size in schedule.commuting_runs(
        in_basis(rotations), expansion.rates, max(first, _MIN_BITS), bits
    ):
        turns += stages(run, numbering.tangents, size, start=size)
        shears += [
            Shear(len(turns), to, source, stages(generators, numbering.weights, size, start=size))
            for to, source, generators in expansion.shears(run)
        ]
    return Register(bits, wide, n_factors, turns, measurements, len(expansion.jets), shears)


def _weighted(string: PauliString, terms: Terms) -> Op:
    flip, phase, sign = real_form(string)
    return Op(flip, phase, slot(terms, sign))
