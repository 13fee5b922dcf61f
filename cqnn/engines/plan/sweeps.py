"""Planning each readout as operator sweeps: one for all its terms, or one for each light cone."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from ..._support.memory import TooLargeError
from ...program import Program, Readout, Term
from ...program.jets import VALUE, Operator
from ...program.slots import ONE
from ...transfer import sweep as transfer
from ...transfer.bonds import Weight
from ...transfer.jets import differentiated
from ...transfer.operations import acting
from ...transfer.order import Crossed, cone_of, schedule, widths
from .parts import IndexTable, Segment, Sweep, Update, UpdateKind
from .segments import FIRST_PLACE, Change, Pruner
from .values import Numbering, Value, slot

_LEAST_SHARE = 1 / 16  # of a sweep's entries that stay live, as far as a choice of method assumes
_CYCLES_TO_PLAN_A_GATE, _UNNOTICED_CYCLES = 2e5, 6e8
_WORDS_TO_REPAY = 200  # of samples, whose run by another method is as long as planning may take
_NARROW = 4  # qubits in hand, at which cones could save little
_MAX_TAPE = 2**17  # words, beyond which the backward pass runs segments again instead of keeping them all
_STAGGER = 8  # words between buffers, so that their entries do not share cache sets


class _Part(NamedTuple):
    terms: Readout
    gates: list[Crossed]

    @property
    def width(self) -> int:
        return max(widths(self.gates), default=0)


class Sweeps:
    """A program's sweeps, with their values entered in a numbering. They may cost `budget` cycles."""

    def __init__(self, program: Program, numbering: Numbering, budget: float) -> None:
        self._program, self._numbering, self._pruner = program, numbering, Pruner()
        self._acting = cache(acting)
        self.sweeps: list[Sweep] = []
        self.cost = 0.0
        planning = _CYCLES_TO_PLAN_A_GATE * len(program.gates) * len(program.readouts)
        if planning > max(_UNNOTICED_CYCLES, _WORDS_TO_REPAY * budget):
            raise TooLargeError("a sweep would take too long to plan")
        operators = program.readout_operators
        self.outputs = [self._output(*own, budget) for own in zip(program.readouts, operators, strict=True)]
        self.signs = self.outputs if program.absolute else []
        if program.absolute and program.operators:
            self.signs = [self._output(readout, VALUE, budget) for readout in program.readouts]
            numbering.polynomials += self.signs

    def tables(self) -> list[IndexTable]:
        return self._pruner.tables

    def _output(self, readout: Readout, operator: Operator, budget: float) -> Value:
        parts = self._parts(readout)
        if self.cost + _LEAST_SHARE * _dense_cost(parts) > budget:
            raise TooLargeError("a sweep would cost more")
        sweeps = [transfer.Sweep(self._program, [terms], gates, self._acting) for terms, gates in parts]
        if operator != VALUE:
            sweeps = [differentiated(sweep, operator) for sweep in sweeps]
        # Unlike the estimate above, this one counts the bonds and the Taylor coefficients.
        entries = sum(sweep.operations[step.operation].size for sweep in sweeps for step in sweep.steps)
        if self.cost + _LEAST_SHARE / 2 * entries > budget:
            raise TooLargeError("a sweep would cost more")
        results = (self._add(sweep, budget) for sweep in sweeps)
        return Value(products=[(1.0, [result]) for result in results if result is not None])

    def _parts(self, readout: Readout) -> list[_Part]:
        """The readout whole or by light cones, whichever would cost less if all entries were live."""
        whole, middle = self._part(readout), len(readout) // 2
        if not middle or whole.width <= _NARROW:
            return [whole]
        # Along a staircase, one term's cone is as wide as all.
        if self._part(readout[middle : middle + 1]).width >= whole.width:
            return [whole]
        return min([whole], _by_cone(self._program, readout), key=_dense_cost)

    def _part(self, terms: Readout) -> _Part:
        return _Part(terms, schedule(cone_of(self._program, [terms])))

    def _add(self, sweep: transfer.Sweep, budget: float) -> Value | None:
        runs = self._pruner.runs(sweep, budget - self.cost)
        if not runs:
            return None
        angles: list[Value] = []

        def update(change: Change, first_step: int) -> Update:
            step, value = sweep.steps[first_step + change.step], Value()
            if change.kind == UpdateKind.ROTATE:
                angles.append(value := self._slot(sweep.angles[step.rotation]))
            elif change.weight >= 0:
                weight = sweep.constants[step.first_weight + change.weight]
                self._numbering.weights.append(value := self._slot(weight._replace(constant=1.0)))
            return Update(change.kind, change.table, value)

        # The first segment is the number 1, and the last is the result.
        updates = [[], [Update(UpdateKind.CARRY, self._pruner.unit_table(), Value())]]
        for run, start in zip(runs, accumulate((len(run.steps) for run in runs), initial=0), strict=False):
            updates[-1] += [update(change, start) for change in run.changes]
            updates.append([update(change, start) for change in run.carries])
        sizes = [FIRST_PLACE + 1, *(run.size for run in runs), FIRST_PLACE + 1]
        stride = max(sizes) + _STAGGER
        places = list(_tape(sizes, start=2 * stride))
        segments = [Segment(*place, own) for place, own in zip(places, updates, strict=True)]
        n_words = max(offset + size for (offset, _), size in zip(places, sizes, strict=True))
        self._numbering.sines += angles
        self._numbering.measured.append(result := Value())
        self.sweeps.append(Sweep(segments, stride, n_words, (angles or [result])[0], len(angles), result))
        self.cost += sum(map(self._pruner.cost, runs))
        return result

    def _slot(self, weight: Weight) -> Value:
        terms = self._program.slots_and_rates.terms
        return slot({(ONE, ONE): weight.constant} if weight.slot is None else terms[weight.slot])


def _dense_cost(parts: Sequence[_Part]) -> float:
    return sum(30 + 4.0 ** min(width, 100) for part in parts for width in widths(part.gates))


def _by_cone(program: Program, readout: Readout) -> list[_Part]:
    """The terms in groups, each inside the light cone of its first."""
    cones = [(cone_of(program, [(term,)]), term) for term in readout]
    groups: dict[frozenset[int], list[Term]] = {}
    gates: dict[frozenset[int], list[Crossed]] = {}
    for cone, term in sorted(cones, key=lambda pair: -len(pair[0])):
        own = frozenset(map(id, cone))
        key = next((wider for wider in groups if own <= wider), own)
        groups.setdefault(key, []).append(term)
        gates.setdefault(key, cone)
    return [_Part(tuple(terms), schedule(gates[key])) for key, terms in groups.items()]


def _tape(sizes: Sequence[int], start: int) -> Iterator[tuple[int, int]]:
    """Each segment's offset, and how many before it the backward pass must first run again.

    On a long tape, groups of segments share their memory, and only the last of each is kept.
    """
    shared = sum(sizes) if sum(sizes) <= _MAX_TAPE else math.isqrt(sum(sizes) * max(sizes))
    kept, filled, count = start + shared, 0, 0
    for size in sizes:
        if filled + size <= shared:
            yield start + filled, 0
            filled, count = filled + size, count + 1
        else:
            yield kept, count
            kept, filled, count = kept + size, 0, 0
