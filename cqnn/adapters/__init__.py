"""What the PyTorch and JAX adapters share: a network, or a model in its own units, on NumPy arrays."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Literal

import numpy as np

from .._support.validation import Array, finite_array, parameter_sets
from ..engines import EngineLike, resolve
from ..model import Model, ModelLike, as_model, as_network
from ..network import QNN
from ..program.taylor import along_tangents

Space = Literal["params", "inputs", "outputs"]
Shape = tuple[int, ...]


class Adapter:
    """An engine's calls, with a model's affine maps around them if the source has any."""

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

    def predict(self, params: Array, X: Array, before_vjp: bool) -> Array:
        """Outputs (R, K, m)."""
        engine = resolve(self.engine)
        run = engine.predict_before_vjp if before_vjp else engine.predict
        outputs = run(self.net.program, *self._checked(params, X))
        return outputs if self.model is None else self.model.unscaled_outputs(outputs)

    def vjp(self, params: Array, X: Array, cotangent: Array, in_inputs: bool) -> dict[Space, Array]:
        """The gradients in the parameters (R, n_params), and if asked for, in the inputs (R, K, n_inputs)."""
        engine, program, (sets, rows) = resolve(self.engine), self.net.program, self._checked(params, X)
        weights = finite_array(
            "cotangent", cotangent if self.model is None else cotangent * self.model.output_scale
        )
        weights = weights.reshape(len(sets), len(rows), len(program.readouts))
        if not in_inputs:
            return {"params": engine.param_vjp(program, sets, rows, weights)}
        d_params, d_inputs = engine.vjp(program, sets, rows, weights)
        return {
            "params": d_params,
            "inputs": d_inputs if self.model is None else self.model.unscaled_slopes(d_inputs),
        }

    def jacobian(self, params: Array, X: Array, space: Space) -> Array:
        """The outputs' derivatives (R, K, m, ·) in the parameters or the inputs."""
        engine, job = resolve(self.engine), (self.net.program, *self._checked(params, X))
        slopes = engine.jacobian(*job)[1] if space == "params" else engine.input_gradient(*job)
        if self.model is None:
            return slopes
        slopes = slopes * np.reshape(self.model.output_scale, (-1, 1))
        return slopes if space == "params" else self.model.unscaled_slopes(slopes)

    def _checked(self, params: Array, X: Array) -> tuple[Array, Array]:
        sets = parameter_sets(params, self.net.n_params)
        rows = self.net.inputs.rows(X if self.model is None else self.model.scaled_inputs(X))
        return sets[None] if sets.ndim == 1 else sets, rows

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
