"""What gates and leaving qubits do to an operator's entries."""

from functools import lru_cache
from math import isqrt
from typing import NamedTuple

import numpy as np

from .._support.validation import Array
from ..program.pauli import NEGLIGIBLE
from . import effects, matrices
from .matrices import Clifford, Indices

Kind = str | Clifford | bytes
"""A rotation's letters, a Clifford gate, or any table from `matrices.on_strings`."""


class Operation(NamedTuple):
    """Entries (to, from, weight) on some bits of the index. The spared bits pass through."""

    size: int
    size_before: int
    n_strings: int
    spared_to: int
    spared_from: int
    entries: Indices
    effect: effects.Effect


def acting(kind: Kind, positions: tuple[int, ...], width: int, n_bonds: int) -> Operation:
    """A gate on some of the qubits in hand."""
    effect: effects.Effect
    match kind:
        case str():
            entries, effect = matrices.rotation_entries(kind), effects.Turn(matrices.encode(kind, positions))
        case Clifford():
            entries = np.column_stack([kind.to, kind.source, np.arange(len(kind.signs))])
            source, to = (matrices.place(strings, positions).tolist() for strings in (kind.source, kind.to))
            effect = effects.Permute(max(source), dict(zip(source, to, strict=True)))
        case bytes():
            entries, effect = table_entries(kind)[0], effects.Mix(positions)
    strings = 4**width
    placed = np.column_stack([matrices.place(entries[:, :2], positions), entries[:, 2]])
    bonds: Indices = np.outer(np.arange(n_bonds), [strings, strings, 0])[:, None]
    size, spared = n_bonds * strings, strings - 1 - matrices.encode("Y" * len(positions), positions)
    return Operation(size, size, strings, spared, spared, (bonds + placed).reshape(-1, 3), effect)


@lru_cache(maxsize=256)
def leaving(position: int, strings: int, n_bonds: int) -> Operation:
    """A qubit's ⟨0|·|0⟩, which leaves so many strings."""
    letters = [matrices.encode(letter, [position]) for letter in "IZ"]
    entries = np.array(
        [(bond * strings, bond * 4 * strings + at, 0) for bond in range(n_bonds) for at in letters]
    )
    size, spared = n_bonds * strings, 4 * strings - 1 - (3 << 2 * position)
    return Operation(size, 4 * size, strings, strings - 1, spared, entries, effects.Leave(position))


@lru_cache(maxsize=4)
def table_entries(kind: bytes) -> tuple[Indices, Array]:
    """The rows (to, from, weight) of a table's entries that count, and their values."""
    table = np.frombuffer(kind).reshape(isqrt(len(kind) // 8), -1)
    source, to = np.nonzero(np.abs(table) > NEGLIGIBLE)
    return np.column_stack([to, source, np.arange(len(to))]), table[source, to]
