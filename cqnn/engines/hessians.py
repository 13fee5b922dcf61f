"""Second derivatives of the mean squared error in the parameters, for arrays as in `Engine`.

With residuals r, the Hessian is 2·mean(∇F·∇Fᵀ + r·∇²F). The kernel's tangent states give it for a small state
vector. Otherwise each row of the second part is a gradient: of a parameter shift, or of a derivative.
"""

from dataclasses import replace
from itertools import count

import numpy as np
from numpy.typing import NDArray

from .._support.memo import weakly_cached
from .._support.memory import TooLargeError, blocks, require_memory
from .._support.validation import Array
from ..program import Program
from ..program.readouts import weight_slots
from ..program.slots import ONE
from ..program.taylor import along_tangents
from .base import Engine
from .kernel import JobKind, KernelEngine
from .native import NativeEngine, cost_of
from .plan.curvature import hessian_choices

_GRADIENTS_PER_ANGLE = 0.4  # for tangent states, where a parameter shift takes two for each term
_MAX_TANGENT_BYTES = 2**30
_PARTIAL_SUMS = 16  # the kernel's fewest chunks, each with a matrix of its own

Indices = NDArray[np.intp]


def loss_hvp(engine: Engine, program: Program, params: Array, X: Array, y: Array, vectors: Array) -> Array:
    """The Hessians' products with vectors (R, P)."""
    if engine.on_device:  # which runs no derivatives of networks
        products: Array = np.einsum("rpq,rq->rp", loss_hessian(engine, program, params, X, y), vectors)
        return products
    tangent, points = _along_params(program), np.hstack([params, vectors])
    residuals, slopes = engine.predict(program, params, X) - y, engine.predict(tangent, points, X)
    second = engine.vjp(tangent, points, X, residuals)[0][:, : program.n_params]
    return 2 / y.size * (engine.vjp(program, params, X, slopes)[0] + second)


def loss_hessian(engine: Engine, program: Program, params: Array, X: Array, y: Array) -> Array:
    """The Hessians (R, P, P)."""
    n_params, table = program.n_params, program.slots
    require_memory(8 * (2 * len(params) + _PARTIAL_SUMS) * n_params**2, "the Hessian")
    if isinstance(engine, NativeEngine) and _suits_tangents(program):
        upper = engine.run(JobKind.HESSIAN, program, params, X, y, hessian_choices)[0]
        hessians = upper + upper.swapaxes(1, 2)
        np.einsum("rpp->rp", hessians)[:] /= 2
        left = _weight_params(program)
    else:
        hessians, left = np.zeros((len(params), n_params, n_params)), np.arange(n_params)
    if not len(left):
        return hessians
    parts = [*blocks(len(X), engine.batch_entries // (1 + (y.shape[1] + program.n_inputs) * len(table.slot)))]
    for hessian, own in zip(hessians, params, strict=True):
        rows = 2 / y.size * sum(_rows(engine, program, own, X[part], y[part], left) for part in parts)
        hessian[left], hessian[:, left] = rows, np.transpose(rows)
        hessian[:] = (hessian + hessian.T) / 2
    return hessians


def _has_shift_rule(program: Program) -> bool:
    return not program.operators and program.slots.is_linear_in_params


@weakly_cached
def _suits_tangents(program: Program) -> bool:
    n_angles = sum(program.slots.has_params[gate.slot] for gate in program.rotations)
    if (
        program.is_noisy
        or not _has_shift_rule(program)
        or int(n_angles) * 32 << program.n_qubits > _MAX_TANGENT_BYTES
    ):
        return False
    try:
        cycles = _GRADIENTS_PER_ANGLE * n_angles * cost_of(program, hessian_choices).cycles
    except TooLargeError:
        return False
    return bool(cycles < 2 * np.count_nonzero(program.slots.param != ONE) * cost_of(program).cycles)


@weakly_cached
def _weight_params(program: Program) -> Indices:
    table = program.slots
    return np.unique(table.param[np.isin(table.slot, weight_slots(program.readouts)) & (table.param != ONE)])


def _rows(engine: Engine, program: Program, params: Array, X: Array, y: Array, chosen: Indices) -> Array:
    """Some rows of Σ (∇F·∇Fᵀ + r·∇²F) over the samples and readouts, for one parameter set."""
    outputs, jacobian = (part[0] for part in engine.jacobian(program, params[None], X))
    jacobian = jacobian.reshape(y.size, -1)
    # An engine with noise of its own puts that on the circuit as it was written, which has no shifts.
    shifts = _has_shift_rule(program) and (isinstance(engine, KernelEngine) or program.is_as_written)
    second = (_by_shifts if shifts else _by_derivatives)(engine, program, params, X, outputs - y, chosen)
    rows: Array = jacobian[:, chosen].T @ jacobian + second
    return rows


def _by_derivatives(
    engine: Engine, program: Program, params: Array, X: Array, residuals: Array, chosen: Indices
) -> Array:
    points = np.hstack([np.tile(params, (len(chosen), 1)), np.eye(len(params))[chosen]])
    d_points, _ = engine.vjp(_along_params(program), points, X, np.tile(residuals, (len(chosen), 1, 1)))
    return d_points[:, : len(params)]


def _by_shifts(
    engine: Engine, program: Program, params: Array, X: Array, residuals: Array, chosen: Indices
) -> Array:
    """A parameter's slope is a sum over its terms, each with half the difference of two shifted outputs."""
    table, shifted = program.slots, _with_shifts(program)
    start = np.append(params, np.zeros(shifted.n_params - len(params)))
    if program.absolute:
        residuals = residuals * np.sign(engine.predict(shifted, start[None], X)[0])
    terms = np.flatnonzero(np.isin(table.param, chosen))
    features = np.column_stack([table.features(X), np.ones(len(X))])
    cotangents = (features[:, table.feature[terms]] * table.coefficient[terms]).T[:, :, None] * residuals
    steps, slots = np.zeros((len(terms), len(start))), table.slot[terms]
    columns = len(params) + np.cumsum(table.has_params)[slots] - 1
    steps[np.arange(len(terms)), columns] = np.where(
        np.isin(slots, weight_slots(program.readouts)), 1, np.pi / 2
    )
    above, below = (
        engine.vjp(shifted, start + sign * steps, X, np.ascontiguousarray(cotangents))[0] for sign in (1, -1)
    )
    rows = np.zeros((len(chosen), len(params)))
    np.add.at(rows, np.searchsorted(chosen, table.param[terms]), (above - below)[:, : len(params)] / 2)
    return rows


@weakly_cached
def _with_shifts(program: Program) -> Program:
    """The signed outputs, with a further parameter added to each slot that has any."""
    table, added = program.slots, count(program.n_params)
    slots = [
        {**terms, (next(added), ONE): 1.0} if own else terms
        for terms, own in zip(table.terms, table.has_params, strict=True)
    ]
    prefix = "_" * max(map(len, program.param_names + program.input_names), default=0)  # longer than any name
    return replace(
        program,
        slots=table.with_terms(slots),
        param_names=(*program.param_names, *(f"{prefix}{slot}" for slot in np.flatnonzero(table.has_params))),
        absolute=False,
        source=None,
    )


@weakly_cached
def _along_params(program: Program) -> Program:
    return along_tangents(program, params=True, inputs=False)
