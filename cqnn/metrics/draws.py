"""The random parameters that measures average over, and the inputs at which they do."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.lazy import sympy
from .._support.seeds import generator
from .._support.validation import Array
from ..network import QNN
from ..program import Program
from ..program.formulas import indices_of, param_symbol
from ..program.slots import ONE

_APERIODIC_WIDTH = np.pi  # of the range of `QNN.random_params`
_LARGEST_FACTOR = 10_000
_NUMBERS_AT_ONCE = 2**21


def periods(program: Program) -> Array:
    """The least shift of each parameter that adds whole turns to its angles at every input, or else NaN."""
    table, angles = program.slots, {gate.slot for gate in program.rotations}
    rates: dict[int, set[float]] = defaultdict(set)
    for slot, terms in enumerate(table.terms):
        for (param, feature), coefficient in terms.items():
            rates[param].add(abs(coefficient) if slot in angles and feature == ONE else math.nan)
    for formula in (*table.factors, *table.mixed):
        for param in indices_of(formula, "param"):
            rates[param].update(_rates_in(formula, param_symbol(param)))
    return np.array([_period(sorted(rates[param])) for param in range(program.n_params)])


def _rates_in(formula: sympy.Basic, param: sympy.Symbol) -> Iterator[float]:
    """How fast the parameter turns each sine, cosine and tangent, and NaN for any other use of it."""
    if (
        isinstance(formula, sympy.sin | sympy.cos | sympy.tan)
        and (rate := formula.args[0].diff(param)).is_Number
    ):
        yield from [abs(float(rate))] if rate else _rates_in(formula.args[0], param)
    elif formula == param:
        yield math.nan
    else:
        for part in formula.args:
            yield from _rates_in(part, param)


def _period(rates: Sequence[float]) -> float:
    if not rates or any(map(math.isnan, rates)):
        return math.nan
    return 2 * np.pi / rates[0] * (whole_multiple([rate / rates[0] for rate in rates[1:]]) or math.nan)


def whole_multiple(values: Iterable[float]) -> int | None:
    """The least factor that makes all the values whole numbers, if there is a small one."""
    factor = 1
    for value in values:
        fraction = Fraction(value).limit_denominator(_LARGEST_FACTOR)
        factor = math.lcm(factor, fraction.denominator)
        if factor > _LARGEST_FACTOR or not math.isclose(fraction, value, rel_tol=1e-14):
            return None
    return factor


def widths(periods: Array) -> Array:
    """Each parameter is uniform on an interval this wide, about zero."""
    return np.where(np.isnan(periods), _APERIODIC_WIDTH, periods)


def draws(program: Program, shape: tuple[int, ...], seed: Any, numbers_each: int) -> Iterator[Array]:
    """Parameter sets (*shape, P) in batches along the first axis, for which `numbers_each` fit in memory."""
    rng, width = generator(seed), widths(periods(program))
    slopes = program.slots.n_slots * (program.slots.n_features + len(program.slots.mixed) + 1)
    size = max(1, _NUMBERS_AT_ONCE // max(numbers_each, program.n_params, slopes, 1))
    for start in range(0, shape[0], size):
        yield (rng.random((min(size, shape[0] - start), *shape[1:], program.n_params)) - 0.5) * width


def network(net: Any) -> QNN:
    """Refuse a model: its parameters would be ignored, and its inputs have other units."""
    if not isinstance(net, QNN):
        raise TypeError(f"net must be a QNN, such as a model's `net`; got {net!r}")
    return net


def one_row(net: QNN, x: ArrayLike | None) -> Array:
    """`x` as an X of one row. A network without inputs needs none."""
    if network(net).n_inputs and x is None:
        raise ValueError(f"x must be given for a network with inputs, with shape ({net.n_inputs},); got None")
    return net.inputs.row(() if x is None else x)[None]
