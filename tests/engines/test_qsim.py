import copy
import pickle
import sys

import cirq
import numpy as np
import pytest
import sympy

import cqnn
from cqnn.compiler.readouts import NAMES
from tests.noise_cases import MODELS, Angled, density_outputs, written
from tests.oracles import paper_output, random_case

qsimcirq = pytest.importorskip("qsimcirq")

A, B, C = cirq.LineQubit.range(3)


@pytest.mark.parametrize("readout", NAMES)
@pytest.mark.parametrize(("entangle", "encoding"), [("all", "x"), ("last", "y"), ("none", "x")])
def test_the_papers_networks(entangle, encoding, readout):
    net = cqnn.QNN(2, 3, 2, entangle, encoding, readout)
    params, x = net.random_params(0), [0.3, -0.8]
    expected = paper_output(params, x, 2, 3, entangle, encoding, readout)
    assert net.predict(params, [x], engine="qsim") == pytest.approx([expected], abs=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_random_circuits_match_qsims_public_simulator_and_cirq(seed):
    case = random_case(seed, n_qubits=1 + seed % 5)
    net, X = case.network(), np.random.default_rng(seed).normal(size=(2, 2))
    params = net.random_params(seed)
    values = net.predict(params, X, engine="qsim")
    np.testing.assert_allclose(values, case.outputs(params, X), atol=1e-4)
    public = qsimcirq.QSimSimulator(seed=0).simulate_expectation_values(
        net.circuit(params, X[0]), case.observable
    )
    assert values[0] == pytest.approx(public[0].real, abs=1e-4)


def test_wide_gates_wide_readouts_and_large_angles():
    qubits, x = cirq.LineQubit.range(9), sympy.Symbol("x")
    phases = np.exp(1j * np.random.default_rng(0).normal(size=2**7))
    circuit = cirq.Circuit(
        [cirq.ry(0.1 * x * (1 + q.x))(q) for q in qubits[:8]],
        cirq.MatrixGate(np.diag(phases)).on(*qubits[6::-1]),
        cirq.PauliStringPhasorGate(cirq.DensePauliString("XYZXYZXY"), exponent_neg=x / 7).on(*qubits[:8]),
        cirq.I(qubits[8]),
    )
    net = cqnn.QNN.from_cirq(circuit, ["general_product", "general_sum", "x_sum", cirq.PauliSum()], [x])
    params, X = net.random_params(0, low=0.2, high=0.7), [0.4, 1e9]
    np.testing.assert_allclose(net.predict(params, X, "qsim"), net.predict(params, X), atol=1e-4)


def test_many_rows_of_a_deep_network():
    net, X = cqnn.QNN(400, 2, 1, readout="y_sum"), np.linspace(0, 1, 101)
    params = net.random_params(0)
    np.testing.assert_allclose(net.predict(params, X, "qsim"), net.predict(params, X), atol=1e-4)


def test_derivatives_and_shapes():
    net = cqnn.QNN(2, 2, 2, readout=["general_product", "y_sum"], entangler="xy", absolute=True)
    params, X = net.random_params(0, size=2), [[0.1, 0.7], [0.5, -0.2]]
    for method in (net.predict, net.jacobian, net.input_gradient):
        np.testing.assert_allclose(method(params, X, "qsim"), method(params, X), atol=1e-4, strict=True)
    assert not net.estimate(params, X, "qsim").stderr.any()
    assert net.predict(params, np.empty((0, 2)), "qsim").shape == (2, 0, 2)


@pytest.mark.parametrize(
    "readout", ["z_sum", "general_product", 3 + cirq.X(A) * cirq.Z(B) - 2 * cirq.Y(B) + cirq.Z(C)], ids=str
)
def test_95_percent_of_points_with_shots_are_within_two_standard_errors(readout):
    net = cqnn.QNN(2, 3, 1, readout=readout)
    params, X = net.random_params(1), np.linspace(0, 3, 1000)
    values, stderr = net.estimate(params, X, cqnn.QsimEngine(shots=500, seed=0))
    assert 0.93 < np.mean(np.abs(values - net.predict(params, X)) < 2 * stderr) < 0.975


def test_correlated_terms_cancel_in_the_standard_error():
    bell = cqnn.QNN.from_cirq(cirq.Circuit(cirq.H(A), cirq.CX(A, B)), [cirq.Z(A) - cirq.Z(B), "z_sum"])
    stderr = bell.estimate([], np.empty((1, 0)), cqnn.QsimEngine(shots=10**10, seed=0)).stderr
    np.testing.assert_allclose(stderr, [[2 * np.sqrt(3) / 10**10, 2e-5]], rtol=1e-3)


class Lopsided(cirq.NoiseModel):
    """A two-qubit channel that tells its qubits apart, and that is not a mixture of unitaries."""

    def noisy_operation(self, operation):
        kraus = [np.kron(k, cirq.unitary(cirq.ry(0.4))) for k in cirq.kraus(cirq.amplitude_damp(0.4))]
        wide = len(operation.qubits) == 2 and not cirq.is_measurement(operation)
        return [operation, cirq.KrausChannel(kraus).on(*operation.qubits[::-1])] if wide else operation


@pytest.mark.parametrize("shots", [None, 250, 5000])
@pytest.mark.parametrize(
    "noise",
    [cirq.depolarize(0.03), cirq.amplitude_damp(0.1), Lopsided()],
    ids=lambda noise: type(noise).__name__,
)
def test_noise_matches_a_density_matrix_within_the_standard_errors(noise, shots):
    net = cqnn.QNN(2, 2, 1, readout=[cirq.X(A) + 2 * cirq.Z(B), "general_product"])
    params, X = net.random_params(3), [0.4]
    simulator = cirq.DensityMatrixSimulator(noise=noise, dtype=np.complex128)
    expected = np.real(simulator.simulate_expectation_values(net.circuit(params, X), net.observable(params)))
    values, stderr = net.estimate(params, X * 30, cqnn.QsimEngine(shots, 0, noise, trajectories=60))
    z = (values - expected) / stderr
    assert np.abs(z.mean(axis=0)).max() < 0.7
    assert 0.7 < z.std() < 1.35
    assert np.abs(expected - net.predict(params, X)[0]).max() > 2 * stderr.mean() / np.sqrt(30)


@pytest.mark.parametrize("name", ["depolarize", "keyed on CZPowGate", "over-rotation", "thermal"])
def test_noise_goes_on_the_users_circuit_from_the_engine_or_the_network(name):
    case, noise, params, X = written(), MODELS[name], [0.9, -1.1], [[0.2], [1.0]]
    net, expected = case.network(), density_outputs(case, params, X, noise)
    values, stderr = net.estimate(params, X, cqnn.QsimEngine(seed=0, noise=noise, trajectories=4000))
    assert (np.abs(values - expected) < 4 * stderr + 1e-4).all()
    assert (np.abs(net.predict(params, X) - expected) > 5 * stderr).any()
    again = net.with_noise(noise).predict(params, X, cqnn.QsimEngine(seed=0, trajectories=4000))
    np.testing.assert_allclose(again, values, atol=1e-6)


def test_derivatives_follow_the_rotations_that_noise_adds():
    net, noise, params, X = written().network(), MODELS["over-rotation"], [0.9, -1.1], [[0.2]]
    engine = cqnn.QsimEngine(noise=noise, trajectories=2)
    for method in ("jacobian", "input_gradient"):
        expected = getattr(net.with_noise(noise), method)(params, X)
        np.testing.assert_allclose(getattr(net, method)(params, X, engine), expected, atol=1e-4)


def test_noise_that_depends_on_angles_has_outputs_but_no_derivatives():
    case, params, X = written(), [0.9, -1.1], [[0.2], [1.0]]
    engine = cqnn.QsimEngine(seed=0, noise=Angled(), trajectories=4000)
    values, stderr = case.network().estimate(params, X, engine)
    assert (np.abs(values - density_outputs(case, params, X, Angled())) < 4 * stderr).all()
    with pytest.raises(ValueError, match="must not depend on the angle"):
        case.network().jacobian(params, X, engine)


@pytest.mark.parametrize("shots", [None, 4000])
def test_resets_and_measurements_in_the_circuit(shots):
    circuit = cirq.Circuit(
        cirq.ry(1.0)(A), cirq.CX(A, B), cirq.reset(A), cirq.H(B), cirq.measure(B), cirq.ry(0.5)(B)
    )
    net = cqnn.QNN.from_cirq(circuit + cirq.CX(B, A), ["z_sum", "x_product"])
    values, stderr = net.estimate([], np.empty((1, 0)), cqnn.QsimEngine(shots, seed=0))
    assert (np.abs(values - net.predict([], np.empty((1, 0)))) < 4 * stderr).all()


def cat(n_qubits, readout):
    """cos(x/2)|0…0⟩ + sin(x/2)|1…1⟩."""
    x, qubits = sympy.Symbol("x"), cirq.LineQubit.range(n_qubits)
    circuit = cirq.Circuit(cirq.ry(x)(A), *(cirq.CX(A, qubit) for qubit in qubits[1:]))
    return cqnn.QNN.from_cirq(circuit, readout, [x])


@pytest.mark.parametrize("F", [0.998, -0.9999])
@pytest.mark.parametrize("readout", ["z_sum", "z_product", "general_sum", "general_product"])
def test_error_bars_cover_at_the_ends_of_the_range(readout, F):
    net = cat(3, readout)
    params, X = np.resize([0.3, 0, 0, 1.0], net.n_params), np.full(400, np.arccos(F))
    values, stderr = net.estimate(params, X, cqnn.QsimEngine(shots=1000, seed=0))
    assert np.mean(np.abs(values - net.predict(params, X)) < 2 * stderr) >= 0.92
    assert stderr.max() < 0.03


@pytest.mark.parametrize("shots", [None, 50, 500])
@pytest.mark.parametrize("x", [0.0, 1.0])
def test_error_bars_cover_noise_that_few_trajectories_meet(x, shots):
    net, noise = cat(2, ["z_sum", cirq.Z(A)]), cirq.depolarize(0.005)
    simulator = cirq.DensityMatrixSimulator(noise=noise, dtype=np.complex128)
    expected = np.real(simulator.simulate_expectation_values(net.circuit([], [x]), net.observable()))
    values, stderr = net.estimate([], np.full(200, x), cqnn.QsimEngine(shots, 0, noise, trajectories=50))
    assert np.mean(np.abs(values - expected) < 2 * stderr) >= 0.92


def test_a_constant_readout_has_no_error_under_noise():
    engine = cqnn.QsimEngine(noise=cirq.depolarize(0.1), trajectories=5)
    assert cat(1, 2 * cirq.PauliString()).estimate([], [0.3], engine) == (2, 0)


def test_noise_ahead_of_a_measurement_is_readout_error():
    class Misread(cirq.NoiseModel):
        def noisy_operation(self, op):
            return [cirq.bit_flip(0.25).on_each(op.qubits), op] if cirq.is_measurement(op) else op

    net = cqnn.QNN.from_cirq(cirq.Circuit(cirq.H(A)), "x_sum")
    engine = cqnn.QsimEngine(shots=2000, seed=0, noise=Misread())
    assert net.predict([], np.empty((1, 0)), engine) == pytest.approx([0.5], abs=0.1)


def test_seeds_repeat_and_leave_numpys_generator_alone():
    net, before = cqnn.QNN(1, 2), np.random.get_state()[1].copy()
    engine = cqnn.QsimEngine(shots=50, seed=7, noise=cirq.depolarize(0.1))
    twins = [pickle.loads(pickle.dumps(engine)), copy.deepcopy(engine), engine, engine]
    first, *same, later = (net.predict(np.ones(6), [0.1, 0.2, 0.3], twin).tolist() for twin in twins)
    assert same == [first, first]
    assert later != first
    np.testing.assert_array_equal(np.random.get_state()[1], before)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"shots": 0}, ValueError),
        ({"seed": "a"}, TypeError),
        ({"noise": 0.1}, TypeError),
        ({"trajectories": 1}, ValueError),
    ],
)
def test_bad_arguments_are_named(options, error):
    with pytest.raises(error, match=f"{next(iter(options))} must be"):
        cqnn.QsimEngine(**options)


def test_a_state_past_memory_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"50 qubits needs [\d,.]+ GiB"):
        cqnn.QNN(1, 50).predict(np.zeros(150), [0.0], "qsim")


def test_a_platform_without_qsimcirq_is_told_what_to_use(monkeypatch):
    monkeypatch.setitem(sys.modules, "qsimcirq", None)
    with pytest.raises(ModuleNotFoundError, match=r"wheels only for.*engine='native'"):
        cqnn.QsimEngine()
