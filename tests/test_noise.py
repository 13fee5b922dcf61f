"""Noisy networks against Cirq's density matrices, on the circuits that their users wrote."""

import pickle

import cirq
import numpy as np
import pytest
import sympy
from cirq.contrib.noise_models import DepolarizingNoiseModel
from numpy.testing import assert_allclose

import cqnn
from cqnn.program.transforms import side_by_side
from tests.noise_cases import MODELS, Angled, OverRotation, WhenCZ, a, b, density_outputs, written, x
from tests.oracles import Case, random_case

A, B, C = cirq.LineQubit.range(3)
PARAMS, ROWS = np.array([0.37, -1.1]), np.array([[0.2], [1.0]])


def assert_matches(net, case, noise=None, params=PARAMS, X=ROWS):
    assert_allclose(net.predict(params, X), density_outputs(case, params, X, noise), rtol=0, atol=1e-10)


def small(*operations, observable=None):
    observable = observable or cirq.X(A) + 2 * cirq.Z(B) + cirq.Y(A) * cirq.X(B)
    return Case(cirq.Circuit(cirq.ry(a * x)(A), cirq.rx(b)(B), operations), observable, [x], [a, b])


def test_noise_follows_the_users_moments_and_not_the_compiled_ones():
    circuit = cirq.Circuit(cirq.X(A), cirq.ISWAP(A, B) ** x)
    net = cqnn.QNN.from_cirq(circuit, cirq.Z(B), [x]).with_noise(cirq.depolarize(0.05))
    assert net.predict([], [1.0]) == pytest.approx([-((1 - 0.2 / 3) ** 2)], abs=1e-12)


@pytest.mark.parametrize("name", MODELS)
def test_models_match_cirq(name):
    case = written()
    plain, noisy = case.network(), case.network().with_noise(MODELS[name])
    assert_matches(noisy, case, MODELS[name])
    assert np.abs(noisy.predict(PARAMS, ROWS) - plain.predict(PARAMS, ROWS)).max() > 1e-3


def slope(function, point, direction):
    """Central differences of the eighth order."""
    step = 1e-3 * direction
    weights = enumerate([4 / 5, -1 / 5, 4 / 105, -1 / 280], 1)
    return sum(w * (function(point + k * step) - function(point - k * step)) for k, w in weights) / 1e-3


@pytest.mark.parametrize("seed", range(8))
def test_random_circuits_with_random_channels_in_values_and_gradients(seed):
    rng, case = np.random.default_rng(seed), random_case(seed, n_qubits=2 + seed % 2, n_gates=5)
    isometry = cirq.testing.random_unitary(12, random_state=seed)[:, :4]
    singular = [cirq.ResetChannel(), cirq.depolarize(0.75), cirq.MeasurementGate(1, "m"), cirq.bit_flip(0.5)]
    middle = len(case.circuit) // 2
    case.circuit.insert(middle, [cirq.KrausChannel(isometry.reshape(3, 4, 4))(B, A), singular[seed % 4](A)])
    case.circuit.append(cirq.rx(case.params[0] * case.inputs[0])(A))
    noise = [None, cirq.generalized_amplitude_damp(0.3, 0.1), cirq.depolarize(0.02)][seed % 3]
    net, point = case.network().with_noise(noise), rng.uniform(-1, 1, 7)

    def output(point):
        return density_outputs(case, point[:5], [point[5:]], noise)[0]

    params, X = point[:5], point[None, 5:]
    slopes = np.append(net.jacobian(params, X), net.input_gradient(params, X))
    assert net.predict(params, X)[0] == pytest.approx(output(point), abs=1e-10)
    direction = rng.uniform(1, 2, 7)  # an error in any one slope shows in full
    assert slopes @ direction == pytest.approx(slope(output, point, direction), abs=1e-10)


@pytest.mark.parametrize(
    "options",
    [
        {"readout": "general_product"},
        {"entangler": "xy", "frequencies": "unit", "readout": "general_sum"},
        {"entangler": lambda q: [cirq.CZ(*q[:2]) ** a, cirq.ISWAP(*q[1:]) ** 0.5], "frequencies": 0.7},
    ],
)
def test_layered_networks_keep_their_parameters_and_readouts(options):
    net, noise = cqnn.QNN(2, 3, **options), cirq.amplitude_damp(0.05)
    noisy, params = net.with_noise(noise), net.random_params(0)
    case = Case(net.circuit(params), net.observable(params), [sympy.Symbol("x0")], [])
    assert_allclose(noisy.predict(params, ROWS), density_outputs(case, [], ROWS, noise), rtol=0, atol=1e-10)
    assert noisy.param_names == net.param_names
    np.testing.assert_equal(noisy.groups, net.groups)


def test_circuit_is_the_users_own():
    case = written()
    net = case.network()
    assert net.circuit() == case.circuit == pickle.loads(pickle.dumps(net)).circuit()
    expected = cirq.resolve_parameters(case.circuit, {a: PARAMS[0], b: PARAMS[1], x: 0.2})
    assert cirq.approx_eq(net.circuit(PARAMS, [0.2])[:4], expected[:4])
    assert cirq.parameter_names(net.bind([True, False], 0.5).circuit()) == {"b", "x"}
    assert net.with_noise(cirq.bit_flip(0.1)).circuit() == case.circuit.with_noise(cirq.bit_flip(0.1))


def test_changing_the_circuit_afterwards_changes_nothing():
    case = small()
    net, before = case.network(), case.circuit.copy()
    case.circuit.append(cirq.X(A))
    net.circuit().append(cirq.X(A))
    assert net.circuit() == before


def test_symbols_with_assumptions_resolve_inside_functions():
    real = sympy.Symbol("lambda", real=True)
    net = cqnn.QNN.from_cirq(cirq.Circuit(cirq.X(A) ** sympy.sin(real)), "z_sum", [real])
    assert net.circuit([], [0.3]) == cirq.Circuit(cirq.X(A) ** np.sin(0.3))


@pytest.mark.parametrize("name", ["depolarize", "keyed on CZPowGate", "over-rotation"])
def test_noise_and_bind_go_in_either_order(name):
    case, noise, mask = written(), MODELS[name], np.array([False, True])
    net, expected = case.network(), density_outputs(case, PARAMS, ROWS, noise)
    for bound in (net.bind(mask, PARAMS).with_noise(noise), net.with_noise(noise).bind(mask, PARAMS)):
        assert_allclose(bound.predict(PARAMS[:1], ROWS), expected, rtol=0, atol=1e-10)


def test_noise_on_noise_skips_the_virtual_moments():
    case, first, second = small(cirq.CZ(A, B) ** x), cirq.bit_flip(0.1), cirq.amplitude_damp(0.2)
    net = case.network().with_noise(first).with_noise(second)
    case.circuit = case.circuit.with_noise(first)
    assert_matches(net, case, second)


def test_networks_side_by_side_keep_their_own_gates():
    cases, noise = [small(cirq.CZ(A, B) ** x), small(cirq.CZ(B, A) ** b)], MODELS["keyed on CZPowGate"]
    net = cqnn.QNN.from_program(side_by_side([case.network().program for case in cases])).with_noise(noise)
    expected = [density_outputs(c, p, ROWS, noise) for c, p in zip(cases, [PARAMS, -PARAMS], strict=True)]
    assert_allclose(net.predict(np.append(PARAMS, -PARAMS), ROWS).T, expected, rtol=0, atol=1e-10)


def test_a_qubit_that_only_the_readout_names_has_no_noise():
    case = small(observable=cirq.Z(A) + cirq.Z(C))
    assert_matches(case.network().with_noise(cirq.bit_flip(0.1)), case, cirq.bit_flip(0.1))


class Random(cirq.NoiseModel):
    rng = np.random.default_rng(0)

    def noisy_operation(self, op):
        return [op, cirq.rx(self.rng.normal())(op.qubits[0])]


class Threshold(cirq.NoiseModel):
    def noisy_operation(self, op):
        large = (
            isinstance(op.gate, cirq.CZPowGate) and bool(op.gate.exponent > 0.41) and op.gate.exponent < 0.42
        )
        return [op, cirq.bit_flip(0.1)(A)] if large else op


@pytest.mark.parametrize("model", [Angled(), WhenCZ(), Threshold(), Random()], ids=lambda m: type(m).__name__)
def test_noise_that_no_one_circuit_describes_is_refused(model):
    with pytest.raises(ValueError, match=f"must not depend on the angle.*{type(model).__name__}"):
        small(cirq.CZ(A, B) ** (a * x + 0.3)).network().with_noise(model)


@pytest.mark.parametrize("model", [Angled(), WhenCZ(), OverRotation()], ids=lambda m: type(m).__name__)
def test_noise_may_depend_on_constant_angles(model):
    case = small(cirq.CZ(A, B) ** 0.4, cirq.H(A), cirq.CZ(A, B), cirq.rx(sympy.acos(x))(A))
    assert_matches(case.network().with_noise(model), case, model)


@pytest.mark.parametrize(
    "operation",
    [
        cirq.reset(A),
        cirq.depolarize(0.2, n_qubits=2)(A, B),
        cirq.asymmetric_depolarize(error_probabilities={"XZ": 0.2, "YI": 0.1})(B, A),
        cirq.CNOT.with_probability(0.3)(B, A),
        cirq.CCX.with_probability(0.3)(B, C, A),
        cirq.bit_flip(0.3).controlled()(B, A),
        cirq.StatePreparationChannel(np.array([0.6, 0.8j]))(B),
        cirq.ParallelGate(cirq.amplitude_damp(0.2), 2)(A, B),
        cirq.KrausChannel(cirq.kraus(cirq.amplitude_damp(0.2)), key="k")(A),
        cirq.measure(A, B, invert_mask=(True,)),
        cirq.measure_single_paulistring(cirq.X(A) * cirq.Y(B)),
        cirq.CircuitOperation(cirq.FrozenCircuit(cirq.H(A), cirq.measure(A), cirq.phase_damp(0.3)(B)), 2),
    ],
    ids=lambda operation: str(operation)[:20],
)
def test_channels_and_measurements_in_the_circuit(operation):
    case = small(cirq.H(C), cirq.CNOT(A, B), operation, cirq.ry(b)(A), cirq.rx(a)(B))
    assert_matches(case.network(), case)


def subcircuit(*operations, repetitions=1):
    return cirq.CircuitOperation(cirq.FrozenCircuit(operations), repetitions)


@pytest.mark.parametrize(
    ("ending", "left"),
    [
        ([cirq.measure(A, B)], []),
        ([cirq.measure(A), cirq.measure(A, B)], []),
        ([cirq.Moment(cirq.measure(A), cirq.H(B))], [cirq.H(B)]),
        ([cirq.Moment(cirq.measure(A)), cirq.Moment(cirq.H(B))], [cirq.H(B)]),
        ([subcircuit(cirq.H(A), cirq.measure(A)), subcircuit(cirq.measure(A, B))], [cirq.H(A)]),
        (
            [subcircuit(cirq.H(A), cirq.measure(A), repetitions=2)],
            [subcircuit(cirq.H(A), cirq.measure(A), cirq.H(A))],
        ),
    ],
)
def test_final_measurements_are_dropped_before_noise_is_added(ending, left):
    net, noise = small(*ending).network(), cirq.depolarize(0.1)
    assert_matches(net, small(*left))
    assert_matches(net.with_noise(noise), small(*left), noise)
    assert cqnn.QNN.from_cirq(cirq.Circuit(cirq.H(A), cirq.measure(A))).program.is_noisy is False


@pytest.mark.parametrize(
    ("operation", "reason"),
    [
        (cirq.X(A).with_classical_controls("m"), "classically controlled"),
        (subcircuit(cirq.measure(B, key="n"), cirq.X(A).with_classical_controls("n")), "classically"),
        (
            subcircuit(cirq.measure(A, key="n")).replace(
                repeat_until=cirq.KeyCondition(cirq.MeasurementKey("n"))
            ),
            "classically",
        ),
        (cirq.KrausChannel([np.diag([1, 0.5])])(A), "must preserve the trace"),
        (cirq.X.with_probability(a)(A), "not a rotation or a fixed unitary or channel"),
        (cirq.depolarize(0.1, 5)(*cirq.LineQubit.range(5)), "at most 4 qubits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_fixed_channel_is_refused(operation, reason):
    with pytest.raises(ValueError, match=f"(?s)in moment 2: .*{reason}"):
        small(cirq.measure(A, key="m"), cirq.Moment(operation)).network()


def test_bad_noise_is_named():
    with pytest.raises(TypeError, match=r"noise must be a cirq\.NoiseModel"):
        small().network().with_noise(cirq.depolarize(0.1, 2))
    elsewhere = {cirq.OpIdentifier(cirq.Rx): cirq.bit_flip(0.1)(C)}
    with pytest.raises(ValueError, match="network's own qubits"):
        small().network().with_noise(cirq.devices.InsertionNoiseModel(elsewhere, require_physical_tag=False))


def test_equal_channels_share_their_operators():
    for model in (cirq.depolarize(0.1), DepolarizingNoiseModel(0.1), MODELS["thermal"]):
        gates = cqnn.QNN(2, 3).with_noise(model).program.gates
        assert len({id(gate.kraus) for gate in gates if hasattr(gate, "kraus")}) == 1


def test_the_regressor_fits_a_noisy_network_and_keeps_its_circuit(tmp_path):
    net, X = (
        small(cirq.CZ(A, B) ** 0.5).network().with_noise(cirq.depolarize(0.05)),
        np.linspace(-1, 1, 40)[:, None],
    )
    y = np.column_stack([np.sin(1.5 * X[:, 0]), np.sin(0.7 * X[:, 0])])
    regressor = cqnn.QNNRegressor(network=net, random_state=0).fit(X, y)
    assert regressor.score(X, y) > 0.99
    cqnn.save(regressor, tmp_path / "model.json")
    loaded = cqnn.load(tmp_path / "model.json")
    assert loaded.predict(X).tobytes() == regressor.predict(X).tobytes()
    assert loaded.network.circuit() == net.circuit()
    assert loaded.model_.net.circuit() == regressor.model_.net.circuit()
    assert cirq.CZ(*cirq.LineQubit.range(2, 4)) ** 0.5 in loaded.model_.net.circuit().all_operations()


def test_a_global_phase_resolves_to_a_complex_number():
    [*_, phase] = small(cirq.global_phase_operation((-1) ** a)).network().circuit([0.5, 0], [0])[0]
    assert phase.gate.coefficient == pytest.approx(1j)


def test_a_qubit_that_is_only_measured_meets_the_noise():
    (a, b), x = cirq.LineQubit.range(2), sympy.Symbol("x")
    net = cqnn.QNN.from_cirq(
        cirq.Circuit(cirq.rx(x)(a), cirq.H(a), cirq.Moment(cirq.measure(a, b))), cirq.Z(b), [x]
    )
    assert_allclose(net.with_noise(cirq.bit_flip(0.1)).predict([], [0.4]), 0.8**2)


@pytest.mark.parametrize("prepend", [False, True])
def test_constant_noise_falls_where_cirq_puts_it_even_a_second_time(prepend):
    a, b = cirq.LineQubit.range(2)
    circuit = cirq.Circuit(cirq.Moment(cirq.H(a), tags=("t",)), cirq.Moment(), cirq.CZ(a, b), tags=("u",))
    model = cirq.ConstantQubitNoiseModel(cirq.amplitude_damp(0.1), prepend=prepend)
    twice = cqnn.QNN.from_cirq(circuit).with_noise(model).with_noise(model).circuit()
    assert repr(twice) == repr(circuit.with_noise(model).with_noise(model))
