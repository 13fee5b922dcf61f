"""A sweep's steps as links between entries, and the entries that those keep live."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._support.validation import Array
from ...transfer.matrices import Indices

Entries = bytes
"""A set of an operator's entries, as packed bits."""

Chosen = NDArray[np.bool_] | Indices | slice


class Ends(NamedTuple):
    """Where links begin, or end. Each stands for a row of entries, one for each value of the spared bits."""

    first: Indices
    spared: int

    def indices(self, chosen: Chosen = slice(None)) -> Indices:
        return self.first[chosen, None] + _submasks(self.spared)

    def get(self, values: NDArray[Any], chosen: Chosen = slice(None)) -> NDArray[Any]:
        """`values[self.indices(chosen)]`, without the time and the memory for those indices."""
        return self._rows(values)[self.first[chosen]].reshape(-1, 1 << self.spared.bit_count())

    def set(self, values: NDArray[Any], chosen: Chosen, new: NDArray[Any]) -> None:
        rows = self._rows(values)
        rows[self.first[chosen]] = new.reshape(-1, *rows.shape[1:])

    def _rows(self, values: NDArray[Any]) -> NDArray[Any]:
        shape, strides = _axes(self.spared, values.itemsize)
        return np.ndarray((len(values) - self.spared, *shape), values.dtype, values, 0, strides)


@lru_cache(maxsize=64)
def _submasks(mask: int) -> Indices:
    values = np.zeros(1, np.int64)
    for bit in range(mask.bit_length()):
        values = np.append(values, values + (1 << bit)) if mask >> bit & 1 else values
    return values


@lru_cache(maxsize=1024)
def _axes(mask: int, itemsize: int) -> tuple[list[int], list[int]]:
    """The lengths of an axis for each run of set bits, and the strides of the rows and of those axes."""
    runs = [*re.finditer("1+", bits := f"{mask:b}")]
    return [1 << len(run[0]) for run in runs], [
        itemsize,
        *(itemsize << len(bits) - run.end() for run in runs),
    ]


@dataclass(frozen=True, eq=False)
class Transfer:
    """A step's operation with its weights."""

    size: int
    source: Ends
    target: Ends
    factor: Array
    slot: Indices
    """Which of the step's weights, if that is trainable, multiplies the factor; or else −1."""
    turns: NDArray[np.bool_] | None
    """For a rotation, the links that have +sin."""

    @cached_property
    def keeps(self) -> NDArray[np.bool_]:
        """Links along which a target can take over its source's place: the nearest to 1, one for each."""
        order = np.argsort(self.damping, kind="stable")
        order = order[self.slot[order] < 0]
        for ends in (self.target.first, self.source.first):
            order = order[np.sort(np.unique(ends[order], return_index=True)[1])]
        return np.isin(np.arange(len(self.factor)), order)

    @cached_property
    def damping(self) -> Array:
        return np.abs(np.log(np.abs(self.factor)))

    def reached(self, before: Entries) -> Entries:
        """The entries after the step that these lead to."""
        after = _joined(self.size, self.target, self._rounds[1], self.source.get(unpacked(before)))
        return np.packbits(after).tobytes()

    def reaching(self, reached: Entries, after: Entries) -> Entries:
        """Those of the `reached` entries before the step that lead to these."""
        before = _joined(8 * len(reached), self.source, self._rounds[0], self.target.get(unpacked(after)))
        return np.packbits(before & unpacked(reached)).tobytes()

    def n_pairs(self, after: Entries) -> int:
        """How many pairs of these entries a rotation turns."""
        if self.turns is None:
            return 0
        live = unpacked(after)
        return int(np.count_nonzero(self.source.get(live, self.turns) | self.target.get(live, self.turns)))

    @cached_property
    def _rounds(self) -> tuple[list[Indices], list[Indices]]:
        return _distinct(self.source.first), _distinct(self.target.first)


def _distinct(ends: Indices) -> list[Indices]:
    """The links in groups, in each of which no two share an end."""
    order = np.argsort(ends)
    repeats = np.arange(len(ends)) - np.searchsorted(ends[order], ends[order])
    return [order[repeats == count] for count in range(repeats.max(initial=-1) + 1)]


def _joined(size: int, ends: Ends, rounds: list[Indices], rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The entries at which some link's row is true."""
    entries = np.zeros(size, bool)
    for count, chosen in enumerate(rounds):
        ends.set(entries, chosen, rows[chosen] | ends.get(entries, chosen) if count else rows[chosen])
    return entries


def unpacked(entries: Entries) -> NDArray[np.bool_]:
    return np.unpackbits(np.frombuffer(entries, np.uint8)).view(bool)
