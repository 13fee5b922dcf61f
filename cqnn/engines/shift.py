"""Derivatives by parameter shift, for any engine that can only run forward."""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..program import Program, Rotation
from ..validation import Array, finite_array
from .base import Engine, Estimate
from .plan import Table


class ForwardEngine(Engine):
    """An engine that supplies `expectations`. Each call of another method makes one call of that one."""

    @abstractmethod
    def expectations(self, program: Program, slots: Array) -> Estimate:
        """For N ≥ 1 rows of slot values (N, S), each readout's signed expectation and its error (N, m).

        Angles have been reduced to [−π, π].
        """

    def estimate(self, program: Program, params: Array, X: Array) -> Estimate:
        values, stderr = self._run(program, program.slots.values(params, X))
        return Estimate(np.abs(values) if program.absolute else values, stderr)

    def predict(self, program: Program, params: Array, X: Array) -> Array:
        return self.estimate(program, params, X).values

    def loss_and_grad(self, program: Program, params: Array, X: Array, y: Array) -> tuple[Array, Array]:
        values, jacobian = self.jacobian(program, params, X)
        residuals = values - y
        return np.mean(residuals**2, axis=(1, 2)), np.einsum("rkm,rkmp->rp", 2 * residuals / y.size, jacobian)

    def jacobian(self, program: Program, params: Array, X: Array) -> tuple[Array, Array]:
        values, d_params, _ = self._derivatives(program, params, X, program.slots.has_params)
        return values, d_params

    def input_gradient(self, program: Program, params: Array, X: Array) -> Array:
        return self._derivatives(program, params, X, program.slots.has_inputs)[2]

    def vjp(self, program: Program, params: Array, X: Array, cotangent: Array) -> tuple[Array, Array]:
        moving = program.slots.has_params | program.slots.has_inputs
        _, d_params, d_inputs = self._derivatives(program, params, X, moving)
        return np.einsum("rkm,rkmp->rp", cotangent, d_params), np.einsum("rkm,rkmn->rkn", cotangent, d_inputs)

    def _derivatives(
        self, program: Program, params: Array, X: Array, moving: NDArray[np.bool_]
    ) -> tuple[Array, Array, Array]:
        """Outputs, with their derivatives in the parameters and the inputs through the `moving` slots."""
        table, index = program.slots, np.flatnonzero(moving)
        # F is a sinusoid in an angle and linear in a weight, so half of either difference is the derivative.
        steps = np.zeros((len(index), table.n_slots))
        steps[np.arange(len(index)), index] = np.where(_is_angle(program)[index], np.pi / 2, 1.0)
        shifts = np.concatenate([np.zeros((1, table.n_slots)), steps, -steps])
        results = self._run(program, _reduced(program, table.values(params, X))[:, :, None] + shifts).values
        values, above, below = results[:, :, 0], *np.split(results[:, :, 1:], 2, axis=2)
        d_slots = np.zeros((*values.shape, table.n_slots))
        d_slots[..., index] = (above - below).swapaxes(2, 3) / 2
        if program.absolute:
            d_slots *= np.sign(values)[..., None]
            values = np.abs(values)
        terms = Table.of(table.terms, program.n_params, table.n_features)
        d_params, d_features = _native.chain_rule(terms, params, table.features(X), d_slots)
        return values, d_params, table.input_derivatives(X, d_features)

    def _run(self, program: Program, slots: Array) -> Estimate:
        shape = (*slots.shape[:-1], len(program.readouts))
        if 0 in shape:
            return Estimate(np.zeros(shape), np.zeros(shape))
        rows = _reduced(program, slots).reshape(np.prod(shape[:-1]), slots.shape[-1])
        return Estimate(*(np.reshape(part, shape) for part in self.expectations(program, rows)))


def _is_angle(program: Program) -> NDArray[np.bool_]:
    angles = [gate.slot for gate in program.gates if isinstance(gate, Rotation)]
    return np.isin(np.arange(program.slots.n_slots), angles)


def _reduced(program: Program, slots: Array) -> Array:
    """Angles in [−π, π], exactly: `% (2π)` would be off by 1e-7 at 1e9. Only a global phase changes."""
    slots = finite_array("the angles from params and X", slots)
    large = _is_angle(program) & (np.abs(slots) > np.pi)
    slots = slots.copy()
    slots[large] = np.arctan2(np.sin(slots[large]), np.cos(slots[large]))
    return slots
