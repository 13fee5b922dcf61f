"""Finding the exact relations that floats stand for, such as 0.1 + 0.2 = 0.3 or √8 = 2√2."""

import math
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import product

import numpy as np
import scipy.linalg

from ..validation import Array

ROUNDING = 2e-15
"""Floats that agree to this fraction of their size stand for the same number."""

Combination = dict[float, Fraction]
"""A sum of rational multiples of numbers between which no relation was found, as {number: multiple}."""

_Relation = list[tuple[float, int]]
"""Multiples of numbers that add up to zero."""

_Side = tuple[Array, Array]
"""Some numbers, and rows of multiples of them."""

# A wider search would find relations by chance, since a float has only 53 bits.
_DENOMINATORS = np.arange(1, 65)[:, None]
_NEIGHBOURS = 256
_SUMS_PER_HALF = 3000
_LARGEST_MULTIPLE = 26
_SPANNING = 9  # a value, and four numbers from each half


def simple_fraction(value: float) -> Fraction | None:
    """The integer, fraction with a small denominator or decimal of up to 9 digits that `value` stands for."""
    if value.is_integer():
        return Fraction(int(value))
    rest, denominator, before = value, 1, 0
    while denominator <= 10_000:  # the convergents of its continued fraction
        if math.isclose(round(value * denominator) / denominator, value, rel_tol=ROUNDING):
            return Fraction(round(value * denominator), denominator)
        rest = 1 / max(rest % 1, 1e-5)
        denominator, before = int(rest) * denominator + before, denominator
    decimal = f"{value:.9g}"
    return Fraction(decimal) if math.isclose(float(decimal), value, rel_tol=ROUNDING) else None


def combinations(values: Iterable[float], first: Container[float] = ()) -> dict[float, Combination]:
    """Write each of these positive numbers, some of which may repeat, as a `Combination`.

    Those in `first` are compared with each other before the others can come between them.
    """
    uses = Counter(values)
    ranked = sorted(uses, key=lambda value: (value not in first, value))
    # Two harmonics differ by at most twice each gate's frequency, so those are the multiples that matter.
    reach = {value: min(2 * uses[value], _LARGEST_MULTIPLE) for value in ranked}
    known: dict[float, Combination] = {}
    for unit, value in product((1.0, math.pi), reach):
        if value not in known and (fraction := simple_fraction(value / unit)):
            known[value] = {unit: fraction}
    order = list(known)
    for value in (value for value in reach if value not in known):
        earlier = order[-_NEIGHBOURS:]
        known[value] = {value: Fraction(1)}
        for relation in _ratios(value, np.array(earlier)) + _sums(value, earlier, reach):
            _impose(relation, known, newest=value)
        order.append(value)
    return known


def _impose(relation: _Relation, known: dict[float, Combination], newest: float) -> None:
    """Unless the relation holds already, use it to do without one of the unrelated numbers."""
    zero = _total((known[number], times) for number, times in relation)
    if not zero:
        return
    unit = newest if newest in zero else max(zero)
    for number in [newest] if unit == newest else known:
        if times := known[number].get(unit):
            known[number] = _total([(known[number], 1), (zero, -times / zero[unit])])


def _total(parts: Iterable[tuple[Combination, Fraction | int]]) -> Combination:
    total: Combination = {}
    for combination, times in parts:
        for unit, multiple in combination.items():
            total[unit] = total.get(unit, 0) + times * multiple
    return {unit: multiple for unit, multiple in total.items() if multiple}


def _ratios(value: float, earlier: Array) -> list[_Relation]:
    numerators = _DENOMINATORS * (value / earlier)
    whole = (np.abs(numerators - np.rint(numerators)) <= ROUNDING * numerators) & (numerators < 1e6)
    return [
        [(value, -int(_DENOMINATORS[row, 0])), (earlier[column], round(numerators[row, column]))]
        for row, column in np.argwhere(whole)[:1]
    ]


def _sums(value: float, earlier: Sequence[float], reach: Mapping[float, int]) -> list[_Relation]:
    """Try every sum of the nearest numbers, and then every pair."""
    halves: tuple[list[float], list[float]] = [], []
    sizes = [1, 1]
    for part in reversed(earlier):
        side = sizes.index(min(sizes))
        sizes[side] *= 2 * reach[part] + 1
        if sizes[side] > _SUMS_PER_HALF:
            break
        halves[side].append(part)
    left, right = ((np.array(half), _multiples(tuple(map(reach.__getitem__, half)))) for half in halves)
    found = _meet(value, reach[value], left, right)
    if found or sum(map(len, halves)) == len(earlier):
        return found
    singles = np.array(earlier), _singles(len(earlier))
    return _meet(value, 2, singles, singles)


@lru_cache(maxsize=64)
def _multiples(reaches: tuple[int, ...]) -> Array:
    return np.array(list(product(*(range(-reach, reach + 1) for reach in reaches))), float)


@lru_cache(maxsize=64)
def _singles(size: int) -> Array:
    return np.concatenate([np.eye(size), -np.eye(size)])


def _meet(value: float, reach: int, left: _Side, right: _Side) -> list[_Relation]:
    """The relations in which a sum from each side add up to a multiple of `value`."""
    lefts, rights = (multiples @ numbers for numbers, multiples in (left, right))
    left_order, right_order = np.argsort(-lefts), np.argsort(rights)
    ranked = rights[right_order]
    wanted = value * np.arange(1, reach + 1)[:, None] - lefts[left_order]
    nearest = np.searchsorted((ranked[1:] + ranked[:-1]) / 2, wanted)
    # Against much larger numbers, any small value would pass for rounding.
    tolerance = ROUNDING * min(lefts.max() + ranked[-1], 1e4 * value)
    times, at = np.nonzero(np.abs(wanted - ranked[nearest]) <= tolerance)
    if not len(times):
        return []
    rows = np.column_stack([-1 - times, left[1][left_order[at]], right[1][right_order[nearest[times, at]]]])
    numbers = [value, *left[0].tolist(), *right[0].tolist()]
    # Most follow from the others, and pivoting finds a few that span them all.
    spanning = scipy.linalg.qr(rows.T, mode="r", pivoting=True)[1][:_SPANNING]
    return [[(number, int(m)) for number, m in zip(numbers, row, strict=True) if m] for row in rows[spanning]]
