import warnings

import cirq
import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpile
from qiskit import circuit as qc
from qiskit import quantum_info as qi
from qiskit.circuit import Parameter, ParameterVector, library
from qiskit.circuit.random import random_circuit
from qiskit.providers.fake_provider import GenericBackendV2

import cqnn
from tests.qiskit_cases import assert_matches, asymmetric, embedded, imported, state

# Qiskit's own matrix of an evolution makes SciPy warn.
pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")

GATES = {name: g for name, g in library.get_standard_gate_name_mapping().items() if isinstance(g, qc.Gate)}
W, T = ParameterVector("w", 12), Parameter("t")
NO_INPUTS = np.zeros((1, 0))


def standard(name, angles):
    gate = GATES[name]
    return gate.base_class(*angles[: len(gate.params)])


def check(operation, **options):
    circuit = embedded(operation)
    assert_matches(imported(circuit), circuit, **options)


@pytest.mark.parametrize("name", GATES)
def test_every_standard_gate(name):
    check(standard(name, [W[11], 2 * W[2] - 0.3, W[10] + W[2], -W[0]]))
    if GATES[name].params:
        check(standard(name, [7.3, -4.1, 0.6, 2.9]))


@pytest.mark.parametrize("name", GATES)
def test_every_standard_gate_under_modifiers(name):
    """Binding does not reach every modified gate in Qiskit, so the expected circuit is made with numbers."""
    modifiers = [qc.ControlModifier(1, ctrl_state=0), qc.InverseModifier(), qc.PowerModifier(2)]
    angles = [7.3, -4.1, 0.6, 2.9][: len(GATES[name].params)]
    for modified in (
        lambda gate: qc.AnnotatedOperation(gate, modifiers),
        lambda gate: gate.control(2, ctrl_state="01", annotated=False),
    ):
        expected = state(embedded(modified(standard(name, angles))), ["x[0]"], [0.4])
        net = cqnn.QNN.from_qiskit(embedded(modified(standard(name, W))), inputs="x", params=W[: len(angles)])
        np.testing.assert_allclose(net.state(angles, [0.4])[0], expected.reverse_qargs().data, atol=1e-10)


def custom(angle, name="own"):
    body = QuantumCircuit(2, name=name, global_phase=angle / 3)
    body.h(0)
    body.cry(angle, 0, 1)
    body.u(angle, 0.2, -angle, 0)
    return body


def rebound():
    circuit = QuantumCircuit(3)
    circuit.append(custom(T).to_gate().control(1, annotated=False), range(3))
    return circuit.assign_parameters([2 * W[0] + W[1]])


def looped():
    circuit = QuantumCircuit(2)
    with circuit.for_loop(range(1, 4)) as index:
        circuit.rx(index * T, 0)
        circuit.cx(0, 1)
    with circuit.box():
        circuit.ry(T, 1)
    return circuit


ISING = qi.SparsePauliOp(["ZZI", "IZZ", "ZIZ", "III"], [0.7, -1.1, 0.4, 0.9])
FIELD = qi.SparsePauliOp(["XII", "IIY"], [0.3, 0.8])
UNITARY = qi.random_unitary(8, seed=0)
LIBRARY = {
    "z map": lambda: library.z_feature_map(3, parameter_prefix="w"),
    "zz map": lambda: library.zz_feature_map(3, parameter_prefix="x[1]"),
    "pauli map": lambda: library.pauli_feature_map(3, paulis=["Y", "XZ", "ZYZ"], parameter_prefix="x[1]"),
    "real amplitudes": lambda: library.real_amplitudes(3, insert_barriers=True),
    "su2": lambda: library.efficient_su2(3, entanglement="sca"),
    "n-local": lambda: library.n_local(3, ["u", "rx"], ["crx", "rzx"], reps=1),
    "excitations": lambda: library.excitation_preserving(3, mode="fsim", reps=1),
    "two-design": lambda: library.pauli_two_design(3, seed=0),
    "qaoa": lambda: library.qaoa_ansatz(ISING, reps=2),
    "wrapped qaoa": lambda: library.qaoa_ansatz(ISING, reps=2, flatten=False),
    "evolved": lambda: library.evolved_operator_ansatz([ISING, FIELD], reps=2),
    "variational": lambda: library.hamiltonian_variational_ansatz(ISING + FIELD),
    "evolution": lambda: library.PauliEvolutionGate(ISING, T),
    "exact evolution": lambda: library.PauliEvolutionGate([ISING, FIELD], T),
    "fixed evolution": lambda: library.PauliEvolutionGate(qi.SparsePauliOp(["XIZ", "ZIZ"]), 0.8),
    "projector evolution": lambda: library.PauliEvolutionGate(qi.SparseObservable("+0Y"), T),
    "hamiltonian": lambda: library.HamiltonianGate((ISING + FIELD).to_matrix(), T),
    "qft": lambda: library.QFTGate(4),
    "inverse qft": lambda: library.QFTGate(3).inverse(),
    "preparation": lambda: library.StatePreparation(qi.random_statevector(8, seed=0)),
    "superposition": lambda: library.UniformSuperpositionGate(5, 3),
    "unitary": lambda: library.UnitaryGate(UNITARY),
    "controlled unitary": lambda: library.UnitaryGate(UNITARY).control(1, ctrl_state=0, annotated=False),
    "root": lambda: library.UnitaryGate(UNITARY).power(0.3, annotated=True),
    "diagonal": lambda: library.DiagonalGate(np.exp(1j * np.arange(8) ** 2)),
    "multiplexer": lambda: library.UCRYGate([0.1, 0.5, -0.9, 2.0]),
    "permutation": lambda: library.PermutationGate([2, 0, 3, 1]),
    "linear": lambda: library.LinearFunction([[1, 1, 0], [0, 1, 0], [1, 0, 1]]),
    "pauli": lambda: library.PauliGate("XYZ"),
    "mcx": lambda: library.MCXGate(4, ctrl_state="0110"),
    "wide mcx": lambda: library.MCXGate(10),
    "mcp": lambda: library.MCPhaseGate(T, 3),
    "mcmt": lambda: library.MCMTGate(library.RYGate(0.4), 2, 2),
    "rv": lambda: library.RVGate(0.3, -1.2, 2.2),
    "ms": lambda: library.MSGate(3, 0.7),
    "graph": lambda: library.GraphStateGate([[0, 1, 1], [1, 0, 0], [1, 0, 0]]),
    "oracle": lambda: library.PhaseOracleGate("a & ~b | c"),
    "adder": lambda: library.ModularAdderGate(2),
    "volume": lambda: library.quantum_volume(3, seed=0),
    "custom with a standard name": lambda: custom(T, "rx").to_gate(),
    "instruction": lambda: custom(T).to_instruction(),
    "controlled custom": lambda: custom(T).to_gate().control(2, ctrl_state=2, annotated=False),
    "rebound": rebound,
    "random": lambda: random_circuit(4, 6, max_operands=4, seed=0),
}


@pytest.mark.parametrize("name", LIBRARY)
def test_the_circuit_library(name):
    check(LIBRARY[name](), tolerance=1e-9)


@pytest.mark.parametrize("name", ["ZZFeatureMap", "EfficientSU2", "QFT"])
def test_the_older_classes(name):
    if not hasattr(library, name):
        pytest.skip("this Qiskit no longer has it")
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        circuit = getattr(library, name)(3)
        assert_matches(imported(circuit), circuit)


def test_a_clifford_up_to_its_phase():
    check(qi.random_clifford(3, seed=0), phase=False)


def test_loops_and_boxes():
    unrolled = QuantumCircuit(2)
    for index in range(1, 4):
        unrolled.rx(index * T, 0)
        unrolled.cx(0, 1)
    unrolled.ry(T, 1)
    assert_matches(imported(looped()), unrolled)


def test_any_expression():
    a, b, (x,) = W[0], W[1], ParameterVector("x", 1)
    angles = [a * (x - b), a.exp() * x, (a * x).arccos(), 2 / (1 + a**2), 3**b - x**a, (1 - a).log().abs()]
    angles += [(a + b).sin() * b.cos() / x.tan(), (a - x).arctan() + b.arcsin(), a.subs({a: b}) - b + x]
    circuit = QuantumCircuit(2, global_phase=a * b)
    for index, angle in enumerate(angles):
        circuit.ry(angle, index % 2)
        circuit.crx(angle, index % 2, 1 - index % 2)
    assert_matches(imported(circuit), circuit)


def test_parameters_that_cancel():
    circuit, total = QuantumCircuit(1), sum(W[1:])
    circuit.ry(sum((parameter - parameter for parameter in W[1:]), W[0]), 0)
    circuit.rx(total, 0)
    assert_matches(imported(circuit), circuit)


def test_the_order_of_qubits_and_parameters():
    late, early = QuantumRegister(11, "z"), QuantumRegister(2, "a")
    circuit, named = (
        QuantumCircuit(late, early, ClassicalRegister(1)),
        [Parameter(f"p{i}") for i in range(12)],
    )
    for qubit, angle in enumerate(named):
        circuit.ry(angle, qubit)
    circuit.delay(40, 0)
    circuit.measure_all()
    circuit.barrier()
    each = [qi.SparsePauliOp.from_sparse_list([("Z", [qubit], 1)], 13) for qubit in range(13)]
    net, angles = cqnn.QNN.from_qiskit(circuit, each, named[:1:-1], named[:2]), np.linspace(0.1, 2, 12)
    assert (net.n_qubits, net.param_names) == (13, ["p0", "p1"])
    np.testing.assert_allclose(net.predict(angles[:2], [angles[:1:-1]])[0], np.cos([*angles, 0]))
    assert cqnn.QNN.from_qiskit(circuit).param_names == [parameter.name for parameter in circuit.parameters]
    vector = library.real_amplitudes(4, parameter_prefix="w")
    assert cqnn.QNN.from_qiskit(vector, params="w").param_names == [f"w[{index}]" for index in range(16)]


def test_observables():
    circuit = random_circuit(3, 4, seed=1)
    matrix = qi.random_hermitian(8, seed=0)
    sparse = qi.SparseObservable.from_list([("+0r", 0.5), ("l1-", -2), ("ZI1", 1), ("III", 0.1)])
    given = [
        "XYI",
        qi.Pauli("-IZX"),
        {"IIZ": 2, "XXI": -1},
        matrix,
        matrix.data,
        sparse,
        "I01",
        cirq.X(cirq.q(0)),
    ]
    expected = [qi.Pauli("XYI"), qi.Pauli("-IZX"), qi.SparsePauliOp(["IIZ", "XXI"], [2, -1]), matrix, matrix]
    expected += [
        qi.SparsePauliOp.from_sparse_observable(sparse),
        qi.Operator.from_label("I01"),
        qi.Pauli("IIX"),
    ]
    np.testing.assert_allclose(
        cqnn.QNN.from_qiskit(circuit, given).predict([], NO_INPUTS)[0],
        [qi.Statevector(circuit).expectation_value(one).real for one in expected],
        atol=1e-12,
    )
    assert cqnn.QNN.from_qiskit(circuit, qi.PauliList(["XII", "IZI"])).output_shape == (2,)


def test_an_observable_with_parameters():
    circuit = library.real_amplitudes(2, reps=1)
    weights = np.array([W[1], 2 * W[0] - 1, 0.5, W[1]], object)
    observable = -qi.SparsePauliOp(["ZI", "XZ", "IX", "ZI"], weights)
    net, values = cqnn.QNN.from_qiskit(circuit, observable), [0.1, 0.7, -0.4, 1.2, 3.0, -2.0]
    assert net.param_names[4:] == ["w[0]", "w[1]"]
    bound = observable.assign_parameters({W[0]: values[4], W[1]: values[5]})  # a list would be in any order
    expected = qi.Statevector(circuit.assign_parameters(values[:4])).expectation_value(bound)
    np.testing.assert_allclose(net.predict(values, NO_INPUTS), expected.real)


@pytest.mark.parametrize("width", [4, 30])
def test_a_transpiled_circuit(width):
    circuit = library.zz_feature_map(4, reps=1).compose(library.efficient_su2(4, reps=1, entanglement="full"))
    device = GenericBackendV2(width, coupling_map=[[i, i + 1] for i in range(width - 1)], seed=0)
    placed = transpile(circuit, device, initial_layout=[3, 0, 2, 1 if width == 4 else 5], seed_transpiler=0)
    observable = asymmetric(4)
    net = cqnn.QNN.from_qiskit(placed, observable.apply_layout(placed.layout), "x")
    assert net.n_qubits <= 6
    assert_matches(net, circuit, phase=False)
    if width > 4:
        assert_matches(cqnn.QNN.from_qiskit(placed, observable, "x"), circuit, phase=False)
    sums = [
        cqnn.QNN.from_qiskit(c, "z_sum", "x").predict(np.ones(16), np.ones((1, 4))) for c in (circuit, placed)
    ]
    np.testing.assert_allclose(*sums)


def test_channels_resets_and_measurements():
    noise = pytest.importorskip("qiskit_aer.noise")
    circuit = embedded(qi.random_quantum_channel(4, rank=3, seed=0).to_instruction())
    circuit.append(noise.amplitude_damping_error(0.2).tensor(noise.depolarizing_error(0.3, 1)), [2, 0])
    circuit.append(noise.PauliError(["XI", "II"], [0.2, 0.8]), [0, 1])
    circuit.reset(1)
    circuit.cx(0, 1)
    expected = circuit.assign_parameters([0.4])
    expected.append(qi.Kraus([np.diag([1, 0]), np.diag([0, 1])]), [0])
    circuit.add_bits([qc.Clbit()])
    circuit.measure(0, 0)
    for each in (circuit, expected):
        each.ry(0.3, 0)
    circuit.save_density_matrix()
    value = qi.DensityMatrix(expected).expectation_value(asymmetric(3))
    np.testing.assert_allclose(imported(circuit).predict([], [0.4]), value.real)


def test_initialize_leaves_a_pure_state():
    circuit = QuantumCircuit(2)
    circuit.initialize(qi.random_statevector(4, seed=0))
    circuit.ry(T, 0)
    assert_matches(imported(circuit), circuit)


def test_files_noise_and_export(tmp_path):
    circuit = embedded(library.zz_feature_map(3, reps=1, parameter_prefix="x[1]"))
    for name in ("excitations", "exact evolution", "controlled custom", "mcp", "controlled unitary"):
        part = LIBRARY[name]()
        circuit.compose(part, range(part.num_qubits), inplace=True)
    net = imported(circuit)
    cqnn.save(model := cqnn.Model(net, net.random_params(seed=0)), tmp_path / "model.json")
    loaded, rows = cqnn.load(tmp_path / "model.json"), np.ones((1, 4))
    assert_matches(loaded.net, circuit)
    noisy = [
        each.with_noise(cirq.depolarize(0.001)).predict(model.params, rows) for each in (net, loaded.net)
    ]
    np.testing.assert_allclose(*noisy)
    exported = cqnn.QNN.from_qasm(cqnn.to_qasm(loaded, x=rows[0]), asymmetric(4))
    np.testing.assert_allclose(exported.predict([], NO_INPUTS), model.predict(rows))


def conditional():
    circuit = QuantumCircuit(2, 1)
    circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.x(1)
    return circuit


@pytest.mark.parametrize(
    ("circuit", "arguments", "message"),
    [
        (conditional(), {}, "'if_else' on qubit 1: nothing may depend on a measurement. Control"),
        (embedded(qc.Gate("mystery", 1, [])), {}, "'mystery' on qubit 1: it has no definition. Give it"),
        (embedded(custom(T).to_gate().power(0.5, annotated=True)), {}, "Multiply the gate's angle"),
        (embedded(library.PauliEvolutionGate(asymmetric(9), T)), {}, r"'PauliEvolution'.*decompose\(\)"),
        (custom(T), {"params": []}, r"must list each parameter; got neither with \['t'\]"),
        (custom(T), {"inputs": "u"}, r"must name the circuit's variables \['t'\]; got 'u'"),
        (custom(T), {"inputs": [T], "params": [T]}, "'t' twice"),
        (custom(T), {"params": {T}}, "in order"),
        (custom(T), {"observable": "ZZZ"}, "circuit's 2 qubits; got one on 3"),
        (custom(T), {"observable": qi.Pauli("iZZ")}, "real, finite"),
        (custom(T), {"observable": cirq.Z(cirq.q(2))}, r"range\(2\)"),
        (cirq.Circuit(), {}, "must be a qiskit.QuantumCircuit"),
    ],
)
def test_refusals(circuit, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cqnn.QNN.from_qiskit(circuit, **arguments)
