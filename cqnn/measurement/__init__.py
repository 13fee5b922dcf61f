"""Reading a program's outputs from shots: which qubits to measure along what, and how to add up the bits.

A factor u0·I + ux·X + uy·Y + uz·Z is measured along u, and is worth u0 ± |u| in each shot. So a product of Q
trainable factors takes one circuit, not 4^Q.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .program import Direction, Pauli, Program, Term
from .validation import Array


class Product(NamedTuple):
    """One term of a readout: a coefficient times the values of some of a shot's bits."""

    readout: int
    coefficient: float
    bits: tuple[int, ...]


@dataclass(frozen=True)
class Setting:
    """Terms that one circuit measures together. Bit i of a shot is the outcome of `factors[i]`."""

    factors: tuple[Pauli | Direction, ...]
    products: tuple[Product, ...]

    @property
    def qubits(self) -> list[int]:
        return [factor.qubit for factor in self.factors]

    def turns(self, slots: Array) -> Array:
        """For slots (..., S), the angles (..., n, 2) of the rz and then the ry that put each axis on z."""
        _, x, y, z = self._weights(slots)
        return -np.stack([np.arctan2(y, x), np.arctan2(np.hypot(x, y), z)], axis=-1)

    def levels(self, slots: Array) -> Array:
        """For slots (..., S), what each bit is worth when it is 0 and when it is 1, (..., n, 2)."""
        middle, x, y, z = self._weights(slots)
        length = np.hypot(np.hypot(x, y), z)
        return np.stack([middle + length, middle - length], axis=-1)

    def _weights(self, slots: Array) -> Array:
        weights = np.zeros((*slots.shape[:-1], len(self.factors), 4))
        for bit, factor in enumerate(self.factors):
            if isinstance(factor, Direction):
                weights[..., bit, :] = slots[..., factor.slots]
            else:
                weights[..., bit, "IXYZ".index(factor.letter)] = 1
        return np.moveaxis(weights, -1, 0)


def settings(program: Program) -> list[Setting]:
    """Group the terms of all readouts, longest first, wherever they agree on the qubits that they share."""
    terms = [(index, term) for index, readout in enumerate(program.readouts) for term in readout]
    groups: list[tuple[dict[int, Pauli | Direction], list[tuple[int, Term]]]] = []
    for index, term in sorted(terms, key=lambda pair: -len(pair[1].factors)):
        if not term.factors:
            break
        fitting = (group for group in groups if all(group[0].get(f.qubit, f) == f for f in term.factors))
        if (group := next(fitting, None)) is None:
            groups.append(group := ({}, []))
        group[0].update({factor.qubit: factor for factor in term.factors})
        group[1].append((index, term))
    return [_setting(*group) for group in groups]


def _setting(factors: dict[int, Pauli | Direction], terms: list[tuple[int, Term]]) -> Setting:
    bit_of = {qubit: bit for bit, qubit in enumerate(sorted(factors))}
    products = (
        Product(index, term.coefficient, tuple(bit_of[factor.qubit] for factor in term.factors))
        for index, term in terms
    )
    return Setting(tuple(factors[qubit] for qubit in bit_of), tuple(products))


def constants(program: Program) -> Array:
    """The part of each readout that needs no measuring, (m,)."""
    sums = [sum(term.coefficient for term in readout if not term.factors) for readout in program.readouts]
    return np.array(sums, float)


class Tally(NamedTuple):
    """Distinct outcomes as rows of bits (U, n), and how often each came (U,)."""

    bits: NDArray[np.integer]
    counts: NDArray[np.integer]

    def moments(self, products: Sequence[Product], levels: Array, n_readouts: int) -> Array:
        """Each readout's mean over the shots and the variance of that mean, as (2, m).

        Terms are added shot by shot, so the variance includes their correlations.
        """
        values = np.take_along_axis(levels, self.bits.T, axis=1)
        totals = np.zeros((n_readouts, len(self.counts)))
        for readout, coefficient, bits in products:
            totals[readout] += coefficient * values[list(bits)].prod(axis=0)
        return mean_and_variance(totals.T, self.counts)


def mean_and_variance(samples: Array, counts: NDArray[np.integer]) -> Array:
    """For samples (U, m) that came `counts` times each, their mean and its variance, as (2, m)."""
    total = counts.sum()
    mean = counts @ samples / total
    scatter = counts @ (samples - mean) ** 2 / total
    return np.array([mean, scatter / (total - 1) if total > 1 else np.full_like(mean, np.inf)])


def generator(seed: Any) -> np.random.Generator:
    """The source of an engine's simulated shots."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"seed must be None, an integer of at least 0 or a Generator; got {seed!r}"
        ) from None
