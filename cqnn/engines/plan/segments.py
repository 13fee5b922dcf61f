"""From an operator sweep's steps to lists of the entries that matter, which the kernel updates in place.

An entry is live if the readout reaches it and it reaches |0…0⟩. Each live entry has a place in a buffer, and
a scale by which what is stored there is multiplied. A Clifford gate or a Pauli channel changes only those, so
it costs nothing. Where a step cannot be undone accurately, the entries move to a new buffer.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._support.memory import require_memory
from ..._support.validation import Array
from ...program.pauli import NEGLIGIBLE
from ...transfer.matrices import Indices
from ...transfer.sweep import Step, Sweep
from .parts import IndexTable, UpdateKind

_MAX_DAMPING = math.log(1e3)  # undoing this much in one buffer loses three digits
_MANY_ENTRIES = 2**15  # beyond it, only tables that repeat from layer to layer are worth their memory
_SPARE_ENTRIES = 32
_ABSENT = 1  # a place that holds zero, and whose adjoint nothing reads
FIRST_PLACE = 2

Entries = bytes
"""A set of an operator's entries, as packed bits."""


@dataclass(frozen=True, eq=False)
class _Matrix:
    """A step's operation with its weights, as links (source, target) on the bits that it does not spare."""

    size: int
    spared: tuple[int, int]
    source: Indices
    target: Indices
    factor: Array
    slot: Indices
    """Which of the step's weights, if that is trainable, multiplies the factor; or else −1."""
    turns: NDArray[np.bool_] | None
    """For a rotation, the links that have +sin."""

    def links(self, chosen: NDArray[np.bool_] | slice = slice(None)) -> tuple[Indices, Indices]:
        """The sources and targets (links, values of the spared bits)."""
        before, after = map(_submasks, self.spared)
        return self.source[chosen, None] + before, self.target[chosen, None] + after

    @cached_property
    def keeps(self) -> NDArray[np.bool_]:
        """Links along which a target can take over its source's place: the nearest to 1, one for each."""
        order = np.argsort(self.damping, kind="stable")
        order = order[self.slot[order] < 0]
        for ends in (self.target, self.source):
            order = order[np.sort(np.unique(ends[order], return_index=True)[1])]
        return np.isin(np.arange(len(self.factor)), order)

    @cached_property
    def damping(self) -> Array:
        return np.abs(np.log(np.abs(self.factor)))


@lru_cache(maxsize=64)
def _submasks(mask: int) -> Indices:
    values = np.zeros(1, np.int64)
    for bit in range(mask.bit_length()):
        values = np.append(values, values + (1 << bit)) if mask >> bit & 1 else values
    return values


def _unpacked(entries: Entries) -> NDArray[np.bool_]:
    return np.unpackbits(np.frombuffer(entries, np.uint8)).view(bool)


class Change(NamedTuple):
    """An update, whose angle or trainable weight belongs to the `step` so many after its run's first."""

    kind: UpdateKind
    table: int
    step: int
    weight: int = -1


class Run(NamedTuple):
    """Consecutive steps in one buffer, and the carries that take its entries on to the next."""

    steps: list[tuple[_Matrix, Entries]]
    size: int
    changes: list[Change]
    carries: list[Change]


class Pruner:
    """Lays out sweeps. Steps that repeat, along a chain or from layer to layer, are worked out once."""

    def __init__(self) -> None:
        self.tables: list[IndexTable] = []
        self._table_index: dict[tuple[object, ...], int] = {}
        self._n_bytes = 0
        self._matrices: dict[tuple[object, ...], _Matrix] = {}
        self._runs: dict[Entries, list[Run]] = defaultdict(list)
        self._reached, self._reaching = cache(_reached), cache(_reaching)

    def runs(self, sweep: Sweep) -> list[Run]:
        """The runs that make up a sweep of one readout, or none if its result is always zero."""
        matrix_of = cache(lambda *step: self._matrix(sweep, Step(*step)))
        matrices = [
            matrix_of(step.operation, step.first_weight, min(step.rotation, 0)) for step in sweep.steps
        ]
        live = [np.packbits([True]).tobytes()]
        for matrix in matrices:
            live.append(self._reached(matrix, live[-1]))
        if not any(live[-1]):
            return []
        for index in reversed(range(len(matrices))):
            live[index] = self._reaching(matrices[index], live[index], live[index + 1])
        steps, runs, start = list(zip(matrices, live[1:], strict=True)), [], 0
        while start < len(steps):
            known = self._runs[live[start]]
            run = next((run for run in known if run.steps == steps[start : start + len(run.steps)]), None)
            if run is None:
                known.append(run := _Buffer(self, live[start]).run(steps, start))
            runs.append(run)
            start += len(run.steps)
        return runs

    def table(self, sections: Sequence[ArrayLike], factors: Array, *counts: int) -> int:
        """The number of the table with these places, each section given by its columns."""
        places = np.concatenate([np.transpose(columns).ravel() for columns in sections])
        key = (places[::2] | places[1::2] << 32).tobytes(), factors.tobytes(), counts
        if (index := self._table_index.setdefault(key, len(self.tables))) == len(self.tables):
            self._n_bytes += len(key[0]) + len(key[1])
            require_memory(self._n_bytes, "the kernel's copy of this operator sweep")
            self.tables.append(
                IndexTable(memoryview(key[0]).cast("Q"), memoryview(key[1]).cast("d"), *counts)
            )
        return index

    def unit_table(self) -> int:
        """The table that copies the first entry."""
        return self.table([np.array([FIRST_PLACE, FIRST_PLACE, 0, 0])], np.ones(1))

    def _matrix(self, sweep: Sweep, step: Step) -> _Matrix:
        operation = sweep.operations[step.operation]
        target, source, weight = operation.entries.T
        rotates, count = step.rotation >= 0, weight.max(initial=-1) + 1
        weights = [] if rotates else sweep.constants[step.first_weight : step.first_weight + count]
        first_use = {slot: index for index, (_, slot) in reversed([*enumerate(weights)])} | {None: -1}
        factors = tuple((constant, first_use[slot]) for constant, slot in weights)
        spared = operation.spared_from, operation.spared_to
        key = (operation.size, spared, operation.entries.tobytes(), factors)
        if key not in self._matrices:
            factor, slot = np.array(factors or [(1, -1)] * 4, float)[weight].T
            turns = weight == 2 if rotates else None
            self._matrices[key] = _Matrix(
                operation.size, spared, source, target, factor, slot.astype(int), turns
            )
        return self._matrices[key]


def _reached(matrix: _Matrix, before: Entries) -> Entries:
    (source, target), after = matrix.links(), np.zeros(matrix.size, bool)
    after[target[_unpacked(before)[source]]] = True
    return np.packbits(after).tobytes()


def _reaching(matrix: _Matrix, reached: Entries, after: Entries) -> Entries:
    (source, target), before = matrix.links(), np.zeros(8 * len(reached), bool)
    before[source[_unpacked(after)[target]]] = True
    return np.packbits(before & _unpacked(reached)).tobytes()


class _Links(NamedTuple):
    origin: Indices
    to: Indices
    factor: Array
    slot: Indices


class _Buffer:
    """Each entry's place, or −1, and its scale. It starts with the live entries in order."""

    def __init__(self, pruner: Pruner, live: Entries) -> None:
        self._pruner, self._live = pruner, _unpacked(live)
        self._place, self._scale = _ranks(self._live), np.ones(len(self._live))
        self._size, self._damping = FIRST_PLACE + int(self._live.sum()), 0.0
        self._changes: list[Change] = []

    def run(self, steps: Sequence[tuple[_Matrix, Entries]], start: int) -> Run:
        """Take steps until the entries must move on."""
        for offset, index in enumerate(range(start, len(steps))):
            matrix, after = steps[index][0], _unpacked(steps[index][1])
            if matrix.turns is None:
                if carries := self._transform(matrix, after, offset, last=index == len(steps) - 1):
                    return Run(list(steps[start : index + 1]), self._size, self._changes, carries)
            elif not self._rotate(matrix, after, offset):
                live = np.flatnonzero(self._live)
                links = self._place[live], _ranks(self._live)[live], self._scale[live], np.full(len(live), -1)
                carries = self._additions(UpdateKind.CARRY, _Links(*links), offset)
                return Run(list(steps[start:index]), self._size, self._changes, carries)
            self._live = after
        raise AssertionError("a sweep ends with a qubit that leaves")

    def _rotate(self, matrix: _Matrix, after: NDArray[np.bool_], offset: int) -> bool:
        """Add a rotation, unless its entries should first be brought to one scale."""
        assert matrix.turns is not None
        a, b = matrix.links(matrix.turns)
        used = after[a] | after[b]
        a, b = a[used], b[used]
        # Swapping a pair only changes a sign. First comes the entry that is there, or that stays.
        merges = after[a] != after[b]
        swapped = np.where(merges, after[b], ~self._live[a])
        a, b, sign = np.where(swapped, b, a), np.where(swapped, a, b), np.where(swapped, -1.0, 1.0)
        has_a, has_b, place, scale = self._live[a], self._live[b], self._place, self._scale
        splits, pairs = ~merges & ~has_b, ~merges & has_b
        scale[a[~has_a]] = 1
        scale[b[~has_b]] = (sign * scale[a])[~has_b]
        ratio = sign * scale[a] / scale[b]
        scaled = pairs & (np.abs(np.abs(ratio) - 1) > NEGLIGIBLE / 10)
        if self._size > _MANY_ENTRIES and scaled.any():
            return False
        if len(a):
            self._allot(b[splits])
            ends = np.where([has_a, has_b | splits], [place[a], place[b]], _ABSENT)
            self._allot(a[merges])
            plain = np.where(ratio > 0, ends, ends[::-1])[:, pairs & ~scaled]
            plain = plain[:, np.argsort(plain.min(axis=0))]
            sections = (
                np.vstack([ends[:, merges], place[a[merges]], np.zeros(merges.sum(), int)]),
                ends[:, splits],
                plain,
                ends[:, scaled],
            )
            factors = np.append(-1 / ratio[merges], np.transpose([ratio[scaled], 1 / ratio[scaled]]))
            table = self._pruner.table(sections, factors, *(section.shape[1] for section in sections))
            self._changes.append(Change(UpdateKind.ROTATE, table, offset))
        return True

    def _transform(self, matrix: _Matrix, after: NDArray[np.bool_], offset: int, last: bool) -> list[Change]:
        """Add a constant step in place, or else return it as the carries to the next buffer."""
        source, target = matrix.links()
        used = self._live[source] & after[target]
        link, source, target = np.nonzero(used)[0], source[used], target[used]
        origin, factor = self._place[source], self._scale[source] * matrix.factor[link]
        keeps, adds = matrix.keeps[link], ~matrix.keeps[link]
        self._damping += matrix.damping[matrix.keeps & used.any(axis=1)].max(initial=0)
        place, scale = np.full(len(after), -1), np.ones(len(after))
        place[target[keeps]], scale[target[keeps]] = origin[keeps], factor[keeps]
        moves = last or self._damping > _MAX_DAMPING or self._size > 2 * after.sum() + _SPARE_ENTRIES
        if not moves and adds.any():
            moves = self._size > _MANY_ENTRIES or np.isin(origin[adds], place[target[adds]]).any()
        if moves:
            links = _Links(origin, _ranks(after)[target], factor, matrix.slot[link])
            return self._additions(UpdateKind.CARRY, links, offset)
        self._place, self._scale = place, scale
        if adds.any():
            target = target[adds]
            self._allot(np.unique(target[place[target] < 0]))
            links = _Links(origin[adds], place[target], factor[adds] / scale[target], matrix.slot[link[adds]])
            self._changes += self._additions(UpdateKind.ADD, links, offset, kept=origin[keeps])
        return []

    def _additions(self, kind: UpdateKind, links: _Links, offset: int, kept: ArrayLike = ()) -> list[Change]:
        """One update for each weight. The `kept` places have values, both before the step and after it."""
        # A link that adds to another's result comes long after it, so that it need not wait.
        order = np.lexsort((links.to, _seen(links.to, ()), links.slot))
        origin, to, slot = links.origin[order], links.to[order], links.slot[order]
        factor = links.factor[order]
        backward = np.argsort(-slot, kind="stable")  # the way back takes the updates in reverse
        is_set = np.zeros((2, len(order)), bool)
        is_set[0, backward], is_set[1] = _seen(origin[backward], kept), _seen(to, kept)
        columns = np.concatenate([[origin, to], is_set * [origin, to]])
        groups = ((weight, slot == weight) for weight in np.unique(slot).tolist())
        return [Change(kind, self._pruner.table([columns[:, at]], factor[at]), offset, w) for w, at in groups]

    def _allot(self, entries: Indices) -> None:
        """Give these entries new places."""
        self._place[entries] = self._size + np.arange(len(entries))
        self._size += len(entries)


def _seen(places: Indices, known: ArrayLike) -> NDArray[np.bool_]:
    """Whether each place is known, or has come before."""
    first = np.empty(places.max() + 1, np.int64)
    first[places[::-1]] = np.arange(len(places))[::-1]
    return (first[places] < np.arange(len(places))) | np.isin(places, known)


def _ranks(live: NDArray[np.bool_]) -> Indices:
    return np.cumsum(live) + (FIRST_PLACE - 1)
