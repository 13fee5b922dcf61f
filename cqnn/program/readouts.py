"""What a program measures."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from .._support.validation import is_ascending, require


class Pauli(NamedTuple):
    """X, Y or Z on one qubit, as a factor of a readout's term."""

    qubit: int
    letter: str


class Direction(NamedTuple):
    """u0·I + ux·X + uy·Y + uz·Z on one qubit. The weights are four slots of its own, free of the inputs."""

    qubit: int
    first_slot: int

    @property
    def slots(self) -> range:
        return range(self.first_slot, self.first_slot + 4)


Factor = Pauli | Direction


class Term(NamedTuple):
    """A real coefficient times one-qubit factors on ascending qubits: all `Pauli`, or all `Direction`."""

    coefficient: float
    factors: tuple[Factor, ...]


Readout = tuple[Term, ...]
"""A sum of terms. Pauli terms are distinct, non-zero and sorted, so equal readouts are written alike."""


def with_factors(readouts: Iterable[Readout], change: Callable[[Factor], Factor]) -> tuple[Readout, ...]:
    """The readouts with each factor changed, in order."""
    return tuple(tuple(Term(c, tuple(map(change, factors))) for c, factors in terms) for terms in readouts)


def check_readout(readout: Readout, n_qubits: int) -> None:
    for coefficient, factors in readout:
        require(is_ascending([*(f.qubit for f in factors), n_qubits]), "a term's qubits must be in order")
        require(len(set(map(type, factors))) < 2, "a term must not mix Pauli letters and weights")
        require(coefficient, "a term's coefficient must not be zero")
    paulis = (factors for _, factors in readout if not factors or isinstance(factors[0], Pauli))
    require(is_ascending(paulis), "a readout's Pauli terms must be distinct and in order")
