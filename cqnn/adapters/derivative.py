"""The one operation that a framework needs, with its rules.

Whatever a framework asks for is a `Derivative`, and each of its own derivatives, forward or in reverse, is a
sum of others.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import accumulate, chain, compress, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from .._support.validation import Array
from . import Adapter, Shape, Space
from .batch import Batch
from .jacobians import contracted, varying_vector

Vector = tuple[Space, ...]
"""The parts that are not zero of a point or a tangent in the parameters and the inputs, or of a cotangent."""


class Derivative(NamedTuple):
    """The gradient of ⟨cotangent, DᵏF(point)[tangents]⟩ in one more vector: the cotangent, or a tangent.

    It is called on the arrays of the `given` vectors, the point first. Parameters are (P,), inputs (K, n) and
    outputs (K[, m]), and all may have as many batch axes in front. Those broadcast, so a `wanted` result is
    summed over the ones that have length 1 in its shape.
    """

    adapter: Adapter
    given: tuple[Vector, ...]
    wanted: Vector
    shapes: tuple[Shape, ...]
    before_vjp: bool = False
    """Whether the results will probably be pulled back, which can then reuse their forward pass."""

    @classmethod
    def of_outputs(cls, adapter: Adapter, n_rows: int) -> Derivative:
        """The outputs themselves, for parameters and inputs."""
        return cls(adapter, (("params", "inputs"),), ("outputs",), ((n_rows, *adapter.net.output_shape),))

    def batched(self, size: int) -> Derivative:
        """With one more batch axis, in front."""
        return self._replace(shapes=tuple((size, *shape) for shape in self.shapes))

    def push_forward(self, apply: Apply, arrays: Sequence[Any], changes: Sequence[Any]) -> list[Any]:
        """The results' changes, given those of the arrays or None."""
        total, known = None, (*arrays, *changes)
        for given, pick in _pushed(self.given, _present(changes)):
            term = apply(Derivative(self.adapter, given, self.wanted, self.shapes), *pick(known))
            total = term if total is None else [a + b for a, b in zip(total, term, strict=True)]
        return [None] * len(self.wanted) if total is None else [*total]

    def pull_back(
        self, apply: Apply, arrays: Sequence[Any], gradients: Sequence[Any], needed: tuple[bool, ...]
    ) -> list[Any]:
        """From the results' gradients or None, those of the arrays that are `needed`."""
        results: list[Any] = [None] * len(arrays)
        known = *arrays, *gradients
        for given, pick, wanted, places in _pulled(self.given, self.wanted, _present(gradients), needed):
            shapes = tuple([arrays[place].shape for place in places])
            for index, result in enumerate(
                apply(Derivative(self.adapter, given, wanted, shapes), *pick(known))
            ):
                results[places[index]] = result
        return results

    def evaluate(self, *arrays: Array) -> list[Array]:
        """The results, on NumPy arrays."""
        if arrays[0].ndim > 1:
            return self._evaluate_batch(arrays)
        adapter, params, X, cotangent = _one_network(self.adapter, self.given, arrays)
        if cotangent is None:
            return [adapter.predict(params, X, self.before_vjp).reshape(self.shapes[0])]
        results = adapter.vjp(params, X, cotangent, "inputs" in self.wanted)
        return [results[space][0, ..., : self.shapes[index][-1]] for index, space in enumerate(self.wanted)]

    def _evaluate_batch(self, arrays: Sequence[Array]) -> list[Array]:
        wanted, left = dict(zip(self.wanted, self.shapes, strict=True)), iter(arrays)
        vectors = [{space: next(left) for space in vector} for vector in self.given]
        if (index := varying_vector(self.adapter, vectors, self.shapes)) is not None:
            varying = vectors.pop(index)
            others = [array for vector in vectors for array in vector.values()]
            return contracted(
                *_one_network(self.adapter, [*map(tuple, vectors)], others)[:3], varying, wanted
            )
        results = Batch(*_one_network(self.adapter, self.given, arrays), wanted, self.before_vjp).results()
        return [
            results[space][..., : None if space == "outputs" else shape[-1]]
            for space, shape in wanted.items()
        ]


Apply = Callable[..., Sequence[Any]]
"""A framework's operation, which takes a `Derivative` and its arrays."""


_Call = tuple[tuple[Vector, ...], Callable[[Sequence[Any]], Sequence[Any]]]
"""Another derivative's vectors, and what picks its arrays from this one's and those that a rule is given."""


@cache
def _pushed(given: tuple[Vector, ...], changing: tuple[bool, ...]) -> list[_Call]:
    return [
        _call(given, index, spaces, [len(changing) + place for place in places])
        for index, spaces, places in _chosen(given, changing)
    ]


@cache
def _pulled(
    given: tuple[Vector, ...], wanted: Vector, present: tuple[bool, ...], needed: tuple[bool, ...]
) -> list[tuple[*_Call, Vector, list[int]]]:
    """Each call also has the parts of the vector whose gradient it gives, and their places."""
    return [
        (*_call(given, index, gradient, [len(needed) + place for place in gradients]), spaces, places)
        for _, gradient, gradients in _chosen((wanted,), present)
        for index, spaces, places in _chosen(given, needed)
    ]


def _chosen(vectors: tuple[Vector, ...], flags: tuple[bool, ...]) -> Iterator[tuple[int, Vector, list[int]]]:
    """Each vector's index, its flagged parts and their arrays' places, unless it has none."""
    for index, (vector, places) in enumerate(zip(vectors, _places(vectors), strict=True)):
        if any(own := [flags[place] for place in places]):
            yield index, tuple(compress(vector, own)), [*compress(places, own)]


def _call(given: tuple[Vector, ...], index: int, new: Vector, new_places: list[int]) -> _Call:
    """With a new vector for the one at `index`. The point stays, since a derivative is not linear in it."""
    staying = [other != index or not index for other in range(len(given))]
    places = chain(*compress(_places(given), staying), new_places)
    return (*compress(given, staying), new), itemgetter(*places)


def _places(vectors: tuple[Vector, ...]) -> list[range]:
    return [range(*ends) for ends in pairwise(accumulate(map(len, vectors), initial=0))]


def _present(arrays: Sequence[Any]) -> tuple[bool, ...]:
    return tuple([array is not None for array in arrays])


def _one_network(
    adapter: Adapter, given: Sequence[Vector], arrays: Sequence[Array]
) -> tuple[Adapter, Array, Array, Array | None]:
    """The network that takes the tangents as further parameters and inputs, those two, and any cotangent."""
    params, X, cotangent, left = arrays[0], arrays[1], None, iter(arrays[2:])
    for vector in given[1:]:
        if "outputs" in vector:
            cotangent = next(left)
        else:
            adapter = adapter.along("params" in vector, "inputs" in vector)
            params = _joined(params, next(left)) if "params" in vector else params
            X = _joined(X, next(left)) if "inputs" in vector else X
    return adapter, params, X, cotangent


def _joined(array: Array, tangent: Array) -> Array:
    rows = np.broadcast_shapes(array.shape[:-1], tangent.shape[:-1])
    return np.concatenate(
        [np.broadcast_to(part, (*rows, part.shape[-1])) for part in (array, tangent)], axis=-1
    )
