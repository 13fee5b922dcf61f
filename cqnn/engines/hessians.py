"""Second derivatives of the mean squared error in the parameters, for arrays as in `Engine`.

With residuals r, the Hessian is 2·mean(∇F·∇Fᵀ + r·∇²F). The kernel's tangent states give it for a small state
vector. Otherwise each row of the second part is a gradient: of a parameter shift, or of a derivative.
Rows of one colour (`sparsity`) share their gradients.
"""

from collections import Counter
from dataclasses import replace
from itertools import count

import numpy as np
from numpy.typing import NDArray

from .._support.memo import weakly_cached
from .._support.memory import TooLargeError, blocks, require_memory
from .._support.validation import Array
from ..program import Program
from ..program.readouts import weight_slots
from ..program.slots import ONE, SlotTable
from ..program.taylor import along_tangents
from .base import Engine, Estimate
from .jobs import JobKind
from .kernel import KernelEngine
from .native import NativeEngine, cost_of
from .plan.curvature import hessian_choices
from .shift import ForwardEngine
from .sparsity import dense, sparsity_of

_GRADIENTS_PER_ANGLE = 0.4  # for tangent states, where a parameter shift takes two for each term
_MAX_TANGENT_BYTES = 2**30
_PARTIAL_SUMS = 16  # the kernel's fewest chunks, each with a matrix of its own
_NO_COLOUR = -1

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
    n_params = program.n_params
    require_memory(8 * (2 * len(params) + _PARTIAL_SUMS) * n_params**2, "the Hessian")
    if not (isinstance(engine, NativeEngine) and _suits_tangents(program)):
        hessians = np.empty((len(params), n_params, n_params))
        for hessian, own in zip(hessians, params, strict=True):
            rows = _rows(engine, program, own, X, y, slice(None))
            np.add(rows, rows.T, out=hessian)
            hessian /= y.size
        return hessians
    upper = engine.run(JobKind.HESSIAN, program, params, X, y, hessian_choices)[0]
    hessians = upper + upper.swapaxes(1, 2)
    np.einsum("rpp->rp", hessians)[:] /= 2
    if len(left := _weight_params(program)):
        for hessian, own in zip(hessians, params, strict=True):
            rows = 2 / y.size * _rows(engine, program, own, X, y, left)
            rows[:, left] = (rows[:, left] + rows[:, left].T) / 2
            hessian[left], hessian[:, left] = rows, rows.T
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
    n_shifts = len(_shifts(program, sparsity_of(program).colours)[1])
    return bool(cycles < 2 * n_shifts * cost_of(program).cycles)


@weakly_cached
def _weight_params(program: Program) -> Indices:
    table = program.slots
    return np.unique(table.param[np.isin(table.slot, weight_slots(program.readouts)) & (table.param != ONE)])


def _rows(
    engine: Engine, program: Program, params: Array, X: Array, y: Array, chosen: Indices | slice
) -> Array:
    """Some rows of Σ (∇F·∇Fᵀ + r·∇²F) over the samples and readouts, for one parameter set."""
    # An engine with noise of its own puts that on the circuit as it was written, which has no shifts.
    is_exact = isinstance(engine, KernelEngine)
    by = _by_shifts if _has_shift_rule(program) and (is_exact or program.is_as_written) else _by_derivatives
    sparsity = sparsity_of(program) if is_exact else dense(len(params))
    colours = np.full(len(params), _NO_COLOUR)
    colours[chosen] = np.unique(sparsity.colours[chosen], return_inverse=True)[1]
    rows = np.zeros((len(colours[chosen]), len(params)))
    block = engine.batch_entries // (1 + (y.shape[1] + program.n_inputs) * len(program.slots.slot))
    for part in blocks(len(X), block) if len(params) else ():
        outputs, jacobian = (result[0] for result in engine.jacobian(program, params[None], X[part]))
        jacobian = jacobian.reshape(outputs.size, -1)
        rows += jacobian[:, chosen].T @ jacobian
        sums = by(engine, program, params, X[part], outputs - y[part], colours)
        np.add(rows, sums[colours[chosen]], out=rows, where=sparsity.meets[chosen])
    return rows


def _by_derivatives(
    engine: Engine, program: Program, params: Array, X: Array, residuals: Array, colours: Indices
) -> Array:
    """For each colour, the sum of its rows of Σ r·∇²F."""
    engine = _ForwardOnly(engine) if engine.on_device else engine
    tangents = colours == np.arange(colours.max() + 1)[:, None]
    points = np.hstack([np.tile(params, (len(tangents), 1)), tangents])
    cotangents = np.tile(residuals, (len(tangents), 1, 1))
    return engine.vjp(_along_params(program), points, X, cotangents)[0][:, : len(params)]


class _ForwardOnly(ForwardEngine):
    """The CUDA engine runs no derivatives of networks, but parameter shift needs only its outputs."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def expectations(self, program: Program, slots: Array) -> Estimate:
        values = self._engine.predict(_with_free_slots(program), slots, np.empty((1, 0)))[:, 0]
        return Estimate(values, np.zeros_like(values))


@weakly_cached
def _with_free_slots(program: Program) -> Program:
    """The signed readouts, with a parameter for each slot."""
    slots = range(program.slots.n_slots)
    table = SlotTable.from_terms([{(slot, ONE): 1.0} for slot in slots], 0)
    names = tuple(map(str, slots))
    return Program(program.qubits, program.moments, program.readouts, table, names, (), readout_axis=True)


def _by_shifts(
    engine: Engine, program: Program, params: Array, X: Array, residuals: Array, colours: Indices
) -> Array:
    """The same. Each term of a parameter adds half the difference of two shifted outputs to its slope."""
    table, shifted = program.slots, _with_shifts(program)
    start = np.append(params, np.zeros(shifted.n_params - len(params)))
    if program.absolute:
        residuals = residuals * np.sign(engine.predict(shifted, start[None], X)[0])
    shift_of, leaders = _shifts(program, colours)
    features = np.column_stack([table.features(X), np.ones(len(X))])
    cotangents = (features[:, table.feature[leaders]] * table.coefficient[leaders]).T[:, :, None] * residuals
    steps, slots = np.zeros((len(leaders), len(start))), table.slot[[*shift_of]]
    columns = len(params) + np.cumsum(table.has_params)[slots] - 1
    is_weight = np.isin(slots, weight_slots(program.readouts))
    steps[[*shift_of.values()], columns] = np.where(is_weight, 1, np.pi / 2)
    above, below = (
        engine.vjp(shifted, start + sign * steps, X, np.ascontiguousarray(cotangents))[0] for sign in (1, -1)
    )
    sums = np.zeros((colours.max() + 1, len(params)))
    np.add.at(sums, colours[table.param[leaders]], (above - below)[:, : len(params)] / 2)
    return sums


def _shifts(program: Program, colours: Indices) -> tuple[dict[int, int], Indices]:
    """The shift that serves each term of a coloured parameter, and the first term of each shift.

    Terms of different parameters share one if they have the same colour, feature and coefficient.
    """
    table = program.slots
    terms = np.flatnonzero(np.append(colours, _NO_COLOUR)[table.param] != _NO_COLOUR)
    params, features, coefficients = (
        c[terms].tolist() for c in (table.param, table.feature, table.coefficient)
    )
    repeats: Counter[tuple[int, int, float]] = Counter()
    numbers: dict[tuple[int, int, float, int], int] = {}
    shifts = []
    for key in zip(params, features, coefficients, strict=True):
        repeats[key] += 1
        shifts.append(numbers.setdefault((colours[key[0]], *key[1:], repeats[key]), len(numbers)))
    return dict(zip(terms.tolist(), shifts, strict=True)), terms[np.unique(shifts, return_index=True)[1]]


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
