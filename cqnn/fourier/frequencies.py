"""Which encodings can make up for each other, so that different harmonics share a frequency."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple, Self

from .._fourier import PRIME
from .._support.validation import Array
from ..program.slots import ONE, SlotTable
from .relations import combinations, leftovers

Coordinates = dict[Hashable, Fraction]


class Shift(NamedTuple):
    """What an encoding adds to a frequency. Sums of keys are equal modulo PRIME where frequencies are."""

    key: int
    own: bool


@dataclass(frozen=True)
class Frequencies:
    """The encodings' frequencies, exactly.

    An encoding's frequency is its *own* if a harmonic's frequency tells which branch it took there. The
    others are *shared*, and have rational coordinates along directions that are unrelated to each other.
    """

    shifts: Sequence[Shift]
    shared: Mapping[int, Coordinates]

    @classmethod
    def generic(cls, table: SlotTable, slots: Sequence[int]) -> Self:
        """For parameters that have no relations."""
        return cls._from_vectors(
            [{key: c for key, c in table.terms[slot].items() if key[1] != ONE} for slot in slots]
        )

    @classmethod
    def unrelated(cls, n_encodings: int) -> Self:
        return cls(_shifts(n_encodings, {}), {})

    @classmethod
    def at(cls, slopes: Array, constants: Container[float] = ()) -> Self:
        """For these values, (n_encodings, n_inputs). `constants` are the sizes that no parameter sets."""
        vectors = [{column: c for column, c in enumerate(row) if c} for row in slopes.tolist()]
        return cls._from_vectors(vectors, constants)

    @classmethod
    def _from_vectors(cls, vectors: Sequence[Mapping[Any, float]], constants: Container[float] = ()) -> Self:
        vectors = _without_leftovers(vectors)
        users = Counter(column for vector in vectors for column in vector)
        shared: dict[int, Coordinates] = {
            gate: {} for gate, vector in enumerate(vectors) if not any(users[c] == 1 for c in vector)
        }
        columns = defaultdict(list)
        for gate in shared:
            for column, value in vectors[gate].items():
                columns[column].append((gate, value))
        for done, (column, entries) in enumerate(columns.items(), 1):
            sizes = (abs(value) for gate, value in entries if gate in shared)
            exact = combinations(sizes, constants, alone=all(len(vectors[gate]) == 1 for gate, _ in entries))
            for gate, value in entries:
                if gate in shared:
                    sign = 1 if value > 0 else -1
                    shared[gate] |= {(column, unit): sign * m for unit, m in exact[abs(value)].items()}
            if done in (1, len(columns)):  # the first column often settles it, and saves reading the others
                _drop_own(shared)
        return cls(_shifts(len(vectors), shared), shared)

    def torus(self) -> tuple[list[dict[int, int]], int]:
        """Each encoding's phase in whole multiples of independent phases, and the number of those."""
        periods: dict[Hashable, int] = {}
        for coordinates in self.shared.values():
            for axis, multiple in coordinates.items():
                periods[axis] = math.lcm(periods.get(axis, 1), multiple.denominator)
        axes: dict[Hashable, int] = {}
        multiples = [
            {
                axes.setdefault(axis, len(axes)): int(multiple * periods.get(axis, 1))
                for axis, multiple in self.shared.get(index, {index: Fraction(1)}).items()
            }
            for index in range(len(self.shifts))
        ]
        return multiples, len(axes)

    def most_sums(self) -> int:
        """An upper bound on the number of distinct frequencies that harmonics can have."""
        multiples, n_axes = self.torus()
        reach = [0] * n_axes
        for multiple in multiples:
            for axis, times in multiple.items():
                reach[axis] += abs(times)
        return min(int(3 ** len(multiples)), math.prod(2 * steps + 1 for steps in reach))

    def of(self, encodings: Sequence[int]) -> Self:
        """The same for some of the encodings, in this order."""
        shared = {index: self.shared[gate] for index, gate in enumerate(encodings) if gate in self.shared}
        return type(self)([self.shifts[gate] for gate in encodings], shared)


def _without_leftovers(vectors: Sequence[Mapping[Any, float]]) -> Sequence[Mapping[Any, float]]:
    sizes = [abs(value) for vector in vectors for value in vector.values()]
    if min(sizes, default=1) > 1e-14 * max([1, *sizes]):
        return vectors
    columns = defaultdict(list)
    for vector in vectors:
        for column, value in vector.items():
            columns[column].append(value)
    zeros = {column: leftovers(values) for column, values in columns.items()}
    return [{c: value for c, value in vector.items() if value not in zeros[c]} for vector in vectors]


def _shifts(n_encodings: int, shared: Mapping[int, Coordinates]) -> list[Shift]:
    draw = random.Random(0)
    keys: dict[Hashable, int] = defaultdict(lambda: draw.randrange(1, PRIME))
    return [
        Shift(sum(keys[axis] * residue(m) for axis, m in shared[gate].items()) % PRIME, own=False)
        if gate in shared
        else Shift(keys[gate], own=True)
        for gate in range(n_encodings)
    ]


def residue(fraction: Fraction) -> int:
    """A fraction modulo PRIME."""
    return fraction.numerator * pow(fraction.denominator, -1, PRIME) % PRIME


def _drop_own(shared: dict[int, Coordinates]) -> None:
    """A gate that outweighs twice all the others along some axis can be read off, like a ternary digit."""
    axes = defaultdict(list)
    for gate, coordinates in shared.items():
        for axis, multiple in coordinates.items():
            axes[axis].append((abs(multiple), gate))
    before = None
    while len(shared) != before:
        before = len(shared)
        for entries in axes.values():
            left = sorted(entry for entry in entries if entry[1] in shared)
            total = sum(size for size, _ in left)
            while left and 3 * left[-1][0] > 2 * total:
                size, gate = left.pop()
                total -= size
                del shared[gate]
