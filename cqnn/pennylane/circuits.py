"""A tape as a structure, which is compiled once, and the angles that fill it on each call."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np
import pennylane as qml

from ..compiler.importers.pennylane.formulas import symbols
from ..compiler.importers.pennylane.observables import Terms
from ..compiler.importers.pennylane.steps import Step, steps
from ..compiler.importers.pennylane.tapes import program
from ..compiler.importers.pennylane.values import Unsupported, known
from ..network import QNN
from .frameworks import MAX_NETWORKS, Framework, framework_of


class Kind(NamedTuple):
    """Arrays of angles that can be stacked in one call."""

    is_broadcast: bool
    shape: tuple[int, ...]
    """Without the axis of the batch."""


class Structure(NamedTuple):
    steps: tuple[tuple[Step, tuple[tuple[Kind, int], ...]], ...]
    """Each step, with the kind of each of its arrays and that array's place among those of its kind."""
    counts: tuple[tuple[Kind, int], ...]
    wires: tuple[Hashable, ...]


class _Angles:
    """A tape's arrays of angles, by their kind. One that is uploaded again and again counts once."""

    def __init__(self) -> None:
        self.groups: dict[Kind, list[Any]] = defaultdict(list)
        self.batch_sizes: set[int] = set()
        self._places: dict[int, tuple[Kind, int]] = {}

    def place(self, array: Any, ndim: int) -> tuple[Kind, int]:
        if id(array) not in self._places or isinstance(array, int | float):
            kind = self._kind(tuple(getattr(array, "shape", ())), ndim)
            self._places[id(array)] = kind, len(self.groups[kind])
            self.groups[kind].append(array)
        return self._places[id(array)]

    def _kind(self, shape: tuple[int, ...], ndim: int) -> Kind:
        if len(shape) <= ndim:
            return Kind(False, shape)
        self.batch_sizes.add(shape[0])
        if len(shape) > ndim + 1 or len(self.batch_sizes - {1}) > 1:
            raise ValueError(f"broadcast angles must add one axis, of one batch size; got shape {shape}")
        return Kind(False, shape) if shape[0] == 1 else Kind(True, shape[1:])


def _unboxed(array: Any) -> Any:
    """PennyLane keeps a list of autograd's values as an array of objects, which autograd cannot follow."""
    is_boxed = isinstance(array, np.ndarray) and array.dtype == object
    return qml.numpy.array(array.tolist()) if is_boxed else array


@dataclass(frozen=True)
class Circuit:
    """The chain rule from the user's own variables to `params` and `rows` is left to their framework."""

    structure: Structure
    params: Any
    rows: Any
    """The network's inputs (K, n), with one row if the tape is not broadcast."""
    is_broadcast: bool
    framework: Framework

    @classmethod
    def of(cls, tape: Any, wires: tuple[Hashable, ...]) -> Self:
        angles = _Angles()
        placed = tuple(
            (step, tuple(map(angles.place, own, step.ndims))) for step, own in steps(tape.operations)
        )
        groups = {kind: [*map(_unboxed, arrays)] for kind, arrays in angles.groups.items()}
        structure = Structure(placed, tuple((kind, len(arrays)) for kind, arrays in groups.items()), wires)
        observed = [value for mp in tape.measurements if mp.obs is not None for value in mp.obs.data]
        framework = framework_of([*chain(*groups.values()), *observed])

        shared = framework.joined([arrays for kind, arrays in groups.items() if not kind.is_broadcast], ())
        if broadcast := [arrays for kind, arrays in groups.items() if kind.is_broadcast]:
            params, rows = shared, framework.joined(broadcast, (len(broadcast[0][0]),))
        else:  # as inputs, the angles become rows under `vmap`, which the kernel runs side by side
            params, rows = framework.joined([], ()), shared[None]
        return cls(structure, params, rows, bool(angles.batch_sizes), framework)

    @property
    def wires(self) -> tuple[Hashable, ...]:
        return self.structure.wires

    @property
    def is_noisy(self) -> bool:
        return any(step.kind == "channel" for step, _ in self.structure.steps)

    @cached_property
    def numbers(self) -> tuple[Any, Any] | None:
        """`params` and `rows` in NumPy, unless they are traced or differentiated."""
        params, rows = known(self.params, float), known(self.rows, float)
        return None if params is None or rows is None else (params, rows)

    def expectations(self, readouts: Sequence[Terms]) -> Any:
        """([K,] m), differentiable. The weights must be numbers."""
        net = _network(self.structure, tuple(readouts))
        return self._shaped(self.framework.predict(net, self.params, self.rows))

    def state(self) -> Any:
        """([K,] 2**Q), if the angles are `numbers`."""
        assert self.numbers is not None
        state = _network(self.structure, ((),)).state(*self.numbers)
        return self._shaped(qml.math.convert_like(state, self.params))

    def _shaped(self, results: Any) -> Any:
        return results if self.is_broadcast else results[0]


@lru_cache(MAX_NETWORKS)
def _network(structure: Structure, readouts: tuple[Terms, ...]) -> QNN:
    has_params = any(kind.is_broadcast for kind, _ in structure.counts)
    params: list[str] = []
    inputs: list[str] = []
    arrays = {}
    for kind, count in structure.counts:
        first = len(params) + len(inputs)
        names = [f"a{index}" for index in range(first, first + count * prod(kind.shape))]
        (params if has_params and not kind.is_broadcast else inputs).extend(names)
        arrays[kind] = symbols(names, (count, *kind.shape))
    found = ((step, [arrays[kind][index] for kind, index in places]) for step, places in structure.steps)
    try:
        return QNN.from_program(program(found, readouts, structure.wires, inputs, params))
    except ValueError as error:  # the compiler has limits of its own
        raise Unsupported(str(error)) from error
