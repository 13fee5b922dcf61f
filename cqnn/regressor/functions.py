"""The functions that the regressor trains: outputs (K, m) from one flat vector and inputs (K, n)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._support.validation import Array
from ..engines import Engine, resolve
from ..network import QNN

_BLOCK_ROWS = 4096  # whose angles are held at once


class RegressionFunction(ABC):
    @abstractmethod
    def predict(self, vector: Array, X: Array) -> Array:
        """The outputs (K, m), on the host."""

    @abstractmethod
    def jacobians(self, vectors: Array, X: Array, engine: Engine) -> tuple[Array, Array]:
        """For vectors (R, D) on an engine, the outputs (R, K, m) and their derivatives (R, K, m, D)."""

    def jacobian(self, vector: Array, X: Array) -> tuple[Array, Array]:
        (outputs,), (jacobian,) = self.jacobians(vector[None], X, resolve("native"))
        return outputs, jacobian


@dataclass(frozen=True)
class Scaled(RegressionFunction):
    """offset + scale·F. The vector holds the network's parameters, then m offsets, then m scales."""

    net: QNN

    def split(self, vector: Array) -> tuple[Array, Array, Array]:
        size, m = self.net.n_params, len(self.net.program.readouts)
        return vector[..., :size], vector[..., size:-m], vector[..., -m:]

    def predict(self, vector: Array, X: Array) -> Array:
        params, offset, scale = self.split(vector)
        return offset + scale * resolve("native").predict(self.net.program, params[None].copy(), X)[0, :]

    def jacobians(self, vectors: Array, X: Array, engine: Engine) -> tuple[Array, Array]:
        params, offset, scale = self.split(vectors[:, None])
        outputs, slopes = engine.jacobian(self.net.program, params[:, 0].copy(), X)
        jacobian = np.empty_like(slopes, shape=(*outputs.shape, vectors.shape[1]))
        (of_params, of_offset, of_scale), own = self.split(jacobian), engine.resident(np.eye(scale.shape[-1]))
        np.multiply(slopes, scale[..., None], out=of_params)
        of_offset[...], of_scale[...] = own, own * outputs[..., None]
        return offset + scale * outputs, jacobian


class Waves(RegressionFunction):
    """One layer on unentangled qubits, in closed form, so that adding a qubit compiles nothing.

    The vector holds an offset, then (ω, uy, uz) for each qubit, which gives uz·cos(2ω·x) − uy·sin(2ω·x).
    """

    def predict(self, vector: Array, X: Array) -> Array:
        blocks = np.array_split(X, 1 + len(X) // _BLOCK_ROWS)
        return np.concatenate([self._evaluated(vector[None], block)[0][0] for block in blocks])

    def jacobians(self, vectors: Array, X: Array, engine: Engine) -> tuple[Array, Array]:
        outputs, waves, cos, sin = self._evaluated(vectors, X)
        columns = np.empty_like(outputs, shape=(*vectors.shape, len(X)), order="C")
        own = columns[:, 1:].reshape(*waves.shape, len(X))
        slopes = -2 * (waves[..., -1:] * sin + waves[..., -2:-1] * cos)
        np.multiply(slopes[:, :, None], X.T.copy(), out=own[:, :, :-2])
        columns[:, 0], own[:, :, -2], own[:, :, -1] = 1, -sin, cos
        return outputs, columns.mT[:, :, None]

    @staticmethod
    def _evaluated(vectors: Array, X: Array) -> tuple[Array, Array, Array, Array]:
        """The outputs, the N waves (R, N, n + 2), and the cosines and sines of their angles (R, N, K)."""
        waves = vectors[:, 1:].reshape(len(vectors), -1, X.shape[1] + 2)
        angles = (2 * waves[..., :-2]) @ X.T
        cos, sin = np.cos(angles), np.sin(angles)
        outputs = vectors[:, None, :1] + waves[..., -1:].mT @ cos - waves[..., -2:-1].mT @ sin
        return outputs.mT, waves, cos, sin

    @staticmethod
    def network(size: int, n_inputs: int) -> tuple[QNN, NDArray[np.intp]]:
        """The network for a vector of this size, and each entry's place in that network's `Scaled` vector."""
        count = size // (n_inputs + 2)
        net = QNN(1, max(count, 1), n_inputs, "none", readout="general_sum")
        omega = np.flatnonzero(net.groups["omega"]).reshape(-1, n_inputs)
        weights = np.flatnonzero(net.groups["readout"]).reshape(-1, 4)[:, 2:]
        return net, np.append(net.n_params, np.hstack([omega, weights])[:count])
