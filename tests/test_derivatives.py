"""Networks of derivatives, against Fourier series, closed forms and repeated parameter shift."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import cirq
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal

import cqnn
from cqnn._support import kernels
from cqnn.program.jets import Jets
from cqnn.program.taylor import along_tangents, read_orders
from tests.engines.cases import NAMED, brickwork, by, results
from tests.oracles import CirqEngine, random_case

METHODS = ["state", "sweep", "cones"]
LAPLACIAN = {(2, 0): 1, (0, 2): 1}
ORDERS = [
    [(0, 0), (2, 0), (1, 1)],
    [LAPLACIAN],
    [{(0, 1): 1, (2, 0): -0.1, (0, 0): 3}],
    [{(2, 0): 1, (1, 1): 2, (0, 2): 1}, (0, 1)],
    [(4, 0), (1, 2)],
    [{(4, 0): 1, (2, 2): 2, (0, 4): 1}],
]


def assert_close(actual, expected, tolerance=1e-11):
    assert_allclose(actual, expected, rtol=0, atol=tolerance * max(1, np.abs(expected).max()))


def from_series(net, params, X, orders):
    """Each harmonic's derivative is a multiple of itself."""
    series = cqnn.fourier.spectrum(net, params)
    waves = series.coefficients * np.exp(1j * X @ series.frequencies.T)
    sums = [entry if isinstance(entry, dict) else {entry: 1} for entry in orders]
    factors = [sum(w * np.prod((1j * series.frequencies) ** o, axis=1) for o, w in s.items()) for s in sums]
    return (waves @ np.transpose(factors)).real


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("case", range(12))
def test_values_and_input_gradients_match_the_fourier_series(method, case, monkeypatch):
    net = cqnn.QNN(2, 3, 2, "none" if case % 5 == 4 else "all", readout=NAMED[case % 6 - case // 6])
    orders, params, X = (
        ORDERS[case % 6],
        net.random_params(case),
        np.random.default_rng(0).normal(size=(9, 2)),
    )
    derived = by(method, net.derivatives(orders), monkeypatch)
    engine = cqnn.NativeEngine(kernels.available()[case % len(kernels.available())])
    assert_close(derived.predict(params, X, engine), from_series(net, params, X, orders))
    once_more = derived.derivatives([(1, 0), (0, 1)]).predict(params, X).reshape(9, 2, -1)
    assert_close(derived.input_gradient(params, X, engine), once_more.swapaxes(1, 2))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("offset", [0, 1e-9, -1e-9, 1e-5])
def test_angles_at_pi_lose_no_digits(method, offset, monkeypatch):
    net = cqnn.QNN(2, 2, readout="general_product")
    params, X = net.random_params(0), np.zeros((1, 1))
    params[net.groups["beta"]] = (np.pi + offset) / 2
    params[np.flatnonzero(net.groups["alpha"])[::2]] = (np.pi - offset) / 2
    orders = [(order,) for order in range(5)]
    derived = by(method, net.derivatives(orders), monkeypatch)
    assert_close(derived.predict(params, X), from_series(net, params, X, orders))
    assert_close(derived.jacobian(params, X), derived.jacobian(params, X, ShiftedKernel()))


@pytest.mark.parametrize("seed", range(12))
def test_random_circuits_match_repeated_parameter_shift(seed, monkeypatch):
    case = random_case(seed, n_qubits=1 + seed % 3, n_gates=4)
    case.observable = [case.observable + 0.3, NAMED[seed % 6]]
    net = case.network(absolute=seed % 4 == 0).derivatives(ORDERS[seed % 4])
    expected = results(net, ShiftedKernel(), rows=2)
    for method in METHODS:
        assert_close(results(by(method, net, monkeypatch), rows=2), expected)


class ShiftedKernel(CirqEngine):
    """Parameter shift on plain outputs, which the kernel gives far sooner than Cirq."""

    def expectations(self, program, slots):
        count = program.slots.n_slots
        table = type(program.slots).from_terms([{(slot, -1): 1.0} for slot in range(count)], 0)
        plain = replace(
            program,
            slots=table,
            param_names=tuple(f"s{slot}" for slot in range(count)),
            input_names=(),
            operators=(),
            tangents=(),
            absolute=False,
        )
        values = cqnn.NativeEngine().predict(plain, np.ascontiguousarray(slots), np.zeros((1, 0)))[:, 0]
        return cqnn.Estimate(values, np.zeros_like(values))


@pytest.mark.parametrize("method", METHODS)
def test_a_chebyshev_tower_matches_its_polynomials(method, monkeypatch):
    x, qubits = sympy.Symbol("x"), cirq.LineQubit.range(3)
    circuit = cirq.Circuit(cirq.ry((k + 2) * sympy.acos(x))(q) for k, q in enumerate(qubits))
    net = cqnn.QNN.from_cirq(circuit, "z_product", [x])
    polynomial = sympy.prod(sympy.chebyshevt(k + 2, x) for k in range(3))
    X = np.linspace(-0.9, 0.9, 7)
    expected = [sympy.lambdify(x, polynomial.diff(x, order))(X) for order in range(6)]
    assert_close(by(method, net.derivatives(range(6)), monkeypatch).predict([], X).T, expected, 1e-10)


def test_a_high_order_matches_the_closed_form():
    net = cqnn.QNN(1, 1).derivatives([20, 21])
    assert_allclose(net.predict([0.75, 0, 0], [0.4])[0], [1.5**20 * np.cos(0.6), -(1.5**21) * np.sin(0.6)])


@pytest.mark.parametrize("readout", ["z_sum", "general_product"])
def test_a_wide_state_agrees_with_the_sweep(readout, monkeypatch):
    monkeypatch.setattr("cqnn.engines.native.MAX_NARROW_BITS", 8)
    net = cqnn.QNN(2, 13, 2, readout=readout).derivatives([LAPLACIAN])
    expected = results(by("sweep", net, monkeypatch), rows=1)
    assert_close(results(by("state", net, monkeypatch), rows=1), expected)


def test_a_deep_circuit_rescales_every_coefficient(monkeypatch):
    net = cqnn.QNN(150, 2).derivatives([1, 2])
    assert_close(
        results(by("state", net, monkeypatch), rows=2), results(by("sweep", net, monkeypatch), rows=2)
    )


@pytest.mark.parametrize("net", [cqnn.QNN(2, 60), brickwork(2, 40), cqnn.QNN(3, 40, entangle="none")])
def test_many_qubits(net):
    params, X = net.random_params(0), np.array([[0.3], [-1.2]])
    slope = net.derivatives([1])
    assert_close(slope.predict(params, X), net.input_gradient(params, X))
    assert_close(net.derivatives([2]).predict(params, X), slope.input_gradient(params, X)[:, 0])


@pytest.mark.parametrize("noise", [cirq.amplitude_damp(0.2), cirq.depolarize(0.05)])
def test_noise_before_or_after_taking_derivatives(noise):
    net = cqnn.QNN(2, 2, 2, readout="general_sum")
    params, X = net.random_params(0), np.random.default_rng(0).normal(size=(3, 2))
    expected = from_series(net.with_noise(noise), params, X, ORDERS[0])
    assert_close(net.with_noise(noise).derivatives(ORDERS[0]).predict(params, X), expected)
    assert_close(net.derivatives(ORDERS[0]).with_noise(noise).predict(params, X), expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(6))
def test_tangents_give_the_products_with_the_jacobian(method, seed, monkeypatch):
    rng, case = np.random.default_rng(seed), random_case(seed, n_gates=6)
    case.observable = [NAMED[seed], case.observable]
    net = case.network()
    n_params = net.n_params
    for moves in [(True, True), *product([seed % 2 == 0], [seed % 2 == 1])]:
        tangent = net.from_program(along_tangents(net.program, params=moves[0], inputs=moves[1]))
        params, X = tangent.random_params(seed), rng.normal(size=(3, tangent.n_inputs))
        point = params[: net.n_params], X[:, : net.n_inputs]
        expected = 0
        if moves[0]:
            expected += net.jacobian(*point)[..., :n_params] @ params[net.n_params :]
        if moves[1]:
            expected += np.einsum("kmn,kn->km", net.input_gradient(*point)[..., :2], X[:, net.n_inputs :])
        net = by(method, tangent, monkeypatch)
        assert_close(net.predict(params, X), expected)
    assert_close(results(net, rows=1), results(net, ShiftedKernel(), rows=1))


def test_a_laplacian_carries_two_more_coefficients_than_inputs():
    laplacian = {tuple(2 * row): 1 for row in np.eye(7, dtype=int)}
    assert len(Jets(read_orders([laplacian], 7))) == 9


def test_a_list_of_readouts_has_its_columns_side_by_side():
    net = cqnn.QNN(2, 2, readout=["z_sum", "general_product"])
    params, X = net.random_params(0), [[0.1], [0.7]]
    expected = np.hstack([net.predict(params, X), net.input_gradient(params, X)[..., 0], np.zeros((2, 2))])
    assert_close(net.derivatives([0, 1, {1: 0}]).predict(params, X), expected)


def test_results_do_not_depend_on_the_threads():
    net = cqnn.QNN(3, 5, 2).derivatives([LAPLACIAN])
    assert_array_equal(*(results(net, cqnn.NativeEngine(threads=threads), rows=200) for threads in (1, 2)))


def test_a_model_gives_derivatives_in_its_own_units():
    net, x = cqnn.QNN(1, 1), np.array([990.0, 1003.0])
    model = cqnn.Model(net, [1, 0, 0], input_offset=1000, input_scale=-8, output_offset=5, output_scale=3)
    angle = (1000 - x) / 4
    expected = [5 + 3 * np.cos(angle), 3 * np.sin(angle) / 4, 10 + (6 - 3 / 16) * np.cos(angle)]
    assert_close(model.derivatives([0, 1, {0: 2, 2: 1}]).predict(x).T, expected)


def test_a_derivative_has_a_spectrum():
    net, X = cqnn.QNN(2, 2, 2), np.random.default_rng(0).normal(size=(5, 2))
    model = cqnn.Model(net, net.random_params(0), input_offset=[1, 2], input_scale=[2, -3], output_offset=4)
    derived = model.derivatives(ORDERS[2] + ORDERS[3])
    series = cqnn.fourier.spectrum(derived)
    assert_close(series(X), derived.predict(X))
    assert_close(cqnn.fourier.coefficients(derived, series.frequencies), series.coefficients)
    assert_close(cqnn.fourier.power(derived), series.power)
    frequency, coefficient = cqnn.fourier.harmonic(derived, [2, 0, -2, 0])
    assert_close(coefficient, cqnn.fourier.coefficients(derived, [frequency])[0])


def test_saving_and_binding_keep_the_derivatives(tmp_path):
    net, X = cqnn.QNN(2, 2, 2, readout="general_sum").derivatives(ORDERS[0]), [[0.3, 0.4]]
    params, omega = net.random_params(0), net.groups["omega"]
    cqnn.save(net, tmp_path / "model.json", params)
    assert_array_equal(cqnn.load(tmp_path / "model.json").predict(X), net.predict(params, X))
    assert_close(net.bind(omega, params).predict(params[~omega], X), net.predict(params, X))


def test_a_stored_derivative_opens():
    model, x = cqnn.load(Path(__file__).parent / "data/models/format-2/derivatives.json"), np.arange(3.0)
    assert_close(model.predict(x).T, [-3 * np.sin(3 * x), -7 * np.cos(3 * x)])


def test_shots_give_honest_error_bars():
    net, X = cqnn.QNN(2, 2).derivatives([1, 2]), np.linspace(0, 3, 60)
    params = net.random_params(0)
    values, stderr = net.estimate(params, X, cqnn.QsimEngine(shots=500, seed=0))
    assert 0.8 < np.std((values - net.predict(params, X)) / stderr) < 1.2


def test_fit_finds_a_function_from_its_slope():
    net, x = cqnn.QNN(2, 1).derivatives([1]), np.linspace(-1, 1, 30)
    assert cqnn.fit(net, x, np.cos(1.3 * x)[:, None], optimizer="lm", restarts=8, seed=0).loss < 1e-10


@pytest.mark.parametrize(
    ("orders", "message"),
    [
        ((2, 0), "an order for each of the 2 inputs"),
        (LAPLACIAN, "must be a list"),
        ([], "at least one entry"),
        ([(1, 0, 0)], "an order for each of the 2 inputs"),
        ([(-1, 0)], "at least 0"),
        ([(0.5, 0)], "must be an integer"),
        ([{(1, 0): np.nan}], "must be finite"),
        ([(10**12, 0)], "at most 64"),
        ([(32, 32)], "at most 1,024 Taylor coefficients"),
    ],
)
def test_bad_orders_are_refused(orders, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cqnn.QNN(1, 1, 2).derivatives(orders)


def test_order_zero_alone_is_the_network_itself():
    net, X = cqnn.QNN(n_layers=6, n_qubits=4), np.linspace(-1, 1, 40)[:, None]
    params, same = net.random_params(seed=0), net.derivatives([0])
    np.testing.assert_allclose(same.predict(params, X)[:, 0], net.predict(params, X), atol=1e-12)
    np.testing.assert_allclose(same.jacobian(params, X)[:, 0], net.jacobian(params, X), atol=1e-12)
