"""The C++ engine: float64, adjoint differentiation, SIMD and threads."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from .. import _native
from .._support import kernels, threads
from .._support.memory import require_memory
from .._support.validation import Array, integer, option
from ..program import Program
from .kernel import JobKind, KernelEngine
from .plan import Target, choose

MAX_NARROW_BITS = 15  # 14 qubits, where a word of samples and its costate take 4 MiB
METHODS = ("state", "sweep", "cones")
_IN_PARAMS = {JobKind.LOSS: 1, JobKind.JACOBIAN: 1, JobKind.VJP: 0}  # which array has those derivatives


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


_plans: dict[str, WeakKeyDictionary[Program, tuple[_native.Simulator, Cost]]] = {}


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

    def run(
        self, kind: JobKind, program: Program, params: Array, X: Array, given: Array | None = None
    ) -> tuple[Array, ...]:
        table, simulator = program.slots, _planned(self.kernel, program)[0]
        factors = table.with_lengths(params) if table.lengths else params
        results = simulator.run(kind, factors, table.features(X), given, self.threads or threads.limit)
        if not table.lengths:
            return results
        return tuple(
            table.param_derivatives(params, array) if index == _IN_PARAMS.get(kind) else array
            for index, array in enumerate(results)
        )

    def __repr__(self) -> str:
        return f"NativeEngine(kernel={self.kernel!r}, threads={self.threads})"


def cost_of(program: Program) -> Cost:
    return _planned(kernels.chosen(), program)[1]


def _planned(kernel: str, program: Program) -> tuple[_native.Simulator, Cost]:
    try:
        return _plans[kernel][program]
    except KeyError:
        method, plan, cycles = choose(program, Target(_native.kernels()[kernel], MAX_NARROW_BITS, METHODS))
        simulator = _native.Simulator(kernel, plan, require_memory)
        planned = simulator, Cost(method, round(cycles), int(simulator.gradient_bytes()))
        return _plans.setdefault(kernel, WeakKeyDictionary()).setdefault(program, planned)
