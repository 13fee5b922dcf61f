"""A saved network keeps its noise, and the circuit that further noise goes on."""

import json

import cirq
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose

import cqnn
from cqnn import storage
from tests.gate_cases import NOT_UNITARY, UNITARY
from tests.noise_cases import MODELS, A, B, C, a, b, written, x

PARAMS, ROWS = np.array([0.37, -1.1]), np.array([[0.2], [1.0]])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def reloaded(net, path):
    cqnn.save(net, path, params=np.zeros(net.n_params))
    return cqnn.load(path).net


def network(*operations):
    circuit = cirq.Circuit(operations)
    qubits = sorted(circuit.all_qubits() | {A})
    turns = [cirq.Moment(turn(a * x + b + q.x)(q) for q in qubits) for turn in (cirq.ry, cirq.rx)]
    return cqnn.QNN.from_cirq(cirq.Circuit(turns[0], circuit.moments, turns[1]), "z_sum", [x], [a, b])


@pytest.mark.parametrize("name", MODELS)
def test_noise_goes_on_before_saving_or_after_loading(path, name):
    net = written().network()
    noisy = net.with_noise(MODELS[name])
    expected = noisy.predict(PARAMS, ROWS)
    assert reloaded(noisy, path).predict(PARAMS, ROWS).tobytes() == expected.tobytes()
    assert (
        storage.fingerprint(reloaded(noisy, path)) == storage.fingerprint(noisy) != storage.fingerprint(net)
    )
    assert_allclose(reloaded(net, path).with_noise(MODELS[name]).predict(PARAMS, ROWS), expected, atol=1e-12)


def test_the_circuit_comes_back_with_its_tags_and_bound_values(path):
    case = written()
    case.circuit.append(cirq.Moment(cirq.H(A), tags=("last",)))
    assert reloaded(case.network(), path).circuit()[-1].tags == ("last",)
    for net in (case.network(), case.network().with_noise(cirq.depolarize(0.1))):
        assert reloaded(net, path).circuit() == net.circuit()
    bound = case.network().bind([True, False], 0.25)
    assert reloaded(bound, path).circuit()[:5] == bound.circuit()[:5]


class ByPlace(cirq.NoiseModel):
    def noisy_operation(self, op):
        return [op, *(cirq.amplitude_damp(0.3 / (1 + i))(qubit) for i, qubit in enumerate(op.qubits))]


STAND_INS = {cirq.ArithmeticGate, cirq.BooleanHamiltonianGate, cirq.MutableDensePauliString}


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("kind", UNITARY, ids=lambda kind: kind.__name__)
def test_every_gate_of_cirqs(path, kind, symbolic):
    rng = np.random.default_rng(0)
    made = UNITARY[kind](lambda: rng.normal() * (a + x if symbolic else 1) + rng.normal(), rng)
    operation = (
        made.on(*cirq.LineQubit.range(made.num_qubits())[::-1]) if isinstance(made, cirq.Gate) else made
    )
    net = network(operation)
    loaded = reloaded(net, path)
    [stored] = loaded.program.source_circuit()[1]
    assert stored.qubits == operation.qubits
    assert kind in STAND_INS or type(stored.gate) is type(operation.gate)
    noisy = [each.with_noise(ByPlace()) for each in (net, loaded)]
    if len(set(map(storage.fingerprint, noisy))) > 1:  # equal programs need not be run
        assert_allclose(*(each.predict(PARAMS, ROWS) for each in noisy), rtol=0, atol=1e-12)


@pytest.mark.parametrize("gate", NOT_UNITARY[:-1], ids=lambda gate: type(gate).__name__)
def test_every_channel_of_cirqs(path, gate):
    net = network(gate(A))
    assert reloaded(net, path).circuit() == net.circuit()


class Own(cirq.testing.TwoQubitGate):
    def __init__(self, angle):
        self.angle = angle

    def _parameter_names_(self):
        return cirq.parameter_names(self.angle)

    def _is_parameterized_(self):
        return cirq.is_parameterized(self.angle)

    def _resolve_parameters_(self, resolver, recursive):
        return Own(resolver.value_of(self.angle, recursive))

    def _decompose_(self, qubits):
        return [cirq.H(qubits[0]), cirq.rx(self.angle)(qubits[0])]


def test_a_users_own_gates_come_back_as_one_operation_each(path):
    net = network(
        Own(a * sympy.cos(x))(C, A).with_tags(object()), Own(0.3)(B, A), MODELS["keyed on a tag"].Leak()(B)
    )
    noisy = [each.with_noise(ByPlace()).predict(PARAMS, ROWS) for each in (net, reloaded(net, path))]
    assert_allclose(*noisy, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("net", "version"),
    [
        (cqnn.QNN(2, 3, entangler="xy", frequencies="unit"), 1),
        (cqnn.QNN(2, 3, entangler=lambda q: [cirq.CZ(*q[:2]), cirq.H(q[2])]), 1),
        (network(cirq.X(A), cirq.CNOT(A, B), cirq.ISWAP(A, B) ** 0.5, cirq.I(C)), 1),
        (network(cirq.X(A) ** a), 2),
        (network(cirq.H(A).with_tags("note")), 2),
        (cqnn.QNN(1, 1).with_noise(cirq.bit_flip(0.1)), 2),
    ],
)
def test_a_file_gets_the_oldest_version_that_describes_the_network(path, net, version):
    reloaded(net, path)
    document = json.loads(path.read_text())
    assert document["version"] == version
    assert ("circuit" in document["content"]["model"]["network"]) == (version == 2)


@pytest.mark.parametrize(
    "gate",
    [
        ["gate", "BooleanHamiltonianGate", {"parameter_names": [], "boolean_strs": [], "theta": 1}],
        ["gate", "Rx", {"rads": "print('ran')"}],
        ["gate", "Rx", {"rads": ["expression", ["sympify", "print('ran')"]]}],
        ["gate", "DepolarizingChannel", {"p": 0.1, "n_qubits": 40}],
        ["gate", "IdentityGate", {"num_qubits": 10**12}],
        ["gate", "VirtualTag", {}],
        ["subcircuit", 1, [[[[0, [0], []]], []]], 1],
    ],
    ids=lambda gate: str(gate[1]),
)
def test_only_listed_gates_of_bounded_cost_are_built(path, capsys, gate):
    reloaded(network(cirq.X(A) ** a), path)
    document = json.loads(path.read_text()) | {"sha256": None}
    document["content"]["model"]["network"]["circuit"]["gates"][0] = gate
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="must be made of valid gates"):
        cqnn.load(path)
    assert not capsys.readouterr().out


def test_a_gate_that_does_not_name_its_symbols(tmp_path):
    qubits, w = cirq.LineQubit.range(2), sympy.Symbol("w")
    circuits = [
        cirq.Circuit(cirq.H.on_each(qubits), cirq.inverse(cirq.PhasedFSimGate(0.4, zeta)(*qubits)))
        for zeta in (w, 0.3)
    ]
    cqnn.save(cqnn.QNN.from_cirq(circuits[0], params=[w]), tmp_path / "model.json", [0.3])
    np.testing.assert_allclose(cqnn.load(tmp_path / "model.json").state([[]])[0], circuits[1].unitary()[:, 0])
