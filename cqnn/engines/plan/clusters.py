"""Splitting the qubits into clusters that no rotation connects, and the readouts among them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ...program import Direction, Pauli, Program, Term
from ...program.pauli import PauliString
from ...program.slots import Terms
from .frame import Frame, without_cliffords
from .parts import Monomial
from .values import Value, slot

WeightedSum = list[tuple[PauliString, Terms]]


@dataclass(eq=False)
class Cluster:
    """Qubits with a state of their own: the rotations on them, and what the readouts need to know."""

    qubits: int
    rotations: list[tuple[PauliString, Terms]] = field(default_factory=list)
    paulis: dict[PauliString, Value] = field(default_factory=lambda: defaultdict(Value))
    """Expectations of single strings."""
    chains: list[tuple[list[WeightedSum], Value]] = field(default_factory=list)
    """Expectations of products of trainable factors, which would multiply out to too many strings."""

    @property
    def factor_strings(self) -> list[PauliString]:
        return [string for factors, _ in self.chains for factor in factors for string, _ in factor]


class Split:
    """A program as clusters, with each readout a polynomial in the clusters' expectations."""

    def __init__(self, program: Program) -> None:
        rotations, self._frame = without_cliffords(program)
        self._slots = program.slots.terms
        ties = [axis.support for axis, _ in rotations] + list(_factor_supports(program, self._frame))
        self._cluster_of = _connected(program.n_qubits, ties)
        for axis, angle in rotations:
            self._home(axis.support).rotations.append((axis, angle))
        self.weights: list[Value] = []
        self.factors: list[Value] = []
        self.outputs = [Value(products=[*map(self._term, readout)]) for readout in program.readouts]
        self.clusters = [c for c in dict.fromkeys(self._cluster_of) if c.paulis or c.chains]

    def _home(self, qubits: int) -> Cluster:
        return self._cluster_of[qubits.bit_length() - 1]

    def _term(self, term: Term) -> Monomial:
        paulis = [factor for factor in term.factors if isinstance(factor, Pauli)]
        string = self._frame.image([p.qubit for p in paulis], "".join(p.letter for p in paulis))
        sign, operands = self._expectation(string)
        sums: dict[Cluster, list[WeightedSum]] = defaultdict(list)
        for factor in term.factors:
            if isinstance(factor, Direction):
                images = [self._frame.image([factor.qubit], letter) for letter in "IXYZ"]
                weights = [self._slots[index] for index in factor.slots]
                sums[self._home(images[1].support)].append(list(zip(images, weights, strict=True)))
        return term.coefficient * sign, [*operands, *(self._product(*item) for item in sums.items())]

    def _expectation(self, string: PauliString) -> Monomial:
        operands, left, phase = [], string.support, string.phase
        while left:
            cluster = self._home(left)
            part = string.on(cluster.qubits)
            operands.append(cluster.paulis[part])
            left, phase = left & ~cluster.qubits, phase - part.phase
        return 1 - phase % 4, operands

    def _product(self, cluster: Cluster, sums: list[WeightedSum]) -> Value:
        if len(sums) > 1:
            cluster.chains.append((sums, Value()))
            return cluster.chains[-1][1]
        products = []
        for string, weight in sums[0]:
            sign, operands = self._expectation(string)
            self.weights.append(slot(weight))
            products.append((float(sign), [self.weights[-1], *operands]))
        self.factors.append(Value(products=products))
        return self.factors[-1]


def _factor_supports(program: Program, frame: Frame) -> Iterator[int]:
    """A product of trainable factors splits over clusters only if each factor stays inside one."""
    for readout in program.readouts:
        for term in readout:
            for factor in term.factors if len(term.factors) > 1 else ():
                if isinstance(factor, Direction):
                    yield frame.image([factor.qubit], "X").support | frame.image([factor.qubit], "Z").support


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
