"""What the PyTorch and JAX adapters share: a network, or a model in its own units, on NumPy arrays."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from .._support.validation import Array
from ..engines import EngineLike, resolve
from ..model import Model, ModelLike, as_model, as_network
from ..network import QNN
from ..program.taylor import along_tangents


class Adapter:
    """`QNN`'s methods of the same names, with a model's affine maps around them if the source has any."""

    def __init__(self, source: ModelLike, engine: EngineLike) -> None:
        resolve(engine)
        self.engine = engine
        self.model = None if isinstance(source, QNN) else as_model(source)
        self.net = as_network(source)
        self._tangents: dict[tuple[bool, bool], Adapter] = {}

    def sample_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The axes of X that count samples. With one input, a flat array of K values is K samples."""
        if self.net.n_inputs == 1 and len(shape) < 2:
            return shape
        if shape[-1:] != (self.net.n_inputs,):
            raise ValueError(f"X must have shape (..., {self.net.n_inputs}); got {shape}")
        return shape[:-1]

    def check_precision(self, dtype: Any, epsilon: float) -> None:
        """Refuse inputs of a type whose rounding, at the model's offsets, would cost half its digits."""
        if epsilon > 1e-15 and self._reach * epsilon / 2 > epsilon**0.5:
            raise TypeError(
                f"X must have double precision for this model, whose inputs lie far from 0; got {dtype}, "
                f"whose rounding would turn its gates by {self._reach * epsilon / 2:.1g} radians. Use "
                "float64 (in JAX, jax_enable_x64), or the model's network on its scaled_inputs(X)"
            )

    @cached_property
    def _reach(self) -> float:
        """The most that an angle, or a scaled input, changes between 0 and the model's input offsets."""
        if self.model is None:
            return 0.0
        slopes = self.net.program.slots.affine(self.model.params)[1][:, : self.net.n_inputs]
        distances = np.abs(self.model.input_offset / self.model.input_scale)
        return float(np.max(distances * np.abs(slopes).max(axis=0, initial=1), initial=0))

    def predict(self, params: Array, X: Array) -> Array:
        if self.model is None:
            return self.net.predict(params, X, self.engine)
        return self.model.unscaled_outputs(self.net.predict(params, self.model.scaled_inputs(X), self.engine))

    def vjp(self, params: Array, X: Array, cotangent: Array) -> tuple[Array, Array]:
        if self.model is None:
            return self.net.vjp(params, X, cotangent, self.engine)
        scaled = self.model.scaled_inputs(X), cotangent * self.model.output_scale
        d_params, d_inputs = self.net.vjp(params, *scaled, self.engine)
        return d_params, self.model.unscaled_slopes(d_inputs)

    def vjp_by_row(self, params: Array, X: Array, cotangent: Array) -> Array:
        """`vjp`'s gradients in the parameters (R, K, n_params), not yet summed over the rows."""
        if self.model is not None:
            X, cotangent = self.model.scaled_inputs(X), cotangent * self.model.output_scale
        terms: Array = self.net.jacobian(params, X, self.engine) * cotangent[..., None]
        return terms.sum(2) if self.net.output_shape else terms

    def along(self, params: bool, inputs: bool) -> Adapter:
        """The adapter for the outputs' derivative along a tangent, which follows the other columns."""
        if (params, inputs) not in self._tangents:
            net = QNN.from_program(along_tangents(self.net.program, params=params, inputs=inputs))
            source: QNN | Model = net
            if (model := self.model) is not None:
                n_more = net.n_inputs - self.net.n_inputs
                source = Model(
                    net,
                    np.zeros(net.n_params),
                    input_offset=np.pad(model.input_offset, (0, n_more)),
                    input_scale=np.append(model.input_scale, model.input_scale[:n_more]),
                    output_scale=model.output_scale,
                )
            self._tangents[params, inputs] = Adapter(source, self.engine)
        return self._tangents[params, inputs]
