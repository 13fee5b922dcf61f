"""The derivatives of a table's slots. Each is again a sum of terms, so the chain rule serves it too."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._support.lazy import sympy
from .builder import SlotBuilder
from .features import derivative, input_symbol
from .formulas import Argument, argument_of, named, shape_of
from .jets import Jets, Monomial, factorials
from .slots import ONE, Key, SlotTable, Terms, summed


class Tangent(NamedTuple):
    """A direction that moves the first parameters, and inputs, at the speeds in these later ones."""

    params: range
    inputs: range


class Rates:
    """The jets of slots. Direction i ≥ 0 is input i, and direction −1 − t is tangent t."""

    def __init__(self, table: SlotTable, jets: Jets, tangents: Sequence[Tangent]) -> None:
        self.jets, self._tangents = jets, tangents
        self._builder = SlotBuilder(table.n_inputs).extend(table)
        self._slopes: dict[tuple[int, int, int], Terms] = {}
        self._known: dict[tuple[object, ...], dict[int, Terms]] = {}
        slots = [*table.terms]
        self.of_slot: list[dict[int, int]] = []
        """For each of the table's slots, the slot in `self.table` of each coefficient that it has."""
        for terms in table.terms:
            rates = self.of(terms)
            self.of_slot.append({index: slot for slot, index in enumerate(rates, len(slots))})
            slots += rates.values()
        self.table = self._builder.table(slots, prune=False)
        """The table's slots and formulas, and then those of their rates."""

    def of(self, terms: Terms) -> dict[int, Terms]:
        """A slot's coefficients after the value, where they are not zero."""
        if (key := tuple(terms.items())) not in self._known:
            derivatives: dict[Monomial, Terms] = {(): terms}

            def along(monomial: Monomial) -> Terms:
                if monomial not in derivatives:
                    derivatives[monomial] = summed(self._derivative(along(monomial[1:]), monomial[0]))
                return derivatives[monomial]

            sums = (
                summed((k, c * w / factorials(m)) for m, w in own.items() for k, c in along(m).items())
                for own in self.jets.combinations
            )
            self._known[key] = {
                index: rate for index, rate in enumerate(sums) if index and any(rate.values())
            }
        return self._known[key]

    def _derivative(self, terms: Terms, direction: int) -> Iterator[tuple[Key, float]]:
        times = self._builder.times
        for (factor, feature), coefficient in terms.items():
            yield from times(self._slope(factor, ONE, direction), {(ONE, feature): coefficient}).items()
            yield from times({(factor, ONE): coefficient}, self._slope(ONE, feature, direction)).items()

    def _slope(self, factor: int, feature: int, direction: int) -> Terms:
        """The derivative of a factor or a feature, where the other is ONE."""
        if factor >= ONE and ONE <= feature < self._builder.n_inputs:  # it is no formula
            argument: Argument = ("param", factor) if feature == ONE else ("input", feature)
            speed = None if factor == feature else self._speed(argument, direction)
            return {speed: 1.0} if speed else {}
        if (key := (factor, feature, direction)) not in self._slopes:
            builder, parts = self._builder, list[tuple[Key, float]]()
            shape, leaves = shape_of(builder.factor(factor) if feature == ONE else builder.feature(feature))
            for place, leaf in enumerate(leaves):
                if speed := self._speed(argument_of(leaf), direction):
                    scale, slope = named(_shape_slope(shape, place), (), leaves).as_coeff_Mul()
                    parts += builder.times(builder.listed(slope), {speed: float(scale)}).items()
            self._slopes[key] = summed(part for part in parts if part[1])
        return self._slopes[key]

    def _speed(self, argument: Argument, direction: int) -> Key | None:
        """How fast a parameter or an input moves along a direction, if it does."""
        if direction >= 0:
            return (ONE, ONE) if argument == ("input", direction) else None
        (kind, index), (params, inputs) = argument, self._tangents[-1 - direction]
        if kind == "param" and index < len(params):
            return params[index], ONE
        return (ONE, inputs[index]) if kind == "input" and index < len(inputs) else None


@lru_cache(maxsize=4096)
def _shape_slope(shape: sympy.Expr, place: int) -> sympy.Expr:
    """With powers of one base joined, since x**a / x has no value at 0."""
    return sympy.powsimp(derivative(shape, input_symbol(place)), combine="exp", deep=True)


def with_more_inputs(table: SlotTable, count: int) -> SlotTable:
    """The table with further inputs that no slot uses."""
    feature = np.where(table.feature < table.n_inputs, table.feature, table.feature + count)
    return replace(table, n_inputs=table.n_inputs + count, feature=feature)
