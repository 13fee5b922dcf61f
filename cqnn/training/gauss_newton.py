"""The quadratic model of a sum of squares, from residuals and Jacobians that come a few rows at a time."""

from collections.abc import Callable, Iterator
from functools import reduce
from operator import iadd
from typing import NamedTuple

from .._support.cores import shared_out
from .._support.validation import Array

_BLOCK_OUTPUTS = 1024  # Jacobian rows in one matrix product, fixed so that sums round alike on any machine
_LEAST_BLOCKS, _CALL_SHARE = 2, 4  # one restart asks for a quarter of an engine's `batch_entries` at a time

Linearise = Callable[[slice], tuple[Array, Array, Array]]
"""From some samples to their share of the loss (R,), their rows of A (R, N, P) and their part of r (R, N)."""


class Quadratic(NamedTuple):
    """The loss near some parameters: loss + gradient·d + |A·d|²/2 after a step d, for each restart."""

    loss: Array
    gradient: Array
    gram: Array
    """AᵀA (R, P, P), or A·Aᵀ (R, N, N) in the wide form."""
    rows: Array | None = None
    """A itself (R, N, P), in the wide form only."""
    residuals: Array | None = None
    """The r (R, N) for which the gradient is Aᵀr, in the wide form only."""


def quadratic(linearise: Linearise, shape: tuple[int, int, int], batch_entries: int) -> Quadratic:
    """The model for a Jacobian of `shape` (K, m, P), in the wide form if there are fewer outputs than P."""
    if shape[0] * shape[1] < shape[2]:
        loss, rows, residuals = linearise(slice(None))
        gram = shared_out(_gram, rows[0].size * rows.shape[1] // 2, rows.mT)
        return Quadratic(loss, (residuals[:, None] @ rows)[:, 0], gram, rows, residuals)
    parts = (_sums(*linearise(samples), blocks) for samples, blocks in spans(*shape, batch_entries))
    return Quadratic(*reduce(lambda total, part: tuple(map(iadd, total, part)), parts))


def spans(n_samples: int, n_readouts: int, n_params: int, batch_entries: int) -> Iterator[tuple[slice, int]]:
    """Runs of samples whose Jacobian is small enough to hold, each with the equal blocks that it makes."""
    block = max(1, _BLOCK_OUTPUTS // n_readouts)
    most = max(_LEAST_BLOCKS, batch_entries // _CALL_SHARE // (block * n_readouts * n_params))
    start = 0
    while start < n_samples:
        blocks = min(most, (n_samples - start) // block) or 1
        yield slice(start, start + blocks * block), blocks
        start += blocks * block


def held_entries(n_params: int, n_outputs: int, batch_entries: int) -> int:
    """The size of the largest array that either form makes for one restart."""
    rows = max(n_params, _LEAST_BLOCKS * _BLOCK_OUTPUTS, batch_entries // _CALL_SHARE // n_params)
    return n_params * min(n_outputs, rows)


def _sums(loss: Array, rows: Array, residuals: Array, blocks: int) -> tuple[Array, ...]:
    sets, count, size = rows.shape
    gram = shared_out(_gram, count // blocks * size**2 // 2, rows.reshape(sets * blocks, -1, size))
    if blocks > 1:
        gram = gram.reshape(sets, blocks, size, size).sum(axis=1)
    return loss, (residuals[:, None] @ rows)[:, 0], gram


def _gram(rows: Array) -> Array:
    return rows.mT @ rows
