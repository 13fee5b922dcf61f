"""`QNN.from_pennylane` against PennyLane's own simulators."""

import math

import numpy as np
import pennylane as qml
import pytest
from pennylane import numpy as pnp

import cqnn
from cqnn import QNN
from tests.pennylane import catalog
from tests.pennylane.catalog import WIRES, A, B, readout, scramble

RNG = np.random.default_rng(1)
WEIGHTS, X = RNG.uniform(-2, 2, (3, 4)), RNG.uniform(-0.9, 0.9, (2, 2))


def qnode(function, device="default.qubit"):
    return qml.QNode(function, qml.device(device, wires=WIRES))


def assert_same(node, *, gradient=True, atol=1e-12):
    net = QNN.from_pennylane(node, WEIGHTS.shape, 2)

    def flat(weights, x):
        results = node(weights, x)
        return pnp.hstack(results) if isinstance(results, tuple | list) else results

    expected = [flat(WEIGHTS, x) for x in X]
    np.testing.assert_allclose(net.predict(WEIGHTS.ravel(), X), expected, atol=atol, strict=True)
    if gradient:
        d_weights, d_x = qml.jacobian(flat)(pnp.array(WEIGHTS), pnp.array(X[0]))
        jacobian = net.jacobian(WEIGHTS.ravel(), X)[0]
        np.testing.assert_allclose(jacobian, d_weights.reshape(jacobian.shape), atol=atol)
        np.testing.assert_allclose(net.input_gradient(WEIGHTS.ravel(), X)[0], d_x, atol=atol)
    return net


@pytest.mark.parametrize("name", catalog.GATES | catalog.TEMPLATES)
def test_every_gate_and_template_has_its_value_gradient_and_phase(name):
    def circuit(weights, x, measure=readout):
        scramble(0)
        (catalog.GATES | catalog.TEMPLATES)[name](weights.reshape(-1) * x[0] + x[1])
        qml.RX(weights[2, 3] * x[0], A)
        scramble(1)
        return measure()

    net = assert_same(qnode(circuit))
    state = qnode(circuit)(WEIGHTS, X[0], qml.state)
    np.testing.assert_allclose(net.state(WEIGHTS.ravel(), X)[0], state, atol=1e-12)


def test_the_catalog_has_every_standard_gate():
    others = {"CPhase", "H", "SQISW", "X", "Y", "Z", "QubitDensityMatrix"}  # aliases, and one tested below
    assert qml.ops._qubit__ops__ - others <= {*catalog.GATES, *catalog.PREPARATIONS}


@pytest.mark.parametrize("name", catalog.PREPARATIONS)
def test_prepared_states_keep_their_phase(name):
    def circuit(weights, x, measure=readout):
        catalog.PREPARATIONS[name]()
        qml.CRX(weights[0, 1] * x[1], [A, B])
        return measure()

    net = assert_same(qnode(circuit))
    state = qnode(circuit)(WEIGHTS, X[0], qml.state)
    np.testing.assert_allclose(net.state(WEIGHTS.ravel(), X)[0], state, atol=1e-12)


@pytest.mark.parametrize("name", catalog.CHANNELS)
def test_channels(name):
    def circuit(weights, x):
        qml.QubitDensityMatrix(catalog.unitary(1) @ np.diag([0.3, 0.7]) @ catalog.unitary(1).conj().T, A)
        qml.BasicEntanglerLayers(weights * x[0] + x[1], WIRES)
        catalog.CHANNELS[name]()
        scramble(1)
        return readout()

    assert_same(qnode(circuit, "default.mixed"), atol=1e-10)


@pytest.mark.parametrize("name", catalog.OBSERVABLES)
def test_observables(name):
    def circuit(weights, x):
        qml.BasicEntanglerLayers(weights * x[0] + x[1], WIRES)
        scramble(1)
        return qml.expval(catalog.OBSERVABLES[name](weights[1]))

    assert_same(qnode(circuit), gradient=name != "SparseHamiltonian")


@pytest.mark.parametrize(
    "measure",
    [
        qml.probs,
        lambda: qml.probs([A, B]),
        lambda: qml.probs(op=qml.Y(A) @ qml.X(B)),
        lambda: (qml.expval(qml.X(A)), qml.probs([B]), readout()),
        lambda: [readout()],
    ],
)
def test_several_outputs_are_a_list_of_readouts(measure):
    def circuit(weights, x):
        qml.BasicEntanglerLayers(weights * x[0] + x[1], WIRES)
        scramble(1)
        return measure()

    assert_same(qnode(circuit))


ANGLES = [
    lambda m, w, x: w[0, 0] * x[0] + w[0, 1],
    lambda m, w, x: m.tanh(w[0, :2] * x)[1],
    lambda m, w, x: m.arccos(x)[0] - m.arcsin(x[1] ** 2) / 3,
    lambda m, w, x: (x @ w[:2, :2])[1] + (w[1:, 1:3] @ x).sum(),
    lambda m, w, x: m.exp(w[1, 1]) * (np.pi - x[0]) * (np.pi - x[1]),
    lambda m, w, x: m.sum(m.sin(m.stack([x[0], 2 * x[1]])) * w.T[3, ::2]) + m.dot(x, w[0, 2:]),
    lambda m, w, x: m.arctan2(x[0], w[0, 0]) + m.sqrt(m.abs(x[1]) + 1) + m.mean(w * w),
    lambda m, w, x: m.where(x[0] > 0, w[0, 0], w[0, 1] * x[1]) + m.clip(3 * x, -1, 1)[1],
    lambda m, w, x: m.concatenate([x, w.reshape(-1)])[3] * m.prod(x) + m.cumsum(x, 0)[1] + m.log(2 + x[1]),
]


def turned_by(angle):
    def circuit(weights, x):
        scramble(0)
        qml.RY(angle(weights, x), A)
        return readout()

    return qnode(circuit)


@pytest.mark.parametrize("angle", ANGLES)
@pytest.mark.parametrize("library", ["numpy", "pennylane.numpy", "pennylane.math", "torch", "jax.numpy"])
def test_angles_in_any_array_library(library, angle):
    module = pytest.importorskip(library)
    net = QNN.from_pennylane(turned_by(lambda w, x: angle(module, w, x)), WEIGHTS.shape, 2)
    expected = [turned_by(lambda w, x: angle(np, w, x))(WEIGHTS, x) for x in X]
    np.testing.assert_allclose(net.predict(WEIGHTS.ravel(), X), expected, atol=1e-12)


def test_a_qnode_that_takes_its_inputs_first():
    @qnode
    def layer(inputs, weights):
        qml.AngleEmbedding(inputs, [A, B])
        qml.BasicEntanglerLayers(weights, WIRES)
        return readout()

    net = QNN.from_pennylane(layer, WEIGHTS.shape, 2)
    np.testing.assert_allclose(net.predict(WEIGHTS.ravel(), X), layer(X, WEIGHTS))
    with pytest.raises(ValueError, match=r"got \(3, 4\). Flatten it"):
        net.predict(WEIGHTS, X)
    with pytest.raises(ValueError, match="at most 1,000,000 weights and inputs"):
        QNN.from_pennylane(layer, (10**4, 10**4), 2)


def test_a_qnode_written_for_a_batch():
    net = QNN.from_pennylane(turned_by(lambda w, x: w[0, 0] * x[:, 1]), WEIGHTS.shape, 2)
    expected = turned_by(lambda w, x: w[0, 0] * x[:, 1])(WEIGHTS, X)
    np.testing.assert_allclose(net.predict(WEIGHTS.ravel(), X), expected, atol=1e-12)


@pytest.mark.parametrize("wires", [None, 5, [3, 1, 0, 4]])
@pytest.mark.parametrize("used", [(1, 0), (3, 1)])
def test_qubits_are_in_the_order_of_the_devices_wires(wires, used):
    @qml.qnode(qml.device("default.qubit", wires=wires))
    def circuit(weights, x):
        qml.RX(weights[0, 0] * x[0], used[0])
        qml.RY(x[1], used[1])
        return qml.probs()

    assert_same(circuit)


@pytest.mark.parametrize(
    "transform",
    [
        qml.transforms.merge_rotations,
        qml.transforms.cancel_inverses,
        qml.compile,
        lambda node: qml.transforms.decompose(node, gate_set={"RX", "RY", "RZ", "CNOT", "GlobalPhase"}),
        lambda node: qml.noise.insert(node, qml.AmplitudeDamping, 0.1, position="end"),
    ],
)
def test_the_qnodes_transforms_apply(transform):
    def circuit(weights, x):
        qml.RX(weights[0, 0], A)
        qml.RX(x[0], A)
        qml.H(B), qml.H(B)
        qml.BasicEntanglerLayers(weights * x[1], WIRES)
        return readout()

    assert_same(transform(qnode(circuit, "default.mixed")), atol=1e-10)


def test_mid_circuit_measurements_are_deferred():
    @qml.qnode(qml.device("default.qubit"))
    def circuit(weights, x):
        qml.RY(weights[0, 0] * x[0], 0)
        outcome = qml.measure(0, reset=True)
        qml.cond(outcome, qml.RX, qml.RY)(weights[0, 1] + x[1], 0)
        return qml.expval(qml.Y(0)), qml.expval(3 * outcome - 1)

    assert_same(circuit)


def test_an_imported_network_is_saved_with_its_phase(tmp_path):
    def circuit(weights, x):
        qml.GlobalPhase(weights[0, 0] * x[0])
        qml.U3(*weights[1, :3], A)
        qml.IQPEmbedding(x, [A, B])
        return readout()

    model = cqnn.Model(assert_same(qnode(circuit)), WEIGHTS.ravel())
    cqnn.save(model, tmp_path / "model.json")
    loaded = cqnn.load(tmp_path / "model.json")
    np.testing.assert_allclose(
        loaded.net.state(loaded.params, X), model.net.state(model.params, X), atol=1e-14
    )


@pytest.mark.parametrize(
    ("angle", "message"),
    [
        (lambda w, x: 1.0 if x[0] > 1000 else 2.0, "branches on x0 > 1000"),
        (lambda w, x: 1.0 if w[0, 0] == 0 else 2.0, "branches on"),
        (lambda w, x: 1.0 if x[1] else 2.0, "branches on x1"),
        (lambda w, x: max(x[0], 50), "branches on"),
        (lambda w, x: math.sin(x[0]), "needs x0 as a plain number"),
        (lambda w, x: x[0] * (1 if x.dtype == float else 2), "another for numbers"),
        (lambda w, x: x[0] * RNG.random(), "another for numbers"),
        (lambda w, x: x, "batch of 2"),
        (lambda w, x: x[2], r"must run for .* x of shape \(2,\); got IndexError"),
    ],
)
def test_what_is_not_one_formula_is_refused(angle, message):
    with pytest.raises(ValueError, match=message):
        QNN.from_pennylane(turned_by(angle), WEIGHTS.shape, 2)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda w, x: qml.AmplitudeEmbedding(x, A, normalize=True), "AmplitudeEmbedding must be constant"),
        (lambda w, x: qml.SpecialUnitary(w[0, :3], A), "SpecialUnitary must be constant"),
        (lambda w, x: qml.BitFlip(x[0] ** 2, A), "BitFlip must be constant"),
        (lambda w, x: qml.measure(A, postselect=1), "postselection"),
        (lambda w, x: qml.Displacement(x[0], 0, A), "Displacement has no decomposition"),
        (lambda w, x: qml.QubitUnitary(np.ones((2, 2)), A), "QubitUnitary is not unitary"),
        (lambda w, x: qml.var(qml.Z(A)), "expectation values; got var"),
    ],
)
def test_other_operations_are_refused_by_name(body, message):
    def circuit(weights, x):
        made = body(weights, x)
        return made if isinstance(made, qml.measurements.MeasurementProcess) else readout()

    with pytest.raises(ValueError, match=message):
        QNN.from_pennylane(qnode(circuit), WEIGHTS.shape, 2)


def test_a_transform_of_the_results_is_refused():
    doubled = qml.transform(lambda tape: ([tape], lambda results: 2 * results[0]))
    with pytest.raises(ValueError, match="leave its results alone"):
        QNN.from_pennylane(doubled(turned_by(lambda w, x: x[0])), WEIGHTS.shape, 2)
