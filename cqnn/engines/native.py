"""The C++ engine: float64, adjoint differentiation, SIMD and threads."""

from weakref import WeakKeyDictionary

from .. import _native, kernels, threads
from ..memory import require_memory
from ..program import Program
from ..validation import Array, integer, option
from .base import Engine
from .plan import Target, make_plan

MAX_NARROW_BITS = 15  # 14 qubits, where a word of samples and its costate take 4 MiB

_simulators: dict[str, WeakKeyDictionary[Program, _native.Simulator]] = {}


class NativeEngine(Engine):
    """The default engine. Its results are the same, bit for bit, for any number of threads.

    Parameters
    ----------
    kernel
        "avx512", "avx2" or "portable". The default is CQNN_KERNEL, or else the fastest that can run.
    threads
        The most threads that a call may use. The default is the limit from `cqnn.set_threads`.
    """

    def __init__(self, kernel: str | None = None, threads: int | None = None) -> None:
        self.kernel = kernels.chosen() if kernel is None else option("kernel", kernel, kernels.available())
        self.threads = None if threads is None else integer("threads", threads)

    def predict(self, program: Program, params: Array, X: Array) -> Array:
        features = program.slots.features(X)
        return self._simulator(program).predict(params, features, self.threads or threads.limit)

    def loss_and_grad(self, program: Program, params: Array, X: Array, y: Array) -> tuple[Array, Array]:
        features = program.slots.features(X)
        return self._simulator(program).loss_and_grad(params, features, y, self.threads or threads.limit)

    def jacobian(self, program: Program, params: Array, X: Array) -> tuple[Array, Array]:
        features = program.slots.features(X)
        return self._simulator(program).jacobian(params, features, self.threads or threads.limit)

    def input_gradient(self, program: Program, params: Array, X: Array) -> Array:
        features = program.slots.features(X)
        d_features = self._simulator(program).feature_gradient(
            params, features, self.threads or threads.limit
        )
        return program.slots.input_derivatives(X, d_features)

    def vjp(self, program: Program, params: Array, X: Array, cotangent: Array) -> tuple[Array, Array]:
        features = program.slots.features(X)
        simulator = self._simulator(program)
        d_params, d_features = simulator.vjp(params, features, cotangent, self.threads or threads.limit)
        return d_params, program.slots.input_derivatives(X, d_features)

    def _simulator(self, program: Program) -> _native.Simulator:
        try:
            return _simulators[self.kernel][program]
        except KeyError:
            plan = make_plan(program, Target(_native.kernels()[self.kernel], MAX_NARROW_BITS))
            simulator = _native.Simulator(self.kernel, plan, require_memory)
            return _simulators.setdefault(self.kernel, WeakKeyDictionary()).setdefault(program, simulator)

    def __repr__(self) -> str:
        return f"NativeEngine(kernel={self.kernel!r}, threads={self.threads})"
