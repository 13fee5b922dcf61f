import cirq
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal

import cqnn
from tests.oracles import CirqEngine, expectation

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 10, (120, 2))
CLEAN = np.column_stack([100 + 20 * np.sin(X[:, 0]), 1e-3 * X[:, 0] * X[:, 1]])
NOISE = np.array([2, 1e-3])
Y = CLEAN + NOISE * RNG.normal(size=CLEAN.shape)


def regressor(**settings):
    return cqnn.QNNRegressor(random_state=0, **settings)


@pytest.mark.parametrize("settings", [{}, {"n_layers": 2, "n_qubits": 2, "readout": "general_product"}])
def test_several_outputs_are_one_cirq_circuit_between_affine_maps(settings):
    fitted = regressor(**settings).fit(X, Y)
    model, (mean, std) = fitted.model_, fitted.predict(X, return_std=True)
    circuit = model.net.circuit(model.params, (X[0] - model.input_offset) / model.input_scale)
    outputs = [expectation(circuit, one, model.net.qubits) for one in model.net.observable(model.params)]
    assert_allclose(model.output_offset + model.output_scale * outputs, mean[0])
    assert (np.std(mean - CLEAN, axis=0) < NOISE / 2).all()
    assert_allclose(std.mean(axis=0), NOISE, rtol=0.25)


def test_each_output_is_as_good_as_alone_and_a_column_keeps_its_axis():
    alone, column, both = (regressor().fit(X, y).predict(X, return_std=True) for y in (Y[:, 0], Y[:, :1], Y))
    assert np.shape(column) == (2, 120, 1)
    assert_allclose(np.array(column)[..., 0], alone)
    assert_allclose(np.array(both)[..., 0], alone)


def test_progress_is_shown_when_asked_for(capsys):
    regressor().fit(X[:20], Y[:20, 0])
    assert not capsys.readouterr().err
    regressor(progress=True).fit(X[:20], Y[:20, 0])
    assert "Fitting" in capsys.readouterr().err


def test_explicit_settings_are_honoured():
    fitted = regressor(n_layers=3, n_qubits=1, encoding="y", readout="x_sum", max_iter=4).fit(X, Y[:, 0])
    assert fitted.model_.net.architecture == cqnn.QNN(3, 1, 2, encoding="y", readout="x_sum").architecture
    assert 1 <= fitted.n_iter_ <= 4
    assert regressor(n_qubits=5).fit(X, Y[:, 0]).model_.net.n_qubits == 5
    assert regressor(entangle="last").fit(X, Y[:, 0]).model_.net.architecture.entangle == "last"


def test_the_seed_alone_decides_the_result():
    first = regressor().fit(X, Y).predict(X, return_std=True)
    cqnn.set_threads(1)
    try:
        assert_array_equal(regressor().fit(X[::-1], Y[::-1]).predict(X, return_std=True), first)
    finally:
        cqnn.set_threads(None)


def test_weights_are_relative():
    y = np.where(np.arange(120) < 60, Y[:, 0], Y[:, 0] + 30)
    weight = np.where(np.arange(120) < 60, 1, 1e-6)
    small, large = (regressor().fit(X, y, scale * weight).predict(X) for scale in (2.0**-20, 2.0**20))
    assert_array_equal(small, large)
    assert np.abs(small - CLEAN[:, 0]).mean() < 1


def test_repeats_of_a_few_inputs_count_as_evidence():
    x = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (50, 1))
    assert_allclose(regressor().fit(x, x.sum(axis=1) % 2).predict(x[:4]), [0, 1, 1, 0], atol=1e-3)


@pytest.mark.parametrize("columns", [1, slice(None)], ids=["one output", "two"])
def test_a_warm_start_goes_on_with_the_same_network(columns):
    y = Y[:, columns]
    fitted = regressor(n_layers=3, n_qubits=2, max_iter=3, warm_start=True).fit(X, y)
    net, before = fitted.model_.net, fitted.score(X, y)
    assert fitted.fit(X, y).score(X, y) > before
    assert fitted.model_.net is net
    with pytest.raises(ValueError, match="n_layers must stay 3 for warm_start; got 4"):
        fitted.set_params(n_layers=4).fit(X, y)


def test_a_warm_start_follows_new_targets():
    fitted = regressor(warm_start=True).fit(X[:60], Y[:60])
    assert fitted.fit(X, 1.2 * Y).score(X, 1.2 * CLEAN) > 0.99
    assert_allclose(fitted.noise_std_, 1.2 * NOISE, rtol=0.25)
    with pytest.raises(ValueError, match=r"y must have rows of shape \(2,\) for warm_start"):
        fitted.fit(X, Y[:, 0])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (Y[:, 0], 1000 * Y[:, 0]),
        (Y[:, 0], Y[:, 0] / 1000),
        (np.zeros(120), Y[:, 0]),
        (Y[:, 0], Y[:, 0] + 150 * np.maximum(X[:, 1] - 8.5, 0)),
    ],
    ids=["larger", "smaller", "after a constant", "a new bend"],
)
def test_a_warm_start_that_cannot_follow_starts_anew(before, after):
    assert regressor(warm_start=True).fit(X, before).fit(X, after).score(X, after) > 0.97


@pytest.mark.parametrize(
    "change", [{"encoding": "y"}, {"entangle": "all"}, {"readout": "x_sum"}, {"network": cqnn.QNN(3, 3, 2)}]
)
def test_a_warm_start_does_not_ignore_a_new_setting(change):
    fitted = regressor(warm_start=True).fit(X, Y[:, 0])
    with pytest.raises(ValueError, match=f"{next(iter(change))} must stay .* for warm_start"):
        fitted.set_params(**change).fit(X, Y[:, 0])


def own_network(encode, readout="z_sum"):
    qubit, (x, a, b, w) = cirq.NamedQubit("only"), sympy.symbols("x a b w")
    circuit = cirq.Circuit(cirq.ry(a)(qubit), cirq.rx(encode(w, x) + b)(qubit))
    return cqnn.QNN.from_cirq(circuit, readout, [x], [a, b, w])


@pytest.mark.parametrize(
    ("encode", "target"),
    [
        (lambda w, x: 3 * w * x, lambda x: np.sin(9 * x)),
        (lambda w, x: 2 * x, lambda x: np.sin(2 * x)),
        (lambda w, x: w * sympy.log(x), lambda x: np.sin(np.log(x))),
    ],
    ids=["trainable", "fixed", "nonlinear"],
)
def test_a_users_network(encode, target):
    net, x = own_network(encode), X[:, :1]
    fitted = regressor(network=net).fit(x, 40 + 7 * target(x[:, 0]))
    assert fitted.model_.net is net
    assert fitted.score(x + 0.1, 40 + 7 * target(x[:, 0] + 0.1)) > 0.9999


@pytest.mark.parametrize(("readout", "n_qubits"), [("z_sum", 2), (["z_sum", "y_sum"], 1)])
def test_a_users_network_with_several_outputs(readout, n_qubits):
    x = X[:, :1]
    y = np.hstack([np.cos(4 * x), 5 + 100 * np.sin(4 * x)])
    fitted = regressor(network=own_network(lambda w, x: w * x, readout), warm_start=True).fit(x, y)
    assert fitted.model_.net.n_qubits == n_qubits
    assert fitted.score(x, y) > 0.9999
    assert fitted.fit(x, y).score(x, y) > 0.9999


def test_other_engines_predict_and_estimate():
    # Cirq joins unentangled qubits in an order that varies, and so does its rounding.
    fitted = regressor(n_qubits=1).fit(X, Y[:, 0])
    values, stderr = fitted.estimate(X[:2], engine=CirqEngine())
    assert_allclose(values, fitted.predict(X[:2]))
    assert_array_equal(fitted.predict(X[:2], engine=CirqEngine()), values)
    assert_array_equal(stderr, [0, 0])


def test_one_heavy_row_does_not_hide_the_rest():
    fitted = regressor().fit(X, Y[:, 0], np.append(1000, np.ones(119)))
    assert_allclose(fitted.predict(X[:1]), Y[0, 0], atol=0.2)
    assert fitted.score(X, CLEAN[:, 0]) > 0.95


def test_a_failed_fit_keeps_the_earlier_one():
    fitted = regressor().fit(X, Y)
    before = fitted.predict(X)
    with pytest.raises(ValueError, match="sample_weight"):
        fitted.fit(X[:, :1], Y, [1])
    assert_array_equal(fitted.predict(X), before)


def test_a_readout_of_ones_own_gets_the_qubits_that_it_reads():
    assert regressor(readout=cirq.Z(cirq.LineQubit(4))).fit(X, Y[:, 0]).model_.net.n_qubits == 5


def test_a_warm_start_on_a_constant_target_forgets_the_old_one():
    fitted = regressor(warm_start=True).fit(X, Y[:, 0])
    assert_allclose(fitted.fit(X, np.full(120, 1e9)).predict(X), 1e9, rtol=1e-12)


def test_an_output_fitted_exactly_keeps_a_finite_uncertainty_over_warm_starts():
    y = np.column_stack([Y[:, 0], np.full(120, 1e9)])
    fitted = regressor(warm_start=True)
    for _ in range(20):
        fitted.fit(X, y)
    assert np.isfinite(fitted.predict(X + 1, return_std=True)).all()
