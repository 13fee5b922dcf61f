"""Taylor series, cut down to the coefficients that some differential operators need.

A jet is a list of such coefficients, with the value first. Those of a Laplacian in n inputs are the value, n
slopes and the sum of the second derivatives. Jets add and multiply as their series do.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import chain, product
from math import factorial, prod
from typing import NamedTuple

MAX_ORDER = 64
MAX_COEFFICIENTS = 1024

Monomial = tuple[int, ...]
"""A derivative, as its directions in order: (0, 0, 1) is ∂³/∂x0²∂x1."""
Operator = tuple[tuple[Monomial, float], ...]
"""A weighted sum of derivatives."""
VALUE: Operator = (((), 1.0),)


class Product(NamedTuple):
    """Coefficient `to` of a product has the term weight × one jet's `left` × the other's `right`."""

    to: int
    left: int
    right: int
    weight: float


class Jets:
    """The fewest coefficients from which these operators can be read, through any sums and products.

    Each is a combination of the Taylor coefficients of one degree, in which its `pivot` has the weight 1 and
    no other pivot appears. They span the operators and whatever the product rule makes of those.
    """

    def __init__(self, operators: Iterable[Operator]) -> None:
        rows: dict[Monomial, dict[Monomial, Fraction]] = {}
        for operator in dict.fromkeys([VALUE, *operators]):
            for row in _parts(operator):
                _eliminate(row, rows)
                _check_size(len(rows))
        self.pivots = sorted(rows, key=lambda monomial: (len(monomial), monomial))
        self.combinations = [{m: float(c) for m, c in rows[pivot].items()} for pivot in self.pivots]

    def __len__(self) -> int:
        return len(self.pivots)

    def weights(self, operator: Operator) -> dict[int, float]:
        """The operator as a weighted sum of a jet's coefficients."""
        index = self._index
        return {index[m]: weight * factorials(m) for m, weight in operator if m in index}

    @cached_property
    def products(self) -> list[list[Product]]:
        """The terms of each coefficient of a product."""
        index = self._index
        return [
            [
                Product(to, index[left], index[right], weight)
                for monomial, weight in combination.items()
                for left, right in _splits(monomial)
                if left in index and right in index
            ]
            for to, combination in enumerate(self.combinations)
        ]

    @cached_property
    def multiples(self) -> list[list[Product]]:
        """The same terms, by their `left`."""
        multiples: list[list[Product]] = [[] for _ in self.pivots]
        for term in chain(*self.products):
            multiples[term.left].append(term)
        return multiples

    @cached_property
    def exponential(self) -> list[list[Product]]:
        """Multiplication by exp(δ·G), for a jet δ with no value and any matrix G, as steps in place.

        A step's terms each add weight × δ[left] × G × coefficient `right` to coefficient `to`. No step reads
        what it writes, so subtraction undoes it. The steps for δ's coefficients of one degree are Horner's
        scheme for shifting a polynomial.
        """
        degrees = [*map(len, self.pivots)]
        levels: dict[int, dict[int, list[Product]]] = defaultdict(lambda: defaultdict(list))
        for term in chain(*self.multiples[1:]):
            level = degrees[term.to] // degrees[term.left]
            levels[degrees[term.left]][level].append(term._replace(weight=term.weight / level))
        return [
            steps[level]
            for steps in levels.values()
            for lowest in range(max(steps), 0, -1)
            for level in range(lowest, max(steps) + 1)
        ]

    @cached_property
    def _index(self) -> dict[Monomial, int]:
        return {pivot: index for index, pivot in enumerate(self.pivots)}


def factorials(monomial: Monomial) -> int:
    """A derivative over its Taylor coefficient."""
    return prod(map(factorial, Counter(monomial).values()))


def composed(first: Operator, second: Operator) -> Operator:
    """One operator after the other."""
    return operator_of((a + b, u * v) for (a, u), (b, v) in product(first, second))


def operator_of(terms: Iterable[tuple[Sequence[int], float]]) -> Operator:
    """The sum of these weighted derivatives, with like ones added up."""
    total: dict[Monomial, float] = defaultdict(float)
    for directions, weight in terms:
        check_order(len(directions))
        total[tuple(sorted(directions))] += weight
    return tuple(sorted(term for term in total.items() if term[1]))


def check_order(order: int) -> None:
    if order > MAX_ORDER:
        raise ValueError(f"a derivative's order must be at most {MAX_ORDER}; got {order}")


def _check_size(size: int) -> None:
    if size > MAX_COEFFICIENTS:
        raise ValueError(
            f"derivatives may need at most {MAX_COEFFICIENTS:,} Taylor coefficients; got {size:,} or more"
        )


def _splits(monomial: Monomial) -> Iterator[tuple[Monomial, Monomial]]:
    """Each way to write it as a product of two."""
    powers = Counter(monomial)
    _check_size(prod(power + 1 for power in powers.values()))
    for taken in product(*(range(power + 1) for power in powers.values())):
        left = Counter(dict(zip(powers, taken, strict=True)))
        yield tuple(left.elements()), tuple((powers - left).elements())


def _parts(operator: Operator) -> Iterable[dict[Monomial, Fraction]]:
    """What the operator asks of a series that is multiplied by each monomial, degree by degree."""
    parts: dict[tuple[Monomial, int], dict[Monomial, Fraction]] = defaultdict(dict)
    for monomial, weight in operator:
        for multiplier, rest in _splits(monomial):
            parts[multiplier, len(rest)][rest] = Fraction(weight) * factorials(monomial)
    return parts.values()


def _eliminate(row: dict[Monomial, Fraction], rows: dict[Monomial, dict[Monomial, Fraction]]) -> None:
    """One step of exact Gauss–Jordan elimination. The largest entry is the pivot, to keep weights small."""
    for pivot in row.keys() & rows.keys():
        row = _minus(row, row[pivot], rows[pivot])
    if row:
        pivot = max(row, key=lambda monomial: abs(row[monomial]))
        row = {monomial: weight / row[pivot] for monomial, weight in row.items()}
        rows |= {other: _minus(own, own[pivot], row) for other, own in rows.items() if pivot in own}
        rows[pivot] = row


def _minus(
    row: dict[Monomial, Fraction], factor: Fraction, other: dict[Monomial, Fraction]
) -> dict[Monomial, Fraction]:
    difference = {
        monomial: row.get(monomial, 0) - factor * other.get(monomial, 0) for monomial in row | other
    }
    return {monomial: weight for monomial, weight in difference.items() if weight}
