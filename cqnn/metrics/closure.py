"""The Lie algebras that Pauli strings, and real sums of them, generate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from .._support.lazy import scipy
from .._support.memory import TooLargeError
from .._support.validation import Array
from ..program.pauli import PauliString, commute
from .draws import whole_multiple
from .spans import ModularSpan, RoundedSpan

PauliSum = dict[PauliString, float]
"""The weight of each string, which has the phase that `signed` gives it."""

MAX_NUMBERS = 2**22


def signed(string: PauliString) -> tuple[PauliString, int]:
    """A Hermitian string in the form that sums use, and the sign that it has beside that."""
    plain = string.on(string.support)
    return plain, 1 if plain.phase == string.phase else -1


class Strings:
    """The algebra that some strings generate. It has a basis of strings, so this is exact."""

    def __init__(self, n_qubits: int, limit: int) -> None:
        self.generators: list[PauliString] = []
        self._n_qubits, self._limit = n_qubits, limit
        self._codes: set[int] = set()
        self._tests: list[tuple[int, int]] = []  # each generator's code, and that with x and z swapped

    def __len__(self) -> int:
        return len(self._codes)

    def __contains__(self, string: PauliString) -> bool:
        return string.x << self._n_qubits | string.z in self._codes

    def basis(self) -> list[PauliString]:
        return [PauliString(*divmod(code, 1 << self._n_qubits)).on(-1) for code in self._codes]

    def add(self, generator: PauliString) -> None:
        if generator in self:
            return
        own, swapped = (a << self._n_qubits | b for a, b in (generator[:2], generator[1::-1]))
        self.generators.append(generator)
        self._tests.append((own, swapped))
        commutators = {code ^ own for code in self._codes if (code & swapped).bit_count() & 1}
        pending = {own, *commutators} - self._codes
        self._codes |= pending
        while pending:
            code = pending.pop()
            new = {code ^ other for other, test in self._tests if (code & test).bit_count() & 1} - self._codes
            self._codes |= new
            pending |= new
            if len(self._codes) > self._limit:
                raise TooLargeError(f"this Lie algebra has more than limit={self._limit:,} Pauli strings")


def dimension(known: Strings, sums: Sequence[PauliSum]) -> int:
    """The dimension of the algebra that the `known` strings and the sums generate. It adds to `known`."""
    while True:
        rests = ({string: weight for string, weight in own.items() if string not in known} for own in sums)
        sums = [*filter(None, rests)]
        if not (lone := [string for own in sums if len(own) == 1 for string in own]):
            break
        for string in lone:
            known.add(string)
    if not sums:
        return len(known)
    generators = [{string: 1.0} for string in known.generators] + [*sums]
    for string in (string for own in sums for string in own):
        known.add(string)
    return _dimension_of_sums(generators, known.basis())


def _dimension_of_sums(generators: Sequence[PauliSum], strings: Sequence[PauliString]) -> int:
    """Grow a span of vectors over `strings` until no generator's commutator takes anything out of it."""
    axes = [*dict.fromkeys(string for generator in generators for string in generator)]
    _check_size(max(len(axes), len(generators)), len(strings))
    place = {string: index for index, string in enumerate(strings)}
    weights = np.array([[generator.get(axis, 0.0) for axis in axes] for generator in generators])
    weights /= np.abs(weights).max(axis=1, keepdims=True)
    whole = _whole_numbers(weights)
    span = RoundedSpan(len(strings)) if whole is None else ModularSpan(len(strings))
    weights = weights if whole is None else whole
    own_axis, sources, targets, signs = np.array([*_commutators(axes, place)], int).reshape(-1, 4).T

    def bracket(generator: Array) -> scipy.sparse.csr_array:
        return scipy.sparse.csr_array(
            (generator[own_axis] * signs, (sources, targets)), shape=(len(strings),) * 2
        )

    found = vectors = np.zeros((len(generators), len(strings)))
    vectors[:, [place[axis] for axis in axes]] = weights
    while len(newest := span.extend(found)):
        _check_size(len(span.basis), len(strings))
        # Random mixtures stand for all the generators, and the last of these for all that was found before.
        factors = newest, newest, np.array([span.mixture(span.basis) for _ in range(2)])
        found = np.vstack([vectors, *(own @ bracket(span.mixture(weights)) for own in factors)])
    return len(span.basis)


def _whole_numbers(weights: Array) -> Array | None:
    """Each row's least whole multiple, if all have small ones."""
    multiples = [whole_multiple(row[row != 0].tolist()) for row in weights]
    return None if None in multiples else np.rint(weights * np.array(multiples)[:, None])


def _commutators(axes: Sequence[PauliString], place: dict[PauliString, int]) -> Iterator[tuple[int, ...]]:
    """For (i/2)·[axis, string] = ±product, the places of those three and the sign."""
    for index, axis in enumerate(axes):
        for string, source in place.items():
            if not commute(axis, string):
                product, sign = signed(axis.times(string, 1))
                yield index, source, place[product], sign


def _check_size(n_vectors: int, n_strings: int) -> None:
    if n_vectors * n_strings > MAX_NUMBERS:
        raise TooLargeError(
            f"a Lie algebra of sums may take {MAX_NUMBERS:,} numbers; this one needs {n_vectors:,} or more "
            f"rows of {n_strings:,} Pauli strings"
        )
