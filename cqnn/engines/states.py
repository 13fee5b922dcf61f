"""States, probabilities and the Fisher information, for arrays as in `Engine`."""

import numpy as np

from .._support.validation import Array
from ..compiler.phase import with_global_phase
from ..program import Program
from ..program.outcomes import with_outcomes
from ..program.pauli import Matrix
from .base import Engine
from .kernel import JobKind
from .native import NativeEngine, Planner
from .plan.amplitudes import MAX_PROJECTED_QUBITS, WholeState
from .plan.curvature import fisher_choices

_AMPLITUDES = WholeState()


def states(engine: Engine, program: Program, params: Array, X: Array) -> Matrix:
    """The state vectors (R, K, 2**Q) of the user's own circuit."""
    exact = program if program.is_as_written else with_global_phase(program)
    return compiled_states(engine, exact, params, X)


def compiled_states(engine: Engine, program: Program, params: Array, X: Array) -> Matrix:
    """Those of the program's gates, which may differ by a phase."""
    return _run(engine, JobKind.PREDICT, program, params, X).view(np.complex128)


def states_vjp(engine: Engine, program: Program, params: Array, X: Array, cotangent: Matrix) -> Array:
    """For a cotangent (R, K, 2**Q), the gradient (R, P) of Σ Re(conj(cotangent)·`compiled_states`)."""
    return _run(engine, JobKind.VJP, program, params, X, np.ascontiguousarray(cotangent).view(np.float64))


def fisher(engine: Engine, program: Program, params: Array, X: Array) -> Array:
    """The quantum Fisher information (R, K, P, P)."""
    return _run(engine, JobKind.FISHER, program, params, X, planner=fisher_choices)


def probabilities(
    engine: Engine, program: Program, params: Array, X: Array, qubits: tuple[int, ...]
) -> Array:
    """The probabilities of the outcomes of measuring k qubits (R, K, 2**k)."""
    if isinstance(engine, NativeEngine) and not program.is_noisy and len(qubits) > MAX_PROJECTED_QUBITS:
        return engine.run(JobKind.PREDICT, program, params, X, planner=WholeState(qubits))[0]
    return engine.predict(with_outcomes(program, qubits), params, X)


def _run(
    engine: Engine,
    kind: JobKind,
    program: Program,
    params: Array,
    X: Array,
    given: Array | None = None,
    planner: Planner = _AMPLITUDES,
) -> Array:
    if not isinstance(engine, NativeEngine):
        raise ValueError(f"a state needs the native engine; got {type(engine).__name__}, which only measures")
    return engine.run(kind, program, params, X, given, planner)[0]
