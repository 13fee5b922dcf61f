"""Laying out one entangled cluster's state vector and the stages over it."""

from collections.abc import Sequence
from typing import NamedTuple

from ..._support.memory import TooLargeError, gibibytes
from ...program.pauli import IDENTITY, PauliString, Span
from ...program.slots import Terms
from . import schedule
from .bits import Op, real_form
from .clusters import Cluster
from .parts import Measurement, Register, Stage
from .stages import lane_masks, tiled, whole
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


def lay_out(cluster: Cluster, target: Target, numbering: Numbering) -> Register:
    """The cluster's register. Its values are entered in the numbering."""
    paulis = [Op(*real_form(string)[:2], value) for string, value in cluster.paulis.items()]
    chains = [
        ([[_weighted(*term) for term in factor] for factor in factors], [Op(0, 0, value)])
        for factors, value in cluster.chains
    ]
    weighted = [op for factors, _ in chains for factor in factors for op in factor]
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

    def stages(ops: Sequence[Op], values: list[Value], rotating: bool = False) -> list[Stage]:
        ops = [op.in_basis(basis) for op in ops]
        staged = tiled(ops, bits, target.lane_bits, rotating) if wide else whole(ops, bits, rotating)
        values += [op.value for _, ordered in staged for op in ordered]
        return [stage for stage, _ in staged]

    measurements = [
        Measurement(
            [stages(factor, numbering.weights) for factor in factors], stages(ops, numbering.measured)
        )
        for factors, ops in [([], paulis), *chains]
        if ops
    ]
    n_factors = sum(len(factors) for factors, _ in chains)
    return Register(bits, wide, n_factors, stages(rotations, numbering.tangents, rotating=True), measurements)


def _weighted(string: PauliString, terms: Terms) -> Op:
    flip, phase, sign = real_form(string)
    return Op(flip, phase, slot(terms, sign))
