"""Reading a program's outputs from shots: which qubits to measure along what, and how to add up the bits.

A factor u0·I + ux·X + uy·Y + uz·Z is measured along u, and is worth u0 ± |u| in each shot. So a product of Q
trainable factors takes one circuit, not 4^Q. So does a projector, whose factors are worth 1 or 0.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._support.validation import Array
from ..program import Program
from ..program.readouts import Direction, Factor, Pauli, Term


class BitProduct(NamedTuple):
    """One term of a readout: a coefficient times the values of some of a shot's bits."""

    readout: int
    coefficient: float
    bits: tuple[int, ...]


@dataclass(frozen=True)
class Setting:
    """Terms that one circuit measures together. Bit i of a shot is the outcome of `factors[i]`.

    Several factors may read one qubit's outcome, as Z and its two projectors do.
    """

    factors: tuple[Factor, ...]
    products: tuple[BitProduct, ...]
    slots: tuple[int | None, ...] = ()
    """The weight that multiplies each product, if it has one."""

    @property
    def qubits(self) -> list[int]:
        """The measured qubits, each once."""
        return sorted({factor.qubit for factor in self.factors})

    @property
    def outcomes(self) -> list[int]:
        """For each bit, the place of its qubit among those."""
        places: list[int] = np.searchsorted(self.qubits, [factor.qubit for factor in self.factors]).tolist()
        return places

    def weighted(self, slots: Array) -> list[BitProduct]:
        """The products for one row of slots, with their weights in their coefficients."""
        return [
            product
            if slot is None
            else product._replace(coefficient=product.coefficient * float(slots[slot]))
            for product, slot in zip(self.products, self.slots, strict=True)
        ]

    def turns(self, slots: Array) -> Array:
        """For slots (..., S), the rz and then the ry that put each qubit's axis on z, (..., qubits, 2)."""
        _, x, y, z = _weights([*dict.fromkeys(map(_axis, self.factors))], slots)
        return -np.stack([np.arctan2(y, x), np.arctan2(np.hypot(x, y), z)], axis=-1)

    def levels(self, slots: Array) -> Array:
        """For slots (..., S), what each bit is worth when it is 0 and when it is 1, (..., n, 2)."""
        middle, x, y, z = _weights(self.factors, slots)
        length = np.hypot(np.hypot(x, y), z) * [getattr(factor, "sign", 1) for factor in self.factors]
        return np.stack([middle + length, middle - length], axis=-1)


def _weights(factors: Sequence[Factor], slots: Array) -> Array:
    """The factors' weights of I, X, Y and Z, (4, ..., n)."""
    weights, columns = np.zeros((4, *slots.shape[:-1], len(factors))), np.moveaxis(slots, -1, 0)
    for index, factor in enumerate(factors):
        for part in factor.parts:
            weights["IXYZ".index(part.letter), ..., index] = part.weight(columns)
    return weights


def _axis(factor: Factor) -> Pauli | Direction:
    """What is measured to find a factor's value."""
    return factor if isinstance(factor, Direction) else Pauli(factor.qubit, factor.letter)


def settings(program: Program) -> list[Setting]:
    """Group the terms of all readouts, longest first, wherever they agree on the qubits that they share.

    Each joins the first group that it fits. Recorded jobs are decoded by this order, so it must not change.
    """
    groups: list[list[tuple[int, Term]]] = []
    # Bit g of a mask tells whether group g measures that qubit, and whether along that axis.
    using: dict[int, int] = defaultdict(int)
    having: dict[Pauli | Direction, int] = defaultdict(int)
    for index, term in sorted(_measured_terms(program), key=lambda pair: -len(pair[1].factors)):
        clashing = 0
        for factor in term.factors:
            clashing |= using[factor.qubit] ^ having[_axis(factor)]
        first_free = ~clashing & (clashing + 1)
        for factor in term.factors:
            using[factor.qubit] |= first_free
            having[_axis(factor)] |= first_free
        if first_free >> len(groups):
            groups.append([])
        groups[first_free.bit_length() - 1].append((index, term))
    return [*map(_setting, groups)]


def all_terms(program: Program) -> Setting:
    """Every term at once, as a simulator's state gives them. A qubit may have several factors."""
    return _setting(_measured_terms(program))


def _measured_terms(program: Program) -> list[tuple[int, Term]]:
    return [(index, term) for index, terms in enumerate(program.readouts) for term in terms if term.factors]


def _setting(terms: list[tuple[int, Term]]) -> Setting:
    distinct = dict.fromkeys(factor for _, term in terms for factor in term.factors)
    bit_of = {factor: bit for bit, factor in enumerate(sorted(distinct, key=attrgetter("qubit")))}
    products = (
        BitProduct(index, term.coefficient, tuple(bit_of[factor] for factor in term.factors))
        for index, term in terms
    )
    return Setting(tuple(bit_of), tuple(products), tuple(term.slot for _, term in terms))


def constants(program: Program, slots: Array) -> Array:
    """For slots (..., S), the part of each readout that needs no measuring, (..., m)."""
    sums = np.zeros((*slots.shape[:-1], len(program.readouts)))
    for index, readout in enumerate(program.readouts):
        sums[..., index] = sum(term.weight(np.moveaxis(slots, -1, 0)) for term in readout if not term.factors)
    return sums


class Tally(NamedTuple):
    """Distinct outcomes as rows of bits (U, n), and how often each came (U,)."""

    bits: NDArray[np.integer]
    counts: NDArray[np.integer]

    def worths(self, levels: Array) -> Array:
        """What each bit is worth in each outcome, (n, U)."""
        return np.where(self.bits.T, levels[:, 1:], levels[:, :1])

    def means(self, products: Sequence[BitProduct], levels: Array) -> Array:
        """Each product's mean over the shots, without its coefficient."""
        worths, shares = self.worths(levels), self.counts / self.counts.sum()
        return np.array([shares @ worths[list(product.bits)].prod(axis=0) for product in products])
