"""The C++ engine: float64, adjoint differentiation, SIMD and threads."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from .. import _native, kernels, threads
from ..memory import require_memory
from ..program import Program
from ..validation import Array, integer, option
from .base import Engine
from .plan import Plan, Target, make_plan
from .plan.schedule import Stage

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
            plan = make_plan(program, Target(*_native.kernels()[self.kernel]))
            simulator = _loaded(program, plan, self.kernel)
            return _simulators.setdefault(self.kernel, WeakKeyDictionary()).setdefault(program, simulator)

    def __repr__(self) -> str:
        return f"NativeEngine(kernel={self.kernel!r}, threads={self.threads})"


def _loaded(program: Program, plan: Plan, kernel: str) -> _native.Simulator:
    registers = [
        _native.Register(
            register.bits,
            register.wide,
            _stages(register.rotations),
            [
                _native.Measurement([*map(_stages, m.factors)], _stages(m.paulis))
                for m in register.measurements
            ],
        )
        for register in plan.registers
    ]
    lone_qubits = [
        _native.LoneQubit(qubit.axes, qubit.angles[0].index if qubit.angles else 0, qubit.vector[0].index)
        for qubit in plan.lone_qubits
    ]
    polynomials = [
        [(coefficient, [operand.index for operand in operands]) for coefficient, operands in value.products]
        for value in plan.polynomials
    ]
    readouts = _native.Readouts(
        polynomials, plan.polynomials[0].index, len(program.readouts), program.absolute
    )
    table = _native.Table(plan.table, program.n_params)
    return _native.Simulator(kernel, table, registers, lone_qubits, readouts, require_memory)


def _stages(stages: Sequence[Stage]) -> list[_native.Stage]:
    return [
        _native.Stage(
            stage.bits,
            stage.ops[0].value.index,
            [(op.flip, op.phase) for op in stage.ops],
            stage.passes,
            stage.inner,
            stage.outer,
            stage.outer_phases,
        )
        for stage in stages
        if stage.ops
    ]
