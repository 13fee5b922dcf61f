"""Derivatives by parameter shift, for any engine that can only run forward."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._support.memo import weakly_cached
from .._support.memory import blocks
from .._support.validation import Array, finite_array
from ..program import Program
from .base import Engine, Estimate
from .stencil import Stencil
from .weighted import WeightedTerms

_BLOCK_ENTRIES = 2**20


@weakly_cached
def _weighted_terms(program: Program) -> WeightedTerms:
    """Engines keep what they prepared for as long as a program lives."""
    return WeightedTerms(program)


class SlotRows:
    """Rows of slot values, made when a slice asks for them: all at once, they would take K·S² numbers.

    Each row of `points` comes as it is, then with each `moving` slot in turn shifted up, then with each down.
    """

    def __init__(self, program: Program, points: Array, moving: ArrayLike = ()) -> None:
        self._is_angle, self.moving = _is_angle(program), np.flatnonzero(moving)
        self.points = _reduced(finite_array("the angles from params and X", points), self._is_angle)
        self.per_point = 1 + 2 * len(self.moving)
        self.shape = (len(points) * self.per_point, points.shape[1])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Array:
        point, shift = np.divmod(np.arange(*rows.indices(len(self))), self.per_point)
        slots: Array = self.points[point]
        if len(shifted := np.flatnonzero(shift)):
            down, index = np.divmod(shift[shifted] - 1, len(self.moving))
            slot = self.moving[index]
            steps = _steps(self._is_angle[slot]) * (1 - 2 * down)
            slots[shifted, slot] = _reduced(slots[shifted, slot] + steps, self._is_angle[slot])
        return slots

    def blocks(self) -> Iterator[slice]:
        """Slices of a few megabytes each, which cover the rows."""
        return blocks(len(self), _BLOCK_ENTRIES // max(1, self.shape[1]))


class ForwardEngine(Engine):
    """An engine that supplies `expectations`, from which it gets outputs and derivatives."""

    @abstractmethod
    def expectations(self, program: Program, slots: Array) -> Estimate:
        """For N ≥ 1 rows of slot values (N, S), each readout's signed expectation and its error (N, m).

        Angles have been reduced to [−π, π].
        """

    def measure(self, program: Program, rows: SlotRows) -> Estimate:
        """The `expectations` of all rows that one call of another method needs, a block at a time."""
        results = np.empty((2, len(rows), len(program.readouts)))
        for block in rows.blocks():
            results[:, block] = [
                np.reshape(part, (-1, results.shape[2])) for part in self.expectations(program, rows[block])
            ]
        return Estimate(*results)

    def estimate(self, program: Program, params: Array, X: Array) -> Estimate:
        stencil = _stencil(program, params, X)
        results, errors = self._run(program, stencil.points)
        values = _signs(program, results) * np.sum(stencil.weights * results[:, :, 0], axis=1)
        stderr = np.hypot.reduce(np.abs(stencil.weights * errors[:, :, 0]), axis=1)
        return Estimate(*(part.reshape(len(params), len(X), part.shape[1]) for part in (values, stderr)))

    def predict(self, program: Program, params: Array, X: Array) -> Array:
        return self.estimate(program, params, X).values

    def loss_and_grad(self, program: Program, params: Array, X: Array, y: Array) -> tuple[Array, Array]:
        values, jacobian = self.jacobian(program, params, X)
        residuals = values - y
        return np.mean(residuals**2, axis=(1, 2)), np.einsum("rkm,rkmp->rp", 2 * residuals / y.size, jacobian)

    def jacobian(self, program: Program, params: Array, X: Array) -> tuple[Array, Array]:
        values, d_params, _ = self._derivatives(program, params, X, of_params=True, of_inputs=False)
        return values, d_params

    def input_gradient(self, program: Program, params: Array, X: Array) -> Array:
        return self._derivatives(program, params, X, of_params=False, of_inputs=True)[2]

    def vjp(self, program: Program, params: Array, X: Array, cotangent: Array) -> tuple[Array, Array]:
        _, d_params, d_inputs = self._derivatives(program, params, X, of_params=True, of_inputs=True)
        return np.einsum("rkm,rkmp->rp", cotangent, d_params), np.einsum("rkm,rkmn->rkn", cotangent, d_inputs)

    def _derivatives(
        self, program: Program, params: Array, X: Array, *, of_params: bool, of_inputs: bool
    ) -> tuple[Array, Array, Array]:
        """Outputs, with their derivatives in the parameters and the inputs where those are asked for."""
        moving = (program.slots.has_params & of_params) | (program.slots.has_inputs & of_inputs)
        stencil, terms = _stencil(program, params, X), _weighted_terms(program)
        slopes = np.zeros((*stencil.weights.shape, program.slots.n_slots))
        if terms.apart is not None and moving[terms.slots].any():
            moving[terms.slots], points = False, stencil.points.copy()
            points[..., terms.slots] = 1
            results = self._run(terms.apart, points, moving).values
            slopes[..., terms.readouts, terms.slots] = results[:, :, 0, len(program.readouts) :]
            results = terms.summed(results, stencil.points)
        else:
            results = self._run(program, stencil.points, moving).values
        above, below = np.split(results[:, :, 1:], 2, axis=2)
        slopes[..., moving] = (above - below).swapaxes(2, 3) / 2
        signs = _signs(program, results)
        values = signs * np.sum(stencil.weights * results[:, :, 0], axis=1)
        d_slots = signs[..., None] * stencil.slot_derivatives(slopes)
        values, d_slots = (part.reshape(len(params), len(X), *part.shape[1:]) for part in (values, d_slots))
        return values, *program.slots_and_rates.chain_rule(params, X, d_slots)

    def _run(self, program: Program, points: Array, moving: ArrayLike = ()) -> Estimate:
        """Expectations (R·K, the stencil's points, shifts in the order of `SlotRows`, m)."""
        rows = SlotRows(program, points.reshape(len(points) * points.shape[1], points.shape[2]), moving)
        shape = (*points.shape[:2], rows.per_point, len(program.readouts))
        if 0 in shape:
            return Estimate(np.zeros(shape), np.zeros(shape))
        return Estimate(*(part.reshape(shape) for part in self.measure(program, rows)))


def _stencil(program: Program, params: Array, X: Array) -> Stencil:
    table = program.slots_and_rates
    slots = table.values(params, X).reshape(len(params) * len(X), table.n_slots)
    return Stencil(program, slots, _steps(_is_angle(program)))


def _signs(program: Program, results: Array) -> Array:
    """What makes the outputs (R·K, m) absolute, if they are to be."""
    unshifted = results[:, 0, 0]
    return np.sign(unshifted) if program.absolute else np.ones_like(unshifted)


def _steps(is_angle: NDArray[np.bool_]) -> Array:
    """F is a sinusoid in an angle and linear in a weight: its slope is half the difference over ± these."""
    return np.where(is_angle, np.pi / 2, 1.0)


def _is_angle(program: Program) -> NDArray[np.bool_]:
    angles = [gate.slot for gate in program.rotations]
    return np.isin(np.arange(program.slots.n_slots), angles)


def _reduced(slots: Array, is_angle: NDArray[np.bool_]) -> Array:
    """Angles in [−π, π], exactly: `% (2π)` would be off by 1e-7 at 1e9. Only a global phase changes."""
    large = is_angle & (np.abs(slots) > np.pi)
    slots = slots.copy()
    slots[large] = np.arctan2(np.sin(slots[large]), np.cos(slots[large]))
    return slots
