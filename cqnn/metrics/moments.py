"""Exact moments of the gradient over random parameters, by averaging the operator sweep step by step.

The output is a product of steps T = Σ weight·matrix. If no two share a parameter they are independent, and
E[F²] is the product of the E[T ⊗ T], which act on pairs of entries. A uniform angle squares its weights, and
ends each pair of strings whose product anticommutes with its axis. So few pairs have two different entries,
and carrying those few keeps sums of terms, other angles and channels exact too.

For E[(∂F)²], the parameter's own step has E[∂T ⊗ ∂T] instead. One pass each way gives that for every step.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import cache, reduce
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._support.memory import TooLargeError, require_memory
from .._support.validation import Array
from ..program import Program
from ..transfer.matrices import Indices
from ..transfer.operations import Operation
from ..transfer.order import cone_of, schedule
from ..transfer.sweep import MAX_OPERATOR_SIZE, Sweep
from .weights import Distribution, NotExactError, RandomWeights

_BITS = MAX_OPERATOR_SIZE.bit_length()  # for each copy's entry, in the index of a pair
_BYTES_PER_LINK = 80  # while they are being found
_MOST_WEIGHTS_TO_PAIR = 16


class _Links(NamedTuple):
    """A step between the live pairs: target += weight × source, as places in three arrays."""

    source: Indices
    target: Indices
    weight: Indices
    after: bytes
    """The indices of the pairs that it reaches."""


class _Stage(NamedTuple):
    links: _Links
    moments: Array
    """The links' weights, and then what takes their place for each parameter's slope."""
    params: list[int]


def exact_variance(program: Program, row: Array, budget: float) -> Array:
    """(m, P). Raises `NotExactError`, or `TooLargeError` where that takes more than `budget` links."""
    if program.operators:
        raise NotExactError("its outputs are derivatives")
    distribution, sweeper = Distribution(program, row), _Sweeper(program.n_params, budget)
    variances = []
    for readout in program.readouts:
        steps = [*_steps(Sweep(program, [readout], schedule(cone_of(program, [readout]))), distribution)]
        # A slope in an angle that goes right round has a mean of zero, and so has that of |F|.
        is_centred = not any(weights.moments(1)[1:].any() for _, weights in steps if weights.params)
        if program.absolute and not is_centred:
            raise NotExactError("an absolute value has no exact mean slope in a parameter without a period")
        mean = 0 if is_centred else sweeper.slope_moments(steps, 1)
        variances.append(np.maximum(sweeper.slope_moments(steps, 2) - mean**2, 0))
    return np.array(variances)


def _steps(sweep: Sweep, distribution: Distribution) -> Iterator[tuple[Operation, RandomWeights]]:
    seen: set[int] = set()
    linear = cache(distribution.linear)
    counts = [operation.entries[:, 2].max(initial=-1) + 1 for operation in sweep.operations]
    for step in sweep.steps:
        if step.rotation >= 0:
            weights = distribution.rotation(sweep.angles[step.rotation])
        else:
            weights = linear(
                tuple(sweep.constants[step.first_weight : step.first_weight + counts[step.operation]])
            )
        if shared := seen.intersection(weights.params):
            raise NotExactError(
                f"{sweep.program.param_names[min(shared)]!r} is in more than one rotation or term"
            )
        seen.update(weights.params)
        yield sweep.operations[step.operation], weights


def _forward(values: Array, stage: _Stage) -> Array:
    source, target, weight, after = stage.links
    return np.asarray(np.bincount(target, stage.moments[0][weight] * values[source], len(after) // 8), float)


class _Sweeper:
    """Runs one or two copies of a sweep. Steps that repeat, along a chain or in layers, share their links."""

    def __init__(self, n_params: int, budget: float) -> None:
        self._n_params, self._budget, self._n_links = n_params, budget, 0
        self._known: dict[Hashable, _Links] = {}

    def slope_moments(self, steps: Sequence[tuple[Operation, RandomWeights]], order: int) -> Array:
        """E[(∂F)^order] in each parameter."""
        stages = [*self._stages(steps, order)]
        # Only some stages' inputs are kept, and the backward pass works out the others again.
        starts, checkpoints = range(0, len(stages), length := math.isqrt(len(stages))), [np.ones(1)]
        for start in starts[:-1]:
            checkpoints.append(reduce(_forward, stages[start : start + length], checkpoints[-1]))
        result = np.zeros(self._n_params)
        adjoint = (np.frombuffer(stages[-1].links.after, np.int64) == 0).astype(float)
        for start in reversed(starts):
            run = stages[start : start + length]
            inputs = [*accumulate(run[:-1], _forward, initial=checkpoints.pop())]
            for (links, moments, params), values in zip(run[::-1], inputs[::-1], strict=True):
                ahead = adjoint[links.target]
                if params:
                    shares = np.bincount(links.weight, ahead * values[links.source], moments.shape[1])
                    result[params] = moments[1:] @ shares
                adjoint = np.bincount(links.source, moments[0][links.weight] * ahead, len(values))
        return result

    def _stages(self, steps: Sequence[tuple[Operation, RandomWeights]], order: int) -> Iterator[_Stage]:
        live, copies = np.zeros(1, np.int64).tobytes(), tuple(range(order))
        for operation, weights in steps:
            # A large fixed gate acts on each copy in turn, or its number of weights would be squared.
            in_turn = not weights.params and weights.forms.shape[1] > _MOST_WEIGHTS_TO_PAIR
            for chosen in [(copy,) for copy in copies] if in_turn else [copies]:
                moments = weights.moments(len(chosen))
                links = self._links(operation, chosen, np.asarray(moments.any(axis=0)), live)
                yield _Stage(links, moments.reshape(len(moments), -1), weights.params)
                live = links.after

    def _links(
        self, operation: Operation, copies: tuple[int, ...], used: NDArray[np.bool_], live: bytes
    ) -> _Links:
        key = (
            operation.entries.tobytes(),
            operation.spared_from,
            operation.spared_to,
            copies,
            used.tobytes(),
            live,
        )
        if key not in self._known:
            indices = np.frombuffer(live, np.int64)
            source, weight = np.arange(len(indices)), np.zeros_like(indices)
            for copy in copies:
                origin, indices, own = self._expand(operation, indices, _BITS * copy)
                source, weight = source[origin], weight[origin] * len(used) + own
            kept = used.ravel()[weight]
            after, target = np.unique(indices[kept], return_inverse=True)
            self._n_links += len(target)
            self._known[key] = _Links(source[kept], target, weight[kept], after.tobytes())
        return self._known[key]

    def _expand(self, operation: Operation, indices: Indices, shift: int) -> tuple[Indices, Indices, Indices]:
        """Apply an operation to one copy. Each link's place in `indices`, its new index and its weight."""
        to, source, weight = operation.entries[np.argsort(operation.entries[:, 1])].T
        own = indices >> shift & (1 << _BITS) - 1
        spared = own & operation.spared_from
        first, end = (np.searchsorted(source, own - spared, side) for side in ("left", "right"))
        self._check_size(int((counts := end - first).sum()))
        if operation.spared_to != operation.spared_from:  # a qubit leaves, and those above it move down
            below = operation.spared_from & ~(operation.spared_from + 1)
            spared = spared & below | (spared & ~below) >> 2
        origin = np.repeat(np.arange(len(indices)), counts)
        entry = np.arange(len(origin)) + (end - np.cumsum(counts))[origin]
        return origin, (indices + (spared - own << shift))[origin] + (to[entry] << shift), weight[entry]

    def _check_size(self, n_links: int) -> None:
        if self._n_links + n_links > self._budget:
            raise TooLargeError(f"the second moments have more than {self._budget:,.0f} links")
        require_memory(_BYTES_PER_LINK * n_links, "a step of the second moments")
