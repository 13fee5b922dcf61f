"""What each kind of operation does to the strings, for proofs about a sweep."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Turn:
    """A rotation about a string."""

    axis: int


@dataclass(frozen=True)
class Permute:
    """A Clifford gate, which maps the masked part of each string."""

    mask: int
    images: Mapping[int, int]


@dataclass(frozen=True)
class Mix:
    """Any gate on these qubits."""

    positions: tuple[int, ...]


@dataclass(frozen=True)
class Enter:
    """A qubit that joins with these letters at fixed weights, and perhaps others at free ones."""

    position: int
    letters: frozenset[int]


@dataclass(frozen=True)
class Leave:
    """⟨0|·|0⟩ on one qubit, which adds its I and Z."""

    position: int


Effect = Turn | Permute | Mix | Enter | Leave
