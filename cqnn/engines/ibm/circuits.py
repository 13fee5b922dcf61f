"""A program as one transpiled circuit, and the circuits that run copies of it side by side."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.exceptions import QiskitError
from qiskit.transpiler import Target, generate_preset_pass_manager
from qiskit_qasm3_import import convert

from ... import measurement
from ..._support.validation import Array
from ...compiler.importers.qasm.parser import parsed
from ...program import Direction, Program
from ...program.pauli import Wires
from ...qasm.gates import Instruction
from ...qasm.writer import Angle, numbered, program_instructions, turn_instructions, write
from .folding import folded
from .placement import Qubits, placements

MITIGATIONS = ("none", "readout", "zne")
_IDLE_ANGLE = "idle"
_TURN = write(3, [0], turn_instructions(0, ("t0", "t1")), inputs={"t0": "", "t1": ""})


class Transpiled:
    """One transpiled circuit for all rows and all settings: every angle that varies is a variable of it."""

    def __init__(self, program: Program, target: Target, mitigation: str) -> None:
        if program.n_qubits > target.num_qubits:
            raise ValueError(
                f"backend must have at least the network's {program.n_qubits} qubits; got {target.num_qubits}"
            )
        self.target, self.n_readouts = target, len(program.readouts)
        self.settings = measurement.settings(program)
        factors = {factor for setting in self.settings for factor in setting.factors}
        self.measured = sorted({factor.qubit for factor in factors})
        self.turned = sorted(
            {factor.qubit for factor in factors if isinstance(factor, Direction) or factor.letter != "Z"}
        )
        self.names = numbered("a", program.slots.n_slots + 2 * len(self.turned))
        """The variable for each slot, then two for each turned qubit."""

        manager = generate_preset_pass_manager(optimization_level=2, target=target, seed_transpiler=0)
        try:
            circuit, layout = _compact(manager.run(_parsed(self._text(program))))
            turn = _compact(manager.run(_parsed(_TURN)))[0] if self.turned else QuantumCircuit(1)
        except QiskitError as error:
            raise ValueError(f"backend cannot run this network: {error.message}") from None
        self.body = _with_parameter(circuit)
        """The network's gates and the measurements, without the turns."""
        self.turn = turn
        """What each turned qubit gets just before it is measured, with the angles of `Setting.turns` open."""
        circuit = self._with_turns()
        self.layouts = placements(circuit, layout, target)
        """The device's qubits for each possible copy, best first."""
        self.amplified = [circuit]
        """The circuit, and for extrapolation the same with each two-qubit gate tripled."""
        if mitigation == "zne" and circuit.num_nonlocal_gates():
            self.amplified.append(folded(circuit, target, lambda turn: _compact(manager.run(turn))[0]))
        self.calibrations = []
        """For readout mitigation, circuits that prepare all zeros and all ones."""
        if mitigation != "none":
            flip, _ = _compact(manager.run(_parsed(write(3, [0], [Instruction("x", (0,))]))))
            self.calibrations = [_calibration(circuit, start) for start in (QuantumCircuit(1), flip)]

    def _text(self, program: Program) -> str:
        table = program.slots
        constants = table.affine(np.zeros(program.n_params))[0].tolist()
        varies = table.has_params | table.has_inputs
        angles: list[Angle] = [self.names[s] if varies[s] else constants[s] for s in range(table.n_slots)]
        body = Wires(list(program_instructions(program, angles))).light_cone(self.measured)
        if self.turned:  # The turns come later, so a gate that a measurement along z would not see must stay.
            body.append(Instruction("barrier", tuple(self.turned)))
        inputs = {instruction.angle: "" for instruction in body if isinstance(instruction.angle, str)}
        return write(3, range(program.n_qubits), body, inputs=inputs, measured=self.measured)

    def _with_turns(self) -> QuantumCircuit:
        """Turns are added after routing, so that no swap follows one and settings share all other noise."""
        variables = [Parameter(name) for name in self.names[len(self.names) - 2 * len(self.turned) :]]
        angles = {qubit: variables[2 * index : 2 * index + 2] for index, qubit in enumerate(self.turned)}
        circuit = self.body.copy_empty_like()
        for item in self.body.data:
            for bit in item.clbits:
                if (qubit := self.measured[circuit.find_bit(bit).index]) in angles:
                    circuit.compose(self.turn.assign_parameters(angles[qubit]), item.qubits, inplace=True)
            circuit.append(item)
        return circuit

    def variables(self, slots: Array) -> Array:
        """For slots (..., S), the values of the circuit's parameters in each setting, (..., settings, P)."""
        shape = (*slots.shape[:-1], len(self.settings))
        turns = np.zeros((*shape, max(self.measured) + 1, 2))
        for index, setting in enumerate(self.settings):
            turns[..., index, setting.qubits, :] = setting.turns(slots)
        angles = np.broadcast_to(slots[..., None, :], (*shape, slots.shape[-1]))
        turned = turns[..., self.turned, :].reshape(*shape, -1)
        values = np.concatenate([angles, turned, np.zeros((*shape, 1))], axis=-1)
        column = {name: index for index, name in enumerate([*self.names, _IDLE_ANGLE])}
        return values[..., [column[parameter.name] for parameter in self.amplified[0].parameters]]

    def packed(self, circuit: QuantumCircuit, copies: Iterable[int]) -> tuple[QuantumCircuit, list[str]]:
        """Copies of `circuit` on the device, each with its own register, and their parameters' names."""
        packed, names = QuantumCircuit(self.target.num_qubits), []
        for copy in copies:
            packed.add_register(register := ClassicalRegister(circuit.num_clbits, register_name(copy)))
            own = [Parameter(f"{parameter.name}_{copy}") for parameter in circuit.parameters]
            packed.compose(circuit.assign_parameters(own), self.layouts[copy], register, inplace=True)
            names += [parameter.name for parameter in own]
        _check_runs_on(packed, self.target)
        return packed, names


def register_name(copy: int) -> str:
    return f"copy{copy}"


@lru_cache(maxsize=8)
def _parsed(text: str) -> QuantumCircuit:
    """As `qasm3.loads`, whose own parser would take far longer than transpiling."""
    return convert(parsed(text))


def _compact(wide: QuantumCircuit) -> tuple[QuantumCircuit, Qubits]:
    """A transpiled circuit on only the qubits that it uses, and those qubits' places on the device."""
    items = [item for item in wide.data if item.name != "barrier"]
    used = sorted({wide.find_bit(qubit).index for item in items for qubit in item.qubits})
    index_of = {wide.qubits[place]: index for index, place in enumerate(used)}
    compact = QuantumCircuit(len(used), wide.num_clbits)
    for item in items:
        bits = [wide.find_bit(bit).index for bit in item.clbits]
        compact.append(item.operation, [index_of[qubit] for qubit in item.qubits], bits)
    return compact, used


def _calibration(circuit: QuantumCircuit, preparation: QuantumCircuit) -> QuantumCircuit:
    """Prepare each qubit that the circuit measures, and measure it the same way."""
    calibration = circuit.copy_empty_like()
    for item in circuit.get_instructions("measure"):
        calibration.compose(preparation, item.qubits, inplace=True)
        calibration.append(item)
    return _with_parameter(calibration)


def _with_parameter(circuit: QuantumCircuit) -> QuantumCircuit:
    """A circuit runs once per row of values only if it has a parameter. An rz on |0⟩ changes nothing."""
    if circuit.num_parameters:
        return circuit
    start = circuit.copy_empty_like()
    start.rz(Parameter(_IDLE_ANGLE), 0)
    return start.compose(circuit)


def _check_runs_on(circuit: QuantumCircuit, target: Target) -> None:
    """qiskit-ibm-runtime submits a circuit without checking it against the device."""
    for item in circuit.data:
        qubits = tuple(circuit.find_bit(qubit).index for qubit in item.qubits)
        if not target.instruction_supported(item.name, qubits, parameters=item.params):
            raise ValueError(f"backend must support {item.name} on qubits {qubits}, and does not")
