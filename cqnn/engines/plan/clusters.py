"""Splitting the qubits into clusters that no rotation connects, and the readouts among them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Any

from ...program import Program
from ...program.pauli import IDENTITY, PauliString
from ...program.readouts import Direction, Factor, Pauli, Projector, Term
from ...program.slots import ONE, Terms
from .frame import Turn, without_cliffords
from .parts import Monomial
from .values import Value, slot

WeightedSum = list[tuple[PauliString, Terms]]

_PASSES_PER_PROJECTOR = 4  # over the state, in a chain, where a measured string takes one
_PROJECTORS_PER_FACTOR = 3  # each factor of a chain keeps a state for the backward pass


@dataclass(eq=False)
class Cluster:
    """Qubits with a state of their own: the rotations on them, and what the readouts need to know."""

    qubits: int
    rotations: list[Turn] = field(default_factory=list)
    paulis: dict[PauliString, Value] = field(default_factory=lambda: defaultdict(Value))
    """Expectations of single strings."""
    chains: list[tuple[list[WeightedSum], Value]] = field(default_factory=list)
    """Expectations of products of sums, which would multiply out to too many strings."""

    @property
    def factor_strings(self) -> list[PauliString]:
        return [string for factors, _ in self.chains for factor in factors for string, _ in factor]


class Split:
    """A program as clusters, with each readout a polynomial in the clusters' expectations."""

    def __init__(self, program: Program, together: bool = False) -> None:
        """With `together`, there is only one cluster."""
        rotations, self._frame = without_cliffords(program)
        self._slots = program.slots.terms
        terms = [term for readout in program.readouts for term in readout]
        self._sharing = Counter(_axes(term) for term in terms if _n_projectors(term))
        chained = [term for term in terms if len(term.factors) > 1 and self._is_product_of_sums(term)]
        supports = [axis.x | axis.z for axis, _, _ in rotations]
        ties = [support for support in supports if support.bit_count() > 1]
        ties += [2**program.n_qubits - 1] * together
        # A product of sums splits over clusters only if each sum stays inside one.
        ties += [self._support(factor) for term in chained for factor in term.factors]
        self._cluster_of = _connected(program.n_qubits, ties)
        for support, rotation in zip(supports, rotations, strict=True):
            self._home(support).rotations.append(rotation)
        self.weights: list[Value] = []
        self.factors: list[Value] = []
        self._strings: dict[tuple[Factor, ...], list[tuple[float, PauliString]]] = {(): [(1.0, IDENTITY)]}
        self._sums: dict[tuple[tuple[Projector, ...], PauliString], Value] = {}
        self.outputs = [
            Value(products=[p for term in readout for p in self._term(term)]) for readout in program.readouts
        ]
        self.clusters = [c for c in dict.fromkeys(self._cluster_of) if c.paulis or c.chains]

    def _home(self, qubits: int) -> Cluster:
        return self._cluster_of[qubits.bit_length() - 1]

    def _is_product_of_sums(self, term: Term) -> bool:
        """Projectors are instead made of measured strings where those are few, or serve many terms."""
        if not (count := _n_projectors(term)):
            return term.has_directions
        return (1 << count) - 1 > _PASSES_PER_PROJECTOR * count * self._sharing[_axes(term)]

    def _support(self, factor: Factor) -> int:
        return reduce(or_, (self._frame.image([factor.qubit], part.letter).support for part in factor.parts))

    def _term(self, term: Term) -> Iterator[Monomial]:
        weight = [] if term.slot is None else [self._weight(self._slots[term.slot])]
        if self._is_product_of_sums(term):
            factors = defaultdict(list)
            for factor in term.factors:
                factors[self._home(self._support(factor))].append(factor)
            yield term.coefficient, [*(self._product(*item) for item in factors.items()), *weight]
            return
        paulis = [factor for factor in term.factors if isinstance(factor, Pauli)]
        string = self._frame.image([p.qubit for p in paulis], "".join(p.letter for p in paulis))
        # Terms share the sums over half of their projectors, so all N outcomes cost N^1.5 and not N².
        projectors = tuple(factor for factor in term.factors if isinstance(factor, Projector))
        for constant, outer in self._multiplied_out(projectors[: len(projectors) // 2]):
            sign, operands = self._projected(projectors[len(projectors) // 2 :], string.times(outer))
            yield term.coefficient * constant * sign, [*operands, *weight]

    def _weight(self, terms: Terms) -> Value:
        self.weights.append(slot(terms))
        return self.weights[-1]

    def _multiplied_out(self, factors: tuple[Factor, ...]) -> list[tuple[float, PauliString]]:
        """The terms of a product, but for the values of any slots."""
        if factors not in self._strings:
            first, rest = factors[0], self._multiplied_out(factors[1:])
            parts = [(part.constant, self._frame.image([first.qubit], part.letter)) for part in first.parts]
            self._strings[factors] = [(a * b, left.times(right)) for a, left in parts for b, right in rest]
        return self._strings[factors]

    def _projected(self, projectors: tuple[Projector, ...], string: PauliString) -> Monomial:
        """⟨string · projectors⟩."""
        if not projectors:
            return self._expectation(string)
        if (projectors, string) not in self._sums:
            parts = [(c, self._expectation(string.times(own))) for c, own in self._multiplied_out(projectors)]
            self.factors.append(Value(products=[(c * sign, operands) for c, (sign, operands) in parts]))
            self._sums[projectors, string] = self.factors[-1]
        return 1, [self._sums[projectors, string]]

    def _expectation(self, string: PauliString) -> Monomial:
        operands, left, phase = [], string.support, string.phase
        while left:
            cluster = self._home(left)
            part = string.on(cluster.qubits)
            operands.append(cluster.paulis[part])
            left, phase = left & ~cluster.qubits, phase - part.phase
        return 1 - phase % 4, operands

    def _product(self, cluster: Cluster, factors: list[Factor]) -> Value:
        step = 1 if isinstance(factors[0], Direction) else _PROJECTORS_PER_FACTOR
        sums = [self._sum(factors[start : start + step]) for start in range(0, len(factors), step)]
        if len(sums) > 1:
            cluster.chains.append((sums, Value()))
            return cluster.chains[-1][1]
        products = []
        for string, weight in sums[0]:
            sign, operands = self._expectation(string)
            products.append((float(sign), [self._weight(weight), *operands]))
        self.factors.append(Value(products=products))
        return self.factors[-1]

    def _sum(self, factors: list[Factor]) -> WeightedSum:
        """One `Direction`, or a few other factors multiplied out."""
        strings, first = self._multiplied_out(tuple(factors)), factors[0]
        if isinstance(first, Direction):
            return [(string, self._slots[i]) for (_, string), i in zip(strings, first.slots, strict=True)]
        return [(string, {(ONE, ONE): constant}) for constant, string in strings]


def _n_projectors(term: Term) -> int:
    return [*map(type, term.factors)].count(Projector)


def _axes(term: Term) -> tuple[Any, ...]:
    """Terms that differ only in their projectors' signs are made of the same strings."""
    return tuple((type(factor), *factor[:2]) for factor in term.factors)


def _connected(n_qubits: int, ties: Iterable[int]) -> Sequence[Cluster]:
    """Each qubit's cluster, given masks of qubits that belong together."""
    cluster_of = [Cluster(1 << qubit) for qubit in range(n_qubits)]
    for tie in ties:
        cluster = cluster_of[tie.bit_length() - 1]
        while outside := tie & ~cluster.qubits:
            other = cluster_of[outside.bit_length() - 1]
            if other.qubits.bit_count() > cluster.qubits.bit_count():
                cluster, other = other, cluster
            cluster.qubits |= other.qubits
            while other.qubits:
                qubit = other.qubits.bit_length() - 1
                cluster_of[qubit] = cluster
                other.qubits ^= 1 << qubit
    return cluster_of
