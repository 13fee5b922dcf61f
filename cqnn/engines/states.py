"""States and probabilities, for arrays as in `Engine`."""

import numpy as np

from .._support.validation import Array
from ..compiler.phase import with_global_phase
from ..program import Program
from ..program.outcomes import derived, with_outcomes
from ..program.pauli import Matrix
from .base import Engine
from .kernel import JobKind
from .native import NativeEngine
from .plan.amplitudes import MAX_PROJECTED_QUBITS, WholeState


def states(engine: Engine, program: Program, params: Array, X: Array) -> Matrix:
    """The state vectors (R, K, 2**Q)."""
    return _run(engine, JobKind.PREDICT, program, params, X).view(np.complex128)


def states_vjp(engine: Engine, program: Program, params: Array, X: Array, cotangent: Matrix) -> Array:
    """For a cotangent (R, K, 2**Q), the gradient of Σ Re(conj(cotangent)·state) in the parameters (R, P)."""
    return _run(engine, JobKind.VJP, program, params, X, np.ascontiguousarray(cotangent).view(np.float64))


def probabilities(
    engine: Engine, program: Program, params: Array, X: Array, qubits: tuple[int, ...]
) -> Array:
    """The probabilities of the outcomes of measuring k qubits (R, K, 2**k)."""
    if isinstance(engine, NativeEngine) and not program.is_noisy and len(qubits) > MAX_PROJECTED_QUBITS:
        return engine.run(JobKind.PREDICT, program, params, X, planner=WholeState(qubits))[0]
    return engine.predict(with_outcomes(program, qubits), params, X)


def _run(
    engine: Engine, kind: JobKind, program: Program, params: Array, X: Array, given: Array | None = None
) -> Array:
    if not isinstance(engine, NativeEngine):
        raise ValueError(f"a state needs the native engine; got {type(engine).__name__}, which only measures")
    exact = (
        program if program.is_as_written else derived(program, "phase", lambda: with_global_phase(program))
    )
    return engine.run(kind, exact, params, X, given, WholeState())[0]
