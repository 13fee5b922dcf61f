"""Many tangents or cotangents at one point, as in `jacfwd` and `jacrev`, from one Jacobian."""

from collections.abc import Mapping, Sequence
from functools import reduce
from math import prod

import numpy as np

from .._support.blas import serial_blas
from .._support.validation import Array, finite_array
from . import Adapter, Shape, Space

Arrays = Mapping[Space, Array]

_MAX_ENTRIES = 2**24


def varying_vector(adapter: Adapter, vectors: Sequence[Arrays], shapes: Sequence[Shape]) -> int | None:
    """The one vector that varies over the batch, if a Jacobian gives the results, and gives them sooner."""
    params, X = vectors[0].values()
    batch = shapes[0][: params.ndim - 1]
    batches = [{array.shape[: len(batch)] for array in vector.values()} for vector in vectors]
    varying = [index for index, own in enumerate(batches) if own != {(1,) * len(batch)}]
    if len(varying) != 1 or (index := varying[0]) == 0:
        return None
    if batches[index] | {shape[: len(batch)] for shape in shapes} != {batch}:
        return None
    if any("outputs" in vector for other, vector in enumerate(vectors) if other != index):
        return None
    m = len(adapter.net.program.readouts)
    fits = X.size and 0 < X.shape[-2] * m * params.shape[-1] <= _MAX_ENTRIES
    return index if fits and prod(batch) > m else None


def contracted(
    adapter: Adapter, params: Array, X: Array, vector: Arrays, wanted: Mapping[Space, Shape]
) -> list[Array]:
    """The results for a batch of cotangents or tangents, where `params` and X have batch axes of length 1."""
    point = params.reshape(1, params.shape[-1]), X.reshape(X.shape[-2:])
    count = prod(next(iter(wanted.values()))[: params.ndim - 1])

    def product(directions: Array, space: Space, width: int, in_reverse: bool) -> Array:
        n_blocks = X.shape[-2] if space == "inputs" else 1  # a row's outputs depend on its own inputs alone
        blocks = adapter.jacobian(*point, space)[..., :width].reshape(n_blocks, -1, width)
        by_block = directions.reshape(count, n_blocks, -1).swapaxes(0, 1)
        with serial_blas:
            return (by_block @ (blocks if in_reverse else blocks.swapaxes(1, 2))).swapaxes(0, 1)

    if "outputs" in vector:
        cotangents = finite_array("cotangent", vector["outputs"])
        return [product(cotangents, space, shape[-1], True).reshape(shape) for space, shape in wanted.items()]
    terms = (
        product(finite_array("tangent", own), space, own.shape[-1], False) for space, own in vector.items()
    )
    return [reduce(np.add, (term.reshape(wanted["outputs"]) for term in terms))]
