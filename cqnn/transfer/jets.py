"""Derivatives on an operator sweep: each entry becomes a jet, whose coefficient is the top of its index."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cache

import numpy as np

from .._support.memory import TooLargeError
from ..program.jets import Operator, Product
from . import effects
from .bonds import Weight
from .matrices import Indices
from .operations import Operation
from .sweep import MAX_OPERATOR_SIZE, Step, Sweep

_SINE, _MINUS_SINE = 2, 3  # among a rotation's weights


def differentiated(sweep: Sweep, operator: Operator) -> Sweep:
    """The sweep whose result is the operator's on this one's. Its slots are the program's and their rates."""
    return _Differentiation(sweep, operator).result


class _Differentiation:
    def __init__(self, sweep: Sweep, operator: Operator) -> None:
        self._sweep, self._rates = sweep, sweep.program.rates
        self._jets = jets = self._rates.jets
        if (size := len(jets) * max(operation.size for operation in sweep.operations)) > MAX_OPERATOR_SIZE:
            raise TooLargeError(
                f"with {len(jets):,} Taylor coefficients an operator has {size:,} terms; a sweep takes "
                f"{MAX_OPERATOR_SIZE:,}"
            )
        self.result = copy(sweep)
        self.result.operations, self.result.steps, self.result.constants = [], [], [*sweep.constants]
        self._copies, self._shear = cache(self._new_copies), cache(self._new_shear)
        self._take(self._scalars(len(jets), 1, [(0, 0, 0)]), [Weight(1.0)])
        for step in sweep.steps:
            if step.rotation < 0:
                self._constant(step)
            else:
                self._rotation(step)
        weights = jets.weights(operator)
        entries = [(0, index, number) for number, index in enumerate(weights)]
        self._take(self._scalars(1, len(jets), entries), [*map(Weight, weights.values())])

    def _constant(self, step: Step) -> None:
        operation = self._sweep.operations[step.operation]
        count = operation.entries[:, 2].max(initial=-1) + 1
        weights = self._sweep.constants[step.first_weight : step.first_weight + count]
        moving = [
            (number, term, Weight(weight.constant * term.weight, slot))
            for number, weight in enumerate(weights)
            for index, slot in self._slots(weight).items()
            for term in self._jets.multiples[index]
        ]
        if not moving:
            self.result.steps.append(step._replace(operation=self._copies(step.operation)))
            return
        blocks = [
            _block(operation, term.to, term.right, number, count + place)
            for place, (number, term, _) in enumerate(moving)
        ]
        self._take(
            self._add(operation, [*self._diagonal(operation), *blocks]), weights + [w for *_, w in moving]
        )

    def _rotation(self, step: Step) -> None:
        self.result.steps.append(step._replace(operation=self._copies(step.operation)))
        slots = self._slots(self._sweep.angles[step.rotation])
        if not slots:
            return
        for terms in self._jets.exponential:
            if used := tuple(term for term in terms if term.left in slots):
                weights = [Weight(sign * term.weight, slots[term.left]) for term in used for sign in (1, -1)]
                self._take(self._shear(step.operation, used), [Weight(1.0), *weights])

    def _slots(self, weight: Weight) -> dict[int, int]:
        return {} if weight.slot is None else self._rates.of_slot[weight.slot]

    def _new_copies(self, index: int) -> int:
        operation = self._sweep.operations[index]
        return self._add(operation, [*self._diagonal(operation)])

    def _new_shear(self, index: int, terms: Sequence[Product]) -> int:
        """The identity, plus the rotation's generator from and to each term's coefficients."""
        rotation = self._sweep.operations[index]
        diagonal: Indices = rotation.entries[rotation.entries[:, 2] < _SINE] * np.array([1, 1, 0])
        identity = rotation._replace(entries=diagonal)
        blocks = [
            _block(rotation, term.to, term.right, number, 1 + 2 * place + side)
            for place, term in enumerate(terms)
            for side, number in enumerate((_SINE, _MINUS_SINE))
        ]
        return self._add(rotation, [*self._diagonal(identity), *blocks])

    def _diagonal(self, operation: Operation) -> Iterator[Indices]:
        for index in range(len(self._jets)):
            yield operation.entries + np.array([operation.size, operation.size_before, 0]) * index

    def _add(self, like: Operation, blocks: Sequence[Indices]) -> int:
        size, size_before = len(self._jets) * like.size, len(self._jets) * like.size_before
        self.result.operations.append(
            like._replace(size=size, size_before=size_before, entries=np.vstack(blocks))
        )
        return len(self.result.operations) - 1

    def _scalars(self, size: int, size_before: int, entries: Sequence[tuple[int, int, int]]) -> int:
        """An operation with no qubit in hand."""
        table = np.array(entries, int).reshape(-1, 3)
        self.result.operations.append(Operation(size, size_before, 1, 0, 0, table, effects.Mix(())))
        return len(self.result.operations) - 1

    def _take(self, operation: int, weights: Sequence[Weight]) -> None:
        self.result.steps.append(Step(operation, len(self.result.constants)))
        self.result.constants += weights


def _block(operation: Operation, to: int, source: int, weight: int, new_weight: int) -> Indices:
    """The operation's entries with one weight, from one coefficient to another and with another weight."""
    offsets: Indices = np.array([to * operation.size, source * operation.size_before, new_weight - weight])
    entries: Indices = operation.entries[operation.entries[:, 2] == weight]
    return entries + offsets
