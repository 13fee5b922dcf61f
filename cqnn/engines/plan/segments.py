"""From an operator sweep's steps to lists of the entries that matter, which the kernel updates in place.

An entry is live if the readout reaches it and it reaches |0…0⟩. Each live entry has a place in a buffer, and
a scale by which what is stored there is multiplied. A Clifford gate or a Pauli channel changes only those, so
it costs nothing. Where a step cannot be undone accurately, the entries move to a new buffer.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._support.memory import TooLargeError, require_memory
from ..._support.validation import Array
from ...program.pauli import NEGLIGIBLE
from ...transfer.matrices import Indices
from ...transfer.sweep import Step, Sweep
from .links import Ends, Entries, Transfer, unpacked
from .parts import IndexTable, UpdateKind

_MAX_DAMPING = math.log(1e3)  # undoing this much in one buffer loses three digits
_MANY_ENTRIES = 2**15  # beyond it, only tables that repeat from layer to layer are worth their memory
_SPARE_ENTRIES = 32
_CACHED_ENTRIES = 2**14  # each so many in a buffer cost as much again in waiting for memory
_CYCLES_PER_PAIR = 7
_ABSENT = 1  # a place that holds zero, and whose adjoint nothing reads
FIRST_PLACE = 2


class Change(NamedTuple):
    """An update, whose angle or trainable weight belongs to the `step` so many after its run's first."""

    kind: UpdateKind
    table: int
    step: int
    weight: int = -1


class Run(NamedTuple):
    """Consecutive steps in one buffer, and the carries that take its entries on to the next."""

    steps: list[tuple[Transfer, Entries]]
    size: int
    changes: list[Change]
    carries: list[Change]


class Pruner:
    """Lays out sweeps. Steps that repeat, along a chain or from layer to layer, are worked out once."""

    def __init__(self) -> None:
        self.tables: list[IndexTable] = []
        self._table_index: dict[tuple[object, ...], int] = {}
        self._n_bytes = 0
        self._matrices: dict[tuple[object, ...], Transfer] = {}
        self._runs: dict[Entries, list[Run]] = defaultdict(list)
        self._reached, self._reaching = cache(Transfer.reached), cache(Transfer.reaching)
        self._least_cost = cache(_least_cost)

    def runs(self, sweep: Sweep, budget: float) -> list[Run]:
        """The runs that make up a sweep of one readout, or none if its result is always zero.

        They are given up as soon as it is plain that they would cost more than `budget` cycles.
        """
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
            if (
                budget < math.inf
                and (budget := budget - self._least_cost(matrices[index], live[index + 1])) < 0
            ):
                raise TooLargeError("a sweep would cost more")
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

    def cost(self, run: Run) -> float:
        tables = [self.tables[change.table] for change in run.changes + run.carries]
        cycles = sum(30 + 3 * len(t.places) + 4 * t.n_pairs + 2 * len(t.factors) for t in tables)
        return cycles * _slowdown(run.size)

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

    def _matrix(self, sweep: Sweep, step: Step) -> Transfer:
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
            ends = Ends(source, operation.spared_from), Ends(target, operation.spared_to)
            self._matrices[key] = Transfer(operation.size, *ends, factor, slot.astype(int), turns)
        return self._matrices[key]


def _slowdown(n_entries: int) -> float:
    return min(1.15 + n_entries / _CACHED_ENTRIES, 5)


def _least_cost(matrix: Transfer, after: Entries) -> float:
    return _CYCLES_PER_PAIR * matrix.n_pairs(after) * _slowdown(int.from_bytes(after).bit_count())


class _Links(NamedTuple):
    origin: Indices
    to: Indices
    factor: Array
    slot: Indices


class _Buffer:
    """Each entry's place, or −1, and its scale. It starts with the live entries in order."""

    def __init__(self, pruner: Pruner, live: Entries) -> None:
        self._pruner, self._live = pruner, unpacked(live)
        self._place, self._scale = _ranks(self._live), np.ones(len(self._live))
        self._size, self._damping = FIRST_PLACE + int(self._live.sum()), 0.0
        self._changes: list[Change] = []

    def run(self, steps: Sequence[tuple[Transfer, Entries]], start: int) -> Run:
        """Take steps until the entries must move on."""
        for offset, index in enumerate(range(start, len(steps))):
            matrix, after = steps[index][0], unpacked(steps[index][1])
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

    def _rotate(self, matrix: Transfer, after: NDArray[np.bool_], offset: int) -> bool:
        """Add a rotation, unless its entries should first be brought to one scale."""
        assert matrix.turns is not None
        a, b = matrix.source.indices(matrix.turns), matrix.target.indices(matrix.turns)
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

    def _transform(self, matrix: Transfer, after: NDArray[np.bool_], offset: int, last: bool) -> list[Change]:
        """Add a constant step in place, or else return it as the carries to the next buffer."""
        source, target, keeps = matrix.source, matrix.target, matrix.keeps
        used = source.get(self._live) & target.get(after)
        is_used = used.any(axis=1)

        def links(chosen: NDArray[np.bool_]) -> _Links:
            """Those in use, from places to entries."""
            at, counts = used[chosen], np.count_nonzero(used[chosen], axis=1)
            factor = source.get(self._scale, chosen) * matrix.factor[chosen, None]
            origin, slot = source.get(self._place, chosen), np.repeat(matrix.slot[chosen], counts)
            return _Links(origin[at], target.indices(chosen)[at], factor[at], slot)

        self._damping += matrix.damping[keeps & is_used].max(initial=0)
        kept = np.where(used[keeps], source.get(self._place, keeps), -1)
        place, scale = np.full(len(after), -1), np.ones(len(after))
        target.set(place, keeps, kept)
        adds = links(is_used & ~keeps) if (is_used & ~keeps).any() else None
        moves = last or self._damping > _MAX_DAMPING
        moves = moves or self._size > 2 * np.count_nonzero(after) + _SPARE_ENTRIES
        if adds and not moves:
            moves = self._size > _MANY_ENTRIES or np.isin(adds.origin, place[adds.to]).any()
        if moves:
            carried = links(is_used)
            return self._additions(UpdateKind.CARRY, carried._replace(to=_ranks(after)[carried.to]), offset)
        factor = source.get(self._scale, keeps) * matrix.factor[keeps, None]
        target.set(scale, keeps, np.where(used[keeps], factor, 1))
        self._place, self._scale = place, scale
        if adds:
            self._allot(np.unique(adds.to[place[adds.to] < 0]))
            adds = adds._replace(to=place[adds.to], factor=adds.factor / scale[adds.to])
            self._changes += self._additions(UpdateKind.ADD, adds, offset, kept=kept[kept >= 0])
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
