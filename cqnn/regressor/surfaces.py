"""The functions that the regressor trains: outputs (K, m) from one flat vector and inputs (K, n)."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ..engines import resolve
from ..network import QNN
from ..validation import Array

_BLOCK = 4096  # rows whose angles are held at once


class Surface(Protocol):
    def predict(self, vector: Array, X: Array) -> Array:
        """The outputs (K, m)."""

    def jacobian(self, vector: Array, X: Array) -> tuple[Array, Array]:
        """The outputs (K, m) and their derivatives in the vector (K, m, D)."""


@dataclass(frozen=True)
class Scaled:
    """offset + scale·F. The vector holds the network's parameters, then m offsets, then m scales."""

    net: QNN

    def split(self, vector: Array) -> tuple[Array, Array, Array]:
        offset, scale = vector[self.net.n_params :].reshape(2, -1)
        return vector[: self.net.n_params], offset, scale

    def predict(self, vector: Array, X: Array) -> Array:
        params, offset, scale = self.split(vector)
        outputs: Array = offset + scale * resolve("native").predict(self.net.program, params[None], X)[0]
        return outputs

    def jacobian(self, vector: Array, X: Array) -> tuple[Array, Array]:
        params, offset, scale = self.split(vector)
        (outputs,), (slopes,) = resolve("native").jacobian(self.net.program, params[None], X)
        own, size = np.eye(len(scale)), len(params)
        jacobian = np.empty((*outputs.shape, len(vector)))
        np.multiply(slopes, scale[:, None], out=jacobian[..., :size])
        jacobian[..., size : -len(scale)] = own
        jacobian[..., -len(scale) :] = own * outputs[..., None]
        return offset + scale * outputs, jacobian


class Waves:
    """One layer on unentangled qubits, in closed form, so that adding a qubit compiles nothing.

    The vector holds an offset, then (ω, uy, uz) for each qubit, which gives uz·cos(2ω·x) − uy·sin(2ω·x).
    """

    def predict(self, vector: Array, X: Array) -> Array:
        if len(X) > _BLOCK:
            return np.vstack(
                [self.predict(vector, X[row : row + _BLOCK]) for row in range(0, len(X), _BLOCK)]
            )
        waves = vector[1:].reshape(-1, X.shape[1] + 2)
        angles = X @ (2 * waves[:, :-2].T)
        outputs: Array = vector[0] + np.cos(angles) @ waves[:, -1:] - np.sin(angles) @ waves[:, -2:-1]
        return outputs

    def jacobian(self, vector: Array, X: Array) -> tuple[Array, Array]:
        waves = vector[1:].reshape(-1, X.shape[1] + 2)
        uy, uz = waves[:, -2:-1], waves[:, -1:]
        angles = (2 * waves[:, :-2]) @ X.T
        cos, sin = np.cos(angles), np.sin(angles)
        columns = np.ones((len(vector), len(X)))
        own = columns[1:].reshape(*waves.shape, len(X))
        np.multiply((-2 * (uz * sin + uy * cos))[:, None], X.T.copy(), out=own[:, :-2])
        own[:, -2], own[:, -1] = -sin, cos
        return (vector[0] + uz.T @ cos - uy.T @ sin).T, columns.T[:, None]

    @staticmethod
    def network(size: int, n_inputs: int) -> tuple[QNN, NDArray[np.intp]]:
        """The network for a vector of this size, and each entry's place in that network's `Scaled` vector."""
        count = size // (n_inputs + 2)
        net = QNN(1, max(count, 1), n_inputs, "none", readout="general_sum")
        omega = np.flatnonzero(net.groups["omega"]).reshape(-1, n_inputs)
        weights = np.flatnonzero(net.groups["readout"]).reshape(-1, 4)[:, 2:]
        return net, np.append(net.n_params, np.hstack([omega, weights])[:count])
