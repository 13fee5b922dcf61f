"""One readout's outputs together with their Jacobian, which saves a gradient its second forward pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._support.validation import Array, finite_array
from ..engines import resolve
from .batch import Shape, Space
from .derivative import Apply, Derivative

_MAX_ENTRIES = 2**18  # a larger Jacobian would leave the cache


class Linearization(NamedTuple):
    """It stands where a `Derivative` does, and gives the outputs and each row's gradient (K, P)."""

    outputs: Derivative
    gradients: Derivative
    """With the rows as a batch axis."""

    @classmethod
    def of(cls, derivative: Any, params: Any, X: Any) -> Linearization | None:
        """None unless `derivative` is a network's plain outputs, and this is the quicker way."""
        if not isinstance(derivative, Derivative) or len(derivative.given) > 1 or params.ndim > 1:
            return None
        adapter, shape = derivative.adapter, (len(X), len(params))
        if adapter.model or len(adapter.net.program.readouts) > 1 or not 0 < np.prod(shape) <= _MAX_ENTRIES:
            return None
        return cls(derivative, Derivative(adapter, (*derivative.given, ("outputs",)), (("params", shape),)))

    @property
    def wanted(self) -> tuple[tuple[Space, Shape], ...]:
        return self.outputs.wanted + self.gradients.wanted

    def batched(self, size: int) -> Linearization:
        return Linearization(self.outputs.batched(size), self.gradients.batched(size))

    def push_forward(self, apply: Apply, arrays: Sequence[Any], changes: Sequence[Any]) -> list[Any]:
        by_row = self.gradients.push_forward(
            apply, self._by_row(*arrays), [*self._by_row(*changes)[:2], None]
        )
        return self.outputs.push_forward(apply, arrays, changes) + by_row

    def evaluate(self, params: Array, X: Array) -> list[Array]:
        if params.ndim > 1:
            return self.outputs.evaluate(params, X) + self.gradients.evaluate(*self._by_row(params, X))
        adapter, checked = self.outputs.adapter, finite_array("params", params)
        results = resolve(adapter.engine).jacobian(adapter.net.program, checked[None], finite_array("X", X))
        return [result.reshape(shape) for result, (_, shape) in zip(results, self.wanted, strict=True)]

    def _by_row(self, params: Any, X: Any) -> list[Any]:
        """The arrays for `gradients`, whose cotangent is 1. Changes may be None."""
        n_axes = len(self.gradients.wanted[0][1]) + len(self.outputs.adapter.net.output_shape)
        return [
            None if params is None else params[..., None, :],
            None if X is None else X[..., None, :],
            np.ones((1,) * n_axes, np.float32),
        ]
