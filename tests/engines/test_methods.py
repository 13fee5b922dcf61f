"""Light cones and operator sweeps, against the state vector, density matrices and a matrix product state."""

from dataclasses import replace
from itertools import pairwise

import cirq
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cqnn
from cqnn._support import kernels
from cqnn.engines.plan import segments, sweeps
from cqnn.engines.plan.values import Numbering
from cqnn.engines.shift import ForwardEngine
from cqnn.program import Channel
from cqnn.transfer.order import cone_of, schedule
from cqnn.transfer.sweep import Sweep
from tests.engines.cases import NAMED, brickwork, by, results
from tests.oracles import E2, random_case

CHANNELS = [
    cirq.depolarize(0.1),
    cirq.depolarize(0.75),
    cirq.depolarize(0.2, n_qubits=2),
    cirq.amplitude_damp(0.3),
    cirq.amplitude_damp(1 - 1e-9),
    cirq.generalized_amplitude_damp(0.3, 0.4),
    cirq.asymmetric_depolarize(0.1, 0.6, 0.2),
    cirq.phase_damp(1),
    cirq.ResetChannel(),
    cirq.KrausChannel(cirq.testing.random_unitary(8, random_state=0)[:, :4].reshape(2, 4, 4)),
]


@pytest.mark.parametrize("seed", range(24))
def test_random_circuits_agree_with_the_state_vector(seed, monkeypatch):
    case = random_case(seed, n_qubits=2 + seed % 6, n_gates=4 + seed % 5 * 3)
    case.observable = [case.observable + 0.3, NAMED[seed % 6], 0 * case.observable]
    net = case.network(absolute=seed % 4 == 0)
    engine = cqnn.NativeEngine(kernels.available()[seed % len(kernels.available())])
    expected = results(by("state", net, monkeypatch))
    for method in ("sweep", "cones"):
        found = results(by(method, net, monkeypatch), engine)
        assert_allclose(found, expected, atol=1e-10, rtol=0, err_msg=method)


@pytest.mark.parametrize("method", ["sweep", "cones"])
@pytest.mark.parametrize("readout", NAMED)
@pytest.mark.parametrize("entangler", ["e2", "cz_ring", "xy", "brickwork"])
def test_chains_agree_with_the_state_vector(method, readout, entangler, monkeypatch):
    monkeypatch.setattr(sweeps, "_MAX_TAPE", 100)
    layered = entangler != "brickwork"
    net = cqnn.QNN(2, 11, readout=readout, entangler=entangler) if layered else brickwork(3, 11, readout)
    expected = results(by("state", net, monkeypatch), rows=3)
    assert_allclose(results(by(method, net, monkeypatch), rows=3), expected, atol=1e-10, rtol=1e-12)


class DensityEngine(ForwardEngine):
    """Density matrices, from the Kraus operators of each Cirq gate."""

    def expectations(self, program, slots):
        values = np.array([self.row(program, row) for row in slots.tolist()])
        return cqnn.Estimate(values, np.zeros_like(values))

    def row(self, program, slots):
        simulator = cirq.DensityMatrixSimulator(dtype=np.complex128, split_untangled_states=False)
        rho = simulator.simulate(program.circuit(slots), qubit_order=program.qubits).final_density_matrix
        sums = (program.pauli_sum(readout, slots).matrix(program.qubits) for readout in program.readouts)
        return [np.trace(rho @ matrix).real for matrix in sums]


def with_channels(net, channels_after):
    """`channels_after(index)` gives the (channel, qubits) that follow each moment."""
    moments = (
        (
            *moment,
            *(Channel(tuple(qubits), np.array(cirq.kraus(c), complex)) for c, qubits in channels_after(i)),
        )
        for i, moment in enumerate(net.program.moments)
    )
    return cqnn.QNN.from_program(replace(net.program, moments=tuple(moments)))


@pytest.mark.parametrize("seed", range(20))
def test_random_channels_agree_with_density_matrices(seed, monkeypatch):
    monkeypatch.setattr(segments, "_MANY_ENTRIES", 8 if seed % 4 == 0 else 2**15)
    rng, case = np.random.default_rng(seed), random_case(seed, n_gates=4)
    case.observable = [case.observable, NAMED[seed % 6]]

    def channels_after(_):
        channel = CHANNELS[seed % len(CHANNELS) if rng.random() < 0.5 else rng.integers(len(CHANNELS))]
        return [(channel, rng.permutation(3)[: cirq.num_qubits(channel)].tolist())]

    net = with_channels(case.network(), channels_after)
    params, X = net.random_params(0), rng.normal(size=(1, 2))
    for call in (net.predict, net.jacobian):
        assert_allclose(call(params, X), call(params, X, DensityEngine()), atol=1e-10, rtol=0)


class ShiftEngine(ForwardEngine):
    """The native engine's outputs alone, so that derivatives need no step to be undone."""

    def expectations(self, program, slots):
        table = type(program.slots).from_terms([{(s, -1): 1.0} for s in range(slots.shape[1])], 0)
        names = tuple(map(str, range(slots.shape[1])))
        free = cqnn.QNN.from_program(replace(program, slots=table, param_names=names, input_names=()))
        values = free.predict(slots, np.zeros((1, 0))).reshape(len(slots), -1)
        return cqnn.Estimate(values, np.zeros_like(values))


@pytest.mark.parametrize("channel", [cirq.amplitude_damp(0.4), cirq.phase_damp(0.9), cirq.depolarize(0.02)])
def test_a_long_noisy_circuit_keeps_its_gradients_accurate(channel, monkeypatch):
    monkeypatch.setattr(sweeps, "_MAX_TAPE", 1000)
    net = with_channels(cqnn.QNN(60, 3), lambda index: [(channel, [q]) for q in range(3)] * (index % 4 == 3))
    params, X = net.random_params(0), [0.3]
    assert_allclose(net.jacobian(params, X), net.jacobian(params, X, ShiftEngine()), atol=1e-12, rtol=0)


def test_noise_between_the_gates_of_a_ring_runs_by_light_cones():
    def ring(n_qubits, readout):
        net = cqnn.QNN(2, n_qubits, entangler="cz_ring", readout=readout)
        return with_channels(net, lambda _: [(cirq.amplitude_damp(0.01), [q]) for q in range(n_qubits)])

    small = ring(5, "z_sum")
    params = small.random_params(0)
    assert_allclose(small.predict(params, [0.4]), small.predict(params, [0.4], DensityEngine()), atol=1e-10)
    wide, terms = ring(24, "z_sum"), ring(24, [cirq.Z(q) for q in cirq.LineQubit.range(24)])
    params = wide.random_params(0)
    assert_allclose(wide.jacobian(params, [0.4]), terms.jacobian(params, [0.4]).sum(axis=1), atol=1e-12)


def matrix_product_output(params, x, n_qubits, operators):
    """⟨⊗ operators⟩ and Σ ⟨operator⟩ of the paper's network, with E2 = (I⊗I + iX⊗Y)/√2 as a bond of two."""
    assert_allclose(E2, (np.eye(4) + 1j * np.kron(cirq.unitary(cirq.X), cirq.unitary(cirq.Y))) / np.sqrt(2))
    left = np.array([np.eye(2), cirq.unitary(cirq.X)]) / np.sqrt(2)
    right = np.array([np.eye(2), 1j * cirq.unitary(cirq.Y)])
    sites = [np.array([1, 0j]).reshape(1, 2, 1)] * n_qubits
    for layer in params.reshape(-1, n_qubits, 3):
        turns = (cirq.unitary(cirq.rx(2 * (w * x + b))) @ cirq.unitary(cirq.ry(2 * a)) for w, b, a in layer)
        sites = [np.einsum("st,atb->asb", turn, site) for turn, site in zip(turns, sites, strict=True)]
        for a, b in pairwise(range(n_qubits)):
            sites[a] = np.einsum("cst,atb->asbc", left, sites[a]).reshape(len(sites[a]), 2, -1)
            sites[b] = np.einsum("cst,atb->acsb", right, sites[b]).reshape(-1, 2, sites[b].shape[2])
    norm, product, total = np.ones((1, 1)), np.ones((1, 1)), np.zeros((1, 1))
    for site, operator in zip(sites, operators, strict=True):

        def through(edge, operator=None, site=site):
            ket = site if operator is None else np.einsum("st,atb->asb", operator, site)
            return np.einsum("asc,ab,bsd->cd", site.conj(), edge, ket, optimize=True)

        norm, product, total = (
            through(norm),
            through(product, operator),
            through(total) + through(norm, operator),
        )
    return {"product": product.real.item(), "sum": total.real.item()}


@pytest.mark.parametrize("readout", ["z_sum", "general_sum", "general_product"])
def test_a_hundred_qubits_agree_with_a_matrix_product_state(readout):
    net, paulis = cqnn.QNN(3, 100, readout=readout), np.array([*cirq.PAULI_BASIS.values()])
    params, direction = net.random_params(0, size=2)
    params[900::4] = 1  # so that a product of a hundred factors stays near 1
    params[900:] *= np.tile([1, 0.1, 0.1, 0.1], 100)[: len(params) - 900]

    def expected(params):
        weights = params[900:].reshape(-1, 4) if len(params) > 900 else np.tile([0, 0, 0, 1], (100, 1))
        return matrix_product_output(params[:900], 0.7, 100, np.tensordot(weights, paulis, 1))[
            readout.split("_")[1]
        ]

    assert_allclose(net.predict(params, [0.7]), expected(params), rtol=1e-11)
    slope = (expected(params + 1e-6 * direction) - expected(params - 1e-6 * direction)) / 2e-6
    assert_allclose(net.jacobian(params, [0.7]) @ direction, slope, rtol=1e-6)


def deep_blocks():
    """A weakly entangled chain, and then a deep network on each six of its qubits."""
    qubits, block = cirq.LineQubit.range(60), cqnn.QNN(12, 6)
    circuit = cirq.Circuit(cirq.ry(0.3).on_each(qubits), (cirq.CZ(*pair) ** 0.4 for pair in pairwise(qubits)))
    circuit += (block.circuit().transform_qubits(lambda q, k=k: q + k) for k in range(0, 60, 6))
    return cqnn.QNN.from_cirq(circuit, "z_sum", block.input_names, block.param_names)


@pytest.mark.parametrize(
    ("net", "method"),
    [
        (lambda: cqnn.QNN(3, 50, entangle="last"), "bloch"),
        (lambda: cqnn.QNN(8, 4), "state"),
        (lambda: cqnn.QNN(16, 12), "state"),
        (lambda: cqnn.QNN(2, 40), "sweep"),
        (lambda: deep_blocks(), "cones"),
        (lambda: cqnn.QNN(2, 100, entangler="cz_ring", readout="z_product"), "sweep"),
    ],
)
def test_the_choice_of_method(net, method):
    assert net().cost().method == method


@pytest.mark.parametrize(("n_layers", "n_qubits", "method"), [(7, 17, "sweep"), (8, 10, "state")])
def test_a_few_rows_may_run_in_another_way_with_the_same_results(n_layers, n_qubits, method):
    net, X = cqnn.QNN(n_layers, n_qubits), np.linspace(0, 1, 8)
    params = net.random_params(0)
    assert net.cost().method == method
    assert_allclose(net.jacobian(params, X[:1]), net.jacobian(params, X)[:1], atol=1e-12)


def test_threads_do_not_change_a_bit():
    net = brickwork(2, 50)
    assert_array_equal(*(results(net, cqnn.NativeEngine(threads=count), rows=40) for count in (1, 2)))


def test_what_no_method_can_run_is_refused_with_each_reason():
    with pytest.raises(ValueError, match=r"60 entangled qubits.*a sweep takes.*light cone"):
        cqnn.QNN(40, 60).predict(np.zeros(7200), [0.0])


def test_a_sweep_is_given_up_only_if_it_is_dearer_and_before_it_is_laid_out():
    program = cqnn.QNN(5, 9).program
    cost = sweeps.Sweeps(program, Numbering(), np.inf).cost
    assert sweeps.Sweeps(program, Numbering(), cost).cost == cost
    sweep = Sweep(program, program.readouts, schedule(cone_of(program, program.readouts)))
    with pytest.raises(ValueError, match="would cost more"):
        (pruner := segments.Pruner()).runs(sweep, cost / 2)
    assert not pruner.tables
