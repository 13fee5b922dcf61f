"""Angles that are any expression of parameters and inputs, against Cirq and mpmath."""

import pickle
from functools import cache

import cirq
import mpmath
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal
from sympy import Abs, Max, Min, Mod, Piecewise, acos, exp, log, sqrt, tanh

import cqnn
from cqnn._support import kernels
from tests.angle_cases import ANGLES, EXOTIC, PARAMS, X, a, b, c, differences, mixed_case, x, y
from tests.oracles import Case, CirqEngine

Q = cirq.LineQubit.range(3)


def turned(angle):
    """The output is sin(angle)."""
    return cqnn.QNN.from_cirq(cirq.Circuit(cirq.ry(angle)(Q[0])), cirq.X(Q[0]), [x, y], [a, b, c])


@pytest.fixture
def only_the_kernel(monkeypatch):
    monkeypatch.setattr("cqnn.engines.kernel.run_hosted", None)


def check_against_mpmath(angle, engine):
    net, output = turned(angle), sympy.lambdify([a, b, c, x, y], sympy.sin(angle), "mpmath")
    with mpmath.workdps(30):
        points = [[*map(mpmath.mpf, [*PARAMS, *row])] for row in X]
        orders = np.eye(6, 5, -1, int).tolist()
        exact = np.array([[mpmath.diff(output, point, order) for order in orders] for point in points], float)
    found = [call(PARAMS, X, engine) for call in (net.predict, net.jacobian, net.input_gradient)]
    assert_allclose(np.column_stack(found), exact, atol=2e-14, rtol=1e-12)


@pytest.mark.parametrize("angle", ANGLES, ids=str)
def test_the_kernel_has_the_common_functions(angle, only_the_kernel):
    for kernel in kernels.available():
        check_against_mpmath(angle, cqnn.NativeEngine(kernel))


@pytest.mark.parametrize("angle", EXOTIC, ids=str)
def test_other_functions(angle):
    check_against_mpmath(angle, "native")


SIZES = np.concatenate([np.geomspace(1e-300, 1e300, 601), np.linspace(0.01, 25, 2000), [0.3, 1e-310]])


@pytest.mark.parametrize(
    ("function", "exact", "points"),
    [
        (tanh, np.tanh, np.append(SIZES, -SIZES)),
        (exp, np.exp, np.linspace(-690, 705, 3001)),
        (log, np.log, np.append(SIZES, 1 + np.geomspace(1e-15, 0.1, 50))),
        (sympy.atan, np.arctan, np.append(SIZES, -SIZES)),
        (sympy.asin, np.arcsin, np.sin(np.append(SIZES, -SIZES))),
        (acos, np.arccos, np.cos(SIZES)),
        (sympy.floor, np.floor, np.append(SIZES, -SIZES)),
    ],
    ids=["tanh", "exp", "log", "atan", "asin", "acos", "floor"],
)
def test_functions_keep_their_digits_at_any_size(function, exact, points, only_the_kernel):
    """The second input brings each value to about 2^−40, where the output is the angle itself."""
    values = exact(points)
    scales = np.ldexp(1.0, np.clip(-40 - np.frexp(values)[1], -1070, 1000))
    for kernel in kernels.available():
        rows, engine = np.column_stack([points, scales]), cqnn.NativeEngine(kernel)
        assert_allclose(
            turned(function(a * x) * y).predict([1, 0, 0], rows, engine), values * scales, rtol=2e-15
        )


@cache
def from_cirq(exotic):
    case, sets, rows = mixed_case(exotic), np.array([PARAMS, PARAMS[::-1]]), X[:2]
    slopes = zip(*(differences(case, own, rows) for own in sets), strict=True)
    return sets, rows, np.array([case.outputs(own, rows) for own in sets]), *map(np.array, slopes)


@pytest.mark.parametrize("exotic", [False, True])
@pytest.mark.parametrize("engine", ["native", "qsim"])
def test_every_call_on_every_engine(engine, exotic):
    sets, rows, values, d_params, d_inputs = from_cirq(exotic)
    net, tolerance = mixed_case(exotic).network(), 2e-4 if engine == "qsim" else 1e-8
    targets, cotangent = np.array([0.3, -0.2]), np.array([[1, -2], [0.5, 3]])
    found = [call(sets, rows, engine) for call in (net.predict, net.jacobian, net.input_gradient)]
    found += [*net.loss_and_grad(sets, rows, targets, engine), *net.vjp(sets, rows, cotangent, engine)]
    expected = [values, d_params, d_inputs, np.mean((values - targets) ** 2, axis=1)]
    expected += [np.einsum("rk,rkp->rp", weights, d_params) for weights in (values - targets, cotangent)]
    for one, other in zip(found, [*expected, cotangent[..., None] * d_inputs], strict=True):
        assert_allclose(one, other, atol=tolerance)


@pytest.mark.parametrize("exotic", [False, True])
def test_no_sets_and_no_rows(exotic):
    net = mixed_case(exotic).network()
    assert net.jacobian(np.empty((0, 3)), X).shape == (0, len(X), 3)
    assert net.jacobian(PARAMS, X[:0]).shape == (0, 3)
    assert net.vjp(PARAMS, X[:0], [])[1].shape == (0, 2)


@pytest.mark.parametrize(("n_qubits", "n_layers", "method"), [(16, 10, "state"), (30, 1, None)])
def test_wide_states_and_sweeps(n_qubits, n_layers, method, only_the_kernel):
    """The same network with each angle as an input is the oracle."""
    qubits, angles = cirq.LineQubit.range(n_qubits), [log(a * x), exp(b) * y, tanh(c * x + y)]

    def network(angles, inputs, params):
        layer = [cirq.ry(angles[q.x % 3])(q) for q in qubits], map(cirq.CNOT, qubits, qubits[1:])
        return cqnn.QNN.from_cirq(cirq.Circuit(layer) * n_layers, "z_sum", inputs, params)

    net, plain = network(angles, [x, y], [a, b, c]), network([a, b, c], [a, b, c], [])
    assert method in (None, net.cost().method)
    at = [dict(zip([a, b, c, x, y], [*PARAMS, *row], strict=True)) for row in X[:3]]
    values = np.array([[angle.subs(point) for angle in angles] for point in at], float)
    slopes = np.array([sympy.Matrix(angles).jacobian([a, b, c]).subs(point) for point in at], float)
    expected = np.einsum("ks,ksp->kp", plain.input_gradient([], values), slopes)
    assert_allclose(net.jacobian(PARAMS, X[:3]), expected, atol=1e-11)
    assert_allclose(net.vjp(PARAMS, X[:3], np.ones(3))[0], expected.sum(axis=0), atol=1e-11)


def test_cirqs_symbolic_u3():
    gate = cirq.circuits.qasm_output.QasmUGate(a, b * x, c)
    case = Case(cirq.Circuit(cirq.H(Q[0]), cirq.decompose(gate(Q[0]))), cirq.X(Q[0]), [x, y], [a, b, c])
    net = cqnn.QNN.from_cirq(cirq.Circuit(cirq.H(Q[0]), gate(Q[0])), case.observable, [x, y], [a, b, c])
    assert_allclose(net.predict([-3.3, 7.1, 2.4], X), case.outputs([-3.3, 7.1, 2.4], X), atol=1e-12)


@pytest.mark.parametrize(
    ("angle", "params", "row", "value", "slope"),
    [
        (log(1 + exp(a * x)), [2, 0, 0], 400, 800, 400),
        (1 / (1 + exp(-a * x)), [2, 0, 0], -400, 0, 0),
        (sqrt(a * x), [2, 0, 0], 0, 0, 0),
        (sqrt(Max(a * x, 0)), [2, 0, 0], -1, 0, 0),
        (Piecewise((log(a * x), a * x > 0), (a, True)), [2, 0, 0], -1, 2, 1),
        (x**a, [0.5, 0, 0], 0, 0, 0),
        (Abs(a * x), [0, 0, 0], 1, 0, 0),
        (Min(a * x, 1), [1, 0, 0], 1, 1, 0.5),
        (Mod(a, 2), [-2, 0, 0], 1, 0, 1),
    ],
    ids=str,
)
def test_points_where_the_plain_formula_fails(angle, params, row, value, slope):
    for engine in ("native", CirqEngine()):
        assert_allclose(turned(angle).predict(params, [[row, 0]], engine), np.sin(value), atol=1e-12)
        found = turned(angle).jacobian(params, [[row, 0]], engine)
        assert_allclose(found, [[np.cos(value) * slope, 0, 0]], atol=1e-10)


@pytest.mark.parametrize(
    ("angle", "message"),
    [
        (acos(a * x), r"params and X must keep acos\(params\[0\]\*x0\) real.*= -2.0 and \[3. 0.\] in row 9"),
        (log(a) * x, r"params must keep log\(params\[0\]\) real and finite; got params\[0\] = -2.0$"),
        (x / b, r"1/params\[1\]"),
        (sympy.sign(sqrt(a * x - 1)), "row 0"),
        (sympy.gamma(a + b * x), "gamma"),
        (exp(-200 * a * x), "row 9"),
    ],
    ids=str,
)
def test_a_value_outside_the_domain_is_refused_by_name(angle, message):
    net, params, rows = turned(angle), [-2, 0, 0], [[0.1, 0]] * 9 + [[3, 0]]
    for engine in ("native", "qsim"):
        for call in (net.predict, net.jacobian, net.input_gradient):
            with pytest.raises(ValueError, match=message):
                call(params, rows, engine)
    for call in (net.circuit, lambda *point: cqnn.to_qasm(net, *point)):
        with pytest.raises(ValueError, match="real and finite"):
            call(params, rows[-1])


def test_a_missing_slope_in_a_parameter_is_refused():
    net = turned(acos(a * x))
    assert net.predict([1, 0, 0], [[1, 0]]) == 0
    with pytest.raises(ValueError, match=r"acos.* differentiable"):
        net.loss_and_grad([1, 0, 0], [[1, 0]], [0.5])


@pytest.mark.parametrize("optimizer", ["lm", "lbfgs"])
def test_a_fit_stays_inside_the_domain(optimizer):
    net = turned(acos(a * x) + b * y)
    rows = np.random.default_rng(0).uniform(-1, 1, (40, 2))
    targets, starts = net.predict([0.99, 0.3, 0], rows), [[0.9, 0.3, 0], [5, 0.1, 0]]
    result = cqnn.fit(net, rows, targets, init=starts, optimizer=optimizer)
    assert_allclose(result.params[:2], [0.99, 0.3], atol=1e-5)
    assert result.restarts[1].stop_reason == "diverged"
    with pytest.raises(ValueError, match="must keep acos"):
        cqnn.fit(net, rows, targets, init=starts[1], optimizer=optimizer)


@pytest.mark.parametrize("mask", [[1, 0, 0], [0, 1, 1], [1, 1, 1]])
def test_bind(mask):
    net, mask = mixed_case(exotic=True).network(), np.array(mask, bool)
    bound = net.bind(mask, PARAMS)
    assert_allclose(bound.predict(PARAMS[~mask], X), net.predict(PARAMS, X), atol=1e-13)
    assert_allclose(bound.jacobian(PARAMS[~mask], X), net.jacobian(PARAMS, X)[:, ~mask], atol=1e-12)


@pytest.mark.parametrize("angle", [log(a) * x, tanh(x / (a + 1)), exp(-1000 * a), Mod(b, a + 1)], ids=str)
def test_bind_refuses_values_outside_the_domain(angle):
    with pytest.raises(ValueError, match=r"values must keep .* real and finite; got params\[0\] = -1.0$"):
        turned(angle).bind([True, False, False], -1)


@pytest.mark.parametrize(
    ("angle", "omega", "beta", "alpha"),
    [(a * (x - b), [0], [1], [2]), (tanh(a * x) + exp(c), [0], [2], [1]), (x * a / b, [0, 1], [], [2])],
    ids=str,
)
def test_groups(angle, omega, beta, alpha):
    groups = turned(angle).groups
    assert [np.flatnonzero(groups[role]).tolist() for role in ("omega", "beta", "alpha")] == [
        omega,
        beta,
        alpha,
    ]


@pytest.mark.parametrize("exotic", [False, True])
def test_files_and_pickles(exotic, tmp_path):
    net = mixed_case(exotic).network()
    cqnn.save(net, tmp_path / "model.json", params=PARAMS)
    for copy in (cqnn.load(tmp_path / "model.json").net, pickle.loads(pickle.dumps(net))):
        assert_array_equal(copy.jacobian(PARAMS, X), net.jacobian(PARAMS, X))
        assert_allclose(copy.circuit(PARAMS, X[0]).unitary(), net.circuit(PARAMS, X[0]).unitary(), atol=1e-13)


@pytest.mark.parametrize("exotic", [False, True])
def test_the_hessian(exotic):
    net, targets = mixed_case(exotic).network(), X[:, 0]
    above, below = (net.loss_and_grad(PARAMS + side * 1e-6 * np.eye(3), X, targets)[1] for side in (1, -1))
    assert_allclose(net.loss_hessian(PARAMS, X, targets), (above - below) / 2e-6, atol=1e-6)


@pytest.mark.parametrize("exotic", [False, True])
def test_states_and_probabilities(exotic):
    net = mixed_case(exotic).network()
    assert_allclose(net.state(PARAMS, X[:1])[0], net.circuit(PARAMS, X[0]).unitary()[:, 0], atol=1e-12)
    outcomes, steps = net.with_probabilities(), 1e-6 * np.eye(3)
    above, below = (abs(net.state(PARAMS + side * steps, X)) ** 2 for side in (1, -1))
    slopes = np.moveaxis(above - below, 0, -1) / 2e-6
    assert_allclose(outcomes.jacobian(PARAMS, X), slopes, atol=1e-8)
    assert_allclose(outcomes.vjp(PARAMS, X, above[0])[0], np.einsum("km,kmp->p", above[0], slopes), atol=1e-8)


def test_a_devices_twin():
    pytest.importorskip("qiskit_aer")
    net, plain = turned(tanh(a * x) + exp(b)), turned(x)
    noisy, angles = net.with_noise("fake_belem"), np.tanh(PARAMS[0] * X) + np.exp(PARAMS[1])
    assert_allclose(
        noisy.predict(PARAMS, X), plain.with_noise("fake_belem").predict(PARAMS, angles), atol=1e-12
    )
    assert all((noisy.groups[role] == mask).all() for role, mask in net.groups.items())


def test_a_parameter_in_a_formula_has_no_period():
    """It is drawn from (−π/2, π/2), where the output's slope is known."""
    grid = np.linspace(-np.pi / 2, np.pi / 2, 20001)
    slopes = np.cos(grid + np.tanh(grid)) * (1 + np.cosh(grid) ** -2)
    found = cqnn.metrics.gradient_variance(turned(a + tanh(a * x)), [1, 0])
    assert abs(found[0] - slopes.var()) < 4 * found.stderr[0] < 0.1
