"""Finding the exact relations that floats stand for, such as 0.1 + 0.2 = 0.3 or √8 = 2√2."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .._support.lazy import scipy
from .._support.validation import Array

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
_MOST_SUMS = 2**20  # in one search among all the numbers
_NEAR_MISS = 30  # times the rounding


@lru_cache(maxsize=1024)  # layers repeat their constants
def simple_fraction(value: float) -> Fraction | None:
    """The integer, fraction with a small denominator or decimal of up to 9 digits that `value` stands for."""
    if value.is_integer():
        return Fraction(int(value))
    if math.isclose(fraction := Fraction(value).limit_denominator(10_000), value, rel_tol=ROUNDING):
        return fraction
    return Fraction(f"{value:.9g}") if _is_decimal(value) else None


def _is_decimal(value: float, digits: int = 9) -> bool:
    return math.isclose(float(f"{value:.{digits}g}"), value, rel_tol=ROUNDING)


def _last_place(value: float) -> float:
    """The worth of the last digit of a number that was cut short, to float32 or to decimals, or else 0."""
    if _fits(value, bits=24):
        return 1 / value.as_integer_ratio()[1]
    last = Decimal(f"{value:.13g}").normalize().as_tuple().exponent
    return 10.0 ** int(last) if _is_decimal(value, digits=13) else 0


def _fits(value: float, bits: int) -> bool:
    return (math.frexp(value)[0] * 2.0**bits).is_integer()


def leftovers(values: Iterable[float]) -> set[float]:
    """Those of some like quantities that are what rounding left of a zero, such as cos(π/2) beside 1.

    They are too small to add to the largest, stand well apart from the rest, and are no decimals that someone
    wrote. What is left of a sum, as of 0.1 + 0.2 − 0.3, also shows by itself, in having only a few bits.
    """
    numbers = set(values) - {0}
    least = 5 * ROUNDING * max(map(abs, numbers), default=0)
    tiny = {value for value in numbers if abs(value) < least and not _is_decimal(value)}
    if tiny and max(map(abs, tiny)) > 1e-4 * min(abs(value) for value in numbers if abs(value) >= least):
        return set()
    if all(abs(value) < 5 * ROUNDING and _fits(value, bits=6) for value in numbers):
        return numbers
    return tiny


def meet_by_chance(values: Array) -> bool:
    """Whether these are unrelated numbers cut short, as by float32, which meet as often as any such would."""
    sizes = np.abs(values)
    steps = list(itertools.takewhile(bool, map(_last_place, sizes.tolist())))
    if len(steps) < len(sizes) or (step := np.median(steps)) > 1e-4 * np.median(sizes):
        return False
    some = np.unique(sizes[:: 1 + len(sizes) // _NEIGHBOURS])
    for sums in (np.append(sizes, 2 * sizes), np.add.outer(some, some)[np.triu_indices(len(some))]):
        sums.sort()
        ties, near = (
            (np.searchsorted(sums, sums + width, "right") - np.arange(1, len(sums) + 1)).sum()
            for width in (ROUNDING * sums, 1000 * step)
        )
        # About one near pair in 2,000 is a tie. They come in twos, and larger floats have larger steps.
        if ties > 2 * scipy.stats.poisson.isf(1e-4, (near - ties + 10) / 1000):
            return False
    return True


def combinations(
    values: Iterable[float], first: Container[float] = (), alone: bool = True
) -> dict[float, Combination]:
    """Write each of these positive numbers, some of which may repeat, as a `Combination`.

    Those in `first` are compared with each other before the others can come between them. Numbers
    that are `alone` make a whole frequency, where the bits of a float32 are too few to keep its sums apart.
    """
    uses = Counter(values)
    ranked = sorted(uses, key=lambda value: (value not in first, value))
    # Two harmonics differ by at most twice each gate's frequency, so those are the multiples that matter.
    reach = {value: min(2 * uses[value], _LARGEST_MULTIPLE) for value in ranked}
    known: dict[float, Combination] = {}
    for unit, value in itertools.product((1.0, math.pi), reach):
        if value not in known and (fraction := simple_fraction(value / unit)):
            known[value] = {unit: fraction}
    if alone:
        known = {value: {1.0: Fraction(value)} for value in reach if _fits(value, bits=24)} | known
    order = list(known)
    for value in (value for value in reach if value not in known):
        earlier = order[-_NEIGHBOURS:]
        known[value] = {value: Fraction(1)}
        for relation in _ratios(value, np.array(earlier)) + _sums(value, earlier, reach):
            _impose(relation, known, newest=value)
        order.append(value)
    numbers = np.repeat(ranked, [min(uses[value], 2) for value in ranked])
    inexact = {unit for parts in known.values() for unit in parts} - {1.0, math.pi}
    # Among numbers that were cut short, a wide search would find only chance.
    if len(numbers) > _SPANNING and not all(map(_last_place, map(float, inexact))):
        for multiples in _patterns(len(numbers)):
            _impose_ties(multiples, numbers, known)
    return known


@lru_cache(maxsize=2)
def _patterns(size: int) -> list[scipy.sparse.csr_array]:
    """Rows of multiples: those with the fewest terms ±1, up to sign, and if they are few, all the subsets."""
    blocks = [scipy.sparse.csr_array((1, size), dtype=np.int8)]
    for terms in range(1, size + 1):
        if sum(block.shape[0] for block in blocks) + math.comb(size, terms) * 2 ** (terms - 1) > _MOST_SUMS:
            break
        places = np.fromiter(itertools.combinations(range(size), terms), (np.int32, (terms,)))
        signs = 1 - 2 * _subsets(terms)[::2]
        entries = np.tile(signs.ravel(), len(places)), places.repeat(len(signs), axis=0).ravel()
        starts = np.arange(0, len(entries[0]) + 1, terms, dtype=np.int32)
        blocks.append(scipy.sparse.csr_array((*entries, starts), (len(starts) - 1, size)))
    shortest = scipy.sparse.vstack(blocks, "csr")
    return [shortest, scipy.sparse.csr_array(_subsets(size))] if 2**size <= _MOST_SUMS else [shortest]


def _subsets(size: int) -> NDArray[np.int8]:
    words = np.arange(2**size, dtype="<u4")[:, None]
    return np.unpackbits(words.view(np.uint8), axis=1, count=size, bitorder="little").view(np.int8)


def _impose_ties(multiples: scipy.sparse.csr_array, numbers: Array, known: dict[float, Combination]) -> None:
    """Impose the relations between those of the sums that are equal in size."""
    sums = multiples @ numbers
    sizes = np.abs(sums)
    close = np.flatnonzero(np.diff(np.sort(sizes)) <= 2 * _NEAR_MISS * ROUNDING * sizes.max())
    if not len(close):
        return
    order = np.argsort(sizes)
    low, high = (
        multiples[rows].multiply(np.copysign(1, sums[rows])[:, None]).tocsr()
        for rows in (order[close], order[close + 1])
    )
    rows = _unexplained(high - low, numbers, known)
    rounding = ROUNDING * (abs(rows) @ numbers)
    # Against much larger numbers, any small one would pass for rounding.
    misses = np.where(
        rounding * (abs(rows) @ (1 / numbers)) < 1e-6, np.abs(rows @ numbers) / rounding, np.inf
    )
    if 2 * (misses <= 1).sum() < (misses <= _NEAR_MISS).sum():  # the sums are so dense that some must meet
        return
    rows = rows[misses <= 1]
    while rows.shape[0]:
        first = rows[:1]
        _impose(list(zip(numbers[first.indices].tolist(), map(int, first.data), strict=True)), known)
        rows = _unexplained(rows[1:], numbers, known)


def _unexplained(
    rows: scipy.sparse.csr_array, numbers: Array, known: Mapping[float, Combination]
) -> scipy.sparse.csr_array:
    """The relations that `known` does not imply, which fail when its unrelated numbers are drawn afresh."""
    draw = np.random.default_rng(0)
    factors: dict[float, float] = defaultdict(draw.normal)
    redrawn = np.array([sum(m * unit * factors[unit] for unit, m in known[n].items()) for n in numbers])
    return rows[np.abs(rows @ redrawn) > 1e-10 * (abs(rows) @ np.abs(redrawn))]


def _impose(relation: _Relation, known: dict[float, Combination], newest: float | None = None) -> None:
    """Unless the relation holds already, use it to do without one of the unrelated numbers."""
    zero = _total((known[number], times) for number, times in relation)
    if len(zero) < 2:  # no number is zero, however small it is beside the others
        return
    unit = newest if newest and newest in zero else max(zero)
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
    return np.array(list(itertools.product(*(range(-reach, reach + 1) for reach in reaches))), float)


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
