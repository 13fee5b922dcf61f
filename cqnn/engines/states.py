"""States, probabilities and the Fisher information, for arrays as in `Engine`."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .._support.lazy import cirq
from .._support.memo import weakly_cached
from .._support.memory import require_memory
from .._support.validation import Array
from ..program import Program
from ..program.outcomes import with_outcomes
from ..program.pauli import Matrix
from ..program.products import circuit_on, independent_parts
from ..program.slots import ONE, SlotTable
from .base import Engine
from .jobs import JobKind
from .kernel import Planner
from .native import NativeEngine
from .overlaps import overlap_of
from .plan.amplitudes import MAX_PROJECTED_QUBITS, MAX_STATE_QUBITS, WholeState
from .plan.curvature import fisher_choices

_AMPLITUDES = WholeState()


def states(engine: Engine, program: Program, params: Array, X: Array) -> Matrix:
    """The state vectors (R, K, 2**Q) of the user's own circuit."""
    if program.is_as_written:
        return compiled_states(engine, program, params, X)
    from ..compiler.phase import with_global_phase  # it loads Cirq

    exact = with_global_phase(program)
    found = compiled_states(engine, exact or program, params, X)
    if exact is None:  # only the gates themselves know their phase
        simulator = cirq.Simulator(dtype=np.complex128)
        for r, k in np.ndindex(len(params), len(X)):
            circuit = program.source_circuit(params[r], X[k])
            found[r, k] = simulator.simulate(circuit, qubit_order=program.qubits).final_state_vector
    return found


def compiled_states(engine: Engine, program: Program, params: Array, X: Array) -> Matrix:
    """Those of the program's gates, which may differ by a phase."""
    if isinstance(engine, NativeEngine):
        return _run(engine, JobKind.PREDICT, program, params, X).view(np.complex128)
    from .qsim import QsimEngine  # it loads Cirq

    if isinstance(engine, QsimEngine) and engine.shots is None and engine.noise is None:
        return engine.states(program, params, X)
    raise ValueError(
        f"a state needs the native engine, or qsim without shots or noise; got {type(engine).__name__}, "
        "which only measures"
    )


def states_vjp(engine: NativeEngine, program: Program, params: Array, X: Array, cotangent: Matrix) -> Array:
    """For a cotangent (R, K, 2**Q), the gradient (R, P) of Σ Re(conj(cotangent)·`compiled_states`)."""
    return _run(engine, JobKind.VJP, program, params, X, np.ascontiguousarray(cotangent).view(np.float64))


def fisher(engine: Engine, program: Program, params: Array, X: Array) -> Array:
    """The quantum Fisher information (R, K, P, P). That of a product of states is the sum of theirs."""
    if len(parts := independent_parts(program)) == 1:
        return _joint_fisher(engine, program, params, X)
    require_memory(8 * len(params) * len(X) * program.n_params**2, "the Fisher information")
    matrices = np.zeros((len(params), len(X), program.n_params, program.n_params))
    for own, part in map(_with_own_params, parts):
        matrices[:, :, own[:, None], own] += _joint_fisher(engine, part, params.take(own, axis=1), X)
    return matrices


@weakly_cached
def _with_own_params(program: Program) -> tuple[NDArray[np.intp], Program]:
    """The parameters that the program uses, and the program without the others."""
    own = program.slots.params_in(np.ones(len(program.slots.slot), bool))
    return own, program.bind(~np.isin(np.arange(program.n_params), own), np.zeros(1))


def _joint_fisher(engine: Engine, program: Program, params: Array, X: Array) -> Array:
    if isinstance(engine, NativeEngine) and program.slots.is_linear_in_params:
        return _run(engine, JobKind.FISHER, program, params, X, planner=fisher_choices)
    circuit, free = _with_free_angles(program)
    table = circuit.slots
    require_memory(
        8 * len(params) * len(X) * (table.n_slots + program.n_params) ** 2, "the Fisher information"
    )
    shape = len(params), len(X), table.n_slots, table.n_slots
    angles = table.values(params, X).reshape(len(params) * len(X), table.n_slots)
    if isinstance(engine, NativeEngine):
        in_angles = _joint_fisher(engine, free, np.zeros((1, table.n_slots)), angles)
    else:
        in_angles = overlap_of(program).fisher(engine, angles)
    slopes = table.chain_rule(params, X, np.broadcast_to(np.eye(table.n_slots), shape))[0]
    matrices: Array = slopes.swapaxes(2, 3) @ in_angles.reshape(shape) @ slopes
    return (matrices + matrices.swapaxes(2, 3)) / 2


@weakly_cached
def _with_free_angles(program: Program) -> tuple[Program, Program]:
    """The program's gates alone, and the same with a parameter plus an input for each angle."""
    circuit = circuit_on(program, range(program.n_qubits))
    slots = range(circuit.slots.n_slots)
    return circuit, replace(
        circuit,
        slots=SlotTable.from_terms([{(slot, ONE): 1.0, (ONE, slot): 1.0} for slot in slots], len(slots)),
        param_names=tuple(f"p{slot}" for slot in slots),
        input_names=tuple(f"x{slot}" for slot in slots),
    )


def probabilities(
    engine: Engine, program: Program, params: Array, X: Array, qubits: tuple[int, ...]
) -> Array:
    """The probabilities of the outcomes of measuring k qubits (R, K, 2**k)."""
    has_state = not program.is_noisy and program.n_qubits <= MAX_STATE_QUBITS
    # Reading the state saves writing a readout for each outcome.
    if isinstance(engine, NativeEngine) and has_state and len(qubits) > MAX_PROJECTED_QUBITS:
        return engine.run(JobKind.PREDICT, program, params, X, planner=WholeState(qubits))[0]
    return engine.predict(with_outcomes(program, qubits), params, X)


def _run(
    engine: NativeEngine,
    kind: JobKind,
    program: Program,
    params: Array,
    X: Array,
    given: Array | None = None,
    planner: Planner = _AMPLITUDES,
) -> Array:
    return engine.run(kind, program, params, X, given, planner)[0]
