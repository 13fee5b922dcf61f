"""Noise models, a circuit that tells them apart, and Cirq's answers for both."""

import cirq
import numpy as np
import sympy
from cirq.contrib.noise_models import DepolarizingNoiseModel

from tests.oracles import Case

A, B, C = QUBITS = cirq.LineQubit.range(3)
x, a, b = sympy.symbols("x a b")
PHYSICAL = cirq.devices.noise_utils.PHYSICAL_GATE_TAG


def density_outputs(case, params, X, noise=None):
    """Cirq's simulator draws a measurement's result, so each one is replaced by its average."""
    qubits = sorted({*case.circuit.all_qubits(), *cirq.PauliSum.wrap(case.observable).qubits})
    simulator, outputs = cirq.DensityMatrixSimulator(dtype=np.complex128, noise=noise), []
    for row in X:
        values = dict(zip(case.params + case.inputs, [*params, *row], strict=True))
        circuit = cirq.dephase_measurements(cirq.resolve_parameters(case.circuit, values))
        density = simulator.simulate(_averaged(circuit), qubit_order=qubits).final_density_matrix
        outputs.append(np.trace(density @ cirq.PauliSum.wrap(case.observable).matrix(qubits)).real)
    return np.array(outputs)


def _averaged(circuit):
    def unrecorded(op, _):
        if isinstance(op.gate, cirq.PauliMeasurementGate):
            pauli = cirq.unitary(op.gate.observable())
            return cirq.KrausChannel([(np.eye(len(pauli)) + s * pauli) / 2 for s in (1, -1)])(*op.qubits)
        return cirq.KrausChannel(cirq.kraus(op))(*op.qubits) if isinstance(op.gate, cirq.KrausChannel) else op

    return cirq.map_operations(circuit, unrecorded, deep=True)


def written():
    """Gates that compile to several, idle qubits, tags, a virtual moment, a wait and a subcircuit."""
    circuit = cirq.Circuit(
        cirq.Moment(cirq.rx(a * x)(A), cirq.H(B).with_tags("leaky"), cirq.Y(C) ** b),
        cirq.Moment((cirq.CZ(B, A) ** a).with_tags(PHYSICAL)),
        cirq.Moment(cirq.ISWAP(B, C) ** x, cirq.X(A)),
        cirq.Moment(cirq.rz(b)(A).with_tags(cirq.VirtualTag())),
        cirq.Moment(cirq.wait(C, nanos=40), cirq.FSimGate(b, 0.3)(A, B)),
        cirq.CircuitOperation(cirq.FrozenCircuit(cirq.ry(sympy.sin(x))(A), cirq.CZ(A, C) ** 0.5), 2),
    )
    return Case(circuit, cirq.X(A) + 2 * cirq.Z(B) * cirq.Y(C) - cirq.Z(C) + cirq.Y(A), [x], [a, b])


class After(cirq.NoiseModel):
    """A channel of the user's own, with no `==`, on the first qubit of each chosen operation."""

    class Leak(cirq.testing.SingleQubitGate):
        def _kraus_(self):
            return cirq.kraus(cirq.amplitude_damp(0.3))

    def __init__(self, chosen):
        self.target = chosen  # a backend has an attribute of this name too

    def noisy_operation(self, op):
        return [op, self.Leak()(op.qubits[0])] if self.target(op) else op


class OverRotation(cirq.NoiseModel):
    def noisy_operation(self, op):
        return [op, op**0.1] if isinstance(op.gate, cirq.CZPowGate) else op


class Angled(cirq.NoiseModel):
    def noisy_operation(self, op):
        if not isinstance(op.gate, cirq.CZPowGate):
            return op
        return [op, cirq.amplitude_damp(0.5 * np.sin(op.gate.exponent) ** 2).on_each(op.qubits)]


class WhenCZ(cirq.NoiseModel):
    def noisy_operation(self, op):
        return [op, cirq.bit_flip(0.2)(op.qubits[0])] if op.gate == cirq.CZ else op


class Fading(cirq.NoiseModel):
    """It needs the whole circuit."""

    def noisy_moments(self, moments, system_qubits):
        moments = list(moments)
        return [
            [moment, cirq.phase_damp(0.3 * index / len(moments)).on_each(system_qubits)]
            for index, moment in enumerate(moments)
        ]


class Properties(cirq.devices.NoiseProperties):
    def build_noise_models(self):
        return [cirq.devices.ThermalNoiseModel({*QUBITS}, {cirq.ISwapPowGate: 30}, cool_rate_GHz=0.01)]


_INSERTED = {
    cirq.OpIdentifier(cirq.CZPowGate): cirq.depolarize(0.2, 2)(A, B),
    cirq.OpIdentifier(cirq.ISwapPowGate, B, C): cirq.amplitude_damp(0.2)(C),
    cirq.OpIdentifier(cirq.Rx): cirq.rx(0.2)(A),
}
MODELS = {
    "depolarize": cirq.depolarize(0.05),
    "unitary": cirq.rx(0.1),
    "prepend": cirq.ConstantQubitNoiseModel(cirq.amplitude_damp(0.1), prepend=True),
    "contrib": DepolarizingNoiseModel(0.03, prepend=True),
    "keyed on CZPowGate": After(lambda op: isinstance(op.gate, cirq.CZPowGate)),
    "keyed on Pauli": After(lambda op: isinstance(op.gate, cirq.Pauli)),
    "keyed on a tag": After(lambda op: "leaky" in op.tags),
    "keyed on subcircuits": After(lambda op: isinstance(op, cirq.CircuitOperation)),
    "keyed on having a matrix": After(cirq.has_unitary),
    "over-rotation": OverRotation(),
    "substitution": cirq.devices.noise_model.GateSubstitutionNoiseModel(
        lambda op: op**1.1 if isinstance(op.gate, cirq.ISwapPowGate) else op
    ),
    "whole circuit": Fading(),
    "insertion": cirq.devices.InsertionNoiseModel(_INSERTED, require_physical_tag=False),
    "physical insertion": cirq.devices.InsertionNoiseModel(_INSERTED, prepend=True),
    "thermal": cirq.devices.ThermalNoiseModel(
        {*QUBITS}, {cirq.CZPowGate: 30, cirq.Rx: 20}, 0.001, 0.004, 0.002, require_physical_tag=False
    ),
    "properties": cirq.NoiseModelFromNoiseProperties(Properties()),
}
