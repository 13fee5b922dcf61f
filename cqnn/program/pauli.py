"""The Pauli algebra: strings, their matrices and spans, quarter turns about them, and light cones."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from heapq import heappop, heappush
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._support.validation import Array

Matrix = NDArray[np.complex128]

NEGLIGIBLE = 1e-14
"""An angle or a matrix entry this close to a special value is taken to be that value."""
PAULI_MATRICES = {
    "I": np.array([[1, 0], [0, 1]], complex),
    "X": np.array([[0, 1], [1, 0]], complex),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.array([[1, 0], [0, -1]], complex),
}


class PauliString(NamedTuple):
    """i^phase · X^x · Z^z, where bit q of each mask stands for qubit q."""

    x: int
    z: int
    phase: int = 0

    @classmethod
    def of(cls, letters: str, qubits: Iterable[int] | None = None) -> Self:
        """The string with these letters on these qubits, by default the first ones."""
        placed = list(zip(letters, range(len(letters)) if qubits is None else qubits, strict=True))
        x, z = (sum(1 << qubit for letter, qubit in placed if letter in has) for has in ("XY", "ZY"))
        return cls(x, z, letters.count("Y") % 4)

    def times(self, other: "PauliString", phase: int = 0) -> "PauliString":
        """i^phase · self · other."""
        phase += self.phase + other.phase + 2 * (self.z & other.x).bit_count()
        return PauliString(self.x ^ other.x, self.z ^ other.z, phase % 4)

    def on(self, qubits: int) -> "PauliString":
        """The part on the qubits in a mask: Hermitian, with a phase of 0 or 1."""
        return PauliString(self.x & qubits, self.z & qubits, (self.x & self.z & qubits).bit_count() % 2)

    @property
    def support(self) -> int:
        return self.x | self.z


IDENTITY = PauliString(0, 0)

Masks = tuple[int, int, Any]
"""A `PauliString`, or any tuple that begins with the same two masks."""


def commute(a: Masks, b: Masks) -> bool:
    return (a[0] & b[1] ^ a[1] & b[0]).bit_count() % 2 == 0


def without_identities(qubits: Iterable[int], letters: str) -> tuple[tuple[int, ...], str]:
    """The qubits that a string acts on, and its letters there."""
    acted = tuple(qubit for qubit, letter in zip(qubits, letters, strict=True) if letter != "I")
    return acted, letters.replace("I", "")


def walsh_sums(diagonals: NDArray[Any]) -> NDArray[Any]:
    """For diagonal matrices (..., 2**n), the trace of each one's product with every string of I and Z."""
    for _ in range(diagonals.shape[-1].bit_length() - 1):
        even, odd = diagonals[..., ::2], diagonals[..., 1::2]
        diagonals = np.concatenate([even + odd, even - odd], axis=-1)
    return diagonals


def pauli_matrix(letters: Iterable[str]) -> Matrix:
    """A string's matrix. As in Cirq, the first qubit is the most significant bit."""
    return reduce(np.kron, [PAULI_MATRICES[letter] for letter in letters])


def rotation_matrix(letters: str, angles: ArrayLike) -> Matrix:
    """exp(−i·angle·P/2) for each angle, (..., d, d)."""
    pauli, half = pauli_matrix(letters), np.asarray(angles)[..., None, None] / 2
    matrix: Matrix = np.cos(half) * np.eye(len(pauli)) + np.sin(half) * (-1j * pauli)
    return matrix


def rounding_of(angles: ArrayLike) -> Array:
    """How close to a special value each angle is taken to be that value. One of many turns is less sharp."""
    return np.clip(1e-15 * np.abs(angles), NEGLIGIBLE, 1e-10)


def quarter_turns(angle: float) -> int | None:
    """0 to 3 if the angle is a multiple of π/2, so that a rotation by it is a Clifford gate."""
    cos, sin = math.cos(angle), math.sin(angle)
    error = min(abs(cos), abs(sin))
    exact = error <= NEGLIGIBLE or (error <= 1e-10 and error <= rounding_of(angle))
    return round(math.atan2(sin, cos) / (math.pi / 2)) % 4 if exact else None


class Span:
    """The bit masks that XOR can make from `basis`, which keeps the order in which its masks came."""

    def __init__(self, masks: Iterable[int] = ()) -> None:
        self.basis: list[int] = []
        self._rows: dict[int, tuple[int, int]] = {}  # top bit -> a mask, and its coordinates
        for mask in masks:
            self.add(mask)

    def __len__(self) -> int:
        return len(self.basis)

    def __contains__(self, mask: int) -> bool:
        return not self._reduce(mask)[0]

    def add(self, mask: int) -> bool:
        """Extend the span, and return whether it grew."""
        rest, coordinates = self._reduce(mask)
        if rest:
            self._rows[rest.bit_length()] = rest, coordinates ^ 1 << len(self.basis)
            self.basis.append(mask)
        return bool(rest)

    def coordinates(self, mask: int) -> int:
        """Which masks of the basis make up one in the span."""
        return self._reduce(mask)[1]

    def complement(self, bits: int) -> list[int]:
        """Single bits that extend the span to all masks of this width."""
        return [1 << bit for bit in range(bits) if bit + 1 not in self._rows]

    def echelon_form(self) -> tuple[int, ...]:
        """The reduced basis, which is the same for equal spans."""
        reduced: list[int] = []
        for mask, _ in sorted(self._rows.values()):
            reduced.append(reduce(lambda rest, lower: min(rest, rest ^ lower), reduced, mask))
        return tuple(reduced)

    def _reduce(self, mask: int) -> tuple[int, int]:
        coordinates = 0
        while row := self._rows.get(mask.bit_length()):
            mask, coordinates = mask ^ row[0], coordinates ^ row[1]
        return mask, coordinates


class OnQubits(Protocol):
    @property
    def qubits(self) -> tuple[int, ...]: ...


Placed = TypeVar("Placed", bound=OnQubits)


class Wires(Generic[Placed]):
    """Gates linked along each qubit, so that a light cone takes no time for those outside it."""

    def __init__(self, gates: Sequence[Placed]) -> None:
        self._gates = gates
        self._on: dict[int, list[int]] = defaultdict(list)
        for index, gate in enumerate(gates):
            for qubit in gate.qubits:
                self._on[qubit].append(index)

    def light_cone(
        self, qubits: Iterable[int], acts: Callable[[Placed], bool] = lambda _: True
    ) -> list[Placed]:
        """The gates that can affect these qubits at the end, in time order.

        `acts` is asked about each gate that touches the cone, last first, and may know that it has no effect.
        """
        reached: set[int] = set()
        pending: list[int] = []  # negated, so that the heap gives the last gate first
        kept, latest = [], len(self._gates)

        def reach(some: Iterable[int]) -> None:
            for qubit in set(some) - reached:
                reached.add(qubit)
                for index in self._on[qubit][: bisect_left(self._on[qubit], latest)]:
                    heappush(pending, -index)

        reach(qubits)
        while pending:
            if (index := -heappop(pending)) < latest:
                latest, gate = index, self._gates[index]
                if acts(gate):
                    kept.append(gate)
                    if not reached.issuperset(gate.qubits):
                        reach(gate.qubits)
        return kept[::-1]
