"""`qml.device("cqnn")` against PennyLane's own simulators. `.ci/pennylane` runs PennyLane's tests of it."""

import doctest

import numpy as np
import pennylane as qml
import pytest
from pennylane import numpy as pnp

from cqnn.pennylane import FallbackWarning, circuits, device
from tests.pennylane import catalog
from tests.pennylane.catalog import WIRES, ZERO, A, B, readout, scramble

pytestmark = pytest.mark.filterwarnings("error::cqnn.pennylane.FallbackWarning")

RNG = np.random.default_rng(2)
WEIGHTS, X = RNG.uniform(-2, 2, (1, 4, 3)), RNG.uniform(-1, 1, (3, 4))
FRAMEWORKS = ["autograd", "torch", "jax"]


@pytest.fixture
def jax():
    jax = pytest.importorskip("jax")
    with jax.enable_x64():
        yield jax


@pytest.fixture(params=FRAMEWORKS)
def grad(request):
    """`grad(f, index)` in one framework, for functions of NumPy arrays or of that framework's own."""
    if request.param == "autograd":
        return lambda f, index: lambda *args: qml.grad(f, argnums=index)(*map(pnp.array, args))
    if request.param == "jax":
        jax = request.getfixturevalue("jax")
        return lambda f, index: jax.jit(jax.grad(f, index))
    torch = pytest.importorskip("torch")

    def gradient(f, index, *args):
        args = [a if torch.is_tensor(a) else torch.tensor(a, requires_grad=True) for a in args]
        return torch.autograd.grad(f(*args), args[index], create_graph=True)[0]

    return lambda f, index: lambda *args: gradient(f, index, *args)


def both(circuit, peer="default.qubit", wires=WIRES, **options):
    return [qml.QNode(circuit, qml.device(name, wires=wires), **options) for name in ("cqnn", peer)]


def assert_close(ours, theirs, atol=1e-11):
    if isinstance(theirs, tuple | list):
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_close(*pair, atol)
    else:
        ours, theirs = (np.asarray(qml.math.unwrap([value])[0]) for value in (ours, theirs))
        np.testing.assert_allclose(ours, theirs, atol=atol, rtol=0, strict=True)


def uploading(measure=readout, noise=lambda: None):
    def circuit(weights, x):
        for layer in range(2):
            qml.AngleEmbedding(x, WIRES)
            qml.CRY(weights[..., 0, 0, 0] * x[..., layer] + 0.3, [A, B])
            qml.StronglyEntanglingLayers(weights, WIRES)
            noise()
        return measure()

    return circuit


def scalar(node):
    """A real function that depends on every output, in its own way."""

    def loss(*arguments):
        values = node(*arguments).reshape(-1) * (0.6 + 0.8j)
        weights = qml.math.convert_like(np.cos(np.arange(len(values))), values)
        return (qml.math.sin(qml.math.real(values)) * weights).sum()

    return loss


@pytest.mark.parametrize("name", catalog.GATES | catalog.TEMPLATES)
def test_every_gate_and_template_has_its_state_and_gradient(name):
    def circuit(angles, measure=readout):
        scramble(0)
        (catalog.GATES | catalog.TEMPLATES)[name](angles)
        qml.RX(angles[11], A)
        scramble(1)
        return measure()

    angles = WEIGHTS.ravel()
    assert_close(*(node(angles, qml.state) for node in both(circuit)))
    assert_close(*(qml.grad(node)(pnp.array(angles)) for node in both(circuit)))


MEASUREMENTS = {
    "expval": lambda: qml.expval(qml.Y(A) @ qml.Z(ZERO)),
    "var": lambda: qml.var(qml.X(A) @ qml.Y(B) + 0.4 * qml.Z(A)),
    "probs": lambda: qml.probs([ZERO, B]),
    "all probs": qml.probs,
    "probs in a matrix's basis": lambda: qml.probs(op=qml.Hermitian(catalog.hermitian(1), A)),
    "state": qml.state,
    "density matrix": lambda: qml.density_matrix([ZERO, B]),
    "entropy": lambda: qml.vn_entropy([A]),
    "purity": lambda: qml.purity([A, B, ZERO]),
}


@pytest.mark.parametrize("name", MEASUREMENTS)
@pytest.mark.parametrize("x", [X, X[0], X[:1]], ids=["batch", "row", "batch of one"])
def test_measurements(name, x):
    assert_close(*(node(WEIGHTS, x) for node in both(uploading(MEASUREMENTS[name]))))


@pytest.mark.parametrize("name", ["var", "probs", "density matrix", "entropy"])
def test_measurements_under_noise(name):
    circuit = uploading(MEASUREMENTS[name], catalog.CHANNELS["AmplitudeDamping"])
    assert_close(*(node(WEIGHTS, X) for node in both(circuit, "default.mixed")))


def test_a_noisy_state_is_a_density_matrix():
    def circuit():
        return [qml.Rot(*X[0, :3], 1), qml.CRX(0.4, [1, 0]), qml.BitFlip(0.1, 0), qml.state()][-1]

    assert_close(*(node() for node in both(circuit, "default.mixed", wires=2)))


@pytest.mark.parametrize("name", ["var", "probs", "state", "density matrix"])
def test_gradients_in_each_framework(name, grad):
    ours, theirs = map(scalar, both(uploading(MEASUREMENTS[name])))
    expected = qml.grad(theirs)(pnp.array(WEIGHTS), pnp.array(X))
    assert_close([grad(ours, index)(WEIGHTS, X) for index in (0, 1)], expected)


@pytest.mark.parametrize("name", catalog.OBSERVABLES)
def test_observables(name):
    def circuit(weights, measure=qml.expval):
        return uploading(lambda: measure(catalog.OBSERVABLES[name](weights[0, 1])))(weights, X)

    ours, theirs = both(circuit)
    assert_close(ours(WEIGHTS), theirs(WEIGHTS))
    if name != "SparseHamiltonian":
        matrix = qml.Hermitian(qml.matrix(catalog.OBSERVABLES[name](WEIGHTS[0, 1]), WIRES), WIRES)
        assert_close(ours(WEIGHTS, qml.var), both(uploading(lambda: qml.var(matrix)))[1](WEIGHTS, X))
        assert_close(*(qml.grad(scalar(node))(pnp.array(WEIGHTS)) for node in (ours, theirs)))


def test_trainable_coefficients(grad):
    def circuit(weights, x):
        return uploading(lambda: qml.expval(catalog.OBSERVABLES["trainable sum"](x[0])))(weights, x)

    ours, theirs = map(scalar, both(circuit))
    assert_close(grad(ours, 1)(WEIGHTS, X), qml.grad(theirs, argnums=1)(WEIGHTS, pnp.array(X)))


def test_several_measurements_keep_their_order():
    def measure():
        return qml.probs([A]), qml.density_matrix([B]), readout(), qml.var(qml.Y(A)), qml.state()

    assert_close(*(node(WEIGHTS, X) for node in both(uploading(measure))))


def test_a_batch_of_weights():
    weights = RNG.uniform(-2, 2, (3, 1, 4, 3))
    for x in X, X[0]:
        assert_close(
            *(qml.grad(scalar(node))(pnp.array(weights), pnp.array(x)) for node in both(uploading()))
        )
    with pytest.raises(ValueError, match="one batch size"):
        both(lambda: [qml.RX(X[0], A), qml.RX(X[:, 0], B), readout()][-1])[0]()


def test_lists_of_angles_and_batches_of_one():
    def circuit(weights):
        qml.AngleEmbedding([weights[0], 0.5, 2 * weights[1]], WIRES)
        qml.RY(weights[2:3], A), qml.CRX(X[:, 0], [A, B])
        return qml.probs([A, B])

    assert_close(*(qml.grad(scalar(node))(pnp.array(X[0])) for node in both(circuit)))


def test_traced_bits(jax):
    ours, theirs = both(lambda bits: [qml.BasisState(bits, WIRES), scramble(0), qml.state()][-1])
    assert_close(jax.jit(ours)(np.array([1, 0, 1, 1])), theirs(np.array([1, 0, 1, 1])))


def test_jit_and_vmap(jax):
    ours, theirs = both(uploading())
    sets = RNG.uniform(-2, 2, (2, 1, 4, 3))
    expected = np.array([qml.grad(scalar(theirs))(pnp.array(weights), X) for weights in sets])
    by_rows = scalar(jax.vmap(ours, (None, 0)))
    for loss in scalar(ours), by_rows:
        assert_close(jax.jit(jax.vmap(jax.grad(loss), (0, None)))(sets, X), expected)
    assert_close(jax.grad(jax.jit(by_rows))(sets[0], X), expected[0])


def test_hessians_in_the_weights(jax):
    ours, theirs = map(scalar, both(uploading()))
    expected = qml.jacobian(qml.grad(theirs))(pnp.array(WEIGHTS), X)
    assert_close(qml.jacobian(qml.grad(ours))(pnp.array(WEIGHTS), X), expected)
    assert_close(jax.jit(jax.hessian(ours))(WEIGHTS, X), expected)


def test_a_physics_informed_loss(grad):
    def loss_of(node, grad):
        slope = grad(lambda weights, x: node(weights, x).sum(), 1)
        curvature = grad(lambda weights, x: slope(weights, x)[:, 0].sum(), 1)
        return lambda w, x: ((curvature(w, x)[:, 0] - slope(w, x)[:, 1] + node(w, x)) ** 2).sum()

    ours, theirs = both(uploading())
    torch = pytest.importorskip("torch")
    weights, x = (torch.tensor(array, requires_grad=True) for array in (WEIGHTS, X))
    loss_of(theirs, lambda f, i: lambda *a: torch.autograd.grad(f(*a), a[i], create_graph=True)[0])(
        weights, x
    ).backward()
    assert_close(grad(loss_of(ours, grad), 0)(WEIGHTS, X), weights.grad, atol=1e-9)


@pytest.mark.parametrize("diff_method", ["adjoint", "parameter-shift"])
def test_every_diff_method(diff_method, grad):
    ours, theirs = both(lambda weights, x: [qml.IQPEmbedding(x * weights[0, :, 0], WIRES), readout()][-1])
    ours = ours.update(diff_method=diff_method, device_vjp=diff_method == "adjoint")
    assert_close(grad(ours, 0)(WEIGHTS, X[0]), qml.grad(theirs)(pnp.array(WEIGHTS), X[0]))


@pytest.mark.parametrize("name", catalog.CHANNELS)
def test_channels(name):
    nodes = both(uploading(noise=catalog.CHANNELS[name]), "default.mixed")
    assert_close(*(qml.grad(scalar(node))(pnp.array(WEIGHTS), X) for node in nodes), atol=1e-10)


def test_a_batch_of_states_compiles_once():
    def circuit(weights, x):
        qml.AmplitudeEmbedding(x, WIRES[1:], pad_with=0.0)
        qml.StronglyEntanglingLayers(weights, WIRES)
        return readout()

    nodes = both(circuit)
    circuits._network.cache_clear()
    for x in X, X**3, -np.eye(4):
        assert_close(*(qml.grad(scalar(node))(pnp.array(WEIGHTS), x) for node in nodes))
    assert circuits._network.cache_info().misses == 1


def test_circuits_that_differ_a_little_are_told_apart():
    def circuit(a, b, wire=A, word="XY", value=1, matrix=1, weight=1.0, ranges=(1,)):
        qml.StronglyEntanglingLayers(WEIGHTS, WIRES, ranges)
        qml.RX(a, wire), qml.PauliRot(b, word, [A, B])
        qml.ctrl(qml.QubitUnitary(np.linalg.matrix_power(catalog.unitary(1), matrix), A), B, [value])
        return qml.expval(weight * qml.Y(A) + qml.X(B))

    nodes, (a, b) = both(circuit), map(np.array, X[0, :2])
    changes = {"b": b, "wire": B, "word": "YX", "value": 0, "matrix": 2, "weight": 2.0, "ranges": (2,)}
    for change in [("a", a), *changes.items()]:
        assert_close(*(node(**dict([("a", a), ("b", a), change])) for node in nodes))


@pytest.mark.parametrize("used", [(1, 0), (3, 1), ("b", "a")])
def test_a_device_without_wires_orders_them_as_default_qubit_does(used):
    def circuit():
        qml.RX(0.3, used[0]), qml.RY(0.9, used[1])
        return qml.state()

    assert_close(*(node() for node in both(circuit, wires=None)))


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("pauli", [qml.Y, qml.Z])
def test_samples_follow_the_exact_distribution(noisy, pauli):
    def means():
        return qml.probs([A, B]), qml.expval(pauli(A))

    def measure():
        return *means(), qml.counts(wires=[A, B]), qml.sample(wires=[B])

    noise = catalog.CHANNELS["BitFlip"] if noisy else lambda: None
    node = qml.QNode(uploading(measure, noise), qml.device("cqnn", wires=WIRES, seed=0))
    probs, mean = both(uploading(means, noise), "default.mixed")[1](WEIGHTS, X)
    few, many = qml.set_shots(node, (5, 40_000))(WEIGHTS, X)
    assert_close(many[:2], (probs, mean), atol=5 / 40_000**0.5)
    counts = [[row.get(bits, 0) for bits in ("00", "01", "10", "11")] for row in many[2]]
    assert_close(np.divide(counts, 40_000), probs, atol=5 / 40_000**0.5)
    assert few[3].shape == (3, 5, 1)


def test_the_example_in_its_help_runs():
    failed, attempted = doctest.testmod(device)
    assert attempted
    assert not failed


def test_a_seed_repeats_samples():
    nodes = [
        qml.QNode(uploading(qml.sample), qml.device("cqnn", WIRES, seed=seed), shots=50) for seed in (0, 0, 1)
    ]
    first, again, other = (node(WEIGHTS, X[0]) for node in nodes)
    assert (first == again).all()
    assert (first != other).any()


def test_mid_circuit_measurements_need_no_spare_wire():
    def circuit(x):
        qml.RY(x[0], 0)
        outcome = qml.measure(0, reset=True)
        qml.cond(outcome, qml.RX)(x[1], 0)
        return qml.expval(qml.Y(0) @ qml.Z(1) + qml.Z(0))

    ours, theirs = both(circuit, wires=2)[0], both(circuit, wires=3)[1]
    assert_close(*(qml.grad(node)(pnp.array(X[0])) for node in (ours, theirs)))


def test_a_circuit_too_wide_for_a_state_vector():
    def circuit(x, width):
        for wire in range(width):
            qml.RY(x * (wire + 1), wire)
        for wire in range(width - 1):
            qml.CRX(0.7, [wire, wire + 1])
        return qml.probs([0, 1]), qml.vn_entropy([1])

    ours, theirs = both(circuit, wires=None)
    assert_close(ours(X[0], 60), theirs(X[0], 4))


@pytest.mark.parametrize(
    ("body", "peer", "message"),
    [
        (lambda x: qml.AmplitudeEmbedding(x, [A, B], normalize=True), "default.qubit", "AmplitudeEmbedding"),
        (lambda x: qml.QubitUnitary(qml.RX.compute_matrix(x[0]), A), "default.qubit", "QubitUnitary"),
        (lambda x: qml.BitFlip(x[0] ** 2, A), "default.mixed", "BitFlip"),
        (
            lambda x: [qml.CRX(x[0], [A, B]), qml.H(A), qml.measure(A, postselect=1)],
            "default.qubit",
            "postselect",
        ),
    ],
)
def test_what_a_network_cannot_hold_runs_on_pennylanes_simulators(body, peer, message):
    def circuit(x):
        body(x)
        qml.RY(x[1], B)
        return qml.expval(qml.Z(B) + qml.Z(A))

    ours, theirs = both(circuit, peer)
    with pytest.warns(FallbackWarning, match=f"{peer} runs this circuit.*{message}"):
        assert_close(qml.grad(ours)(pnp.array(X[0])), qml.grad(theirs)(pnp.array(X[0])))


def test_a_torch_layer_trains_in_single_precision():
    torch = pytest.importorskip("torch")
    gradients = []
    for node in both(lambda inputs, weights: uploading(lambda: qml.probs([A]))(weights, inputs)):
        layer = qml.qnn.TorchLayer(node, {"weights": (1, 4, 3)}, {"weights": torch.tensor(WEIGHTS).float()})
        layer(torch.tensor(X).float())[:, 0].sum().backward()
        gradients.append(layer.weights.grad)
    assert_close(*gradients, atol=1e-5)
