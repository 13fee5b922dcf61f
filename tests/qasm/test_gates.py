import cirq
import numpy as np
import pytest
from qiskit import qasm2
from qiskit.quantum_info import Operator

import cqnn
from tests.oracles import E2

GATES = [
    *(
        cirq.I,
        cirq.H,
        cirq.T**-1,
        cirq.X**0.5,
        cirq.X**-0.5,
        cirq.Y**1e-11,
        cirq.Z ** (1 - 1e-9),
        cirq.H**0.3,
    ),
    *(cirq.CY, cirq.SWAP, cirq.ISWAP, cirq.CZ**1e-9, cirq.CX ** (1 - 1e-7), cirq.SWAP ** (1 + 1e-6)),
    *(cirq.ZZ**0.3, cirq.ms(1e-5), cirq.FSimGate(0.4, 1e-8), cirq.IdentityGate(2), cirq.H.controlled()),
    *(cirq.CCX, cirq.CCZ, cirq.CSWAP, cirq.CCX**1e-8, cirq.X.controlled(2, [0, 1]), cirq.X.controlled(3)),
    *(cirq.MatrixGate(cirq.testing.random_unitary(2**n, random_state=n)) for n in (1, 2, 3, 4)),
]


def exported(gate):
    """The gate on descending qubits, as Qiskit loads it and as Cirq has it."""
    circuit = cirq.Circuit(gate.on(*cirq.LineQubit.range(gate.num_qubits())[::-1]))
    return qasm2.loads(cqnn.to_qasm(cqnn.QNN.from_cirq(circuit)), strict=True), circuit.unitary()


@pytest.mark.parametrize("gate", GATES, ids=range(len(GATES)))
def test_fixed_gates_keep_every_digit(gate):
    loaded, expected = exported(gate)
    matrix = Operator(loaded).reverse_qargs().data
    cirq.testing.assert_allclose_up_to_global_phase(matrix, expected, atol=1e-12, rtol=0)


@pytest.mark.parametrize(
    ("gate", "count"),
    [
        (cirq.MatrixGate(E2), 1),
        (cirq.ms(np.pi / 4), 1),
        (cirq.CX, 1),
        (cirq.ZZ**0.3, 2),
        (cirq.SWAP, 3),
        (GATES[-3], 3),
    ],
)
def test_two_qubit_gates_take_the_fewest_possible(gate, count):
    assert exported(gate)[0].num_nonlocal_gates() == count
