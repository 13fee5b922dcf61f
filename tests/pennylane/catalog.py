"""PennyLane's gates, templates and observables, as functions of at least twelve angles `a`."""

import numpy as np
import pennylane as qml
from scipy.sparse import csr_matrix
from scipy.stats import unitary_group

WIRES = ["b", 2, "a", 0]
B, TWO, A, ZERO = WIRES
_rng = np.random.default_rng(0)


def unitary(n_wires):
    return unitary_group.rvs(2**n_wires, random_state=n_wires)


def hermitian(n_wires):
    return unitary(n_wires) + unitary(n_wires).conj().T


def _standard(kind):
    wires = [A, B, ZERO, TWO][: kind.num_wires]
    return lambda a: kind(*(a[index] for index in range(kind.num_params)), wires=wires)


STANDARD = """
    CCZ CH CNOT CPhaseShift00 CPhaseShift01 CPhaseShift10 CRX CRY CRZ CRot CSWAP CY CZ ControlledPhaseShift
    DoubleExcitation DoubleExcitationMinus DoubleExcitationPlus ECR FermionicSWAP Hadamard ISWAP IsingXX
    IsingXY IsingYY IsingZZ OrbitalRotation PSWAP PauliX PauliY PauliZ PhaseShift QubitCarry QubitSum RX RY
    RZ Rot S SISWAP SWAP SX SingleExcitation SingleExcitationMinus SingleExcitationPlus T Toffoli U1 U2 U3
"""
GATES = {name: _standard(getattr(qml, name)) for name in STANDARD.split()} | {
    "Identity": lambda a: qml.Identity([A, B]),
    "Barrier": lambda a: qml.Barrier(WIRES),
    "WireCut": lambda a: qml.WireCut(A),
    "Snapshot": lambda a: qml.Snapshot(),
    "GlobalPhase": lambda a: qml.GlobalPhase(a[0]),
    "MultiRZ": lambda a: qml.MultiRZ(a[0], [A, ZERO, B]),
    "PauliRot": lambda a: [qml.PauliRot(a[0], "YIZX", WIRES), qml.PauliRot(a[1], "II", [A, B])],
    "PCPhase": lambda a: qml.PCPhase(a[0], 3, [A, ZERO, B]),
    "MultiControlledX": lambda a: qml.MultiControlledX([A, B, ZERO, TWO], control_values=[1, 0, 1]),
    "IntegerComparator": lambda a: qml.IntegerComparator(3, wires=WIRES),
    "QubitUnitary": lambda a: [qml.QubitUnitary(unitary(n), WIRES[:n][::-1]) for n in (1, 2, 4)],
    "ControlledQubitUnitary": lambda a: qml.ControlledQubitUnitary(
        unitary(2), [ZERO, A, B], control_values=[0]
    ),
    "DiagonalQubitUnitary": lambda a: qml.DiagonalQubitUnitary(np.exp(1j * np.arange(4) ** 2), [A, B]),
    "SpecialUnitary": lambda a: qml.SpecialUnitary(np.array([0.2, -0.1, 2.3]), A),
    "BlockEncode": lambda a: qml.BlockEncode([[0.1, 0.2], [0.3, 0.4]], [A, B]),
    "adjoint": lambda a: [qml.adjoint(qml.U3(a[0], a[1], a[2], A)), qml.adjoint(qml.SX(B))],
    "adjoint of a template": lambda a: qml.adjoint(qml.IQPEmbedding)(a[:4], WIRES),
    "adjoint of matrices": lambda a: qml.adjoint(
        lambda: [qml.QubitUnitary(unitary(2), [A, B]), qml.CSWAP(WIRES[1:])]
    )(),
    "adjoint of a state": lambda a: qml.adjoint(qml.StatePrep(unitary(2)[0], [A, B])),
    "a late state": lambda a: qml.StatePrep(np.array([0.6, 0, -0.8, 0]), [A, B]),
    "pow": lambda a: [
        qml.pow(qml.RX(a[0], A), 0.3),
        qml.pow(qml.U2(a[1], a[2], B), 2),
        qml.pow(qml.H(B), 0.4),
    ],
    "ctrl": lambda a: qml.ctrl(qml.U3(a[0], a[1], a[2], A), [ZERO, B], control_values=[0, 1]),
    "ctrl of phases": lambda a: qml.ctrl(
        lambda: [qml.GlobalPhase(a[0]), qml.GlobalPhase(0.7), qml.T(B)], A
    )(),
    "ctrl of a template": lambda a: qml.ctrl(qml.BasicEntanglerLayers, ZERO)(a[:6].reshape(2, 3), WIRES[:3]),
    "ctrl of a word": lambda a: qml.ctrl(qml.adjoint(qml.PauliRot(a[0], "YXZ", WIRES[:3])), ZERO),
    "prod": lambda a: qml.prod(qml.RX(a[0], A), qml.CRY(a[1], [A, B])),
    "exp": lambda a: qml.exp(qml.X(A) @ qml.Y(B), 1j * a[0]),
    "evolve": lambda a: qml.evolve(0.3 * qml.X(A) @ qml.Y(B) - qml.Z(ZERO), a[0]),
    "evolve for a fixed time": lambda a: qml.evolve(0.3 * qml.X(A) + qml.Z(A) @ qml.Y(B), 0.8),
}

_H = qml.Hamiltonian([0.4, -0.7, 0.2], [qml.X(A) @ qml.Y(B), qml.Z(A), qml.Y(ZERO) @ qml.Z(TWO)])
_OCCUPIED = np.array([1, 1, 0, 0])
TEMPLATES = {
    "AngleEmbedding": lambda a: qml.AngleEmbedding(a[:3], WIRES, rotation="Y"),
    "IQPEmbedding": lambda a: qml.IQPEmbedding(a[:4], WIRES, n_repeats=2),
    "IQPEmbedding with a pattern": lambda a: qml.IQPEmbedding(a[:4], WIRES, pattern=[[A, B], [ZERO, A]]),
    "QAOAEmbedding": lambda a: qml.QAOAEmbedding(a[:3], a[4:12].reshape(1, 8), WIRES),
    "BasicEntanglerLayers": lambda a: qml.BasicEntanglerLayers(a[:12].reshape(3, 4), WIRES, rotation=qml.RY),
    "StronglyEntanglingLayers": lambda a: qml.StronglyEntanglingLayers(
        a[:12].reshape(1, 4, 3), WIRES, [3], qml.CZ
    ),
    "SimplifiedTwoDesign": lambda a: qml.SimplifiedTwoDesign(a[:4], a[4:10].reshape(1, 3, 2), WIRES),
    "RandomLayers": lambda a: qml.RandomLayers(a[:12].reshape(2, 6), WIRES),
    "ArbitraryUnitary": lambda a: qml.ArbitraryUnitary(a[:3], [A]),
    "ArbitraryStatePreparation": lambda a: qml.ArbitraryStatePreparation(a[:6], [A, B]),
    "ApproxTimeEvolution": lambda a: qml.ApproxTimeEvolution(_H, a[0], 2),
    "TrotterProduct": lambda a: qml.TrotterProduct(_H, a[0], n=2, order=2),
    "QFT": lambda a: qml.QFT(WIRES),
    "GroverOperator": lambda a: qml.GroverOperator(WIRES),
    "Permute": lambda a: qml.Permute([A, ZERO, TWO, B], WIRES),
    "MPS": lambda a: qml.MPS(
        WIRES, 2, lambda weights, wires: qml.CRot(*weights, wires), 3, a[:9].reshape(3, 3)
    ),
    "Select": lambda a: qml.Select([qml.RX(a[0], A), qml.Y(B), qml.RZ(a[1], A)], [ZERO, TWO]),
    "GateFabric": lambda a: qml.GateFabric(a[:4].reshape(2, 1, 2), WIRES, _OCCUPIED),
    "ParticleConservingU2": lambda a: qml.ParticleConservingU2(a[:7].reshape(1, 7), WIRES, _OCCUPIED),
    "UCCSD": lambda a: qml.UCCSD(a[:2], WIRES, [WIRES[:3]], [[WIRES[:2], WIRES[2:]]], _OCCUPIED),
}

PREPARATIONS = {
    "BasisState": lambda: qml.BasisState(np.array([1, 0, 1]), [A, ZERO, B]),
    "BasisEmbedding": lambda: qml.BasisEmbedding(6, [A, ZERO, B]),
    "StatePrep": lambda: qml.StatePrep(unitary(3)[0], [A, ZERO, B]),
    "AmplitudeEmbedding": lambda: qml.AmplitudeEmbedding([1.0, -2, 0, 0, -3], [A, ZERO, B], pad_with=0),
}

CHANNELS = {
    "AmplitudeDamping": lambda: qml.AmplitudeDamping(0.2, A),
    "GeneralizedAmplitudeDamping": lambda: qml.GeneralizedAmplitudeDamping(0.2, 0.3, A),
    "PhaseDamping": lambda: qml.PhaseDamping(0.2, A),
    "DepolarizingChannel": lambda: qml.DepolarizingChannel(0.2, A),
    "BitFlip": lambda: qml.BitFlip(0.2, A),
    "PhaseFlip": lambda: qml.PhaseFlip(0.2, A),
    "ResetError": lambda: qml.ResetError(0.2, 0.1, A),
    "PauliError": lambda: qml.PauliError("XY", 0.2, [A, B]),
    "ThermalRelaxationError": lambda: qml.ThermalRelaxationError(0.1, 1.0, 1.4, 0.2, A),
    "QubitChannel": lambda: qml.QubitChannel([0.6 * unitary(2), 0.8 * np.eye(4)], [A, B]),
}

OBSERVABLES = {
    "Pauli word": lambda a: qml.Y(A) @ qml.Z(B) @ qml.I(ZERO),
    "Hadamard": lambda a: qml.H(A) @ qml.X(B),
    "Hamiltonian": lambda a: _H,
    "Hermitian": lambda a: qml.Hermitian(hermitian(2), [A, B]),
    "SparseHamiltonian": lambda a: qml.SparseHamiltonian(csr_matrix(hermitian(2)), [A, B]),
    "Projector": lambda a: qml.Projector([1, 0, 0], [A, ZERO, B]),
    "Projector on a state": lambda a: qml.Projector(unitary(2)[0], [A, B]),
    "sum of products": lambda a: (
        0.3 * qml.Projector([1], [A]) @ qml.Hermitian(hermitian(1), B) - qml.Y(A) + 2
    ),
    "overlapping product": lambda a: qml.H(A) @ qml.Projector([1, 0], [A, B]) @ qml.H(A),
    "trainable Hamiltonian": lambda a: qml.Hamiltonian(a[:3], _H.ops),
    "trainable sum": lambda a: qml.s_prod(a[0], qml.Projector([1], [A])) + qml.s_prod(a[1], qml.X(B)),
}


def scramble(seed):
    """Entangling gates with no symmetry, so that no error in a gate can hide."""
    weights = np.random.default_rng(seed).uniform(-2, 2, (1, 4, 3))
    qml.StronglyEntanglingLayers(weights, WIRES)


def readout():
    return qml.expval(_H + 0.9 * qml.X(TWO))
