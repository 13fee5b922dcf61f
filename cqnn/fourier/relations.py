"""Finding the exact relations that floats stand for, such as 0.1 + 0.2 = 0.3 or √8 = 2√2."""

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np

from ..validation import Array

ROUNDING = 2e-15
"""Floats that agree to this fraction of their size stand for the same number."""

Combination = dict[float, Fraction]
"""A sum of rational multiples of numbers between which no relation was found, as {number: multiple}."""

# A wider search would find relations by chance, since a float has only 53 bits.
_DENOMINATORS = np.arange(1, 65)[:, None]
_PAIRED_WITH = 256
_SUMMED_WITH = 8


def simple_fraction(value: float) -> Fraction | None:
    """The integer, fraction with a small denominator or decimal of up to 9 digits that `value` stands for."""
    if value.is_integer():
        return Fraction(int(value))
    for fraction in (Fraction(value).limit_denominator(10_000), Fraction(f"{value:.9g}")):
        if math.isclose(fraction, value, rel_tol=ROUNDING):
            return fraction
    return None


def combinations(values: Iterable[float]) -> dict[float, Combination]:
    """Write each of these positive numbers as a `Combination`."""
    ascending = sorted(set(values))
    known: dict[float, Combination] = {}
    for unit, value in product((1.0, math.pi), ascending):
        if value not in known and (fraction := simple_fraction(value / unit)):
            known[value] = {unit: fraction}
    order = list(known)
    for value in (value for value in ascending if value not in known):
        earlier = np.array(order[-_PAIRED_WITH:])
        parts = _multiple(value, earlier) or _pair(value, earlier) or _sum(value, earlier[-_SUMMED_WITH:])
        total: Combination = {}
        for part, times in parts:
            for unit, multiple in known[part].items():
                total[unit] = total.get(unit, 0) + times * multiple
        known[value] = {unit: m for unit, m in total.items() if m} or {value: Fraction(1)}
        order.append(value)
    return known


_Parts = list[tuple[float, Fraction]]


def _multiple(value: float, earlier: Array) -> _Parts:
    numerators = _DENOMINATORS * (value / earlier)
    whole = (np.abs(numerators - np.rint(numerators)) <= ROUNDING * numerators) & (numerators < 1e6)
    for row, column in np.argwhere(whole)[:1]:
        return [(earlier[column], Fraction(round(numerators[row, column]), int(_DENOMINATORS[row, 0])))]
    return []


def _pair(value: float, earlier: Array) -> _Parts:
    signed = np.concatenate([earlier, -earlier])
    match = _meet(value, signed, signed, np.abs(signed), np.abs(signed))
    return [(abs(signed[index]), Fraction(int(np.sign(signed[index])))) for index in match]


def _sum(value: float, earlier: Array) -> _Parts:
    """Two harmonics differ by at most twice each frequency, so those are the multiples to try."""
    halves = np.array_split(earlier, 2)
    left, right = (_multiples(len(half)) for half in halves)
    sums = (left @ halves[0], right @ halves[1], np.abs(left) @ halves[0], np.abs(right) @ halves[1])
    for times in (1, 2):
        if match := _meet(times * value, *sums):
            multiples = [*left[match[0]], *right[match[1]]]
            return [(part, Fraction(int(m), times)) for part, m in zip(earlier, multiples, strict=True)]
    return []


@cache
def _multiples(size: int) -> Array:
    return np.array(list(product((0, 1, -1, 2, -2), repeat=size)), float)


def _meet(total: float, left: Array, right: Array, left_size: Array, right_size: Array) -> list[int]:
    """Indices of an entry of `left` and one of `right` that add up to `total`, or none."""
    order = np.argsort(right)
    ranked = right[order]
    nearest = order[np.searchsorted((ranked[1:] + ranked[:-1]) / 2, total - left)]
    size = left_size + right_size[nearest]
    # Against a much larger pair, any small total would pass for rounding.
    found = (np.abs(left + right[nearest] - total) <= ROUNDING * size) & (size < 1e4 * total)
    return [int(index) for first in np.flatnonzero(found)[:1] for index in (first, nearest[first])]
