"""Lie algebras, against known families and against commutators of matrices."""

from itertools import combinations, pairwise

import cirq
import numpy as np
import pytest
import sympy
from scipy.linalg import logm, orth

from cqnn import QNN
from cqnn.fourier import TooLargeError
from cqnn.metrics import lie_dimension

x, a, b = sympy.symbols("x a b")
A, B = cirq.LineQubit.range(2)


def network(*gates, inputs=()):
    circuit = cirq.Circuit(gates)
    params = sorted(cirq.parameter_symbols(circuit) - {*inputs}, key=str)
    return QNN.from_cirq(circuit, inputs=inputs, params=params)


def ising(n, graph, angles):
    """Two layers of ZZ on the edges and X on the qubits. `angles` names the parameter for each gate."""
    qubits = cirq.LineQubit.range(n)
    edges = {
        "path": pairwise(qubits),
        "ring": pairwise([*qubits, qubits[0]]),
        "complete": combinations(qubits, 2),
    }
    places = [*edges[graph], *zip(qubits)]
    return network(
        (cirq.ZZ if len(own) == 2 else cirq.X)(*own) ** sympy.Symbol(str(angles(layer, own)))
        for layer in range(2)
        for own in places
    )


SHARING = {
    "gate": lambda layer, own: (layer, own),
    "layer": lambda layer, own: (layer, len(own)),
    "circuit": lambda layer, own: len(own),
}


@pytest.mark.parametrize("n", [3, 4, 5, 6])
@pytest.mark.parametrize(
    ("graph", "sharing", "formula"),
    [
        ("path", "gate", lambda n: n * (2 * n - 1)),  # so(2n)
        ("ring", "gate", lambda n: 2 * n * (2 * n - 1)),
        ("path", "layer", lambda n: n**2),  # u(n)
        ("ring", "layer", lambda n: 3 * n - 1),
        ("ring", "circuit", lambda n: 3 * n - 1),
        ("complete", "layer", lambda n: (n**3 + 6 * n**2 + (18 - n if n % 2 else 2 * n + 12)) / 12),
        ("complete", "gate", lambda n: 2 ** (2 * n - 1) - 2),
    ],
)
def test_ising_families(n, graph, sharing, formula):
    assert lie_dimension(ising(n, graph, SHARING[sharing])) == formula(n)


def test_a_long_chain_with_shared_parameters_loses_nothing_to_rounding():
    assert lie_dimension(ising(24, "path", SHARING["layer"])) == 24**2


@pytest.mark.parametrize("n", [3, 8])
def test_hopping_gives_free_fermions(n):
    qubits, names = cirq.LineQubit.range(n), sympy.numbered_symbols("p")
    hops = [cirq.ISWAP(*pair) ** next(names) for pair in pairwise(qubits)]
    assert lie_dimension(network(hops)) == n * (n - 1) // 2  # so(n)
    assert lie_dimension(network(hops, [cirq.rz(next(names))(q) for q in qubits])) == n**2  # u(n)


@pytest.mark.parametrize("entangler", ["e2", "cnot_ring", "xy"])
def test_the_papers_networks(entangler):
    assert lie_dimension(QNN(4, 5, entangler=entangler)) == 4**5 - 1
    assert lie_dimension(QNN(4, 50, entangle="none", entangler=entangler)) == 3 * 50


def test_a_ring_of_cz_gates_keeps_to_strings_of_odd_weight():
    assert lie_dimension(QNN(4, 5, entangler="cz_ring")) == 16 * 33  # sp(16)
    assert lie_dimension(QNN(4, 6, entangler="cz_ring")) == 32 * 63  # so(64)


def test_a_last_entangler_only_changes_the_readout():
    assert lie_dimension(QNN(1, 4)) == lie_dimension(QNN(3, 4, entangle="last")) == 3 * 4


def test_inputs_vary_unless_they_are_fixed():
    net = network(cirq.rz(a)(A), cirq.rx(x)(A), cirq.rz(b)(A), inputs=[x])
    assert [lie_dimension(net, own) for own in (None, 0.3, 0, np.pi)] == [3, 3, 1, 1]


def test_different_formulas_are_different_angles():
    assert lie_dimension(network(cirq.rx(sympy.sin(a))(A), cirq.rx(a)(B))) == 2
    net = network(cirq.rx(sympy.tanh(a * x)).on_each(A, B), cirq.ry(a * b).on_each(A, B), inputs=[x])
    assert lie_dimension(net) == lie_dimension(net, 0.3) == 3


def test_gates_that_cannot_be_brought_together_stay_apart():
    assert lie_dimension(network(cirq.rx(a).on_each(A, B), cirq.ry(b).on_each(A, B))) == 3
    assert lie_dimension(network(cirq.rx(a)(A), cirq.ry(b).on_each(A, B), cirq.rx(a)(B))) == 6
    assert lie_dimension(network(cirq.rx(a)(A), cirq.rx(-a)(A))) == 0


def by_matrices(circuit, qubits):
    """Each gate has a parameter of its own, so its generator is the slope of U(0)†·U."""
    names = sorted(cirq.parameter_names(circuit))

    def unitary(name, value):
        return cirq.resolve_parameters(circuit, {**dict.fromkeys(names, 0), name: value}).unitary(qubits)

    generators = [logm(unitary(name, 0).conj().T @ unitary(name, 0.1)) for name in names]
    size = 2 ** len(qubits)
    basis = generators = [10 * (g - np.trace(g) / size * np.eye(size)) for g in generators]
    found = 0
    while True:
        grown = [*basis, *(g @ m - m @ g for g in generators for m in basis)]
        basis = orth(np.reshape(grown, (len(grown), -1)).T, rcond=1e-8).T.reshape(-1, size, size)
        if found == (found := len(basis)):
            return found


@pytest.mark.parametrize("seed", range(60))
def test_it_matches_commutators_of_matrices(seed):
    rng, qubits, names = np.random.default_rng(seed), cirq.LineQubit.range(3), sympy.numbered_symbols("p")
    turned = [cirq.X, cirq.Y, cirq.Z, cirq.ZZ, cirq.CX, cirq.CZ, cirq.ISWAP, cirq.SWAP]
    real = cirq.MatrixGate(cirq.testing.random_orthogonal(4, random_state=seed))
    fixed = [cirq.H, cirq.T, cirq.CX, cirq.CCZ, cirq.rx(0.4), cirq.ISWAP**0.3, real]
    gates = [turned[k] ** (next(names) + rng.choice([0, 0.3])) for k in rng.integers(len(turned), size=3)]
    gates += [fixed[k] for k in rng.integers(len(fixed), size=seed % 4)]
    circuit = cirq.Circuit(
        gates[k].on(*rng.permutation(qubits)[: gates[k].num_qubits()]) for k in rng.permutation(len(gates))
    )
    assert lie_dimension(network(circuit.all_operations())) == by_matrices(circuit, qubits)


def test_refusals():
    with pytest.raises(TooLargeError, match="limit=100,000"):
        lie_dimension(QNN(2, 12))
    with pytest.raises(TooLargeError, match="limit=62"):
        lie_dimension(QNN(2, 3), limit=62)
    with pytest.raises(ValueError, match="without noise"):
        lie_dimension(QNN(1, 1).with_noise(cirq.bit_flip(0.1)))
    with pytest.raises(ValueError, match="derivatives"):
        lie_dimension(QNN(1, 1).derivatives([(1,)]))
    with pytest.raises(ValueError, match="fade into rounding"):
        lie_dimension(network(cirq.rz(a)(A), cirq.rx(1e-9)(A), cirq.rz(b)(A), cirq.rz(b)(B), cirq.rz(a)(B)))
