"""Any Qiskit instruction as steps. Qiskit's matrices have the first qubit as their least significant bit."""

from typing import Any

import cirq
from qiskit import QuantumCircuit
from qiskit import circuit as qc
from qiskit.circuit import library
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Clifford, Kraus, Operator, SuperOp

from ....program import MAX_MATRIX_QUBITS, check_size
from .evolution import evolution
from .gates import standard_gate
from .observables import expression
from .steps import Phase, Qubits, Refusal, Steps, controlled, power

STANDARD = library.get_standard_gate_name_mapping()
FEEDBACK = "nothing may depend on a measurement. Control the gate by the measured qubit instead"

_MAX_CONTROLS = 9  # each doubles a gate's rotations, so beyond these Qiskit's own construction has fewer


def circuit_steps(circuit: QuantumCircuit, qubits: Qubits) -> Steps:
    """The circuit with its qubit i on `qubits[i]`."""
    place_of = dict(zip(circuit.qubits, qubits, strict=True))
    steps: Steps = [Phase(phase)] if (phase := expression(circuit.global_phase)) != 0 else []
    for item in circuit.data:
        placed = [place_of[qubit] for qubit in item.qubits]
        try:
            # Making an instruction's Python object takes longer than translating it.
            known = (
                standard_gate(item.name, [*map(expression, item.params)], placed)
                if item.is_standard_gate()
                else None
            )
            steps += operation_steps(item.operation, placed) if known is None else known
        except Refusal as reason:
            raise ValueError(f"cannot import {item.name!r} on {_listed(placed)}: {reason}") from None
        check_size(len(steps))
    return steps


def _listed(qubits: Qubits) -> str:
    return f"qubit{'s' * (len(qubits) != 1)} {', '.join(str(getattr(q, 'x', q)) for q in qubits):.100}"


def operation_steps(operation: Any, qubits: Qubits) -> Steps:
    if _is_standard(operation):
        steps = standard_gate(operation.name, [*map(expression, operation.params)], qubits)
        return circuit_steps(operation.definition, qubits) if steps is None else steps
    match operation:
        case qc.Barrier() | qc.Delay():
            return []
        case qc.Measure():
            return [cirq.measure(*qubits)]
        case qc.Reset():
            return [cirq.reset(*qubits)]
        case qc.ControlledGate() if _is_plainly_controlled(operation):
            count = operation.num_ctrl_qubits
            target = operation_steps(operation.base_gate, qubits[count:])
            return controlled(target, qubits[:count], _bits(operation))
        case qc.AnnotatedOperation():
            return _annotated(operation, qubits)
        case qc.ControlFlowOp():
            return _control_flow(operation, qubits)
        case library.PauliEvolutionGate():
            return evolution(operation.operator, expression(operation.time), qubits)
        case library.HamiltonianGate():
            return evolution(Operator(operation.params[0]), expression(operation.params[1]), qubits)
        case library.PermutationGate():
            return _swaps(operation.pattern, qubits)
        case library.UnitaryGate() if len(qubits) <= MAX_MATRIX_QUBITS:
            return _matrix(operation, qubits)
        case Clifford():
            return circuit_steps(operation.to_circuit(), qubits)
        case _:
            return _by_its_parts(operation, qubits)


def _is_standard(gate: Any) -> bool:
    """A user's own gate may have a standard name."""
    return (
        isinstance(gate, qc.Gate)
        and gate.name in STANDARD
        and gate.base_class is STANDARD[gate.name].base_class
    )


def _by_its_parts(operation: Any, qubits: Qubits) -> Steps:
    if operation.name in ("kraus", "superop") and operation.definition is None:
        given = operation.params if operation.name == "kraus" else SuperOp(operation.params[0])
        return [cirq.KrausChannel(Kraus(given).data).on(*qubits[::-1])]
    if type(operation).__module__.startswith("qiskit_aer.library.save_instructions"):
        return []
    try:
        definition = getattr(operation, "definition", None)
    except (QiskitError, TypeError) as error:
        remedy = ". Bind its parameters, or write it with rotations" if operation.is_parameterized() else ""
        raise Refusal(f"Qiskit cannot find its definition ({error!s:.100}){remedy}") from None
    if definition is not None:
        return circuit_steps(definition, qubits)
    if hasattr(operation, "__array__") and not operation.is_parameterized():
        return _matrix(operation, qubits)
    raise Refusal("it has no definition. Give it one, transpile the circuit, or use a UnitaryGate")


def _matrix(gate: Any, qubits: Qubits) -> Steps:
    return [cirq.MatrixGate(gate.to_matrix()).on(*qubits[::-1])]


def _is_plainly_controlled(gate: qc.ControlledGate) -> bool:
    """Whether its base gate says it all. Some have helper qubits, several targets or a phase of their own."""
    base = gate.base_gate
    fits = gate.num_ctrl_qubits + base.num_qubits == gate.num_qubits and len(gate.params) == len(base.params)
    # Binding a circuit does not reach the definition of a base gate.
    is_current = _is_standard(base) or isinstance(base, library.UnitaryGate) or not base.params
    return bool(fits and is_current and gate.num_ctrl_qubits <= _MAX_CONTROLS)


def _bits(control: Any) -> list[int]:
    return [control.ctrl_state >> index & 1 for index in range(control.num_ctrl_qubits)]


def _annotated(operation: qc.AnnotatedOperation, qubits: Qubits) -> Steps:
    """Each modifier applies to the result of those before it, and its controls come first."""
    first = len(qubits) - operation.base_op.num_qubits
    steps = operation_steps(operation.base_op, qubits[first:])
    for modifier in operation.modifiers:
        if isinstance(modifier, qc.ControlModifier):
            first -= (count := modifier.num_ctrl_qubits)
            steps = controlled(steps, qubits[first : first + count], _bits(modifier))
        else:
            exponent = expression(modifier.power) if isinstance(modifier, qc.PowerModifier) else -1
            steps = power(steps, exponent, qubits[first:])
    return steps


def _control_flow(operation: qc.ControlFlowOp, qubits: Qubits) -> Steps:
    if isinstance(operation, qc.BoxOp):
        return circuit_steps(operation.body, qubits)
    if not isinstance(operation, qc.ForLoopOp):
        raise Refusal(FEEDBACK)
    indices, variable, body = operation.params
    check_size(len(indices) * max(1, len(body)))
    bodies = (body.assign_parameters({variable: i}) if variable in body.parameters else body for i in indices)
    return [step for each in bodies for step in circuit_steps(each, qubits)]


def _swaps(pattern: Any, qubits: Qubits) -> Steps:
    """Place k ends with what was at `pattern[k]`."""
    held: list[int] = [*range(len(qubits))]
    steps: Steps = []
    for place, wanted in enumerate(pattern):
        if (other := held.index(wanted)) != place:
            held[place], held[other] = held[other], held[place]
            steps.append(cirq.SWAP(qubits[place], qubits[other]))
    return steps
