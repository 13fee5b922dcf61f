"""Laying out one entangled cluster's state vector and the sweeps over it."""

from collections.abc import Sequence
from typing import NamedTuple

from ...memory import require_memory
from ...slots import Terms
from . import schedule
from .bits import Op, Span, real_form
from .clusters import Cluster
from .frame import IDENTITY, PauliString
from .schedule import Stage
from .values import slot

_MIN_BITS = 3  # Pauli sums take eight words at a time
_MAX_BITS = 48


class Target(NamedTuple):
    """What a plan needs to know about the kernel that will run it."""

    lane_bits: int
    pass_size: int
    max_narrow_bits: int
    """A larger state spreads one sample's amplitudes over the lanes, and is visited in tiles."""


class Measurement(NamedTuple):
    """⟨ψ|P·O_n···O_1|ψ⟩ for each P of `paulis`, where each factor O is a weighted sum of ops."""

    factors: list[list[Stage]]
    paulis: list[Stage]


class Register(NamedTuple):
    """A real vector of 2**bits entries that starts as (1, 0, …), with its rotations and measurements."""

    bits: int
    wide: bool
    rotations: list[Stage]
    measurements: list[Measurement]


def lay_out(cluster: Cluster, target: Target) -> Register:
    """The cluster's register. Strings whose expectation is always zero are left out of it."""
    paulis = [Op(*real_form(string)[:2], value) for string, value in cluster.paulis.items()]
    chains = [
        ([[_weighted(*term) for term in factor] for factor in factors], [Op(0, 0, value)])
        for factors, value in cluster.chains
    ]
    weighted = [op for factors, _ in chains for factor in factors for op in factor]
    width = cluster.qubits.bit_length() + 1
    generators = [_weighted(IDENTITY.times(axis, phase=-1), angle) for axis, angle in cluster.rotations]
    rotations = schedule.visible(generators, paulis + weighted, width)

    bits = len(Span(op.flip for op in rotations + weighted))
    if bits > _MAX_BITS:
        require_memory(8 << bits, f"the state of {cluster.qubits.bit_count()} entangled qubits")
    rotations = schedule.narrow_first(rotations, width)
    # With the flips as its index bits, in the order of their first use, the state grows from the front.
    basis = Span(op.flip for op in rotations + weighted)
    paulis = [op for op in paulis if op.flip in basis]
    wide = bits > target.max_narrow_bits
    if wide:
        flips = {op.flip for op in rotations + weighted + paulis}
        basis = Span(schedule.lane_masks(basis, flips, target.lane_bits) + basis.basis)
    bits = max(len(basis), _MIN_BITS)

    def stages(ops: Sequence[Op], pass_size: int = 0) -> list[Stage]:
        ops = [basis.rewrite(op) for op in ops]
        return (
            schedule.tiled(ops, bits, target.lane_bits, pass_size)
            if wide
            else schedule.whole(ops, bits, pass_size)
        )

    measurements = [
        Measurement([*map(stages, factors)], stages(ops)) for factors, ops in [([], paulis), *chains] if ops
    ]
    return Register(bits, wide, stages(rotations, target.pass_size), measurements)


def _weighted(string: PauliString, terms: Terms) -> Op:
    flip, phase, sign = real_form(string)
    return Op(flip, phase, slot(terms, sign))
