"""Derivatives on state vectors: each value becomes a jet, whose coefficients are made on demand."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from ...program import Program
from ...program.jets import Operator
from ...program.slots import Terms, summed
from .bits import Op
from .clusters import Cluster, WeightedSum
from .parts import Monomial
from .values import Numbering, Value

Jet = dict[int, float]
Sides = tuple[int, int]
"""Which of the state's Taylor coefficients are the bra and the ket."""


class Expansion:
    """The weights and polynomials that it makes are entered in the numbering, each after its operands."""

    def __init__(self, program: Program, clusters: Sequence[Cluster], numbering: Numbering) -> None:
        self._rates, self._numbering = program.rates, numbering
        self.jets = program.rates.jets
        self.overlaps: dict[Value, dict[Sides, Value]] = defaultdict(lambda: defaultdict(Value))
        """For each expectation, what must be measured in its place."""
        self._measured: dict[Value, list[tuple[Jet, Value]]] = {
            value: [({0: 1.0}, value)] for cluster in clusters for value in cluster.paulis.values()
        }
        for cluster in clusters:
            chains, cluster.chains = cluster.chains, []
            for factors, value in chains:
                variants = [(jet, own, Value()) for jet, own in self._variants(factors)]
                self._measured[value] = [(jet, measured) for jet, _, measured in variants]
                cluster.chains += [(own, measured) for _, own, measured in variants]
        self._coefficient, self._product = cache(self._new_coefficient), cache(_product)

    def output(self, value: Value, operator: Operator) -> Value:
        weights = self.jets.weights(operator).items()
        return Value(products=[(w * c, own) for k, w in weights for c, own in self._terms(value, k)])

    def shears(self, rotations: Sequence[Op]) -> Iterator[tuple[int, int, list[Op]]]:
        """What follows commuting rotations: the coefficients to and from which to add, and the generators."""
        rates = [(op, own) for op in rotations if (own := self.rates(op))]
        for step in self.jets.exponential if rates else ():
            weights: dict[tuple[int, int], dict[Op, list[tuple[Terms, float]]]] = defaultdict(dict)
            for to, left, right, weight in step:
                for op, own in rates:
                    if left in own:
                        weights[to, right].setdefault(op, []).append((own[left], weight / 2))
            for (to, source), own_weights in weights.items():
                yield to, source, [op._replace(value=_sum(parts)) for op, parts in own_weights.items()]

    def rates(self, rotation: Op) -> dict[int, Terms]:
        return self._rates.of(rotation.value.terms)

    def _new_coefficient(self, value: Value, index: int) -> Value | None:
        if value.terms:
            if not (terms := self._rates.of(value.terms).get(index) if index else value.terms):
                return None
            self._numbering.weights.append(Value(terms))
            return self._numbering.weights[-1]
        if not (products := [*self._terms(value, index)]):
            return None
        self._numbering.polynomials.append(Value(products=products))
        return self._numbering.polynomials[-1]

    def _terms(self, value: Value, index: int) -> Iterator[Monomial]:
        """One coefficient of an expectation or a polynomial."""
        for jet, measured in self._measured.get(value, ()):
            for _, left, right, weight in self.jets.products[index]:
                for _, bra, ket, own in self.jets.products[right] if left in jet else ():
                    yield jet[left] * weight * own, [self.overlaps[measured][bra, ket]]
        for coefficient, operands in value.products:
            if not operands and not index:
                yield coefficient, []
            elif len(operands) == 1 and (only := self._coefficient(operands[0], index)):
                yield coefficient, [only]
            elif len(operands) > 1:
                middle = len(operands) // 2
                first, second = self._product(*operands[:middle]), self._product(*operands[middle:])
                for _, left, right, weight in self.jets.products[index]:
                    if (a := self._coefficient(first, left)) and (b := self._coefficient(second, right)):
                        yield coefficient * weight, [a, b]

    def _variants(self, factors: Sequence[WeightedSum]) -> list[tuple[Jet, list[WeightedSum]]]:
        """The product rule for factors whose weights move: products of their coefficients, with jets."""
        variants: list[tuple[Jet, list[WeightedSum]]] = [({0: 1.0}, [])]
        for factor in factors:
            coefficients: dict[int, WeightedSum] = defaultdict(list, {0: factor})
            for string, weight in factor:
                for index, rate in self._rates.of(weight).items():
                    coefficients[index].append((string, rate))
            variants = [
                (product, [*earlier, own])
                for jet, earlier in variants
                for index, own in coefficients.items()
                if (product := self._times(jet, index))
            ]
        return variants

    def _times(self, jet: Jet, index: int) -> Jet:
        product: Jet = defaultdict(float)
        for to, _, right, weight in self.jets.multiples[index]:
            if right in jet:
                product[to] += weight * jet[right]
        return product


def _product(*operands: Value) -> Value:
    return operands[0] if len(operands) == 1 else Value(products=[(1.0, operands)])


def _sum(parts: Sequence[tuple[Terms, float]]) -> Value:
    return Value(summed((key, c * weight) for terms, weight in parts for key, c in terms.items()))
