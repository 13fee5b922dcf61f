"""A small circuit's outputs and their derivatives, in NumPy alone and for many points at once."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import cirq
import numpy as np
import sympy

x = sympy.Symbol("x")
_AXES = {cirq.Rx: cirq.X, cirq.Ry: cirq.Y, cirq.Rz: cirq.Z}
_STEP, _OFFSETS, _WEIGHTS = 0.01, np.array([-3, -2, -1, 1, 2, 3]), np.array([-1, 9, -45, 45, -9, 1]) / 60


def slopes(function):
    """The derivatives in each entry of a point, on a new last axis. Their error is of order step**6."""

    def differentiated(points):
        shifts = _STEP * _OFFSETS[:, None, None] * np.eye(points.shape[-1])
        values = function(points + np.expand_dims(shifts, tuple(range(2, points.ndim + 1))))
        return np.moveaxis(np.tensordot(_WEIGHTS / _STEP, values, 1), 0, -1)

    return differentiated


@dataclass(frozen=True)
class Reference:
    """A point is the parameters and then x. Gates are rx, ry, rz, or anything without symbols."""

    circuit: cirq.Circuit
    symbols: tuple
    readouts: tuple
    """Each is a list of pairs: a weight, and a Pauli sum."""
    absolute: bool = False
    with_slope: bool = False

    def with_noise(self, channel):
        return replace(self, circuit=self.circuit.with_noise(channel))

    def bound(self, value):
        """With this value for its last parameter."""
        resolved = partial(cirq.resolve_parameters, param_resolver={self.symbols[-1]: value})
        readouts = [[(resolved(weight), paulis) for weight, paulis in readout] for readout in self.readouts]
        return replace(self, circuit=resolved(self.circuit), symbols=self.symbols[:-1], readouts=readouts)

    def outputs(self, points):
        """(..., m)"""
        values = self.expectations(points)
        if not self.with_slope:
            return values
        shifts = _STEP * np.outer(_OFFSETS, np.eye(points.shape[-1])[-1])
        slope = _WEIGHTS / _STEP @ self.expectations(points[..., None, :] + shifts)
        return np.concatenate([values, slope], axis=-1)

    def expectations(self, points):
        density = self.density(points)
        columns = [
            sum(
                self._value(weight, points) * np.einsum("...ij,ji", density, paulis.matrix(self.qubits)).real
                for weight, paulis in readout
            )
            for readout in self.readouts
        ]
        return (np.abs if self.absolute else np.asarray)(np.stack(columns, axis=-1))

    def density(self, points):
        size = 2 ** len(self.qubits)
        flat = np.eye(1, size**2) + np.zeros((np.size(points[..., 0]), 1), complex)
        for angle, matrices in self._steps:
            if angle is None:
                flat = flat @ sum(np.kron(kraus, kraus.conj()) for kraus in matrices).T
            else:
                turn, one = self._value(angle, points).reshape(-1, 1), np.eye(size)
                flipped = flat @ np.kron(matrices, matrices.conj()).T
                turned = flat @ (1j * np.kron(one, matrices.conj()) - 1j * np.kron(matrices, one)).T
                flat = (flat + flipped + np.cos(turn) * (flat - flipped) + np.sin(turn) * turned) / 2
        return flat.reshape(*points.shape[:-1], size, size)

    def unitary(self, points):
        product = one = np.eye(2 ** len(self.qubits))
        for angle, matrices in self._steps:
            half = 0 if angle is None else self._value(angle, points)[..., None, None] / 2
            product = (
                matrices[0] if angle is None else np.cos(half) * one - 1j * np.sin(half) * matrices
            ) @ product
        return product

    def states(self, points):
        return self.unitary(points)[..., 0]

    @cached_property
    def qubits(self):
        return sorted(self.circuit.all_qubits())

    @cached_property
    def _steps(self):
        """A rotation's angle and axis, or None and Kraus operators."""

        def widened(matrix, qubits):
            size, places = 2 ** len(self.qubits), [*map(self.qubits.index, qubits)]
            one = np.eye(size, dtype=complex).reshape((2,) * len(self.qubits) + (size,))
            return cirq.targeted_left_multiply(matrix.reshape((2, 2) * len(qubits)), one, places).reshape(
                size, size
            )

        return [
            (op.gate._rads, widened(cirq.unitary(_AXES[type(op.gate)]), op.qubits))
            if cirq.is_parameterized(op)
            else (None, [widened(kraus, op.qubits) for kraus in cirq.kraus(op)])
            for op in self.circuit.all_operations()
        ]

    def _value(self, formula, points):
        return _function((*self.symbols, x), formula)(*np.moveaxis(points, -1, 0)) + np.zeros(
            points.shape[:-1]
        )


_function = cache(sympy.lambdify)
