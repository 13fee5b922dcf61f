"""A tape as a structure, which is compiled once, and the angles that fill it on each call."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod
from typing import Any, NamedTuple, Self

import pennylane as qml

from ..compiler.importers.pennylane.formulas import symbols
from ..compiler.importers.pennylane.observables import Terms
from ..compiler.importers.pennylane.steps import Step, steps
from ..compiler.importers.pennylane.tapes import program
from ..compiler.importers.pennylane.values import known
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
        arrays: dict[Kind, list[Any]] = defaultdict(list)
        places: dict[int, tuple[Kind, int]] = {}

        def place(array: Any, ndim: int) -> tuple[Kind, int]:
            if id(array) not in places or isinstance(array, int | float):  # re-uploaded data count once
                shape = tuple(getattr(array, "shape", ()))
                kind = Kind(True, shape[1:]) if len(shape) > ndim else Kind(False, shape)
                places[id(array)] = kind, len(arrays[kind])
                arrays[kind].append(array)
            return places[id(array)]

        placed = tuple(
            (step, tuple(map(place, angles, step.ndims))) for step, angles in steps(tape.operations)
        )
        structure = Structure(placed, tuple((kind, len(same)) for kind, same in arrays.items()), wires)
        shared, broadcast = (
            [same for k, same in arrays.items() if k.is_broadcast == b] for b in (False, True)
        )
        if len(sizes := {len(array) for same in broadcast for array in same}) > 1:
            raise ValueError(f"broadcast arguments must have one batch size; got {sorted(sizes)}")

        observed = [value for mp in tape.measurements if mp.obs is not None for value in mp.obs.data]
        framework = framework_of([*(array for same in arrays.values() for array in same), *observed])
        params = framework.joined(shared, ())
        if broadcast:
            return cls(structure, params, framework.joined(broadcast, tuple(sizes)), True, framework)
        # As inputs, the angles become rows under `vmap`, which run side by side in the processor's lanes.
        return cls(structure, framework.joined([], ()), params[None], False, framework)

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
    return QNN.from_program(program(found, readouts, structure.wires, inputs, params))
