"""The C++ kernel. `Engine` describes the arrays' shapes."""

from collections.abc import Callable

from ._support.validation import Array
from .engines.kernel import JobKind
from .engines.plan import Plan
from .engines.plan.assembly import Reading

def usable_cpus() -> int: ...
def all_finite(array: Array, /) -> bool: ...
def kernels() -> dict[str, int]:
    """Each kernel that this processor can run, fastest first, with the base-2 logarithm of its lanes."""

class Simulator:
    """A plan, ready to run. `threads` is a limit, or 0 for none."""

    def __init__(
        self, kernel: str, plan: Plan, reading: Reading, require_memory: Callable[[int, str], None], /
    ) -> None: ...
    def run(
        self, kind: JobKind, params: Array, features: Array, given: Array | None, threads: int, /
    ) -> tuple[Array, ...]: ...
    def gradient_bytes(self) -> float:
        """What one thread's states or operators take in a gradient."""
