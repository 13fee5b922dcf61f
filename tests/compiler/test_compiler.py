import cirq
import numpy as np
import pytest
import scipy.linalg
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import cqnn
from tests.oracles import E2, Case, expectation

a, b, x, y = sympy.symbols("a b x y")
q0, q1, q2 = cirq.LineQubit.range(3)
OBSERVABLE = cirq.X(q0) * cirq.Z(q1) + 0.5 * cirq.Y(q1) * cirq.Y(q2) - cirq.Z(q0) + 0.25
PARAMS, ROWS = [0.37, -1.1], [[0.2, 0.9], [0.6, 0.4]]


class Composite(cirq.Gate):
    def __init__(self, angle):
        self.angle = angle

    def _num_qubits_(self):
        return 2

    def _decompose_(self, qubits):
        return [cirq.CNOT(*qubits), cirq.rz(self.angle)(qubits[1]), cirq.H(qubits[0])]

    def _resolve_parameters_(self, resolver, recursive):
        return Composite(resolver.value_of(self.angle, recursive))

    def _is_parameterized_(self):
        return cirq.is_parameterized(self.angle)

    def _parameter_names_(self):
        return cirq.parameter_names(self.angle)


class WithoutGate(cirq.Operation):
    qubits = (q2, q0)

    def with_qubits(self, *_):
        return self

    def _unitary_(self):
        return cirq.testing.random_unitary(4, random_state=0)


class Endless(cirq.testing.SingleQubitGate):
    def _decompose_(self, qubits):
        return [self.on(*qubits)]


class TooSmall(cirq.testing.TwoQubitGate):
    def _unitary_(self):
        return np.eye(2)


class OtherAxis(cirq.XPowGate):
    def _eigen_components(self):
        return cirq.Y._eigen_components()


def surrounded(*operations):
    """The operations between generic gates, so that every entry of their unitary matters."""
    generic = [cirq.MatrixGate(cirq.testing.random_unitary(2, random_state=q.x))(q) for q in (q0, q1, q2)]
    return Case(cirq.Circuit(generic, operations, generic), OBSERVABLE, [x, y], [a, b])


def assert_matches_cirq(case):
    net, expected = case.network(), case.outputs(PARAMS, ROWS)
    assert_allclose(net.predict(PARAMS, ROWS), expected, rtol=0, atol=1e-12)
    values = dict(zip("abxy", PARAMS + ROWS[0], strict=True))
    for circuit in (net.circuit(PARAMS, ROWS[0]), cirq.resolve_parameters(net.circuit(), values)):
        assert expectation(circuit, net.observable(), net.qubits) == pytest.approx(expected[0], abs=1e-12)


@pytest.mark.parametrize(
    "operation",
    [
        *(gate(q1) ** (a * x + b) for gate in (cirq.X, cirq.Y, cirq.Z)),
        *(
            gate(q2, q0) ** (a - x)
            for gate in (cirq.XX, cirq.YY, cirq.ZZ, cirq.CZ, cirq.CX, cirq.ISWAP, cirq.SWAP)
        ),
        cirq.XPowGate(exponent=a, global_shift=0.3)(q0),
        cirq.CCZ(q0, q1, q2) ** a,
        cirq.CCX(q2, q0, q1) ** (a * y),
        cirq.H(q0) ** a,
        cirq.ms(a)(q0, q1),
        cirq.FSimGate(a, b)(q0, q2),
        cirq.givens(a)(q1, q2),
        cirq.PhasedXPowGate(phase_exponent=a, exponent=b)(q0),
        cirq.PhasedXZGate(x_exponent=a, z_exponent=b, axis_phase_exponent=x)(q0),
        cirq.rx(a)(q0).controlled_by(q1),
        cirq.ry(a * x)(q0).controlled_by(q2, control_values=[0]),
        cirq.rz(a)(q2).controlled_by(q0, q1),
        cirq.PauliStringPhasor(-cirq.X(q0) * cirq.Y(q2), exponent_neg=a, exponent_pos=b * x),
        cirq.PauliStringPhasor(cirq.Z(q2) * cirq.X(q0) * cirq.Y(q1), exponent_neg=0.3),
        cirq.PauliStringPhasor(cirq.X(q0) * cirq.Y(q2), exponent_neg=a, exponent_pos=b).controlled_by(q1),
        *(
            cirq.ControlledGate(gate**a)(q1, q2, q0)
            for gate in (cirq.XX, cirq.CZ, cirq.CX, cirq.ISWAP, cirq.SWAP)
        ),
        cirq.ControlledGate(
            cirq.YPowGate(exponent=a, global_shift=0.2), control_values=cirq.SumOfProducts([(0, 1), (1, 1)])
        )(q0, q1, q2),
        cirq.X(q0) * cirq.Y(q2),
        cirq.qft(q0, q1, q2),
        cirq.CSWAP(q1, q0, q2),
        cirq.MatrixGate(E2)(q2, q1),
        cirq.global_phase_operation(1j),
        cirq.rx(a)(q0).with_tags("note"),
        cirq.CircuitOperation(cirq.FrozenCircuit(cirq.ry(a)(q0), cirq.CZ(q0, q1)), repetitions=3),
        Composite(2 * a + x)(q2, q0),
        *(cirq.H(q0).controlled_by(q2, control_values=[value]) for value in (False, True)),
        cirq.DiagonalGate([a, b + 2, x, np.pi])(q0, q1).controlled_by(q2),
        cirq.global_phase_operation(sympy.exp(sympy.I * (a + x))).controlled_by(q2),
        pytest.param(WithoutGate(), id="an operation without a gate"),
    ],
    ids=lambda operation: " ".join(str(operation).split())[:40],
)
def test_gates(operation):
    assert_matches_cirq(surrounded(operation))


@pytest.mark.parametrize(
    "gate",
    [
        cirq.X,
        cirq.H,
        cirq.MatrixGate(cirq.testing.random_unitary(4, random_state=1)),
        cirq.QuantumFourierTransformGate(2),
        cirq.GlobalPhaseGate(np.exp(0.7j)),
    ],
)
def test_fixed_gates_with_many_controls(gate):
    qubits = cirq.LineQubit.range(5)
    controlled = gate.controlled(5 - gate.num_qubits())(*qubits[::-1])
    assert_matches_cirq(surrounded(cirq.H.on_each(qubits[3:]), controlled))


def test_a_phasor_leaves_its_identity_qubits_alone():
    """As Cirq's manual says. Its simulator reads each of those identities as Z."""
    string = cirq.DensePauliString("XIY")
    phasor = cirq.PauliStringPhasorGate(string, exponent_neg=0.2, exponent_pos=-0.2)
    matrix = cirq.MatrixGate(scipy.linalg.expm(-0.2j * np.pi * cirq.unitary(string)))
    expected = surrounded(matrix(q0, q1, q2)).outputs(PARAMS, ROWS)
    assert_allclose(surrounded(phasor(q0, q1, q2)).network().predict(PARAMS, ROWS), expected, atol=1e-12)


@pytest.mark.parametrize(
    "angle",
    [
        2 * (a * x + b) / 3,
        (a + 1) * (x + 2),
        (a + x) * (x + y),
        (sympy.pi - x) * (sympy.pi - y) * a,
        a * sympy.acos(x) + sympy.exp(-(y**2) * 0.123456789012345678),
        a / x + x * (a + 1 / x),
        sympy.sqrt(2) * a - a + x - x,
        sympy.Abs(x - 0.5) * b + sympy.Max(x, y),
        sympy.Piecewise((x, x < 0.5), (y**2, True)) + sympy.floor(4 * x) * y + sympy.Mod(3 * y, 1),
        sympy.frac(7 * x) + sympy.sin(y + sympy.log(10**20)),
    ],
    ids=str,
)
def test_angles_and_their_input_gradients(angle):
    case = surrounded(cirq.ry(angle)(q0))
    net = case.network()
    resolved = [float(angle.subs(dict(zip([a, b, x, y], PARAMS + row, strict=True)))) for row in ROWS]
    expected = [surrounded(cirq.ry(value)(q0)).outputs(PARAMS, ROWS[:1])[0] for value in resolved]
    assert_allclose(net.predict(PARAMS, ROWS), expected, rtol=0, atol=1e-12)
    steps = [(net.predict(PARAMS, ROWS + h) - net.predict(PARAMS, ROWS - h)) / 2e-6 for h in 1e-6 * np.eye(2)]
    assert_allclose(net.input_gradient(PARAMS, ROWS), np.transpose(steps), atol=1e-7)


@pytest.mark.parametrize(
    ("operation", "reason"),
    [
        (cirq.rx(sympy.polylog(3, a * x))(q0), "NumPy can compute .*polylog"),
        (cirq.rx(sympy.Symbol("c"))(q0), "'c' is in neither"),
        (cirq.rx(sympy.I * a)(q0), "must be real"),
        (cirq.rx(float("nan"))(q0), "must be finite"),
        (cirq.rx(sympy.Function("f")(x))(q0), "functions that have values"),
        (cirq.rx(sympy.polylog(3, x))(q0), "NumPy can compute .*polylog"),
        (Endless()(q0), "recursion"),
        (TooSmall()(q0, q1), r"shape \(4, 4\); got \(2, 2\)"),
        (OtherAxis(exponent=a)(q0), "not a rotation or a fixed unitary"),
        (cirq.rx(a).controlled(15)(*cirq.LineQubit.range(16)), "at most 14 controls"),
        (cirq.CircuitOperation(cirq.FrozenCircuit([cirq.X(q0)] * 9), repetitions=999_000), "got 8,991,000"),
        (cirq.X(q0).with_classical_controls("m"), "classically controlled"),
        (cirq.MatrixGate(np.diag([1, 2]), unitary_check=False)(q0), "must be unitary"),
        (cirq.IdentityGate(qid_shape=[3])(cirq.LineQid(7, 3)), "not qudits"),
        (cirq.CircuitOperation(cirq.FrozenCircuit(cirq.X(q0)), repetitions=10**9), "at most 1,000,000 gates"),
    ],
)
def test_anything_else_is_refused_with_its_name_and_place(operation, reason):
    circuit = cirq.Circuit(cirq.Moment(cirq.H(q0)), cirq.Moment(operation))
    with pytest.raises(ValueError, match=f"(?s)in moment 1: .*{reason}") as error:
        cqnn.QNN.from_cirq(circuit, "z_sum", [x], [a, b])
    assert str(operation) in str(error.value)


def test_any_qubit_type_and_a_readout_on_an_idle_qubit():
    used, idle = cirq.GridQubit(3, 1), cirq.NamedQubit("idle")
    net = cqnn.QNN.from_cirq(cirq.Circuit(cirq.ry(a)(used)), cirq.X(used) * cirq.Z(idle), params=[a])
    assert_allclose(net.predict([0.4], np.zeros((2, 0))), np.sin([0.4, 0.4]))
    assert net.circuit().all_qubits() == {used, idle}


def test_symbols_match_by_name_and_names_never_become_code():
    odd = sympy.Symbol("__import__('os') or lambda", real=True)
    net = cqnn.QNN.from_cirq(cirq.Circuit(cirq.rx(sympy.sin(odd))(q0)), "z_sum", inputs=[odd.name])
    assert_allclose(net.predict([], [0.3]), np.cos(np.sin([0.3])))


def test_an_input_outside_a_functions_domain_is_named():
    net = cqnn.QNN.from_cirq(cirq.Circuit(cirq.rx(sympy.acos(x))(q0)), inputs=[x])
    with pytest.raises(ValueError, match=r"acos.*row 1"):
        net.predict([], [0.5, 2.0])


def test_a_derivative_that_sympy_lacks_is_named():
    net = cqnn.QNN.from_cirq(cirq.Circuit(cirq.rx(sympy.zeta(x))(q0)), inputs=[x])
    assert_allclose(net.predict([], [2]), np.cos(np.pi**2 / 6))
    with pytest.raises(ValueError, match="the derivative of zeta"):
        net.input_gradient([], [2])


def test_a_readout_may_keep_imaginary_rounding_errors():
    observable = cirq.Z(q0) + 1e-17j * cirq.X(q0)
    assert cqnn.QNN.from_cirq(cirq.Circuit(), observable).observable() == cirq.PauliSum.wrap(cirq.Z(q0))


def test_a_large_entangler_is_refused_before_the_layers_are_built():
    with pytest.raises(ValueError, match="at most 1,000,000 gates; got 100,000,000"):
        cqnn.QNN(100_000, 2, entangler=lambda qubits: [cirq.CZ(*qubits)] * 1000)


def test_a_gate_is_not_an_entangler():
    with pytest.raises(TypeError, match="entangler must be a name or a function"):
        cqnn.QNN(2, 2, entangler=cirq.CZ)


def test_groups_are_inferred():
    w, c, unused = sympy.symbols("w c unused")
    circuit = cirq.Circuit(cirq.rx(w * x + b)(q0), cirq.ry(a)(q0), cirq.ZZ(q0, q1) ** c)
    net = cqnn.QNN.from_cirq(circuit, "general_sum", [x], [a, b, c, w, unused])
    named = {
        role: [n for n, has in zip(net.param_names, mask, strict=True) if has]
        for role, mask in net.groups.items()
    }
    assert named.pop("readout") == [f"u{axis}_{qubit}" for qubit in range(2) for axis in "0xyz"]
    assert named == {"omega": ["w"], "beta": ["b"], "alpha": ["a", "unused"], "entangler": ["c"]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"circuit": [cirq.X(q0)]}, "circuit must be a cirq.Circuit"),
        ({"circuit": cirq.Circuit()}, "at least one qubit"),
        (
            {"circuit": cirq.Circuit(cirq.Moment(cirq.X.on_each(cirq.LineQubit.range(10_001))))},
            "10,000 qubits",
        ),
        ({"params": [a, a]}, "'a' twice"),
        ({"params": [a, x]}, "'x' twice"),
        ({"params": {a}}, "in order"),
        ({"inputs": [1]}, "inputs must be a list of sympy symbols"),
        ({"observable": 1j * cirq.Z(q0)}, "real, finite"),
        ({"observable": []}, "at least one readout"),
        ({"observable": np.ones(2)}, "observable must be a name"),
    ],
)
def test_bad_arguments(arguments, message):
    good = {"circuit": cirq.Circuit(cirq.rx(a * x)(q0)), "observable": "z_sum", "inputs": [x], "params": [a]}
    with pytest.raises((ValueError, TypeError), match=message):
        cqnn.QNN.from_cirq(**good | arguments)


EXPRESSIONS = st.recursive(
    st.sampled_from([a, b, x, y, sympy.pi, sympy.I, sympy.Rational(1, 3), sympy.Float(-0.7), sympy.S.Zero]),
    lambda parts: st.one_of(
        st.builds(sympy.Add, parts, parts),
        st.builds(sympy.Mul, parts, parts),
        st.builds(sympy.Pow, parts, st.sampled_from([-1, 2, sympy.S.Half])),
        *(st.builds(function, parts) for function in (sympy.sin, sympy.log, sympy.Abs, sympy.tanh)),
    ),
    max_leaves=7,
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(EXPRESSIONS)
def test_any_expression_is_refused_or_read_correctly(angle):
    try:
        net = cqnn.QNN.from_cirq(cirq.Circuit(cirq.ry(angle)(q0)), cirq.X(q0), [x, y], [a, b])
        output = net.predict(PARAMS, ROWS[:1])[0]
    except ValueError:
        return
    value = complex(angle.subs(dict(zip([a, b, x, y], PARAMS + ROWS[0], strict=True))))
    assert output == pytest.approx(np.sin(value), abs=1e-12 * max(1, abs(value)))
