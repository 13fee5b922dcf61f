"""What the PyTorch and JAX adapters share: a network, or a model in its own units, on NumPy arrays."""

from functools import cached_property
from typing import Any

import numpy as np

from ._support.validation import Array
from .engines import EngineLike, resolve
from .model import Model, ModelLike, as_model, as_network
from .network import QNN

NO_SECOND_DERIVATIVE = "cqnn gives first derivatives only; its gradient cannot be differentiated again"


class Adapter:
    """`QNN`'s methods of the same names, with a model's affine maps around them if the source has any."""

    def __init__(self, source: ModelLike, engine: EngineLike) -> None:
        resolve(engine)
        self.engine = engine
        self.model = None if isinstance(source, QNN) else as_model(source)
        self.net = as_network(source)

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

    def vjp_by_row(self, params: Array, X: Array, cotangent: Array) -> tuple[Array, Array]:
        """`vjp` for one set of parameters, with their gradient (K, n_params) not yet summed over the rows."""
        model = self.model or Model(self.net, params)
        jacobian = self.net.jacobian(params, model.scaled_inputs(X), self.engine)
        terms = jacobian * np.expand_dims(cotangent * model.output_scale, -1)
        return terms.sum(1) if self.net.output_shape else terms, self.vjp(params, X, cotangent)[1]
