"""Derivatives by parameter shift, for any engine that can only run forward."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._support.validation import Array, finite_array
from ..program import Program
from .base import Engine, Estimate

_BLOCK_ENTRIES = 2**20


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
            # F is a sinusoid in an angle and linear in a weight: half of either difference is the derivative.
            steps = np.where(self._is_angle[slot], np.pi / 2, 1.0) * (1 - 2 * down)
            slots[shifted, slot] = _reduced(slots[shifted, slot] + steps, self._is_angle[slot])
        return slots

    def blocks(self) -> Iterator[slice]:
        """Slices of a few megabytes each, which cover the rows."""
        size = max(1, _BLOCK_ENTRIES // max(1, self.shape[1]))
        return (slice(start, start + size) for start in range(0, len(self), size))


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
        values, stderr = (part[:, :, 0] for part in self._run(program, params, X))
        return Estimate(np.abs(values) if program.absolute else values, stderr)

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
        table, results = program.slots, self._run(program, params, X, moving).values
        values, above, below = results[:, :, 0], *np.split(results[:, :, 1:], 2, axis=2)
        d_slots = np.zeros((*values.shape, table.n_slots))
        d_slots[..., moving] = (above - below).swapaxes(2, 3) / 2
        if program.absolute:
            d_slots *= np.sign(values)[..., None]
            values = np.abs(values)
        return values, *table.chain_rule(params, X, d_slots)

    def _run(self, program: Program, params: Array, X: Array, moving: ArrayLike = ()) -> Estimate:
        """Expectations (R, K, shifts, m), in the order of `SlotRows`."""
        points = program.slots.values(params, X).reshape(len(params) * len(X), program.slots.n_slots)
        rows = SlotRows(program, points, moving)
        shape = (len(params), len(X), rows.per_point, len(program.readouts))
        if 0 in shape:
            return Estimate(np.zeros(shape), np.zeros(shape))
        return Estimate(*(part.reshape(shape) for part in self.measure(program, rows)))


def _is_angle(program: Program) -> NDArray[np.bool_]:
    angles = [gate.slot for gate in program.rotations]
    return np.isin(np.arange(program.slots.n_slots), angles)


def _reduced(slots: Array, is_angle: NDArray[np.bool_]) -> Array:
    """Angles in [−π, π], exactly: `% (2π)` would be off by 1e-7 at 1e9. Only a global phase changes."""
    large = is_angle & (np.abs(slots) > np.pi)
    slots = slots.copy()
    slots[large] = np.arctan2(np.sin(slots[large]), np.cos(slots[large]))
    return slots
