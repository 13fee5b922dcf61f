"""Programs whose outputs are derivatives of another's."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from .._support import validation as check
from . import Program
from .jets import Operator, check_order, composed, operator_of
from .rates import Tangent, with_more_inputs
from .transforms import with_repeated_readouts

Orders = Iterable[int | Sequence[int] | Mapping[Any, float]]
"""Derivatives as users write them: each an order for every input, or a weighted sum of those."""


def read_orders(orders: Orders, n_inputs: int) -> list[Operator]:
    if isinstance(orders, Mapping | str) or not isinstance(orders, Iterable):
        raise TypeError(f"orders must be a list, with an entry for each output; got {orders!r}")
    sums = (entry.items() if isinstance(entry, Mapping) else [(entry, 1.0)] for entry in orders)
    operators = [
        operator_of((_directions(own, n_inputs), check.number("a weight in orders", w)) for own, w in terms)
        for terms in sums
    ]
    check.require(operators, "orders must have at least one entry; got none")
    return operators


def _directions(orders: Any, n_inputs: int) -> list[int]:
    listed = [orders] if isinstance(orders, Integral) else orders
    if not isinstance(listed, tuple | list | np.ndarray) or len(listed) != n_inputs:
        raise ValueError(
            f"each entry of orders must have an order for each of the {n_inputs} inputs, or be a dict from "
            f"such entries to weights; got {orders!r}"
        )
    counts = [check.integer("an order", order, minimum=0) for order in listed]
    check_order(sum(counts))
    return [index for index, count in enumerate(counts) for _ in range(count)]


def differentiated(program: Program, operators: Sequence[Operator]) -> Program:
    """The program with each operator applied to each output. The outputs of one operator lie together."""
    derived = replace(
        with_repeated_readouts(program, len(operators)),
        operators=tuple(
            composed(first, second) for second in operators for first in program.readout_operators
        ),
    )
    _ = derived.rates  # refuses now what cannot be differentiated
    return derived


def along_tangents(program: Program, *, params: bool, inputs: bool) -> Program:
    """The outputs' derivative along a tangent in the parameters, the inputs or both.

    The tangent's entries are further parameters, and further inputs, after the program's own. It leaves those
    of earlier tangents as they are.
    """
    n_params = params * (program.n_params - sum(len(earlier.params) for earlier in program.tangents))
    n_inputs = inputs * (program.n_inputs - sum(len(earlier.inputs) for earlier in program.tangents))
    tangent = Tangent(
        range(program.n_params, program.n_params + n_params),
        range(program.n_inputs, program.n_inputs + n_inputs),
    )
    step: Operator = (((-1 - len(program.tangents),), 1.0),)
    prefix = "d" * max(map(len, program.param_names + program.input_names), default=0)  # so that names differ
    return replace(
        program,
        slots=with_more_inputs(program.slots, n_inputs),
        param_names=program.param_names + tuple(prefix + name for name in program.param_names[:n_params]),
        input_names=program.input_names + tuple(prefix + name for name in program.input_names[:n_inputs]),
        operators=tuple(composed(own, step) for own in program.readout_operators),
        tangents=(*program.tangents, tangent),
    )
