import json

import cirq
import numpy as np
import pytest
import sympy

import cqnn
from cqnn import storage
from tests.oracles import random_case

x, y, a = sympy.symbols("x y a")


class Site(cirq.Qid):
    """A user's own kind of qubit, which sorts against the order of its names."""

    dimension = 2

    def __init__(self, height):
        self.height = height

    def _comparison_key(self):
        return -self.height


@pytest.fixture
def reloaded(tmp_path):
    """Save and load a network, and check that nothing changed in the last bit."""

    def reload(net):
        params = net.random_params(seed=1)
        X = np.random.default_rng(2).uniform(0.1, 0.9, (5, net.n_inputs))
        cqnn.save(net, tmp_path / "model.json", params=params)
        model = cqnn.load(tmp_path / "model.json")
        assert model.predict(X).tobytes() == net.predict(params, X).tobytes()
        assert model.net.input_gradient(params, X).tobytes() == net.input_gradient(params, X).tobytes()
        assert storage.fingerprint(model) == storage.fingerprint(net)
        assert (repr(model.net), model.net.param_names) == (repr(net), net.param_names)
        return model.net

    return reload


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"entangle": "none", "encoding": "y", "readout": "general_product"},
        {"readout": ["general_sum", "x_product", "general_product"], "absolute": True},
        {"readout": [cirq.X(cirq.q(0)) * cirq.Z(cirq.q(2)) - 0.3, cirq.PauliSum()]},
        {"entangler": "cnot_ring", "frequencies": "ternary"},
        {"entangler": "xy", "entangle": "last"},
        {"entangler": lambda q: [cirq.FSimGate(0.3, 0.2)(*q[:2]), cirq.H(q[2]) ** 0.3, cirq.CSWAP(*q)]},
    ],
)
def test_layered_networks(reloaded, options):
    net = cqnn.QNN(2, 3, 2, **options)
    assert reloaded(net).circuit() == net.circuit()


@pytest.mark.parametrize("seed", range(6))
def test_random_circuits(reloaded, seed):
    net = random_case(seed).network()
    assert reloaded(net).circuit() == net.circuit()


@pytest.mark.parametrize("role", ["omega", "readout", "everything"])
def test_bound_networks(reloaded, role):
    net = cqnn.QNN(2, 2, readout="general_sum")
    mask = net.groups.get(role, np.ones(net.n_params, bool))
    reloaded(net.bind(mask, net.random_params(seed=0)))


def chain(qubits):
    turns = [cirq.ry(a * x + index)(qubit) for index, qubit in enumerate(qubits)]
    circuit = cirq.Circuit(turns, cirq.CNOT(*qubits[:2]), cirq.CNOT(*qubits[-2:]))
    return cqnn.QNN.from_cirq(circuit, cirq.Z(qubits[1]) + 2 * cirq.X(qubits[-1]), [x], [a])


@pytest.mark.parametrize(
    "qubits",
    [
        cirq.GridQubit.rect(2, 2, top=-1),
        cirq.LineQid.range(3, dimension=2),
        [cirq.NamedQubit("b10"), cirq.NamedQubit("b9"), cirq.NamedQubit('α "\n')],
        [cirq.NamedQubit("n"), cirq.LineQubit(-7), cirq.GridQubit(0, 1)],
    ],
)
def test_cirq_qubits_come_back_equal(reloaded, qubits):
    net = chain(qubits)
    assert reloaded(net).qubits == net.qubits


def test_other_qubits_keep_their_order(reloaded):
    net = chain([Site(1), Site(2), cirq.LineQubit(0), Site(3)])
    np.testing.assert_array_equal(
        reloaded(net).circuit([0.3], [0.7]).unitary(), net.circuit([0.3], [0.7]).unitary()
    )


def with_feature(feature):
    return cqnn.QNN.from_cirq(cirq.Circuit(cirq.rx(a * feature)(cirq.q(0))), "z_sum", [x, y], [a])


@pytest.mark.parametrize(
    "feature",
    [
        (sympy.pi - x) * (sympy.pi - y),
        sympy.acos(x) + sympy.sqrt(1 - y**2) / 3,
        sympy.exp(-1000 * (x - 0.1) ** 2 - y / 7),
        sympy.tanh(0.1 + 0.2 * x + y / 3 + sympy.E * x * y),
        sympy.Piecewise((x**2, (x > 0.5) & (y <= 0.7)), (sympy.Abs(y - 0.5), True)),
        sympy.Max(x, y, 0.4) * sympy.Heaviside(x - 0.3) + sympy.Mod(5 * x, 2) + sympy.floor(3 * y),
        sympy.atan2(x, y) ** 1.5 + 2**x + sympy.log(y, 3) + sympy.erf(x) + sympy.besselj(1, y),
    ],
)
def test_nonlinear_features(reloaded, feature):
    net = with_feature(feature)
    assert reloaded(net).program.slots.nonlinear == net.program.slots.nonlinear


def test_model_keeps_its_units(tmp_path):
    net = cqnn.QNN(1, 2, 2, readout=["z_sum", "x_sum"])
    maps = {"input_offset": [1e9, -0.0], "input_scale": [1 / 3, 1e-300], "output_scale": [-2.0, 0.1]}
    model = cqnn.Model(net, net.random_params(seed=0), output_offset=5e-324, **maps)
    cqnn.save(model, tmp_path / "model.json")
    loaded = cqnn.load(str(tmp_path / "model.json"))
    for name in ("params", "output_offset", *maps):
        assert getattr(loaded, name).tobytes() == getattr(model, name).tobytes()


def test_network_data_is_plain_json_and_tells_networks_apart():
    data = storage.network_data(cqnn.QNN(2, 2))
    assert data == json.loads(json.dumps(data)) == storage.network_data(cqnn.QNN(2, 2).program)
    nets = [cqnn.QNN(2, 2, frequencies=value) for value in (0.5, np.nextafter(0.5, 1), "trainable")]
    assert len({storage.fingerprint(net) for net in [*nets, cqnn.QNN(2, 2, absolute=True)]}) == 4


@pytest.mark.parametrize(
    ("source", "params", "error", "message"),
    [
        (cqnn.QNN(1, 1), None, ValueError, "params must be given"),
        (cqnn.QNN(1, 1), [0, 0, np.nan], ValueError, "params must be finite"),
        ("model", None, TypeError, "expected a QNN"),
        (with_feature(sympy.zeta(x)), [1], ValueError, "got zeta"),
        (with_feature(x**10**9), [1], ValueError, "exponent is too large"),
    ],
)
def test_a_failed_save_keeps_the_earlier_file(tmp_path, source, params, error, message):
    path = tmp_path / "model.json"
    path.write_text("earlier")
    with pytest.raises(error, match=message):
        cqnn.save(source, path, params=params)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_a_custom_gate_may_reuse_the_attribute_names_of_cirqs(tmp_path):
    class Turns(cirq.testing.SingleQubitGate):
        theta = phi = (0.1, 0.2)

        def _unitary_(self):
            return cirq.unitary(cirq.rx(sum(self.theta)))

    cqnn.save(cqnn.QNN.from_cirq(cirq.Circuit(Turns()(cirq.LineQubit(0)))), tmp_path / "model.json")
    assert cqnn.load(tmp_path / "model.json").predict(np.zeros((1, 0))) == pytest.approx(np.cos(0.3))
