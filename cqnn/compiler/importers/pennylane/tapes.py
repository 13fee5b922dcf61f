"""A tape's wires, and the program for its steps and readouts."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import cirq
import pennylane as qml

from ....program import Program
from ... import compile_circuit
from .gates import operations
from .observables import Terms, observable
from .steps import Step


def prepared(tape: Any, device_wires: Any) -> tuple[Any, tuple[Hashable, ...]]:
    """The tape with every measurement on named wires and at its end, and the wires in the state's order."""
    wires = device_wires or _own_order(tape)
    (tape,), _ = qml.devices.preprocess.validate_device_wires(tape, wires, name="cqnn")
    if any(isinstance(op, qml.ops.MidMeasure) for op in tape.operations):
        # The wires that keep outcomes follow the highest in use, so every wire must be in use.
        tape = qml.defer_measurements(tape.copy(operations=[qml.Identity(wires), *tape.operations]))[0][0]
        wires = wires + tape.wires
    return tape, wires.labels


def _own_order(tape: Any) -> Any:
    """As on `default.qubit`: 0, 1, 2… if the operations use just those, or else as they come."""
    is_standard = tape.map_to_standard_wires() is tape
    return qml.wires.Wires(sorted(tape.wires) if is_standard else tape.wires)


def program(
    found: Iterable[tuple[Step, Sequence[Any]]],
    readouts: Sequence[Terms],
    wires: Sequence[Hashable],
    inputs: Sequence[str],
    params: Sequence[str],
    *,
    readout_axis: bool = True,
) -> Program:
    """Wire number i becomes `cirq.LineQubit(i)`."""
    qubits = {wire: cirq.LineQubit(index) for index, wire in enumerate(wires)}
    gates = [*operations(found, qubits)]
    idle = sorted(set(qubits.values()).difference(*(gate.qubits for gate in gates)))
    observables = [observable(readout, qubits) for readout in readouts]
    circuit = cirq.Circuit(cirq.I.on_each(idle), gates)
    return compile_circuit(circuit, observables if readout_axis else observables[0], inputs, params)
