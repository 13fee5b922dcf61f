"""Examples of every gate and operation that Cirq exports. Each takes a source of angles and a generator."""

import cirq
import numpy as np
import sympy


class Adder(cirq.ArithmeticGate):
    def __init__(self, target, addend):
        self.target, self.addend = target, addend

    def registers(self):
        return self.target, self.addend

    def with_registers(self, *registers):
        return Adder(*registers)

    def apply(self, target, addend):
        return target + addend


def _power(kind):
    return lambda angle, rng: kind(exponent=angle(), global_shift=rng.choice([0, -0.5, 0.3]))


def _letters(rng, letters="XYZ"):
    return "".join(rng.choice(list(letters), rng.integers(1, 6)))


def _string(rng):
    letters = _letters(rng)
    return cirq.DensePauliString(letters).on(*cirq.LineQubit.range(len(letters)))


def _clifford(angle, rng):
    qubits = cirq.LineQubit.range(rng.integers(2, 6))
    domain = {cirq.H: 1, cirq.S: 1, cirq.CX: 2}
    circuit = cirq.testing.random_circuit(qubits, 6, 1, domain, random_state=int(rng.integers(99)))
    return cirq.CliffordGate.from_op_list(list(circuit.all_operations()), qubits)


def _subcircuit(angle, rng):
    a, b, c = cirq.LineQubit.range(3)
    inner = sympy.Symbol("inner")
    circuit = cirq.FrozenCircuit(
        cirq.ThreeQubitDiagonalGate([angle() for _ in range(8)])(b, a, c).with_tags("note"),
        cirq.H(a) ** inner,
        cirq.global_phase_operation(1j),
        cirq.CircuitOperation(cirq.FrozenCircuit(cirq.CCX(c, a, b) ** angle())),
    )
    repetitions = int(rng.choice([-2, 1, 2]))
    return cirq.CircuitOperation(circuit, repetitions, param_resolver={inner: angle()})


_POWERS = ("X", "Y", "Z", "H", "XX", "YY", "ZZ", "CX", "CY", "CZ", "CCX", "CCY", "CCZ", "Swap", "ISwap")
_Q = cirq.LineQubit.range(3)

UNITARY = {
    **{kind: _power(kind) for kind in (getattr(cirq, f"{name}PowGate") for name in _POWERS)},
    cirq.Rx: lambda angle, rng: cirq.rx(angle()),
    cirq.Ry: lambda angle, rng: cirq.ry(angle()),
    cirq.Rz: lambda angle, rng: cirq.rz(angle()),
    cirq.MSGate: lambda angle, rng: cirq.ms(angle()),
    cirq.ArithmeticGate: lambda angle, rng: Adder([2] * rng.integers(1, 4), [2, 2]),
    cirq.BooleanHamiltonianGate: lambda angle, rng: cirq.BooleanHamiltonianGate(
        list("pqrs"), ["p ^ q", "q & ~r | s"], rng.normal()
    ),
    cirq.CSwapGate: lambda angle, rng: cirq.CSWAP,
    cirq.CircuitOperation: _subcircuit,
    cirq.CliffordGate: _clifford,
    cirq.ControlledGate: lambda angle, rng: cirq.ControlledGate(
        cirq.FSimGate(angle(), angle()), control_values=cirq.SumOfProducts([(0, 1), (1, 0)])
    ),
    cirq.ControlledOperation: lambda angle, rng: cirq.ControlledOperation(
        _Q[:2], (cirq.H(_Q[2]) ** angle()).with_tags("note"), [False, (0, 1)]
    ),
    cirq.DensePauliString: lambda angle, rng: cirq.DensePauliString(_letters(rng, "IXYZ"), coefficient=1j),
    cirq.MutableDensePauliString: lambda angle, rng: cirq.MutableDensePauliString(
        _letters(rng, "IXYZ"), coefficient=-1j
    ),
    cirq.DiagonalGate: lambda angle, rng: cirq.DiagonalGate([angle() for _ in range(2 << rng.integers(4))]),
    cirq.TwoQubitDiagonalGate: lambda angle, rng: cirq.TwoQubitDiagonalGate([angle() for _ in range(4)]),
    cirq.ThreeQubitDiagonalGate: lambda angle, rng: cirq.ThreeQubitDiagonalGate([angle() for _ in range(8)]),
    cirq.FSimGate: lambda angle, rng: cirq.FSimGate(angle(), angle()),
    cirq.GateOperation: lambda angle, rng: cirq.GateOperation(cirq.ControlledGate(cirq.H ** angle()), _Q[:2]),
    cirq.GlobalPhaseGate: lambda angle, rng: cirq.GlobalPhaseGate(1j ** angle()),
    cirq.IdentityGate: lambda angle, rng: cirq.IdentityGate(int(rng.integers(1, 6))),
    cirq.MatrixGate: lambda angle, rng: cirq.MatrixGate(
        cirq.testing.random_unitary(2 << rng.integers(4), random_state=int(rng.integers(99)))
    ),
    cirq.ParallelGate: lambda angle, rng: cirq.ParallelGate(cirq.H ** angle(), int(rng.integers(1, 6))),
    cirq.Pauli: lambda angle, rng: cirq.Pauli.by_index(rng.integers(3)),
    cirq.PauliInteractionGate: lambda angle, rng: cirq.PauliInteractionGate(
        cirq.Pauli.by_index(rng.integers(3)),
        bool(rng.integers(2)),
        cirq.Pauli.by_index(rng.integers(3)),
        bool(rng.integers(2)),
        exponent=angle(),
    ),
    cirq.PauliString: lambda angle, rng: 1j * _string(rng),
    cirq.PauliStringPhasor: lambda angle, rng: cirq.PauliStringPhasor(
        -_string(rng), exponent_neg=angle(), exponent_pos=angle()
    ),
    cirq.PauliStringPhasorGate: lambda angle, rng: cirq.PauliStringPhasorGate(
        cirq.DensePauliString(_letters(rng)), exponent_neg=angle(), exponent_pos=angle()
    ),
    cirq.PhaseGradientGate: lambda angle, rng: cirq.PhaseGradientGate(
        num_qubits=int(rng.integers(1, 6)), exponent=angle()
    ),
    cirq.PhasedFSimGate: lambda angle, rng: cirq.PhasedFSimGate(*(angle() for _ in range(5))),
    cirq.PhasedISwapPowGate: lambda angle, rng: cirq.PhasedISwapPowGate(
        phase_exponent=angle(), exponent=angle()
    ),
    cirq.PhasedXPowGate: lambda angle, rng: cirq.PhasedXPowGate(
        phase_exponent=angle(), exponent=angle(), global_shift=rng.choice([0, 0.3])
    ),
    cirq.PhasedXZGate: lambda angle, rng: cirq.PhasedXZGate(
        x_exponent=angle(), z_exponent=angle(), axis_phase_exponent=angle()
    ),
    cirq.QuantumFourierTransformGate: lambda angle, rng: cirq.QuantumFourierTransformGate(
        int(rng.integers(2, 6)), without_reverse=bool(rng.integers(2))
    ),
    cirq.QubitPermutationGate: lambda angle, rng: cirq.QubitPermutationGate(
        rng.permutation(rng.integers(3, 6)).tolist()
    ),
    cirq.SingleQubitCliffordGate: lambda angle, rng: cirq.SingleQubitCliffordGate.all_single_qubit_cliffords[
        rng.integers(24)
    ],
    cirq.SingleQubitPauliStringGateOperation: lambda angle, rng: cirq.Y(_Q[0]),
    cirq.TaggedOperation: lambda angle, rng: _subcircuit(angle, rng).with_tags("note"),
    cirq.UniformSuperpositionGate: lambda angle, rng: cirq.UniformSuperpositionGate(
        int(rng.integers(3, 8)), int(rng.integers(3, 5))
    ),
    cirq.WaitGate: lambda angle, rng: cirq.WaitGate(cirq.Duration(nanos=angle() ** 2), num_qubits=2),
}

NOT_UNITARY = [
    cirq.amplitude_damp(0.1),
    cirq.asymmetric_depolarize(0.1, 0.2, 0.3),
    cirq.bit_flip(0.1),
    cirq.depolarize(0.1),
    cirq.generalized_amplitude_damp(0.1, 0.2),
    cirq.phase_damp(0.1),
    cirq.phase_flip(0.1),
    cirq.KrausChannel.from_channel(cirq.bit_flip(0.1)),
    cirq.MixedUnitaryChannel.from_mixture(cirq.bit_flip(0.1)),
    cirq.MeasurementGate(1, "m"),
    cirq.PauliMeasurementGate([cirq.X], "m"),
    cirq.X.with_probability(0.5),
    cirq.ResetChannel(),
    cirq.StatePreparationChannel(np.array([0.6, 0.8])),
    cirq.rx(sympy.Symbol("a"))(_Q[0]).with_classical_controls("m"),
]

ABSTRACT = {
    cirq.Gate,
    cirq.Operation,
    cirq.EigenGate,
    cirq.BaseDensePauliString,
    cirq.PauliStringGateOperation,
}
