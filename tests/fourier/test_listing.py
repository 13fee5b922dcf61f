import pickle

import cirq
import numpy as np
import pandas as pd
import pytest

from cqnn import QNN, Model, QNNRegressor, fourier
from cqnn.fourier import listing
from cqnn.fourier.limits import Budget
from tests.fourier.cases import lines, pattern_coefficients, random_network, scaled_model
from tests.oracles import random_case

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("seed", range(6))
def test_any_cirq_circuit_against_cirq(seed):
    case = random_case(seed, n_qubits=2, n_gates=4, nonlinear=False)
    net, X = case.network(), RNG.normal(size=(3, 2))
    params = net.random_params(seed)
    np.testing.assert_allclose(fourier.spectrum(net, params)(X), case.outputs(params, X), rtol=0, atol=1e-10)


@pytest.mark.parametrize("n_inputs", [1, 3])
@pytest.mark.parametrize("frequencies", ["trainable", "unit"])
def test_terms_are_distinct_ascending_and_in_conjugate_pairs(n_inputs, frequencies):
    net = QNN(3, 2, n_inputs, frequencies=frequencies)
    spectrum = fourier.spectrum(net, net.random_params(seed=0))
    assert spectrum.frequencies.shape == (fourier.count(net), n_inputs)
    np.testing.assert_array_equal(spectrum.frequencies, np.unique(spectrum.frequencies, axis=0))
    np.testing.assert_array_equal(spectrum.frequencies, -spectrum.frequencies[::-1])
    np.testing.assert_array_equal(spectrum.coefficients, spectrum.coefficients[::-1].conj())


def test_fixed_frequencies_merge_among_many_trained_ones():
    net = QNN(12, 1)
    fixed = np.flatnonzero(net.groups["omega"])[:6]
    mixed = net.bind(
        np.isin(np.arange(36), fixed), np.array([0.2, 0.3, 2**0.5, 2**0.5, 1 + 2**0.5, 8**0.5]) / 2
    )
    assert len(fourier.spectrum(mixed, mixed.random_params(seed=0))) == fourier.count(mixed)


@pytest.mark.parametrize("n_inputs", [1, 2])
@pytest.mark.parametrize("omega", [(0.1, 0.2, 0.3, 0.7), (0.5, 0.5, 0.5, 0.5), (0, 2**0.5, 0.3, 8**0.5)])
def test_trainable_frequencies_merge_where_their_values_are_related(omega, n_inputs):
    net, X = QNN(2, 2, n_inputs), RNG.random((5, n_inputs))
    params, mask = net.random_params(seed=0), net.groups["omega"]
    params[mask] = np.outer(omega, [1, 3][:n_inputs]).ravel()
    spectrum = fourier.spectrum(net, params)
    assert len(spectrum) == fourier.count(net.bind(mask, params[mask])) < fourier.count(net)
    np.testing.assert_allclose(spectrum(X), net.predict(params, X), rtol=0, atol=1e-10)


def test_a_sum_over_many_qubits():
    net, X = QNN(5, 60, 1, "none", readout=["z_sum", "general_sum"]), RNG.random(5)
    params = net.random_params(seed=0)
    spectrum = fourier.spectrum(net, params)
    assert len(spectrum) == 60 * (3**5 - 1) + 1
    np.testing.assert_allclose(spectrum(X), net.predict(params, X), rtol=0, atol=1e-10)


def test_one_layer_in_closed_form():
    omega, beta, alpha = 0.7, 0.2, 0.4
    spectrum = fourier.spectrum(QNN(1, 1), [omega, beta, alpha])
    np.testing.assert_allclose(spectrum.frequencies, [[-2 * omega], [2 * omega]])
    np.testing.assert_allclose(spectrum.coefficients, np.cos(2 * alpha) * np.exp([-2j * beta, 2j * beta]) / 2)


@pytest.mark.parametrize(
    ("net", "scale"),
    [(QNN(4, 3), 1), (QNN(10, 1), 0.01), (QNN(50, 4, frequencies="unit"), 1), (QNN(2, 8), 1)],
)
def test_tiny_coefficients_are_kept(net, scale):
    params, X = scale * net.random_params(seed=0), RNG.random(9)
    spectrum = fourier.spectrum(net, params)
    assert len(spectrum) == fourier.count(net)
    assert spectrum.amplitudes.min() < 1e-8
    np.testing.assert_allclose(spectrum(X), net.predict(params, X), rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("role", "value"), [("omega", 0.5), ("omega", 0), ("alpha", 0), ("alpha", np.pi / 4)]
)
def test_special_parameters_merge_and_cancel_terms_even_in_a_large_network(role, value):
    net = QNN(8, 4) if role == "omega" else QNN(20 if value == 0 else 8, 1)
    params, X = np.where(net.groups[role], value, net.random_params(seed=0)), RNG.random(5)
    params[net.groups["beta"]] *= role == "omega"
    spectrum = fourier.spectrum(net, params)
    assert len(spectrum) == fourier.count(net.bind(net.groups[role], value))
    np.testing.assert_allclose(spectrum(X), net.predict(params, X), rtol=0, atol=1e-10)


@pytest.mark.parametrize("readout", ["z_sum", "z_product", ["general_sum", "x_product"]])
def test_a_model_is_in_its_own_units(readout):
    model, X = scaled_model(QNN(2, 2, 2, readout=readout)), RNG.normal(50, 30, (7, 2))
    np.testing.assert_allclose(fourier.spectrum(model)(X), model.predict(X), rtol=0, atol=1e-10)


def test_a_fitted_regressor_with_many_inputs_and_outputs():
    X = pd.DataFrame(np.random.default_rng(0).normal(100, 20, (40, 11))).add_prefix("<b>")
    y = np.column_stack([np.sin(X.iloc[:, 0] / 20), X.iloc[:, 1]])
    regressor = QNNRegressor(2, 2, restarts=1, max_iter=5, random_state=0).fit(X, y)
    spectrum = fourier.spectrum(regressor)
    np.testing.assert_allclose(spectrum(X), regressor.predict(X), rtol=0, atol=1e-9)
    assert spectrum.to_frame().columns[0] == "frequency_<b>0"
    assert "<b>" not in spectrum._repr_html_()


def test_constant_and_empty_spectra():
    qubit = cirq.LineQubit(0)
    constant = fourier.spectrum(QNN.from_cirq(cirq.Circuit(cirq.X(qubit))))
    assert constant.frequencies.shape == (1, 0)
    np.testing.assert_allclose(constant(np.zeros((2, 0))), [-1, -1])
    empty = fourier.spectrum(QNN(1, 1, readout="x_sum"), [1, 2, 0])
    assert (len(empty), empty.power, len(empty.largest(3)), repr(empty)) == (0, 0, 0, "Spectrum of 0 terms")
    np.testing.assert_array_equal(empty([0.5]), [0])
    assert constant(np.zeros((0, 0))).shape == (0,)


@pytest.mark.parametrize("readout", ["z_sum", ["z_sum", "y_product"]])
@pytest.mark.parametrize("n_terms", [0, 1, 2, 7, 40, 10**6])
def test_the_largest_terms_keep_their_bound(readout, n_terms):
    net, X = QNN(3, 2, readout=readout), RNG.uniform(-50, 50, 500)
    spectrum = fourier.spectrum(net, net.random_params(seed=0))
    top = spectrum.largest(n_terms)
    assert min(n_terms, len(spectrum)) - len(top) in (0, 1)
    np.testing.assert_array_equal(top.amplitudes, np.sort(spectrum.amplitudes)[::-1][: len(top)])
    np.testing.assert_allclose(
        top(X), np.exp(1j * X[:, None] @ top.frequencies.T) @ top.coefficients, atol=1e-12
    )
    assert np.all(np.abs(top(X) - spectrum(X)) <= top.error_bound + 1e-12)
    np.testing.assert_allclose(top.largest(2).error_bound, spectrum.largest(min(2, n_terms)).error_bound)


def test_frames_printing_and_pickling():
    net = QNN(2, 2, 2)
    spectrum = pickle.loads(pickle.dumps(fourier.spectrum(net, net.random_params(seed=0))))
    frame = spectrum.to_frame()
    assert list(frame) == ["frequency_x0", "frequency_x1", "coefficient", "amplitude", "phase"]
    np.testing.assert_allclose(frame.amplitude * np.exp(1j * frame.phase), spectrum.coefficients)
    assert repr(spectrum).startswith("Spectrum of 45 terms\n")
    assert len(repr(spectrum).splitlines()) <= 11


@pytest.mark.parametrize("seed", range(20))
def test_coefficients_against_a_fourier_transform(seed):
    net = random_network(seed, max_encodings=4)
    sets = net.random_params(seed, size=3)
    signs, expected = pattern_coefficients(net, sets[1])
    frequencies, line = lines(net, sets[1], signs)
    merged = np.zeros((len(frequencies), expected.shape[1]), complex)
    np.add.at(merged, line, expected)
    exact = (
        signs[np.unique(line, return_index=True)[1]]
        @ net.program.slots.affine(sets[1])[1][net.program.slots.has_inputs]
    )
    got = fourier.coefficients(net, sets, exact)
    assert got.shape == (3, len(frequencies), *net.output_shape)
    np.testing.assert_allclose(got[1].reshape(merged.shape), merged, rtol=0, atol=1e-12)


def test_a_distribution_is_aligned_and_keeps_its_zeros(monkeypatch):
    monkeypatch.setattr(listing, "_NUMBERS_AT_ONCE", 20_000)
    net = QNN(2, 2, frequencies="unit")
    sets, wanted = net.random_params(seed=0, size=2000), [3, -1, 0, 0.5, 9, 1]
    sets[7] = 0
    got = fourier.coefficients(net, sets, wanted)
    transform = np.fft.fft(net.predict(sets, np.arange(32) * 2 * np.pi / 32)) / 32
    np.testing.assert_allclose(got[:, [0, 1, 2, 5]], transform[:, [3, -1, 0, 1]], rtol=0, atol=1e-12)
    assert not got[:, [3, 4]].any()
    assert fourier.coefficients(net, sets[:0], wanted).shape == (0, 6)
    assert fourier.coefficients(net, sets[0], []).shape == (0,)


def test_coefficients_of_a_model():
    model = scaled_model(QNN(2, 2, 2, readout=["z_product", "x_sum"]))
    spectrum = fourier.spectrum(model)
    np.testing.assert_allclose(
        fourier.coefficients(model, spectrum.frequencies), spectrum.coefficients, atol=1e-12
    )


def test_a_spectrum_that_is_too_large_is_refused_with_its_size(monkeypatch):
    net = QNN(8, 4)
    with pytest.raises(fourier.TooLargeError, match=r"89,258,264,858,084 harmonics.*fourier\.harmonic"):
        fourier.spectrum(net, net.random_params(seed=0))
    with pytest.raises(fourier.TooLargeError, match="harmonics is past"):
        fourier.spectrum(net, np.where(np.arange(96) == 50, 0, net.random_params(seed=0)))
    with pytest.raises(fourier.TooLargeError, match="up to 401 harmonics takes too much time"):
        fourier.spectrum(QNN(20, 10, frequencies="unit"), np.ones(400))
    monkeypatch.setattr(listing, "BUDGET", Budget(3e4, 1e12))
    with pytest.raises(fourier.TooLargeError, match="2,999 harmonics takes too much memory"):
        fourier.spectrum(QNN(4, 2), QNN(4, 2).random_params(seed=0))


def test_bad_arguments():
    net, params = QNN(1, 1), np.ones(3)
    for call, error, message in [
        (lambda: fourier.spectrum(net), ValueError, "params must be given"),
        (lambda: fourier.spectrum(net, [1, 2]), ValueError, "params must have shape"),
        (lambda: fourier.spectrum(net, [1, 2, np.nan]), ValueError, "params must be finite"),
        (lambda: fourier.spectrum(QNN(1, 1, absolute=True), params), ValueError, "absolute value"),
        (lambda: fourier.spectrum(QNNRegressor()), ValueError, "fitted"),
        (lambda: fourier.spectrum(net, params)(np.ones((2, 2))), ValueError, "X must have shape"),
        (lambda: fourier.spectrum(net, params).largest(-1), ValueError, "n_terms"),
        (lambda: fourier.coefficients(net, params), TypeError, "frequencies must be given"),
        (
            lambda: fourier.coefficients(Model(net, params), [[1, 2]]),
            ValueError,
            "frequencies must have shape",
        ),
    ]:
        with pytest.raises(error, match=message):
            call()
