"""The IBM engine on fake backends and Aer."""

import sys
import tracemalloc

import cirq
import numpy as np
import pytest
import sympy
from qiskit.circuit import Parameter, library
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Operator
from qiskit.transpiler import InstructionProperties, Target
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error
from qiskit_ibm_runtime.fake_provider import FakeBelemV2, FakeFez, FakeFractionalBackend, FakeSherbrooke

import cqnn
from cqnn.engines.ibm import BudgetError, JobPlan, backends, runners
from cqnn.engines.ibm.circuits import Transpiled
from tests.oracles import random_case

BELEM, FEZ = FakeBelemV2(), FakeFez()
X = np.linspace(0, 1, 15)


def scores(net, params, X, engine):
    """The errors in units of their standard errors."""
    values, stderr = net.estimate(params, X, engine)
    return (values - net.predict(params, X)) / stderr


@pytest.mark.parametrize(
    ("shape", "ladder"),
    [((4, 1, 1, "none"), ("none", "readout")), ((2, 3, 1, "all"), ("none", "readout", "zne"))],
)
def test_a_trained_network_follows_its_curve_on_belem_and_mitigation_helps(shape, ladder):
    net = cqnn.QNN(*shape)
    params = cqnn.fit(net, X, 0.8 * net.n_qubits * np.sin(5 * X), restarts=3, max_iter=50, seed=0).params
    errors = []
    for mitigation in ladder:
        engine = cqnn.IBMEngine(BELEM, shots=20_000, seed=0, mitigation=mitigation)
        errors.append(np.sqrt(np.mean((net.predict(params, X, engine) - net.predict(params, X)) ** 2)))
    assert errors[0] < 0.08 * net.n_qubits
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.02 * net.n_qubits


@pytest.mark.parametrize(
    ("readout", "mitigation"), [("z_sum", "readout"), (["general_product", "x_sum"], "zne")]
)
def test_95_percent_of_noiseless_points_are_within_two_standard_errors(readout, mitigation):
    net = cqnn.QNN(2, 2, 1, readout=readout)
    engine = cqnn.IBMEngine(GenericBackendV2(5, noise_info=False, seed=0), 256, 0, mitigation=mitigation)
    z = scores(net, net.random_params(0), np.linspace(0, 3, 400), engine)
    assert 0.92 < np.mean(np.abs(z) < 2) < 0.98
    assert abs(np.corrcoef(z[:-1].ravel(), z[1:].ravel())[0, 1]) < 0.2


def test_standard_errors_include_the_calibration():
    """Readout errors are uneven here, and one calibration is as noisy as one point."""
    noise = NoiseModel()
    noise.add_readout_error(ReadoutError([[0.95, 0.05], [0.25, 0.75]]), [0])
    noise.add_readout_error(ReadoutError([[0.8, 0.2], [0.02, 0.98]]), [1])
    net = cqnn.QNN.from_cirq(cirq.Circuit(cirq.X(cirq.q(0)) ** 0.9, cirq.X(cirq.q(1)) ** 0.1), "z_product")
    engine = cqnn.IBMEngine(AerSimulator(noise_model=noise), 1000, seed=0)
    z = [scores(net, [], np.empty((1, 0)), engine) for _ in range(100)]
    assert abs(np.mean(z)) < 0.35
    assert 0.8 < np.std(z) < 1.2  # 1.25 from the point's own shots alone


@pytest.mark.parametrize("seed", range(3))
def test_random_circuits_are_routed_and_read_from_the_right_qubits(seed):
    case = random_case(seed, n_qubits=4, n_gates=6)
    net, rows = case.network(), np.random.default_rng(seed).normal(size=(3, 2))
    line = GenericBackendV2(9, coupling_map=[[q, q + 1] for q in range(8)], noise_info=False, seed=0)
    values, stderr = net.estimate(net.random_params(seed), rows, cqnn.IBMEngine(line, seed=0))
    assert (np.abs(values - case.outputs(net.random_params(seed), rows)) < 4.5 * stderr).all()


def test_twelve_inputs_and_layers_bind_by_name_in_every_copy():
    net = cqnn.QNN(12, 1, 12, readout="general_sum")
    rows = np.random.default_rng(0).uniform(size=(13, 12))
    engine = cqnn.IBMEngine(GenericBackendV2(13, noise_info=False, seed=0), seed=0)
    assert engine.plan(net.predict, net.random_params(0), rows).copies == 13
    assert np.abs(scores(net, net.random_params(0), rows, engine)).max() < 4.5


@pytest.mark.parametrize(("n_qubits", "copies"), [(1, 5), (2, 2)])
def test_packed_and_unpacked_runs_agree_on_belem(n_qubits, copies):
    net = cqnn.QNN(1, n_qubits, 1, readout=cirq.Z(cirq.q(0)) - 0.5 * cirq.Y(cirq.q(n_qubits - 1)))
    params, rows = np.tile([0.5, 0.0, 0.1], n_qubits), np.linspace(0, 4, 9)
    packed, single = cqnn.IBMEngine(BELEM, seed=0), cqnn.IBMEngine(BELEM, seed=1, copies=1)
    assert [e.plan(net.predict, params, rows).copies for e in (packed, single)] == [copies, 1]
    a, b = net.estimate(params, rows, packed), net.estimate(params, rows, single)
    assert np.ptp(b.values) > 0.7
    assert (np.abs(a.values - b.values) < 4 * np.hypot(a.stderr, b.stderr)).all()


def test_three_qubits_run_on_fez():
    net = cqnn.QNN(2, 3, 1)
    params, rows = net.random_params(0), X[::3]
    values = net.predict(params, rows, cqnn.IBMEngine(FEZ, seed=0))
    np.testing.assert_allclose(values, net.predict(params, rows), atol=0.15)


def test_a_wide_unentangled_network_is_simulated_without_a_state_vector(monkeypatch):
    methods = []
    sample = runners.Simulation._sample

    def watched(self, simulator, *args):
        methods.append(simulator.options.method)
        return sample(self, simulator, *args)

    monkeypatch.setattr(runners.Simulation, "_sample", watched)
    net = cqnn.QNN(1, 12, 1, "none")
    engine = cqnn.IBMEngine(FEZ, 100, seed=0, mitigation="none")
    assert abs(scores(net, net.random_params(0), [0.3], engine)) < 4.5
    assert methods == ["matrix_product_state"]


def test_packing_saves_twenty_times_the_executions_on_fez():
    net = cqnn.QNN(4, 1, 1)
    call = (net.predict, net.random_params(0), np.linspace(0, 1, 400))
    packed, single = cqnn.IBMEngine(FEZ).plan(*call), cqnn.IBMEngine(FEZ, copies=1).plan(*call)
    assert single.executions == 402 * 4096
    assert single.executions >= 20 * packed.executions


@pytest.mark.parametrize("backend", [FEZ, FakeSherbrooke()], ids=["cz", "one-way ecr"])
@pytest.mark.parametrize("entangle", ["none", "all"])
def test_copies_are_separate_and_valid(backend, entangle):
    transpiled = Transpiled(cqnn.QNN(2, 3, 1, entangle).program, backend.target, "zne")
    places = [qubit for layout in transpiled.layouts for qubit in layout]
    assert len(set(places)) == len(places) >= 15
    assert max(backend.target["measure"][qubit,].error for qubit in places) < 0.06
    for item in (circuit := transpiled.packed(transpiled.amplified[-1], range(len(transpiled.layouts)))[0]):
        assert tuple(circuit.find_bit(qubit).index for qubit in item.qubits) in backend.target[item.name]


def target_with(gate):
    target = Target(num_qubits=2)
    for operation in (library.RZGate(Parameter("a")), library.SXGate(), library.XGate(), library.Measure()):
        target.add_instruction(operation, {(0,): None, (1,): None})
    target.add_instruction(gate, {(0, 1): None, (1, 0): None})
    return target


@pytest.mark.parametrize(
    "target",
    [
        FakeFractionalBackend().target,
        AerSimulator().target,
        *map(target_with, [library.CZGate(), library.ECRGate(), library.iSwapGate()]),
        *map(target_with, [library.RXXGate(Parameter("t")), library.RZXGate(Parameter("t"))]),
        target_with(library.RZZGate(np.pi / 2)),
    ],
    ids=["bounded rzz", "aer", "cz", "ecr", "iswap", "rxx", "rzx", "fixed rzz"],
)
def test_extrapolation_triples_any_two_qubit_gate_and_keeps_the_unitary(target):
    transpiled = Transpiled(cqnn.QNN(2, 2, 1, readout="x_product").program, target, "zne")
    plain, folded = (c.remove_final_measurements(inplace=False) for c in transpiled.amplified)
    assert folded.num_nonlocal_gates() == 3 * plain.num_nonlocal_gates() > 0
    angles = np.random.default_rng(0).uniform(-3, 3, plain.num_parameters)
    assert Operator(folded.assign_parameters(angles)).equiv(Operator(plain.assign_parameters(angles)))
    packed, _ = transpiled.packed(transpiled.amplified[1], [0])
    assert all(0 <= item.params[0] <= np.pi / 2 for item in packed.get_instructions("rzz"))


def test_extrapolation_removes_most_of_the_error_from_rzz():
    net, rows, errors = cqnn.QNN(4, 2, 1, readout="z_product"), np.linspace(0, 3, 12), {}
    params = net.random_params(0)
    for mitigation in ("readout", "zne"):
        engine = cqnn.IBMEngine(FakeFractionalBackend(), 100_000, 0, mitigation=mitigation, copies=1)
        errors[mitigation] = np.linalg.norm(net.predict(params, rows, engine) - net.predict(params, rows))
    assert errors["zne"] < 0.7 * errors["readout"]


def noisy_aer(strength):
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(strength, 1), ["rx", "ry", "rz", "sx", "u"])
    return AerSimulator(noise_model=noise)


def recalibrated_belem():
    backend = FakeBelemV2()
    backend.target.update_instruction_properties("measure", (2,), InstructionProperties(1e-6, 0.01))
    return backend


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda: {"backend": noisy_aer(0.01)}, lambda: {"backend": noisy_aer(0.2)}),
        (lambda: {"backend": FakeBelemV2()}, lambda: {"backend": recalibrated_belem()}),
        (
            lambda: {"backend": AerSimulator.from_backend(BELEM)},
            lambda: {"backend": AerSimulator.from_backend(BELEM), "copies": 1},
        ),
        (lambda: {}, lambda: {"seed": 1}),
        (lambda: {"seed": np.random.default_rng(0)}, lambda: {"seed": np.random.default_rng(1)}),
        (lambda: {}, lambda: {"shots": 300}),
        (lambda: {}, lambda: {"mitigation": "none"}),
    ],
    ids=["noise", "calibration", "copies", "seed", "generator", "shots", "mitigation"],
)
def test_a_simulations_record_serves_only_equal_settings(first, second, tmp_path):
    net, usual = cqnn.QNN(1, 1), {"backend": "aer_simulator", "shots": 200, "seed": 0}

    def measured(changes, **options):
        engine = cqnn.IBMEngine(**usual | changes | options)
        return net.predict(net.random_params(0), X[:5], engine).tolist()

    values = measured(first(), record=tmp_path)
    assert measured(first(), record=tmp_path, budget=0) == values
    with pytest.raises(BudgetError):
        measured(second(), record=tmp_path, budget=0)
    assert measured(second(), record=tmp_path) == measured(second())


def test_planning_a_gradient_takes_memory_like_its_rows():
    net, engine = cqnn.QNN(30, 2, 1, "none"), cqnn.IBMEngine("aer_simulator", 100, mitigation="none")
    params, rows = net.random_params(0), np.linspace(0, 1, 400)
    engine.plan(net.predict, params, rows)
    tracemalloc.start()
    plan = engine.plan(net.loss_and_grad, params, rows, rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert plan.executions == 400 * (1 + 2 * 120) * 100
    assert peak < 10 * 400 * net.n_params * 8


def test_a_bad_qubit_gets_no_copy():
    backend = GenericBackendV2(5, seed=0)
    backend.target.update_instruction_properties("measure", (2,), InstructionProperties(1e-6, 0.2))
    assert sorted(Transpiled(cqnn.QNN(1, 1).program, backend.target, "none").layouts) == [[0], [1], [3], [4]]


def test_a_circuit_that_the_device_cannot_run_is_never_built():
    transpiled = Transpiled(cqnn.QNN(1, 2).program, BELEM.target, "none")
    transpiled.layouts[0] = [0, 4]
    with pytest.raises(ValueError, match=r"backend must support cx on qubits \([04], [04]\)"):
        transpiled.packed(transpiled.amplified[0], [0])


def test_the_noise_on_some_qubits_is_that_of_the_whole_device():
    whole, part = NoiseModel.from_backend(BELEM), backends.noise_on({1, 3}, BELEM.target)
    assert part.noise_qubits == [1, 3]
    for name, place in [("sx", (3,)), ("cx", (1, 3)), ("cx", (3, 1))]:
        assert part._local_quantum_errors[name][place] == whole._local_quantum_errors[name][place]
    assert part._local_readout_errors[3,] == whole._local_readout_errors[3,]


def test_gradients_and_training_use_parameter_shift():
    net = cqnn.QNN(1, 1, 1, readout="general_sum")
    params, rows = net.random_params(0), X[::3]
    engine = cqnn.IBMEngine("aer_simulator", 2000, seed=0, mitigation="none")
    assert engine.plan(net.jacobian, params, rows).executions == 5 * (1 + 2 * 6) * 2000
    np.testing.assert_allclose(net.jacobian(params, rows, engine), net.jacobian(params, rows), atol=0.2)
    y = net.predict(params + 0.4, rows)
    fitted = cqnn.fit(net, rows, y, init=params, restarts=1, max_iter=3, engine=engine).params
    assert net.loss_and_grad(fitted, rows, y)[0] < net.loss_and_grad(params, rows, y)[0] / 10


def test_a_regressor_predicts_in_its_own_units():
    rows = 1e9 + 50 * X[:, None]
    regressor = cqnn.QNNRegressor(n_layers=1, n_qubits=1, random_state=0).fit(rows, 300 + 40 * np.sin(3 * X))
    engines = [cqnn.IBMEngine("aer_simulator", seed=0) for _ in range(2)]
    values, stderr = regressor.estimate(rows, engines[0])
    assert (np.abs(values - regressor.predict(rows)) <= 4.5 * stderr + 0.1).all()
    np.testing.assert_array_equal(regressor.predict(rows, engine=engines[1]), values)
    assert (regressor.predict(rows, engine=engines[1]) != values).any()


def test_constant_readouts_and_empty_inputs_cost_nothing():
    engine = cqnn.IBMEngine(BELEM, budget=0)
    net = cqnn.QNN(1, 1, 1, readout=[-2 * cirq.PauliString(), cirq.PauliSum()], absolute=True)
    assert net.predict(np.zeros(3), [0.5], engine).tolist() == [[2, 0]]
    assert cqnn.QNN(1, 1).predict(np.zeros(3), [], engine).shape == (0,)
    assert engine.plan(net.predict, np.zeros(3), [0.5]) == JobPlan()
    with pytest.raises(BudgetError):
        cqnn.QNN(1, 1).predict(np.zeros(3), [0.5], engine)


def test_rows_that_no_measured_qubit_depends_on_are_each_measured():
    a, b = cirq.NamedQubit("a"), cirq.NamedQubit("b")
    net = cqnn.QNN.from_cirq(cirq.Circuit(cirq.H(a), cirq.rx(sympy.Symbol("x"))(b)), cirq.Z(a), ["x"])
    z = scores(net, [], X, cqnn.IBMEngine("aer_simulator", seed=0))
    assert np.abs(z).max() < 4.5
    assert len(set(z)) > 10


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"backend": None}, TypeError, "backend must be a Qiskit backend"),
        ({"backend": "fake_nowhere"}, ValueError, "backend must name.*'fake_nowhere'"),
        ({"backend": BasicSimulator()}, TypeError, "backend must be an IBM device"),
        ({"shots": 0}, ValueError, "shots must be at least 1"),
        ({"shots": 1.5}, TypeError, "shots must be an integer"),
        ({"shots": 10**7}, ValueError, "shots must let one row fit"),
        ({"seed": -1}, ValueError, "seed must be"),
        ({"mitigation": "pec"}, ValueError, "mitigation must be one of"),
        ({"copies": 0}, ValueError, "copies must be at least 1"),
        ({"budget": -1}, ValueError, "budget must be at least 0"),
        ({"budget": float("nan")}, ValueError, "budget must be finite"),
        ({"recorded": True}, (TypeError, ValueError), "recorded must be"),
        ({"record": 3}, TypeError, "record must be"),
        ({"backend": "fake_armonk"}, ValueError, "network's 2 qubits; got 1"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        cqnn.QNN(1, 2).predict(np.zeros(6), [0.5], cqnn.IBMEngine(**{"backend": BELEM, **options}))


def test_another_providers_device_is_not_simulated_in_its_place():
    class Elsewhere(GenericBackendV2):
        provider = "a service that is not IBM's"

    with pytest.raises(TypeError, match="backend must be an IBM device"):
        cqnn.IBMEngine(Elsewhere(2))


def test_without_aer_a_fake_backend_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "qiskit_aer", None)
    with pytest.raises(ModuleNotFoundError, match=r"\.\[ibm\]"):
        cqnn.IBMEngine(BELEM)
