"""The table that turns parameters and inputs into the numbers that a circuit and its readouts need."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._support.lazy import scipy, sympy
from .._support.validation import Array, require
from .formulas import NOTHING, Formulas, indices_of, named

ONE = -1
"""Stands for the number 1, in place of a factor or a feature."""

Key = tuple[int, int]
"""A factor and a feature."""

Terms = Mapping[Key, float]
"""One slot's value, as the coefficient of each key."""

UNIT: Terms = {(ONE, ONE): 1.0}


def scaled(terms: Terms, scale: float) -> Terms:
    return {key: scale * coefficient for key, coefficient in terms.items()}


def summed(terms: Iterable[tuple[Key, float]]) -> Terms:
    """The terms with like ones added up."""
    total: dict[Key, float] = {}
    for key, coefficient in terms:
        total[key] = total.get(key, 0.0) + coefficient
    return total


def formula_index(number: int) -> int:
    """The index for one of a table's `factors` or `mixed` features, and the reverse. They count down."""
    return ONE - 1 - number


@dataclass(frozen=True, eq=False)
class SlotTable:
    """Each slot is a rotation's angle or a readout's weight: a sum of coefficient × factor × feature.

    The four arrays hold one entry per term, sorted by slot. Terms are distinct and non-zero. In `param` is
    a parameter, or one of the `factors`, which are formulas of parameters alone. In `feature` is an input,
    one of the `nonlinear` formulas of the inputs alone, or one of the `mixed` formulas of both.
    """

    n_slots: int
    n_inputs: int
    slot: NDArray[np.int32]
    param: NDArray[np.int32]
    feature: NDArray[np.int32]
    coefficient: Array
    nonlinear: tuple[sympy.Expr, ...] = ()
    factors: tuple[sympy.Expr, ...] = ()
    mixed: tuple[sympy.Expr, ...] = ()

    def check(self, n_params: int) -> None:
        columns = self.slot, self.param, self.feature
        require(
            {*map(len, columns)} == {len(self.coefficient)}, "the slot table's columns must be equally long"
        )
        listed = (self.slot < self.n_slots) & (self.param < n_params) & (self.feature < self.n_features)
        listed &= self.param > formula_index(len(self.factors))
        listed &= self.feature > formula_index(len(self.mixed))
        require(listed.all(), "the slot table must use listed slots, parameters and features")
        for formulas, has_inputs in ((self.factors, False), (self.mixed, True)):
            for formula in formulas:
                params = indices_of(formula, "param")
                require(params and params[-1] < n_params, "a formula must have listed parameters")
                require(bool(indices_of(formula, "input")) == has_inputs, "only a feature may have inputs")
        rises = np.sign(np.diff(np.array(columns, np.int64)))
        require(([4, 2, 1] @ rises > 0).all(), "the slot table's terms must be distinct and in order")
        require(self.coefficient.all(), "the slot table's coefficients must not be zero")

    @classmethod
    def from_terms(cls, slots: Sequence[Terms], n_inputs: int, *formulas: Iterable[sympy.Expr]) -> Self:
        """Build the table from each slot's terms, and the lists of formulas that they refer to."""
        slot = np.repeat(np.arange(len(slots), dtype=np.int32), np.fromiter(map(len, slots), int))
        param, feature = np.fromiter(chain.from_iterable(chain(*slots)), np.int32).reshape(-1, 2).T
        coefficient = np.array([c for terms in slots for c in terms.values()], float)
        order = np.lexsort((feature, param, slot))
        kept = order[coefficient[order] != 0]
        columns = slot[kept], param[kept], feature[kept], coefficient[kept]
        return cls(len(slots), n_inputs, *columns, *map(tuple, formulas))

    def with_terms(self, slots: Sequence[Terms]) -> Self:
        """Other slots, in the same factors and features."""
        return self.from_terms(slots, self.n_inputs, self.nonlinear, self.factors, self.mixed)

    @cached_property
    def terms(self) -> tuple[Terms, ...]:
        """Each slot's terms."""
        slots: list[dict[Key, float]] = [{} for _ in range(self.n_slots)]
        columns = (self.slot, self.param, self.feature, self.coefficient)
        for slot, param, feature, coefficient in zip(*(c.tolist() for c in columns), strict=True):
            slots[slot][param, feature] = coefficient
        return tuple(slots)

    @cached_property
    def n_features(self) -> int:
        """How many features depend on the inputs alone."""
        return self.n_inputs + len(self.nonlinear)

    @cached_property
    def is_linear_in_params(self) -> bool:
        return not (self.factors or self.mixed)

    @cached_property
    def has_params(self) -> NDArray[np.bool_]:
        """Whether each slot depends on a parameter."""
        return self._slots_of((self.param != ONE) | (self.feature < ONE))

    @cached_property
    def has_inputs(self) -> NDArray[np.bool_]:
        """Whether each slot depends on an input."""
        return self._slots_of(self.feature != ONE)

    @cached_property
    def is_free(self) -> NDArray[np.bool_]:
        """Whether each slot has a parameter that appears nowhere else, and so can take any value."""
        shifted = np.maximum(self.param, ONE) + 1
        private = (np.bincount(shifted)[shifted] == 1) & (self.param > ONE)
        private &= ~np.isin(self.param, self.params_in_formulas())
        return self._slots_of(private & (self.feature == ONE))

    def _slots_of(self, terms: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.bincount(self.slot[terms], minlength=self.n_slots) > 0

    def slots_with(self, params: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Whether each slot depends on one of these parameters."""
        wanted = set(params.tolist())
        factors, mixed = (
            [formula_index(n) for n, formula in enumerate(own) if wanted & {*indices_of(formula, "param")}]
            for own in (self.factors, self.mixed)
        )
        return self._slots_of(np.isin(self.param, [*wanted, *factors]) | np.isin(self.feature, mixed))

    def params_in(self, terms: NDArray[np.bool_]) -> NDArray[np.intp]:
        """The parameters that the masked terms depend on, in order."""
        return np.union1d(self.param[terms & (self.param > ONE)], self.params_in_formulas(terms))

    def params_in_formulas(self, terms: NDArray[np.bool_] | bool = True) -> NDArray[np.intp]:
        """The parameters in the masked terms' `factors` and `mixed` features, in order."""
        factors = {*self.param[terms & (self.param < ONE)].tolist()}
        features = {*self.feature[terms & (self.feature < ONE)].tolist()}
        formulas = [self.factors[formula_index(index)] for index in factors]
        formulas += [self.mixed[formula_index(index)] for index in features]
        return np.unique(np.array([p for formula in formulas for p in indices_of(formula, "param")], np.intp))

    def affine(self, params: Array) -> tuple[Array, Array]:
        """For params (..., P), the slots' offsets (..., S) and their slopes in all features (..., S, F)."""
        table = np.zeros((*params.shape[:-1], self.n_slots, self.n_features + len(self.mixed) + 1))
        places: Any = (..., self.slot, self.feature)
        np.add.at(table, places, self._weights(params))
        return table[..., ONE], table[..., :ONE]

    def sparse_affine(self, params: Array) -> tuple[Array, scipy.sparse.csr_array]:
        """`affine` for one parameter set, in memory that grows only with the terms."""
        weights, constant = self._weights(params), self.feature == ONE
        shape = self.n_slots, self.n_features + len(self.mixed)
        places = self.slot[~constant], self.feature[~constant] % (shape[1] + 1)
        slopes = scipy.sparse.csr_array((weights[~constant], places), shape=shape)
        slopes.eliminate_zeros()
        return np.bincount(self.slot[constant], weights[constant], self.n_slots).astype(float), slopes

    def _weights(self, params: Array) -> Array:
        """Each term's coefficient × factor."""
        return _with_ones(self.with_factors(params))[..., self.param] * self.coefficient

    def with_factors(self, params: Array) -> Array:
        """For params (..., P), those and then the `factors`, last first, as their indices expect."""
        if not self.factors:
            return params
        sets = params.reshape(-1, params.shape[-1])
        return self._factors.values(sets, NOTHING, sets[:, None]).reshape(
            *params.shape[:-1], sets.shape[1] + len(self.factors)
        )

    def features(self, X: Array) -> Array:
        """For X (K, n), the features that depend on it alone (K, n_features)."""
        return self._nonlinear.values(NOTHING, X, X)[0] if self.nonlinear else X

    def all_features(self, params: Array, X: Array) -> Array:
        """For params (..., P), those and then any `mixed` ones, last first: ([...,] K, F)."""
        if not self.mixed:
            return self.features(X)
        features = self._mixed.values(params.reshape(-1, params.shape[-1]), X, self.features(X))
        return features.reshape(*params.shape[:-1], *features.shape[1:])

    def values(self, params: Array, X: Array) -> Array:
        """For params (..., P) and X (K, n), every slot's value (..., K, S)."""
        offsets, slopes = self.affine(params)
        values: Array = self.all_features(params, X) @ slopes.swapaxes(-1, -2) + offsets[..., None, :]
        return values

    def check_domain(self, params: Array, X: Array) -> None:
        """Refuse, by the formula's name, params (..., P) and X (K, n) at which a slot is not real."""
        self.with_factors(params)
        self.all_features(params, X)

    def expressions(self, params: Sequence[Any], inputs: Sequence[Any]) -> list[sympy.Expr]:
        """Every slot in terms of these parameters and inputs, each a symbol or a number."""
        features = [*inputs, *(named(e, params, inputs) for e in self.nonlinear + self.mixed[::-1]), 1]
        factors = [*params, *(named(e, params, inputs) for e in self.factors[::-1]), 1]
        return [
            sympy.Add(*(sympy.Mul(_tidy(c), factors[p], features[f]) for (p, f), c in terms.items()))
            for terms in self.terms
        ]

    def chain_rule(self, params: Array, X: Array, d_slots: Array) -> tuple[Array, Array]:
        """From derivatives in the slots (R, K, m, S) to those in the parameters (R, P) and in X (K, n)."""
        features, trained = _with_ones(self.all_features(params, X)), self.param != ONE
        slopes = self.coefficient[trained] * features[..., None, self.feature[trained]]
        d_factors = np.zeros((*d_slots.shape[:-1], params.shape[-1] + len(self.factors) + 1))
        np.add.at(d_factors.T, self.param[trained], (slopes * d_slots[..., self.slot[trained]]).T)
        d_features = d_slots @ self.affine(params)[1][:, None]
        d_params = self.param_derivatives(params, d_factors[..., :ONE])
        d_params += self.mixed_derivatives(params, X, d_features)
        return d_params, self.input_derivatives(params, X, d_features)

    def param_derivatives(self, params: Array, d_factors: Array) -> Array:
        """Chain derivatives in `with_factors(params)` (R, K, ..., P + L) to params (R, K, ..., P)."""
        d_params = d_factors[..., : params.shape[-1]].copy()
        self._factors.chain(params, NOTHING, d_factors[..., params.shape[-1] :], "param", d_params)
        return d_params

    def mixed_derivatives(self, params: Array, X: Array, d_features: Array) -> Array:
        """What derivatives in all features (R, K, ..., F) add to those in params (R, K, ..., P)."""
        d_params = np.zeros((*d_features.shape[:-1], params.shape[-1]))
        self._mixed.chain(params, X, d_features[..., self.n_features :], "param", d_params)
        return d_params

    def input_derivatives(self, params: Array, X: Array, d_features: Array) -> Array:
        """Chain derivatives (R, K, ..., F) to X (R, K, ..., n). F may leave out the `mixed` features."""
        if d_features.shape[-1] == self.n_inputs:
            return d_features
        d_inputs = d_features[..., : self.n_inputs].copy()
        self._used_nonlinear.chain(NOTHING, X, d_features[..., self.n_inputs :], "input", d_inputs)
        if d_features.shape[-1] > self.n_features:
            self._mixed.chain(params, X, d_features[..., self.n_features :], "input", d_inputs)
        return d_inputs

    @cached_property
    def _factors(self) -> Formulas:
        return Formulas(self.factors[::-1])

    @cached_property
    def _nonlinear(self) -> Formulas:
        return Formulas(self.nonlinear)

    @cached_property
    def _used_nonlinear(self) -> Formulas:
        used = set(self.feature.tolist())  # the parts of a product are listed too, and may have no slope
        listed = enumerate(self.nonlinear, self.n_inputs)
        return Formulas([formula if index in used else sympy.S.Zero for index, formula in listed])

    @cached_property
    def _mixed(self) -> Formulas:
        return Formulas(self.mixed[::-1])

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


def _with_ones(columns: Array) -> Array:
    return np.concatenate([columns, np.ones((*columns.shape[:-1], 1))], axis=-1)


def _tidy(coefficient: float) -> float:
    return int(coefficient) if coefficient.is_integer() else coefficient
