import cirq
import numpy as np
import pytest
import scipy.linalg

from cqnn.program.synthesis import global_phase, pauli_rotations

NAMED = [
    cirq.I,
    cirq.H,
    cirq.T,
    cirq.CNOT,
    cirq.ISWAP,
    cirq.CCX,
    cirq.CSWAP,
    cirq.QuantumFourierTransformGate(4),
]
RANDOM = [cirq.testing.random_unitary(2**n, random_state=n) for n in range(1, 5)]
CONTROLLED = [scipy.linalg.block_diag(np.eye(32 - len(matrix)), matrix) for matrix in RANDOM]
NEARLY_DEGENERATE = [
    cirq.unitary(cirq.CNOT) @ scipy.linalg.fractional_matrix_power(RANDOM[1], t) for t in (1e-12, 1e-8)
]


@pytest.mark.parametrize("matrix", [*map(cirq.unitary, NAMED), *RANDOM, *CONTROLLED, *NEARLY_DEGENERATE])
def test_the_rotations_multiply_to_the_matrix(matrix):
    product = identity = np.eye(len(matrix))
    for letters, angle in pauli_rotations(matrix):
        pauli = cirq.unitary(cirq.DensePauliString(letters))
        product = (np.cos(angle / 2) * identity - 1j * np.sin(angle / 2) * pauli) @ product
    np.testing.assert_allclose(np.exp(1j * global_phase(matrix)) * product, matrix, rtol=0, atol=1e-13)


def test_a_control_only_doubles_the_rotations():
    assert len(pauli_rotations(CONTROLLED[0])) < 4 * 2**5
    assert len(pauli_rotations(np.diag(np.exp(1j * np.arange(256) ** 2)))) < 3 * 256


@pytest.mark.parametrize("gate", [cirq.H, cirq.S, cirq.Y, cirq.CZ, cirq.CNOT, cirq.SWAP, cirq.ISWAP])
def test_named_cliffords_become_quarter_turns(gate):
    turns = np.array([angle for _, angle in pauli_rotations(cirq.unitary(gate))]) / (np.pi / 2)
    np.testing.assert_allclose(turns, turns.round(), rtol=0, atol=2e-15)
