import cirq
import numpy as np
import pytest
import scipy.linalg
import sympy
from numpy.testing import assert_allclose
from qiskit import qasm2

import cqnn
from cqnn.compiler.decomposition import SOUND
from tests.gate_cases import ABSTRACT, NOT_UNITARY, UNITARY
from tests.noise_cases import density_outputs
from tests.oracles import Case, expectation
from tests.qiskit_cases import qiskit_output

a, b, x = sympy.symbols("a b x")
Q = cirq.LineQubit.range(24)
SHIFTED = cirq.PhasedISwapPowGate(exponent=a, global_shift=0.3)(*Q[:2])
CONTROLS = [(), (1,), (0,), (0, 1)]


@pytest.fixture
def state_vectors(monkeypatch):
    """Planning a sweep through each wide matrix would take longer than all else here."""
    monkeypatch.setattr("cqnn.engines.native.METHODS", ("state",))


def placed(gate, controls, rng):
    """The gate on shuffled qubits, under one control after another."""
    size = cirq.num_qubits(gate)
    qubits = [Q[index] for index in rng.permutation(size + len(controls))]
    operation = gate.on(*qubits[:size]) if isinstance(gate, cirq.Gate) else gate.with_qubits(*qubits[:size])
    for qubit, value in zip(qubits[size:], controls, strict=True):
        operation = operation.controlled_by(qubit, control_values=[value])
    return operation


def surrounded(operation):
    """The operation between generic gates, with a readout that sees every qubit."""
    qubits = sorted({Q[0], *operation.qubits})
    generic = [cirq.MatrixGate(cirq.testing.random_unitary(2, random_state=q.x))(q) for q in qubits]
    observable = sum((1 + q.x) * cirq.Z(q) for q in qubits) + cirq.PauliString(cirq.X.on_each(qubits))
    return Case(cirq.Circuit(generic, operation, generic), observable, [x], [a, b])


def drawn(kind, controls, symbolic, examples=UNITARY):
    """A random circuit with a gate of this kind, and values for its symbols well beyond one period."""
    rng = np.random.default_rng([0, len(controls), sum(controls), symbolic, *kind.__name__.encode()])

    def angle():
        return rng.normal() * [a, b, x, a * x][rng.integers(4)] + 3 * rng.normal()

    gate = examples[kind](angle if symbolic else lambda: 3 * rng.normal(), rng)
    return surrounded(placed(gate, controls, rng)), rng.uniform(-4, 4, 2), rng.uniform(-4, 4, (2, 1))


def assert_matches(case, params=(0.37, -1.1), X=((0.2,), (0.9,)), like=None):
    net, expected = case.network(), (like or case).outputs(params, X)
    assert_allclose(net.predict(params, X), expected, rtol=0, atol=1e-10)
    angles = net.program.slots.values(np.array(params), np.array(X))[0].tolist()
    again = expectation(net.program.circuit(angles), net.observable(), net.qubits)
    assert again == pytest.approx(expected[0], abs=1e-10)


def test_every_class_that_cirq_exports_has_a_case():
    classes = {value for value in vars(cirq).values() if isinstance(value, type)}
    exported = {kind for kind in classes if issubclass(kind, cirq.Gate | cirq.Operation)}
    assert exported == {*UNITARY, *map(type, NOT_UNITARY), *ABSTRACT}


@pytest.mark.parametrize("kind", UNITARY, ids=lambda kind: kind.__name__)
def test_every_unitary_matches_the_simulator(kind, state_vectors):
    for controls in CONTROLS:
        for symbolic in (False, True):
            assert_matches(*drawn(kind, controls, symbolic))


def short_subcircuit(angle, rng):
    """Cirq takes 40 ms to make each rotation on three qubits with a symbol, and a file has them all."""
    inner = cirq.CircuitOperation(cirq.FrozenCircuit(cirq.CX(Q[1], Q[0]) ** angle()))
    circuit = cirq.FrozenCircuit(cirq.H(Q[0]) ** sympy.Symbol("t"), cirq.global_phase_operation(1j), inner)
    return cirq.CircuitOperation(circuit, -2, param_resolver={"t": angle()})


@pytest.mark.parametrize(
    "kind",
    [cirq.ThreeQubitDiagonalGate, cirq.CircuitOperation, cirq.PhasedFSimGate, cirq.ArithmeticGate],
    ids=lambda kind: kind.__name__,
)
def test_files_exports_and_qsim_agree(kind, tmp_path):
    case, params, X = drawn(kind, (0,), True, UNITARY | {cirq.CircuitOperation: short_subcircuit})
    net, expected = case.network(), case.outputs(params, X)
    cqnn.save(net, tmp_path / "model.json", params=params)
    model = cqnn.load(tmp_path / "model.json")
    assert_allclose(model.predict(X), expected, atol=1e-10)
    assert qiskit_output(model, qasm2.loads(cqnn.to_qasm(model, x=X[0]))) == pytest.approx(expected[0])
    pytest.importorskip("qsimcirq")
    assert_allclose(net.predict(params, X, "qsim"), expected, atol=1e-3)


@pytest.mark.parametrize("kind", [kind for kind in UNITARY if kind in SOUND], ids=lambda kind: kind.__name__)
def test_decompositions_that_go_unchecked_are_exact(kind):
    rng = np.random.default_rng(0)

    def angle():
        return [a, b, 2 * a + 1, rng.integers(-4, 5) / 2, 4 * rng.normal()][rng.integers(5)]

    for _ in range(12):
        operation, values = placed(UNITARY[kind](angle, rng), (), rng), {a: 5 * rng.normal(), b: rng.normal()}
        own, made = (
            cirq.resolve_parameters(cirq.Circuit(operations), values)
            for operations in (operation, cirq.decompose_once(operation))
        )
        assert_allclose(*(circuit.unitary(sorted(operation.qubits)) for circuit in (own, made)), atol=1e-12)


@pytest.mark.parametrize("gate", NOT_UNITARY[:-1], ids=lambda gate: type(gate).__name__)
def test_every_channel_matches_a_density_matrix(gate):
    case, params, X = surrounded(placed(gate, (), np.random.default_rng(0))), [0.37, -1.1], [[0.2]]
    assert_allclose(case.network().predict(params, X), density_outputs(case, params, X), rtol=0, atol=1e-10)


def test_a_diagonal_gate_keeps_its_qubits_in_order():
    gate = cirq.ThreeQubitDiagonalGate([0, 0, 0, 0, x, x, x, x])
    circuit = cirq.Circuit(cirq.H.on_each(Q[:3]), gate(Q[1], Q[0], Q[2]))
    net = cqnn.QNN.from_cirq(circuit, [cirq.X(q) for q in Q[:3]], inputs=[x])
    assert_allclose(net.predict([], [2.0]), [[1, np.cos(2), 1]])


class Stated(cirq.Gate):
    """A user's gate, with its matrix and its parts given apart as functions of one angle."""

    def __init__(self, size, angle, matrix, parts):
        self.size, self.angle, self.matrix, self.parts = size, angle, matrix, parts

    def _num_qubits_(self):
        return self.size

    def _has_unitary_(self):
        return not self._is_parameterized_()

    def _unitary_(self):
        return NotImplemented if self._is_parameterized_() else self.matrix(float(self.angle))

    def _decompose_(self, qubits):
        return self.parts(self.angle, qubits)

    def _is_parameterized_(self):
        return cirq.is_parameterized(self.angle)

    def _parameter_names_(self):
        return cirq.parameter_names(self.angle)

    def _resolve_parameters_(self, resolver, recursive):
        return type(self)(self.size, resolver.value_of(self.angle, recursive), self.matrix, self.parts)


class Wide(Stated):
    """Its `matrix` acts on its first qubit, and the whole is never formed."""

    def _unitary_(self):
        return NotImplemented

    def _apply_unitary_(self, args):
        if self._is_parameterized_():
            return NotImplemented
        return cirq.targeted_left_multiply(self.matrix(self.angle), args.target_tensor, args.axes[:1])


def ry(angle):
    return cirq.unitary(cirq.ry(angle))


def ry_on(index):
    return lambda angle, qubits: [cirq.ry(angle)(qubits[index])]


def amplitude(chance):
    if not 0 <= chance <= 1:
        raise AssertionError("not a probability")
    return ry(2 * np.arcsin(chance**0.5))


def phased(angle):
    return np.exp(1j * angle) * ry(angle)


def phasor(angle, qubits):
    string = cirq.DensePauliString("XIY")
    return [cirq.PauliStringPhasorGate(string, exponent_neg=angle, exponent_pos=-angle)(*qubits)]


def phasor_matrix(angle):
    return scipy.linalg.expm(-1j * np.pi * angle * cirq.unitary(cirq.DensePauliString("XIY")))


class Restated(cirq.YPowGate):
    sign = 1

    def _unitary_(self):
        return cirq.unitary(cirq.Y ** (self.sign * self.exponent), NotImplemented)

    def _with_exponent(self, exponent):
        return type(self)(exponent=exponent)


class Reversed(Restated):
    sign = -1


class TwoFaced(cirq.testing.SingleQubitGate):
    """It has no matrix, and other parts once its angle is a number."""

    def __init__(self, angle):
        self.angle = angle

    def _decompose_(self, qubits):
        return [(cirq.rx if self._is_parameterized_() else cirq.ry)(self.angle)(*qubits)]

    _is_parameterized_, _parameter_names_ = Stated._is_parameterized_, Stated._parameter_names_

    def _resolve_parameters_(self, resolver, recursive):
        return TwoFaced(resolver.value_of(self.angle, recursive))


@pytest.mark.parametrize("controls", CONTROLS, ids=str)
@pytest.mark.parametrize(
    "gate",
    [
        Stated(1, a * x + b, ry, ry_on(0)),
        Stated(1, sympy.acos(x) + sympy.log(x), ry, ry_on(0)),
        Stated(1, sympy.exp(8 * x**2), lambda t: ry(t / 3 * 3), ry_on(0)),
        Stated(1, x, amplitude, lambda p, qubits: ry_on(0)(2 * sympy.asin(sympy.sqrt(p)), qubits)),
        Stated(3, a, phasor_matrix, phasor),
        Stated(4, 0.7, lambda t: np.kron(ry(t), np.eye(8)), ry_on(3)),
        Restated(exponent=a),
        cirq.GlobalPhaseGate(2 ** (sympy.I * a)),
    ],
    ids=["plain", "domain", "huge", "range", "phasor", "wrong but fixed", "subclass", "phase"],
)
def test_a_users_gate_is_what_its_unitary_says(gate, controls):
    assert_matches(surrounded(placed(gate, controls, np.random.default_rng(0))))


@pytest.mark.parametrize("controls", CONTROLS[:2], ids=str)
def test_a_wide_fixed_gate_is_what_its_unitary_says(controls):
    gate = Stated(5, 0.7, lambda t: np.kron(ry(t), np.eye(16)), ry_on(4))
    case, like = (
        surrounded(placed(each, controls, np.random.default_rng(0)))
        for each in (gate, cirq.MatrixGate(cirq.unitary(gate)))
    )
    assert_matches(case, like=like)


@pytest.mark.parametrize(
    "operation",
    [
        Stated(1, a, lambda t: ry(-t), ry_on(0))(Q[0]),
        Stated(1, a, lambda t: ry(abs(t)), ry_on(0))(Q[0]),
        Stated(1, a, lambda t: ry(t * (1 + 1e-5)), ry_on(0))(Q[0]),
        Stated(1, x, amplitude, ry_on(0))(Q[0]),
        Stated(1, sympy.sqrt(x - 20), lambda t: ry(-t), ry_on(0))(Q[0]),
        Stated(1, a, phased, ry_on(0))(Q[0]).controlled_by(Q[1]),
        cirq.CircuitOperation(cirq.FrozenCircuit(Stated(1, a, phased, ry_on(0))(Q[0]))).controlled_by(Q[1]),
        cirq.ParallelGate(Reversed(exponent=a), 24)(*Q).with_tags("note"),
        TwoFaced(a)(Q[0]),
        SHIFTED.controlled_by(Q[2]),
        Wide(16, a, ry, ry_on(1))(*Q[:16]),
        Wide(16, 0.7, ry, ry_on(1))(*Q[:16]),
    ],
    ids=lambda operation: type(operation.gate).__name__,
)
def test_parts_that_disagree_with_the_unitary_are_refused(operation):
    with pytest.raises(ValueError, match=r"decomposition must match its unitary|no decomposition matches"):
        surrounded(operation).network()


@pytest.mark.parametrize(
    "operation",
    [Stated(1, a, phased, ry_on(0))(Q[0]), Wide(14, a, ry, ry_on(0))(*Q[:14]), SHIFTED],
    ids=["a phase without a control", "wide", "a shift without a control"],
)
def test_parts_that_agree_are_used(operation):
    assert_matches(surrounded(operation))


@pytest.mark.parametrize(
    ("gate", "controls"),
    [(cirq.QuantumFourierTransformGate(9), ()), (cirq.ParallelGate(cirq.H, 8), (0,)), (cirq.H, (1,) * 8)],
    ids=["Fourier transform", "parallel", "many controls"],
)
def test_fixed_gates_too_wide_for_a_matrix_compile_by_parts(gate, controls):
    assert_matches(surrounded(placed(gate, controls, np.random.default_rng(0))))


def test_gates_too_wide_to_simulate_compile_by_parts():
    qubits = cirq.LineQubit.range(40)
    circuit = cirq.Circuit(cirq.ParallelGate(cirq.ry(a), 40)(*qubits), Wide(40, b, ry, ry_on(0))(*qubits))
    net = cqnn.QNN.from_cirq(circuit, "z_sum", [x], [a, b])
    assert_allclose(net.predict([0.3, 0.4], [0.0]), 39 * np.cos(0.3) + np.cos(0.7))


@pytest.mark.parametrize("angle", [0.2, a])
def test_a_controlled_phasor_leaves_its_identity_qubits_alone(angle):
    def case(letters):
        gate = cirq.PauliStringPhasorGate(cirq.DensePauliString(letters), exponent_neg=angle)
        operations = [gate(*Q[1 : 1 + len(letters)]).controlled_by(Q[0]), cirq.I(Q[2])]
        return surrounded(cirq.CircuitOperation(cirq.FrozenCircuit(operations)))

    assert_matches(case("XI"), like=case("X"))
