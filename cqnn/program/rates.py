"""The derivatives of a table's slots. Each is again a sum of terms, so the chain rule serves it too."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy

from .features import derivative, evaluator, input_symbol, inputs_of
from .jets import Jets, Monomial, factorials
from .slots import ONE, SlotTable, Terms, summed


class Tangent(NamedTuple):
    """A direction that moves the first so many parameters, and inputs, at the speeds in as many more."""

    n_params: int
    n_inputs: int


class Rates:
    """The jets of slots. Direction i ≥ 0 is input i, and direction −1 − t is tangent t."""

    def __init__(self, table: SlotTable, jets: Jets, tangents: Sequence[Tangent]) -> None:
        self.jets, self._tangents = jets, tangents
        self._features = [*map(input_symbol, range(table.n_inputs)), *table.nonlinear]
        self._feature_index = {feature: index for index, feature in enumerate(self._features)}
        self._slopes: dict[tuple[int, int], tuple[int, float]] = {}
        self._known: dict[tuple[object, ...], dict[int, Terms]] = {}
        slots = [*table.terms]
        self.of_slot: list[dict[int, int]] = []
        """For each of the table's slots, the slot in `self.table` of each coefficient that it has."""
        for terms in table.terms:
            rates = self.of(terms)
            self.of_slot.append({index: slot for slot, index in enumerate(rates, len(slots))})
            slots += rates.values()
        self.table = table.from_terms(slots, table.n_inputs, self._features[table.n_inputs :], table.lengths)
        """The table's slots and features, and then those of their rates."""

    def of(self, terms: Terms) -> dict[int, Terms]:
        """A slot's coefficients after the value, where they are not zero."""
        if (key := tuple(terms.items())) not in self._known:
            derivatives: dict[Monomial, Terms] = {(): terms}

            def along(monomial: Monomial) -> Terms:
                # A later tangent moves an earlier one's speeds, so it comes last.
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

    def _derivative(self, terms: Terms, direction: int) -> Iterator[tuple[tuple[int, int], float]]:
        n_params = self._tangents[-1 - direction].n_params if direction < 0 else 0
        for (param, feature), coefficient in terms.items():
            if param < ONE and n_params:
                raise ValueError("a trainable readout on a device's twin has only first derivatives")
            if ONE < param < n_params:
                yield (param + n_params, feature), coefficient
            if feature != ONE:
                if (feature, direction) not in self._slopes:
                    self._slopes[feature, direction] = self._slope(self._features[feature], direction)
                slope, factor = self._slopes[feature, direction]
                if factor:
                    yield (param, slope), coefficient * factor

    def _slope(self, feature: sympy.Expr, direction: int) -> tuple[int, float]:
        """The feature's derivative, as another feature and a factor."""
        if direction < 0:
            n_moved = self._tangents[-1 - direction].n_inputs
            speeds = {i: input_symbol(i + n_moved) for i in inputs_of(feature) if i < n_moved}
        else:
            speeds = {i: sympy.S.One for i in inputs_of(feature) if i == direction}
        slope = sympy.Add(*(derivative(feature, input_symbol(i)) * speed for i, speed in speeds.items()))
        if slope.is_number:
            return ONE, float(slope)
        factor, slope = slope.as_coeff_Mul()
        if slope not in self._feature_index:
            evaluator(slope)  # refuses now what NumPy cannot compute
            self._feature_index[slope] = len(self._features)
            self._features.append(slope)
        return self._feature_index[slope], float(factor)


def with_more_inputs(table: SlotTable, count: int) -> SlotTable:
    """The table with further inputs that no slot uses."""
    feature = np.where(table.feature < table.n_inputs, table.feature, table.feature + count)
    return replace(table, n_inputs=table.n_inputs + count, feature=feature)
