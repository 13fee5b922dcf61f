"""A device's twin, against Aer's density matrices and the IBM engine's shots."""

from functools import cache

import cirq
import numpy as np
import pytest
import sympy
from qiskit.circuit import library
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Kraus, random_quantum_channel
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator, noise
from qiskit_ibm_runtime import fake_provider

import cqnn
from benchmarks.hardware import exact_means, training_errors
from cqnn.engines.ibm.twin import twin
from cqnn.program import Channel
from cqnn.program.transforms import side_by_side
from tests.oracles import DenseEngine, random_case

X = np.linspace(0.1, 1, 3)[:, None]
A, B, C = cirq.LineQubit.range(3)
MIXED = 0.3 + cirq.X(A) * cirq.Y(B) - 2 * cirq.Z(A) * cirq.Z(C) + 0.5 * cirq.Y(A) + cirq.X(C)
GENERAL = cqnn.QNN(2, 2, 1, readout=["general_product", "general_sum", "z_sum"])
FAKES = ["FakeBelemV2", "FakeSherbrooke", "FakeFez", "FakeFractionalBackend"]


def harsh(basis):
    """Strong errors of no symmetry on every gate, on measuring and on reading, some for particular qubits."""
    model, gates = noise.NoiseModel(basis), library.get_standard_gate_name_mapping()

    def error(name, seed):
        size = 2 ** gates[name].num_qubits
        random = Kraus(random_quantum_channel(size, rank=2, seed=seed)).data
        return noise.kraus_error([0.9**0.5 * np.eye(size), *(0.1**0.5 * k for k in random)])

    for seed, name in enumerate([*basis, "measure"]):
        model.add_all_qubit_quantum_error(error(name, seed), name)
        model.add_quantum_error(
            error(name, seed + 10), name, [1, 0][: gates[name].num_qubits], warnings=False
        )
    model.add_all_qubit_readout_error([[0.99, 0.01], [0.2, 0.8]])
    model.add_readout_error([[0.7, 0.3], [0.05, 0.95]], [2], warnings=False)
    return AerSimulator(noise_model=model)


def depolarizing():
    model = noise.NoiseModel(["rz", "sx", "cx"])
    model.add_all_qubit_quantum_error(noise.depolarizing_error(0.02, 1), "sx")
    model.add_all_qubit_quantum_error(noise.depolarizing_error(0.05, 2), "cx")
    model.add_all_qubit_readout_error([[0.9, 0.1], [0.1, 0.9]])
    return AerSimulator(noise_model=model)


def misreading(zero, one):
    model = noise.NoiseModel(["rz", "sx", "cx"])
    model.add_all_qubit_readout_error([[1 - zero, zero], [one, 1 - one]])
    return AerSimulator(noise_model=model)


@cache
def device(name):
    builders = {
        "depolarizing": depolarizing,
        "misreading": lambda: misreading(0.01, 0.2),
        "even misreading": lambda: misreading(0.1, 0.1),
        "from_backend": lambda: AerSimulator.from_backend(device("FakeBelemV2")),
    }
    if name in FAKES:
        return getattr(fake_provider, name)()
    return builders[name]() if name in builders else harsh(name.split())


def assert_exact(net, backend, X=X):
    params, noisy = net.random_params(0), net.with_noise(backend)
    np.testing.assert_allclose(
        noisy.predict(params, X), exact_means(net, params, X, backend), rtol=0, atol=1e-10
    )
    assert (noisy.param_names, noisy.input_names) == (net.param_names, net.input_names)
    assert noisy.output_shape == net.output_shape
    assert set(noisy.qubits) >= set(net.qubits)
    np.testing.assert_equal(noisy.groups, net.groups)
    return noisy


@pytest.mark.parametrize(
    "name", [*FAKES, "from_backend", "rz sx cx", "u cz", "u1 u2 u3 cx", "r rxx", "p rx ry rzz"]
)
def test_every_setting_of_a_list_of_readouts_equals_aers_density_matrix(name):
    assert_exact(cqnn.QNN(2, 3, 1, readout=["z_sum", "y_product", MIXED]), device(name))


@pytest.mark.parametrize("name", ["FakeBelemV2", "FakeFractionalBackend", "rz sx cx"])
@pytest.mark.parametrize(
    "options",
    [
        {"entangler": "xy", "readout": "x_sum"},
        {"entangler": "cz_ring", "readout": MIXED},
        {"entangler": "cnot_ring", "readout": "z_product", "absolute": True},
        {"entangle": "none", "readout": cirq.Z(B)},
        {"entangler": "xy", "readout": cirq.Y(A), "encoding": "y"},
    ],
    ids=["xy", "routed", "absolute", "one qubit", "light cone"],
)
def test_architectures_are_exact_and_keep_their_groups(options, name):
    assert_exact(cqnn.QNN(2, 4, 1, **options), device(name))


@pytest.mark.parametrize("seed", range(6))
def test_random_circuits_are_exact(seed):
    net = random_case(seed).network()
    rows = np.random.default_rng(seed).uniform(0.1, 1, (2, net.n_inputs))
    assert_exact(net, device(["FakeBelemV2", "FakeFez", "rz sx cx"][seed % 3]), rows)


def test_non_linear_inputs_and_a_circuit_without_variables():
    x, w = sympy.symbols("x w")
    circuit = cirq.Circuit(cirq.ry(w * sympy.sin(x))(A), cirq.CX(A, B), cirq.rz(x**2)(B), cirq.rz(w)(B))
    assert_exact(cqnn.QNN.from_cirq(circuit, ["x_product", "z_sum"], [x], [w]), device("rz sx cx"))
    bell = cirq.Circuit(cirq.H(A), cirq.CX(A, B))
    for readout in ("z_product", "y_product"):
        assert_exact(cqnn.QNN.from_cirq(bell, readout, [x]), device("rz sx cx"))


def test_routing_may_add_qubits():
    ring = GenericBackendV2(5, coupling_map=CouplingMap.from_ring(5), seed=0)
    assert (
        assert_exact(cqnn.QNN(3, 4, 1, entangler="cz_ring", readout=["x_sum", "z_product"]), ring).n_qubits
        == 5
    )


def test_the_twin_of_a_noiseless_simulator_is_the_network():
    net = cqnn.QNN(2, 3, 1, entangler="xy", readout=["general_product", MIXED])
    params, ideal = net.random_params(0), net.with_noise("aer_simulator")
    assert not any(isinstance(gate, Channel) for gate in ideal.program.gates)
    np.testing.assert_allclose(ideal.jacobian(params, X), net.jacobian(params, X), rtol=0, atol=1e-10)


def test_a_readout_that_needs_no_measuring_is_exact():
    net = cqnn.QNN(1, 1, 1, readout=cirq.PauliString(coefficient=2))
    assert net.with_noise("fake_belem").predict(net.random_params(0), X).tolist() == [2, 2, 2]


@pytest.mark.parametrize("name", ["FakeBelemV2", "rz sx cx"])
def test_a_general_readout_with_fixed_axes_is_exact(name):
    axes = np.array([name[:2] in ("ux", "uy", "uz") for name in GENERAL.param_names])
    assert_exact(GENERAL.bind(axes, GENERAL.random_params(1)), device(name))


@pytest.mark.parametrize("name", [*FAKES, "depolarizing", "misreading"])
def test_trainable_axes_are_exact(name):
    assert_exact(GENERAL, device(name))


def test_trainable_axes_are_refused_where_errors_bend_them():
    with pytest.raises(ValueError, match=r"cannot train a general readout's axis.*net\.bind"):
        twin(GENERAL.program, device("rz sx cx"))


@pytest.mark.parametrize("engine", ["native", DenseEngine()], ids=["adjoint", "shift"])
def test_derivatives_in_trainable_axes_follow_the_device(engine):
    noisy, sets = GENERAL.with_noise(device("misreading")), GENERAL.random_params(0, 2)
    sets[1, -4:] = [0.3, 0, 0, 1]  # at a pole, the turn's own angles have no derivative
    rng, step, y = np.random.default_rng(0), 1e-5, np.ones((3, 3))
    direction = rng.normal(size=GENERAL.n_params)
    below, here, above = (
        np.array([exact_means(GENERAL, p + side * step * direction, X, device("misreading")) for p in sets])
        for side in (-1, 0, 1)
    )
    slopes = (above - below) / (2 * step)
    np.testing.assert_allclose(noisy.jacobian(sets, X, engine) @ direction, slopes, atol=1e-6)
    gradient = noisy.loss_and_grad(sets, X, y, engine)[1]
    np.testing.assert_allclose(gradient @ direction, np.mean(2 * (here - y) * slopes, (1, 2)), atol=1e-6)
    np.testing.assert_allclose(
        noisy.vjp(sets, X, here, engine)[0] @ direction, np.sum(here * slopes, (1, 2)), atol=1e-5
    )


def test_trainable_axes_may_be_bound_in_part_and_set_side_by_side(tmp_path):
    backend, params = device("misreading"), GENERAL.random_params(0)
    mask = np.array([name.startswith(("ux", "uy_0", "uz_0_0")) for name in GENERAL.param_names])
    after, before = (
        GENERAL.with_noise(backend).bind(mask, params),
        GENERAL.bind(mask, params).with_noise(backend),
    )
    both = cqnn.QNN.from_program(side_by_side([after.program, before.program]))
    cqnn.save(both, tmp_path / "twins.json", np.tile(params[~mask], 2))
    expected = np.tile(exact_means(GENERAL, params, X, backend), 2)
    np.testing.assert_allclose(cqnn.load(tmp_path / "twins.json").predict(X), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("name", [*FAKES[:3], "rz sx cx"])
def test_the_engines_shots_agree_with_the_twin_and_not_with_the_plain_network(name):
    net = cqnn.QNN(2, 3, 1, readout=["z_sum", MIXED])
    params, rows = net.random_params(0), np.linspace(0, 3, 6)
    engine = cqnn.IBMEngine(device(name), 50_000, 0, mitigation="none", copies=1)
    values, stderr = net.estimate(params, rows, engine)
    near, far = (
        np.sqrt(np.mean(((model.predict(params, rows) - values) / stderr) ** 2))
        for model in (net.with_noise(device(name)), net)
    )
    assert near < 1.7 < far  # The RMS of 12 standard normals is above 1.7 once in 2,000 times.


def test_training_through_the_twin_cuts_the_unmitigated_error_fivefold():
    plain, through_twin = training_errors(seed=0, points=20, restarts=3)
    assert plain > 5 * through_twin


def test_it_has_one_channel_for_each_run_of_constant_gates():
    program = twin(cqnn.QNN(4, 1, 1).program, "fake_belem")
    assert len(program.gates) == 2 * len(program.rotations) + 1 == 17


def test_it_survives_bind_save_and_load(tmp_path):
    net = cqnn.QNN(2, 3, 1, readout=["z_sum", MIXED], entangler="xy")
    noisy, params, mask = net.with_noise("fake_belem"), net.random_params(0), net.groups["omega"]
    cqnn.save(noisy.bind(mask, params), tmp_path / "twin.json", params[~mask])
    np.testing.assert_allclose(
        cqnn.load(tmp_path / "twin.json").predict(X),
        exact_means(net, params, X, device("FakeBelemV2")),
        rtol=0,
        atol=1e-10,
    )


@pytest.mark.parametrize("name", ["misreading", "rz sx cx", "FakeBelemV2"])
def test_probabilities_are_the_devices_frequencies(name, tmp_path):
    net = cqnn.QNN(2, 3, entangler="cnot_ring")
    params = net.random_params(0)
    cqnn.save(net.with_noise(device(name)), tmp_path / "twin.json", params)
    model, expected = (
        cqnn.load(tmp_path / "twin.json"),
        exact_means(net.with_probabilities(), params, X, device(name)),
    )
    np.testing.assert_allclose(model.probabilities(X), expected, atol=1e-10)
    marginals = expected.reshape(-1, 2, 2, 2).sum(axis=2).mT.reshape(-1, 4)
    np.testing.assert_allclose(model.probabilities(X, [C, A]), marginals, atol=1e-10)


@pytest.mark.parametrize("readout", [cirq.Z(A), cirq.I(A)])
def test_a_twin_without_channels_is_not_taken_for_the_network(readout):
    noisy, params = (
        cqnn.QNN(1, 2, entangle="none", readout=readout).with_noise(device("misreading")),
        np.ones(6),
    )
    with pytest.raises(ValueError, match=r"does not measure q\(1\); use with_probabilities"):
        noisy.probabilities(params, X, [B])
    with pytest.raises(ValueError, match="without noise; got a device's twin"):
        noisy.state(params, X)


def test_what_has_no_twin_is_refused():
    program = cqnn.QNN(1, 2).program
    with pytest.raises(ValueError, match="without noise"):
        twin(twin(program, "fake_belem"), "fake_belem")
    with pytest.raises(ValueError, match="without noise"):
        GENERAL.with_noise(device("even misreading")).with_noise("fake_belem")
    with pytest.raises(ValueError, match="at least the network's 6 qubits"):
        twin(cqnn.QNN(1, 6).program, "fake_belem")
    with pytest.raises(ValueError, match="must name a device"):
        twin(program, "fake_nowhere")
    with pytest.raises(TypeError, match="must be an IBM device"):
        twin(program, BasicSimulator())
