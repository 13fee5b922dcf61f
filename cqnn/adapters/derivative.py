"""The one operation that a framework needs, with its rules.

Whatever a framework asks for is a `Derivative`, and each of its own derivatives, forward or in reverse, is a
sum of others.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._support.validation import Array
from . import Adapter
from .batch import Batch, Shape, Space

Vector = Mapping[Space, Any]
"""A point or a tangent in the parameters and the inputs, or a cotangent of the outputs, less its zeros."""


class Derivative(NamedTuple):
    """The gradient of ⟨cotangent, DᵏF(point)[tangents]⟩ in one more vector: the cotangent, or a tangent.

    It is called on the arrays of the `given` vectors, the point first. Parameters are (P,), inputs (K, n) and
    outputs (K[, m]), and all may have as many batch axes in front. Those broadcast, so a `wanted` result is
    summed over the ones that have length 1 in its shape.
    """

    adapter: Adapter
    given: tuple[tuple[Space, ...], ...]
    wanted: tuple[tuple[Space, Shape], ...]

    @classmethod
    def of_outputs(cls, adapter: Adapter, n_rows: int) -> Derivative:
        """The outputs themselves, for parameters and inputs."""
        return cls(adapter, (("params", "inputs"),), (("outputs", (n_rows, *adapter.net.output_shape)),))

    def batched(self, size: int) -> Derivative:
        """With one more batch axis, in front."""
        return self._replace(wanted=tuple((space, (size, *shape)) for space, shape in self.wanted))

    def push_forward(self, apply: Apply, arrays: Sequence[Any], changes: Sequence[Any]) -> list[Any]:
        """The results' changes, given those of the arrays or None."""
        vectors, total = self._vectors(arrays), None
        for index, change in enumerate(self._vectors(changes)):
            if change:
                term = self._call(apply, [*_others(vectors, index), change], self.wanted)
                total = term if total is None else [a + b for a, b in zip(total, term, strict=True)]
        return [None] * len(self.wanted) if total is None else [*total]

    def pull_back(
        self, apply: Apply, arrays: Sequence[Any], gradients: Sequence[Any], shapes: Sequence[Shape | None]
    ) -> list[Any]:
        """From the results' gradients or None, those of the arrays for which a shape is given."""
        vectors = self._vectors(arrays)
        results: list[Any] = []
        pairs = zip(self.wanted, gradients, strict=True)
        gradient = {space: array for (space, _), array in pairs if array is not None}
        for index, (spaces, wanted) in enumerate(zip(self.given, self._vectors(shapes), strict=True)):
            found = {}
            if wanted and gradient:
                parts = self._call(apply, [*_others(vectors, index), gradient], tuple(wanted.items()))
                found = dict(zip(wanted, parts, strict=True))
            results += map(found.get, spaces)
        return results

    def _vectors(self, arrays: Sequence[Any]) -> list[Vector]:
        left = iter(arrays)
        return [{s: array for s in spaces if (array := next(left)) is not None} for spaces in self.given]

    def _call(
        self, apply: Apply, vectors: list[Vector], wanted: tuple[tuple[Space, Shape], ...]
    ) -> Sequence[Any]:
        arrays = (array for vector in vectors for array in vector.values())
        return apply(Derivative(self.adapter, tuple(map(tuple, vectors)), wanted), *arrays)

    def evaluate(self, *arrays: Array) -> list[Array]:
        """The results, on NumPy arrays."""
        adapter, (params, X), cotangent = self.adapter, arrays[:2], None
        n_params, n_inputs = params.shape[-1], X.shape[-1]
        for vector in self._vectors(arrays)[1:]:
            if "outputs" in vector:
                cotangent = vector["outputs"]
            else:
                adapter = adapter.along("params" in vector, "inputs" in vector)
                params, X = _joined(params, vector.get("params")), _joined(X, vector.get("inputs"))
        if params.ndim > 1:
            results = Batch(adapter, params, X, cotangent, dict(self.wanted)).results()
        elif cotangent is None:
            return [adapter.predict(params, X)]
        else:
            results = dict(zip(("params", "inputs"), adapter.vjp(params, X, cotangent), strict=True))
        widths = {"params": n_params, "inputs": n_inputs, "outputs": None}
        return [results[space][..., : widths[space]] for space, _ in self.wanted]


Apply = Callable[..., Sequence[Any]]
"""A framework's operation, which takes a `Derivative` and its arrays."""


def _others(vectors: list[Vector], index: int) -> list[Vector]:
    """What stays when one vector changes. A derivative is linear in all but the point, which always stays."""
    return [vector for other, vector in enumerate(vectors) if other != index or not index]


def _joined(array: Array, tangent: Array | None) -> Array:
    if tangent is None:
        return array
    rows = np.broadcast_shapes(array.shape[:-1], tangent.shape[:-1])
    return np.concatenate(
        [np.broadcast_to(part, (*rows, part.shape[-1])) for part in (array, tangent)], axis=-1
    )
