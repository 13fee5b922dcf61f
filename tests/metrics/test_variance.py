"""The gradient's variance, against quadrature over the parameters, closed forms and sampling."""

import copy
import pickle
from itertools import product

import cirq
import numpy as np
import pytest
import sympy

import cqnn
from cqnn import QNN
from cqnn.metrics import gradient_variance
from cqnn.metrics.draws import periods

x, w, a, b = sympy.symbols("x w a b")
A, B = cirq.LineQubit.range(2)


def over_period(period, n_nodes=3):
    """Exact for a trigonometric polynomial of a degree below `n_nodes`."""
    return period * (np.arange(n_nodes) + 0.123) / n_nodes, np.full(n_nodes, 1 / n_nodes)


def over_range(n_nodes):
    nodes, weights = np.polynomial.legendre.leggauss(n_nodes)
    return nodes * np.pi / 2, weights / 2


def by_quadrature(net, row, rules):
    params, weights = (np.array([*product(*own)]) for own in zip(*rules, strict=True))
    slopes, weights = net.jacobian(params, [row])[:, 0], weights.prod(axis=1)
    return np.tensordot(weights, (slopes - np.tensordot(weights, slopes, 1)) ** 2, 1)


def assert_exact(net, row, rules):
    variances = gradient_variance(net, row)
    assert variances.exact
    assert not variances.stderr.any()
    np.testing.assert_allclose(variances, by_quadrature(net, row, rules), rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize("seed", range(40))
def test_it_is_exact_beside_any_fixed_gates_and_channels(seed):
    rng, qubits = np.random.default_rng(seed), cirq.LineQubit.range(3)
    params, rates = sympy.symbols("p:5"), rng.uniform(0.5, 2, 5)

    def pick(choices):
        return choices[rng.integers(len(choices))]

    def rotation(angle):
        return pick([cirq.X, cirq.Y, cirq.Z, cirq.XX, cirq.YY, cirq.ZZ]) ** (angle / sympy.pi)

    fixed = [cirq.H, cirq.S, cirq.T, cirq.CZ, cirq.CX, cirq.CCX, cirq.ISWAP**0.3, cirq.rx(x), cirq.ry(0.7)]
    fixed += [cirq.MatrixGate(cirq.testing.random_unitary(4, random_state=seed))]
    fixed += [cirq.amplitude_damp(0.3), cirq.depolarize(0.1), cirq.ResetChannel()] * (seed % 2)
    gates = [rotation(rate * param + rng.normal()) for rate, param in zip(rates, params, strict=True)]
    gates += [rotation(w * x + 0.4), *(pick(fixed) for _ in range(rng.integers(9)))]
    circuit = cirq.Circuit(
        gate.on(*rng.permutation(qubits)[: gate.num_qubits()])
        for gate in rng.permutation(np.array(gates, object))
    )
    strings = (
        cirq.PauliString({q: pick("IXYZZ") for q in qubits}, coefficient=rng.normal()) for _ in range(6)
    )
    net = QNN.from_cirq(circuit, sum(strings), [x], [*params, w])
    assert_exact(net, [0.8], [*(over_period(2 * np.pi / rate) for rate in rates), over_range(12)])


def test_terms_that_move_together_add_as_amplitudes():
    circuit = cirq.Circuit(cirq.rx(a)(A), cirq.CX(A, B))  # ⟨Z⟩ = cos(a) on both qubits
    net = QNN.from_cirq(circuit, [cirq.Z(A) + cirq.Z(B), cirq.Z(A) - cirq.Z(B)], params=[a])
    np.testing.assert_allclose(gradient_variance(net, exact=True), [[2], [0]], atol=1e-15)


@pytest.mark.parametrize("readout", ["general_sum", "general_product"])
def test_trainable_readouts(readout):
    circuit = cirq.Circuit(cirq.ry(0.6).on_each(A, B), cirq.rx(a)(A), cirq.CZ(A, B), cirq.ry(w * x)(B))
    net = QNN.from_cirq(circuit, readout, [x], [a, w])
    assert_exact(net, [0.5], [over_period(2 * np.pi), over_range(10), *[over_range(2)] * 8])


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("readout", ["z_sum", "x_product"])
def test_the_papers_network(readout, absolute):
    net = QNN(2, 2, readout=readout, absolute=absolute)
    variances, plain = gradient_variance(net, 0.7), QNN(2, 2, readout=readout)
    rules = [over_range(1) if is_omega else over_period(np.pi) for is_omega in net.groups["omega"]]
    assert variances.exact
    np.testing.assert_allclose(variances, by_quadrature(plain, [0.7], rules), atol=1e-13)


@pytest.mark.parametrize(
    "net",
    [
        *(QNN(3, 4, 2, entangler=name) for name in ("e2", "cz_ring", "cnot_ring", "xy")),
        QNN(2, 12, 2, readout=["z_sum", "z_product", "general_sum"]),
        QNN(2, 3, 2, absolute=True),
        QNN(2, 8, 2).with_noise(cirq.amplitude_damp(0.05)),
    ],
    ids=repr,
)
def test_it_matches_sampling(net):
    exact, sampled = (gradient_variance(net, [0.3, -1.1], exact=flag, n_draws=4000) for flag in (True, False))
    assert exact.shape == sampled.stderr.shape == (*net.output_shape, net.n_params)
    assert not sampled.exact
    assert (abs(sampled - exact) <= 5 * sampled.stderr + 1e-15).all()
    assert abs(sampled.average - exact.average) < 4 * sampled.average.stderr < 0.2 * exact.average


@pytest.mark.parametrize("n_qubits", [2, 200, 1000])
def test_wide_products_keep_their_digits(n_qubits):
    circuit = cirq.Circuit(cirq.ry(sympy.Symbol(f"p{q.x}"))(q) for q in cirq.LineQubit.range(n_qubits))
    net = QNN.from_cirq(circuit, ["z_sum", "z_product"], params=sympy.symbols(f"p:{n_qubits}"))
    np.testing.assert_allclose(gradient_variance(net).T, [[0.5, 0.5**n_qubits]] * n_qubits, rtol=1e-12)


def test_a_long_chain_ends_as_a_short_one_does():
    short, long = (
        gradient_variance(QNN(4, n_qubits), 0.3, exact=True).reshape(4, -1) for n_qubits in (60, 200)
    )
    np.testing.assert_allclose(long[:, :15], short[:, :15], rtol=1e-9)
    np.testing.assert_allclose(long[:, -15:], short[:, -15:], rtol=1e-9)


@pytest.mark.parametrize(
    ("gates", "expected"),
    [
        ([cirq.rx(3 * a)(A), cirq.ry(w * x + b)(A)], [2 * np.pi / 3, 2 * np.pi, np.nan]),
        ([cirq.rx(a).controlled()(A, B), cirq.X(A) ** b, cirq.ry(w + w * x)(A)], [4 * np.pi, 2, np.nan]),
        ([cirq.rx(0.4 * a + b)(A), cirq.ry(0.6 * a + 2**0.5 * b + w * x)(A)], [10 * np.pi, np.nan, np.nan]),
        (
            [cirq.rx(2 * a + sympy.sin(3 * a))(A), cirq.ry(sympy.cos(w * x + 2 * b))(A)],
            [2 * np.pi, np.pi, np.nan],
        ),
        ([cirq.rx(a + sympy.tanh(a))(A), cirq.ry(b + sympy.sin(b * w * x))(A)], [np.nan] * 3),
    ],
)
def test_periods(gates, expected):
    np.testing.assert_allclose(
        periods(QNN.from_cirq(cirq.Circuit(gates), "z_sum", [x], [a, b, w]).program), expected
    )


SHARED = QNN.from_cirq(
    cirq.Circuit(cirq.ry(a)(A), cirq.rx(b).controlled()(A, B), cirq.rx(a + x)(B)), inputs=[x], params=[a, b]
)


@pytest.mark.parametrize("net", [SHARED, SHARED.derivatives([(1,), (2,)])], ids=["shared", "derivatives"])
def test_what_is_not_exact_is_sampled(net):
    variances = gradient_variance(net, 0.4)
    expected = by_quadrature(net, [0.4], [over_period(2 * np.pi, 5), over_period(4 * np.pi, 5)])
    assert not variances.exact
    assert (abs(variances - expected) < 4 * variances.stderr).all()
    with pytest.raises(ValueError, match=r"'a' is in more than one|derivatives"):
        gradient_variance(net, 0.4, exact=True)


@pytest.mark.parametrize("angle", [sympy.sin(a) * x + w, sympy.cos(a + w * x), sympy.sin(a) * w * x])
def test_formulas_are_sampled(angle):
    net = QNN.from_cirq(cirq.Circuit(cirq.ry(angle + w * x + 0.4)(A)), "z_sum", [x], [a, w])
    variances = gradient_variance(net, 0.9)
    assert not variances.exact
    expected = by_quadrature(net, [0.9], [over_period(2 * np.pi, 30), over_range(30)])
    assert (abs(variances - expected) < 4 * variances.stderr).all()


def test_projectors_with_trainable_weights():
    circuit = cirq.Circuit(cirq.rx(a)(A), cirq.ry(x)(B), cirq.CX(A, B), cirq.ry(b)(A))
    assert_exact(
        QNN.from_cirq(circuit, inputs=[x], params=[a, b]).with_probabilities(),
        [0.7],
        [over_period(2 * np.pi)] * 2,
    )
    net = QNN.from_cirq(
        circuit,
        cqnn.Observable(cirq.Z(A)) * w + cqnn.Observable(cirq.X(A) * cirq.Z(B)) * (2 * w + 1),
        [x],
        [a, b, w],
    )
    expected = by_quadrature(net, [0.7], [*[over_period(2 * np.pi)] * 2, over_range(3)])
    variances = gradient_variance(net, 0.7)
    assert (abs(variances - expected) < 4 * variances.stderr + 1e-13).all()


def test_an_absolute_value_is_sampled_where_its_mean_slope_matters():
    net = QNN.from_cirq(cirq.Circuit(cirq.rx(w * x + 1.2)(A)), "z_sum", [x], [w], absolute=True)
    variances = gradient_variance(net, 1.0)
    assert not variances.exact
    assert abs(variances - by_quadrature(net, [1.0], [over_range(400)])) < 4 * variances.stderr + 0.01


def test_a_circuit_too_wide_to_sweep_is_sampled():
    assert not gradient_variance(QNN(14, 12), 0.3, n_draws=20).exact


def test_standard_errors_match_repeats():
    repeats = [gradient_variance(SHARED, 0.4, n_draws=200, seed=seed) for seed in range(200)]
    values = [[*own, own.average] for own in repeats]
    errors = [[*own.stderr, own.average.stderr] for own in repeats]
    np.testing.assert_allclose(np.std(values, axis=0), np.mean(errors, axis=0), rtol=0.2)


def test_it_refuses_a_sample_that_misses_what_matters():
    qubits, params = cirq.LineQubit.range(120), sympy.symbols("p:60")
    circuit = cirq.Circuit(cirq.ry(params[q.x % 60])(q) for q in qubits)
    with pytest.raises(ValueError, match="draws are too few"):
        gradient_variance(QNN.from_cirq(circuit, "z_product", params=params))


def test_the_result_behaves_as_an_array():
    variances = gradient_variance(SHARED, 0.4, n_draws=50)
    assert {type(2 * variances), type(variances[:1]), type(np.log(variances))} == {np.ndarray}
    assert type(variances.mean()) is np.float64
    for clone in (pickle.loads(pickle.dumps(variances)), copy.deepcopy(variances), variances.copy()):
        np.testing.assert_array_equal(clone, variances)
    clone = pickle.loads(pickle.dumps(variances))
    assert (clone.exact, clone.average.stderr, *clone.stderr) == (
        False,
        variances.average.stderr,
        *variances.stderr,
    )


def test_networks_without_parameters_or_without_a_readout():
    assert gradient_variance(QNN(1, 2).bind([True] * 6, 0.3), 0.1).shape == (0,)
    circuit = cirq.Circuit(cirq.rx(a)(A))
    assert not gradient_variance(QNN.from_cirq(circuit, [cirq.PauliSum(), cirq.I(A)], params=[a])).any()


def test_bad_arguments():
    with pytest.raises(ValueError, match="x must be given"):
        gradient_variance(QNN(1, 1))
    with pytest.raises(ValueError, match=r"x must have shape \(2,\)"):
        gradient_variance(QNN(1, 1, 2), [0.1])
    with pytest.raises(TypeError, match="net must be a QNN"):
        gradient_variance(cqnn.Model(QNN(1, 1), [0, 0, 0]), 0.1)
