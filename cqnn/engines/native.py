"""The C++ engine: float64, adjoint differentiation, SIMD and threads."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, cast
from weakref import WeakKeyDictionary, ref

from .. import _native
from .._support import kernels, threads
from .._support.collector import collector_paused
from .._support.memory import require_memory
from .._support.validation import Array, integer, option
from ..program import Program
from . import resolve
from .jobs import JobKind, Simulate
from .kernel import KernelEngine, Planner
from .plan import Choice, Target, choices
from .plan.assembly import FEWEST_WIDE_BITS
from .plan.tape import fits_the_tape

MAX_NARROW_BITS = 15  # 14 qubits, where a word of samples and its costate take 4 MiB
METHODS = ("state", "sweep", "cones")


class Cost(NamedTuple):
    """How the native engine runs a network, and what a gradient takes.

    Attributes
    ----------
    method
        "bloch" (a Bloch vector for each qubit), "state" (state vectors), "cones" (a state vector for each
        term's light cone) or "sweep" (the readout taken back through the gates).
    cycles
        An estimate of the processor cycles for each row of a large batch. Outputs alone take about a third.
    bytes
        One thread's memory for states or operators, whatever the number of rows.
    """

    method: str
    cycles: int
    bytes: int


class _Planned(NamedTuple):
    cost: Cost
    run: Callable[..., tuple[Array, ...]]
    """As `_native.Simulator.run`."""
    whole: _native.Simulator | None = None
    """The simulator, if it serves any number of rows and leaves no formula to NumPy."""


_plans: dict[tuple[str, Planner, bool], WeakKeyDictionary[Program, _Planned]] = {}


class NativeEngine(KernelEngine):
    """The default engine. Its results are the same, bit for bit, for any number of threads.

    Parameters
    ----------
    kernel
        "avx512", "avx2" or "portable". The default is CQNN_KERNEL, or else the fastest that can run.
    threads
        The most threads that a call may use. The default is the limit from `cqnn.set_threads`.

    Examples
    --------
    >>> import cqnn
    >>> net = cqnn.QNN(n_layers=2, n_qubits=2)
    >>> params = net.random_params(seed=0)
    >>> net.predict(params, [[0.1], [0.2]], cqnn.NativeEngine("portable", threads=1)).shape
    (2,)
    """

    def __init__(self, kernel: str | None = None, threads: int | None = None) -> None:
        self.kernel = kernels.chosen() if kernel is None else option("kernel", kernel, kernels.available())
        self.threads = None if threads is None else integer("threads", threads)

    def simulator(self, program: Program, planner: Planner, hosted: bool) -> Simulate:
        return partial(_planned(self.kernel, program, planner, hosted).run, self.threads or threads.limit)

    def __repr__(self) -> str:
        return f"NativeEngine(kernel={self.kernel!r}, threads={self.threads})"


def cost_of(program: Program, planner: Planner = choices) -> Cost:
    return _planned(kernels.chosen(), program, planner).cost


def warm_loss_and_grad(program: Program, params: Any, X: Any, y: Any) -> tuple[float, Array] | None:
    """The default engine's result in one native call, or None if it needs a plan, a conversion or an error.

    The usual checks and reshaping would add a fifth to a small network's time.
    """
    engine: Any = resolve("native")
    try:
        whole = _plans[engine.kernel, choices, False][program].whole
        return whole.loss_and_grad(threads.limit, params, X, y, program.readout_axis) if whole else None
    except (KeyError, ValueError):
        return None


def _planned(kernel: str, program: Program, planner: Planner = choices, hosted: bool = False) -> _Planned:
    try:
        return _plans[kernel, planner, hosted][program]
    except KeyError:
        plans = _plans.setdefault((kernel, planner, hosted), WeakKeyDictionary())
    return plans.setdefault(program, _plan(kernel, program, planner, hosted))


@collector_paused()
def _plan(kernel: str, program: Program, planner: Planner, hosted: bool) -> _Planned:
    target = Target(_native.kernels()[kernel], MAX_NARROW_BITS, METHODS, hosted)
    best, *_ = found = planner(program, target)
    simulator = _native.Simulator(kernel, best.plan, best.reading, require_memory)
    cost = Cost(best.method, round(best.cycles), int(simulator.gradient_bytes()))
    if best.plan.wide or not any(_may_spread(choice) and choice.cycles < best.plan.cost for choice in found):
        table = program.slots_and_rates
        is_whole = not table.nonlinear and (table.is_linear_in_params or fits_the_tape(table))
        return _Planned(cost, simulator.run, simulator if is_whole else None)
    # Rows that leave lanes empty may be quicker on a wide state, which spreads one sample over them.
    word_cycles, own_program = best.plan.cost, ref(program)  # the plans must not keep their program alive

    @cache
    def spread() -> tuple[float, _native.Simulator]:
        wide = target._replace(max_narrow_bits=FEWEST_WIDE_BITS - 1, methods=("state",))
        choice = next(choice for choice in planner(cast(Program, own_program()), wide) if choice.plan.wide)
        return word_cycles / choice.cycles, _native.Simulator(
            kernel, choice.plan, choice.reading, require_memory
        )

    def run(threads: int, kind: JobKind, params: Array, features: Array, given: Any) -> tuple[Array, ...]:
        is_few = len(features) < 2**target.lane_bits and len(features) < spread()[0]
        return (spread()[1] if is_few else simulator).run(threads, kind, params, features, given)

    return _Planned(cost, run)


def _may_spread(choice: Choice) -> bool:
    return choice.method == "state" and any(own.bits >= FEWEST_WIDE_BITS for own in choice.plan.registers)
