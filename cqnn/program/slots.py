"""The table that turns parameters and inputs into the numbers that a circuit and its readouts need."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import hypot
from typing import Any, NamedTuple, Self

import numpy as np
import sympy
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .._support.validation import Array, is_ascending, require
from .features import evaluator, input_symbol, inputs_of

ONE = -1
"""Stands for the factor 1, in place of a parameter or a feature."""

Terms = Mapping[tuple[int, int], float]
"""One slot's value, as {(parameter, feature): coefficient}."""


def summed(terms: Iterable[tuple[tuple[int, int], float]]) -> Terms:
    """The terms with like ones added up."""
    total: dict[tuple[int, int], float] = {}
    for key, coefficient in terms:
        total[key] = total.get(key, 0.0) + coefficient
    return total


class Length(NamedTuple):
    """√(rest² + Σ parameter²). A device's reading along a trainable axis u has a term in |u|."""

    params: tuple[int, ...]
    rest: float


def length_index(number: int) -> int:
    """What stands for a table's length in place of a parameter. The indices count down from `ONE`."""
    return ONE - 1 - number


@dataclass(frozen=True, eq=False)
class SlotTable:
    """Each slot is a rotation's angle or a readout's weight: a sum of coefficient × parameter × feature.

    The four arrays hold one entry per term, sorted by slot. Terms are distinct and non-zero. The features
    are the inputs themselves, then the `nonlinear` expressions of them. In a readout's weight, one of the
    `lengths` may take a parameter's place.
    """

    n_slots: int
    n_inputs: int
    slot: NDArray[np.int32]
    param: NDArray[np.int32]
    feature: NDArray[np.int32]
    coefficient: Array
    nonlinear: tuple[sympy.Expr, ...] = ()
    lengths: tuple[Length, ...] = ()

    def check(self, n_params: int) -> None:
        columns = self.slot, self.param, self.feature
        require(
            {*map(len, columns)} == {len(self.coefficient)}, "the slot table's columns must be equally long"
        )
        listed = (self.slot < self.n_slots) & (self.param < n_params) & (self.feature < self.n_features)
        listed &= self.param > length_index(len(self.lengths))
        require(listed.all(), "the slot table must use listed slots, parameters and features")
        for params, _ in self.lengths:
            require(is_ascending([ONE, *params, n_params]), "a length must have listed parameters, in order")
        rises = np.sign(np.diff(np.array(columns, np.int64)))
        require(([4, 2, 1] @ rises > 0).all(), "the slot table's terms must be distinct and in order")
        require(self.coefficient.all(), "the slot table's coefficients must not be zero")

    @classmethod
    def from_terms(
        cls,
        slots: Sequence[Terms],
        n_inputs: int,
        nonlinear: Iterable[sympy.Expr] = (),
        lengths: Iterable[Length] = (),
    ) -> Self:
        """Build the table from each slot's terms."""
        rows = [(s, *key, c) for s, terms in enumerate(slots) for key, c in sorted(terms.items()) if c]
        columns = np.array(rows, dtype=float).reshape(-1, 4).T
        slot, param, feature = np.ascontiguousarray(columns[:3], dtype=np.int32)
        return cls(
            len(slots), n_inputs, slot, param, feature, columns[3].copy(), tuple(nonlinear), tuple(lengths)
        )

    @cached_property
    def terms(self) -> tuple[Terms, ...]:
        """Each slot's terms."""
        slots: list[dict[tuple[int, int], float]] = [{} for _ in range(self.n_slots)]
        columns = (self.slot, self.param, self.feature, self.coefficient)
        for slot, param, feature, coefficient in zip(*(c.tolist() for c in columns), strict=True):
            slots[slot][param, feature] = coefficient
        return tuple(slots)

    @property
    def n_features(self) -> int:
        return self.n_inputs + len(self.nonlinear)

    @cached_property
    def has_params(self) -> NDArray[np.bool_]:
        """Whether each slot depends on a parameter."""
        return np.bincount(self.slot[self.param != ONE], minlength=self.n_slots) > 0

    @cached_property
    def has_inputs(self) -> NDArray[np.bool_]:
        """Whether each slot depends on an input."""
        return np.bincount(self.slot[self.feature != ONE], minlength=self.n_slots) > 0

    @cached_property
    def is_free(self) -> NDArray[np.bool_]:
        """Whether each slot has a parameter that appears nowhere else, and so can take any value."""
        shifted = np.maximum(self.param, ONE) + 1
        private = (np.bincount(shifted)[shifted] == 1) & (self.param > ONE)
        return np.bincount(self.slot[private & (self.feature == ONE)], minlength=self.n_slots) > 0

    def affine(self, params: Array) -> tuple[Array, Array]:
        """For params (..., P), the slots' offsets (..., S) and slopes (..., S, n_features)."""
        table = np.zeros((*params.shape[:-1], self.n_slots, self.n_features + 1))
        places: Any = (..., self.slot, self.feature)
        np.add.at(table, places, self._weights(params))
        return table[..., ONE], table[..., :ONE]

    def sparse_affine(self, params: Array) -> tuple[Array, csr_array]:
        """`affine` for one parameter set, in memory that grows only with the terms."""
        weights, constant = self._weights(params), self.feature == ONE
        places = self.slot[~constant], self.feature[~constant]
        slopes = csr_array((weights[~constant], places), shape=(self.n_slots, self.n_features))
        slopes.eliminate_zeros()
        return np.bincount(self.slot[constant], weights[constant], self.n_slots).astype(float), slopes

    def _weights(self, params: Array) -> Array:
        """Each term's coefficient × parameter."""
        padded = np.concatenate([self.with_lengths(params), np.ones((*params.shape[:-1], 1))], axis=-1)
        return padded[..., self.param] * self.coefficient

    def with_lengths(self, params: Array) -> Array:
        """For params (..., P), those and then the lengths, last first, as their indices expect."""
        if not self.lengths:
            return params
        columns = [np.hypot.reduce(params[..., own], axis=-1, initial=rest) for own, rest in self.lengths]
        return np.concatenate([params, np.stack(columns[::-1], axis=-1)], axis=-1)

    def param_derivatives(self, params: Array, d_factors: Array) -> Array:
        """Chain derivatives (R, ..., P + L) in `with_lengths(params)` to the parameters (R, ..., P).

        Where a length is zero it has no slope, and counts as flat.
        """
        if not self.lengths:
            return d_factors
        factors = np.expand_dims(self.with_lengths(params), tuple(range(1, d_factors.ndim - 1)))
        d_params = d_factors[..., : params.shape[-1]].copy()
        for column, (own, _) in enumerate(self.lengths, 1):
            length = factors[..., -column, None]
            d_params[..., own] += (
                d_factors[..., -column, None] * factors[..., own] / np.where(length, length, 1)
            )
        return d_params

    def chain_rule(self, params: Array, X: Array, d_slots: Array) -> tuple[Array, Array]:
        """From derivatives in the slots (R, K, m, S) to those in the parameters (R, P) and in X (K, n)."""
        features, trained = np.column_stack([self.features(X), np.ones(len(X))]), self.param != ONE
        slopes = self.coefficient[trained] * features[:, None, self.feature[trained]]
        d_factors = np.zeros((*d_slots.shape[:-1], params.shape[-1] + len(self.lengths) + 1))
        np.add.at(d_factors.T, self.param[trained], (slopes * d_slots[..., self.slot[trained]]).T)
        d_params = self.param_derivatives(params, d_factors[..., :ONE].copy())
        return d_params, self.input_derivatives(X, d_slots @ self.affine(params)[1][:, None])

    def values(self, params: Array, X: Array) -> Array:
        """For params (..., P) and X (K, n), every slot's value (..., K, S)."""
        offsets, slopes = self.affine(params)
        values: Array = self.features(X) @ slopes.swapaxes(-1, -2) + offsets[..., None, :]
        return values

    def expressions(self, params: Sequence[Any], inputs: Sequence[Any]) -> list[sympy.Expr]:
        """Every slot in terms of these parameters and inputs, each a symbol or a number."""
        renaming = {input_symbol(i): sympy.sympify(x, strict=True) for i, x in enumerate(inputs)}
        features = [*inputs, *(e.xreplace(renaming) for e in self.nonlinear), 1]
        lengths = [sympy.sqrt(rest**2 + sum(params[p] ** 2 for p in own)) for own, rest in self.lengths]
        factors = [*params, *lengths[::-1], 1]
        return [
            sympy.Add(*(sympy.Mul(_tidy(c), factors[p], features[f]) for (p, f), c in terms.items()))
            for terms in self.terms
        ]

    def bind(self, mask: NDArray[np.bool_], values: Array) -> Self:
        """Fix the masked parameters at `values` (one each) and renumber the others."""
        index = [*np.where(mask, ONE, np.cumsum(~mask) - 1).tolist(), *range(ONE - len(self.lengths), 0)]
        factor = np.ones(len(index))
        factor[: len(mask)][mask] = values
        lengths = [
            Length(
                tuple(index[p] for p in own if not mask[p]), hypot(rest, *(factor[p] for p in own if mask[p]))
            )
            for own, rest in self.lengths
        ]
        slots = [summed(((index[p], f), c * factor[p]) for (p, f), c in own.items()) for own in self.terms]
        return self.from_terms(slots, self.n_inputs, self.nonlinear, lengths)

    def features(self, X: Array) -> Array:
        """For X (K, n), the features (K, n_features)."""
        if not self.nonlinear:
            return X
        columns = [evaluate(X) for evaluate in self._evaluators]
        for expression, column in zip(self.nonlinear, columns, strict=True):
            if not np.isfinite(column).all():
                row = np.isfinite(column).argmin()
                raise ValueError(f"X must keep {expression} real and finite; got {X[row]} in row {row}")
        return np.column_stack([X, *columns])

    def input_derivatives(self, X: Array, d_features: Array) -> Array:
        """Chain derivatives in the features (R, K, ..., n_features) to the inputs (R, K, ..., n)."""
        if not self.nonlinear:
            return d_features
        d_inputs = d_features[..., : self.n_inputs].copy()
        for feature, index, slope in self._slopes:
            slopes = np.expand_dims(slope(X), tuple(range(1, d_features.ndim - 2)))
            d_inputs[..., index] += d_features[..., feature] * slopes
        return d_inputs

    @cached_property
    def _evaluators(self) -> list[Callable[[Array], Array]]:
        return [*map(evaluator, self.nonlinear)]

    @cached_property
    def _slopes(self) -> list[tuple[int, int, Callable[[Array], Array]]]:
        used = set(self.feature.tolist())  # a product's factors are listed too, and may have no slope
        return [
            (feature, index, evaluator(expression, index))
            for feature, expression in enumerate(self.nonlinear, self.n_inputs)
            if feature in used
            for index in inputs_of(expression)
        ]

    def __getstate__(self) -> dict[str, Any]:
        # Generated functions cannot be pickled.
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


def _tidy(coefficient: float) -> float:
    return int(coefficient) if coefficient.is_integer() else coefficient
