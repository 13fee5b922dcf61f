"""The functions that the estimators train: outputs (K, m) from one flat vector and inputs (K, n).

For vectors (R, D) on an engine, `jacobians` gives the outputs (R, K, m) and their derivatives (R, K, m, D).
"""

from dataclasses import dataclass

import numpy as np

from .._support.validation import Array
from ..engines import Engine, resolve
from ..network import QNN

_BLOCK_ROWS = 4096  # whose angles are held at once


@dataclass(frozen=True)
class Scaled:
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


class Waves:
    """A line and one layer on unentangled qubits, in closed form, so that adding a qubit compiles nothing.

    The vector holds an offset, n slopes, then (ω, uy, uz) for each qubit: uz·cos(2ω·x) − uy·sin(2ω·x).
    """

    @staticmethod
    def split(vector: Array, n_inputs: int) -> tuple[Array, Array]:
        """The line (..., n + 1), and the waves (..., N, n + 2)."""
        waves = vector[..., n_inputs + 1 :]
        return vector[..., : n_inputs + 1], waves.reshape(*waves.shape[:-1], -1, n_inputs + 2)

    def predict(self, vector: Array, X: Array) -> Array:
        blocks = np.array_split(X, 1 + len(X) // _BLOCK_ROWS)
        return np.concatenate([self._evaluated(vector[None], block)[0][0] for block in blocks])

    def jacobians(self, vectors: Array, X: Array, engine: Engine) -> tuple[Array, Array]:
        (outputs, waves, cos, sin), first = self._evaluated(vectors, X), X.shape[1] + 1
        columns = np.empty_like(outputs, shape=(*vectors.shape, len(X)), order="C")
        columns[:, 0], columns[:, 1:first] = 1, X.T
        own = columns[:, first:].reshape(*waves.shape, len(X))
        slopes = -2 * (waves[..., -1:] * sin + waves[..., -2:-1] * cos)
        np.multiply(slopes[:, :, None], columns[:, None, 1:first], out=own[:, :, :-2])
        own[:, :, -2], own[:, :, -1] = -sin, cos
        return outputs, columns.mT[:, :, None]

    def _evaluated(self, vectors: Array, X: Array) -> tuple[Array, Array, Array, Array]:
        """The outputs, the waves, and the cosines and sines of their angles (R, N, K)."""
        line, waves = self.split(vectors, X.shape[1])
        angles = (2 * waves[..., :-2]) @ X.T
        cos, sin = np.cos(angles), np.sin(angles)
        straight = line[:, None, :1] + line[:, None, 1:] @ X.T
        return (straight + waves[..., -1:].mT @ cos - waves[..., -2:-1].mT @ sin).mT, waves, cos, sin
