"""The C++ kernel. `Engine` describes the arrays' shapes."""

from collections.abc import Callable

from ._support.validation import Array
from .engines.jobs import JobKind
from .engines.plan import Plan
from .engines.plan.assembly import Reading

def usable_cpus() -> int: ...
def is_ready(value: object, /) -> bool:
    """Whether this is a plain NumPy array of finite float64 numbers, aligned and in C order."""

def adam_step(
    params: Array, total: Array, squares: Array, gradient: Array, rate: float, count: int, /
) -> tuple[Array, Array, Array]:
    """The first three after step number `count`, all (R, P)."""

def rows_exceed(rows: object, least: float, /) -> bool:
    """Whether this is a plain NumPy matrix, each of whose rows has a finite squared length above `least`."""

def kernels() -> dict[str, int]:
    """Each kernel that this processor can run, fastest first, with the base-2 logarithm of its lanes."""

class Simulator:
    """A plan, ready to run. `threads` is a limit, or 0 for none."""

    def __init__(
        self, kernel: str, plan: Plan, reading: Reading, require_memory: Callable[[int, str], None], /
    ) -> None: ...
    def run(
        self, threads: int, kind: JobKind, params: Array, features: Array, given: Array | None, /
    ) -> tuple[Array, ...]: ...
    def loss_and_grad(
        self, threads: int, params: object, X: object, y: object, readout_axis: bool, /
    ) -> tuple[float, Array] | None:
        """As `QNN`'s for one set. None unless each array, given or found, `is_ready` and has its shape."""

    def gradient_bytes(self) -> float:
        """What one thread's states or operators take in a gradient."""
