"""The C++ kernel. csrc/kernel/plan.h describes the parts of a plan, and `Engine` the arrays' shapes."""

from collections.abc import Callable, Sequence

from .slots import SlotTable
from .validation import Array

def usable_cpus() -> int: ...
def all_finite(array: Array, /) -> bool: ...
def kernels() -> dict[str, tuple[int, int, int]]:
    """Each kernel that this processor can run, fastest first, with its plans' `Target`."""

class Table:
    def __init__(self, slots: SlotTable, n_params: int, /) -> None: ...
    def chain(self, params: Array, features: Array, d_slots: Array, /) -> tuple[Array, Array]:
        """From derivatives in the slots (R, K, m, S) to those in the parameters and the features."""

class Stage:
    def __init__(
        self,
        bits: int,
        first: int,
        ops: Sequence[tuple[int, int]],
        passes: Sequence[tuple[int, int]],
        inner: Sequence[int],
        outer: Sequence[int],
        outer_phases: Sequence[int],
        /,
    ) -> None: ...

class Measurement:
    def __init__(self, factors: Sequence[Sequence[Stage]], paulis: Sequence[Stage], /) -> None: ...

class Register:
    def __init__(
        self, bits: int, wide: bool, rotations: Sequence[Stage], measurements: Sequence[Measurement], /
    ) -> None: ...

class LoneQubit:
    def __init__(self, axes: Sequence[int], first_angle: int, vector: int, /) -> None: ...

class Readouts:
    def __init__(
        self,
        polynomials: Sequence[Sequence[tuple[float, Sequence[int]]]],
        first: int,
        n_outputs: int,
        absolute: bool,
        /,
    ) -> None: ...

class Simulator:
    """A plan, ready to run. `threads` is a limit, or 0 for none."""

    def __init__(
        self,
        kernel: str,
        table: Table,
        registers: Sequence[Register],
        lone_qubits: Sequence[LoneQubit],
        readouts: Readouts,
        require_memory: Callable[[int, str], None],
        /,
    ) -> None: ...
    def predict(self, params: Array, features: Array, threads: int, /) -> Array: ...
    def loss_and_grad(
        self, params: Array, features: Array, y: Array, threads: int, /
    ) -> tuple[Array, Array]: ...
    def jacobian(self, params: Array, features: Array, threads: int, /) -> tuple[Array, Array]: ...
    def feature_gradient(self, params: Array, features: Array, threads: int, /) -> Array: ...
    def vjp(
        self, params: Array, features: Array, cotangent: Array, threads: int, /
    ) -> tuple[Array, Array]: ...
