import cirq
import numpy as np
import pandas as pd
import pytest
import sympy

from cqnn import QNN, Model, QNNRegressor, fit, fourier


def tones(frequencies, amplitudes, phases):
    """A model that is exactly 3 + Σ amplitude · cos(frequency · x + phase)."""
    inputs = sympy.symbols(f"x:{len(frequencies[0])}")
    qubits = cirq.LineQubit.range(len(amplitudes))
    angles = (np.dot(row, inputs) + phase for row, phase in zip(frequencies, phases, strict=True))
    circuit = cirq.Circuit(cirq.rx(angle)(qubit) for angle, qubit in zip(angles, qubits, strict=True))
    readout = sum(amplitude * cirq.Z(qubit) for amplitude, qubit in zip(amplitudes, qubits, strict=True))
    return Model(QNN.from_cirq(circuit, readout, inputs), [], output_offset=3)


@pytest.mark.parametrize(
    "frequencies",
    [
        [[11], [13], [0.9]],
        [[2], [300], [70]],
        [[-3, 4], [0, 6], [5, 5]],
        [[-3, 4, 1], [0, 6, 0], [5, 5, -2]],
        [[2, 0, 0, 0, 1, 0, 0, 0, 0, -1], [0, 0, 0, 3, 0, 0, 0, 0, 0, 0], [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]],
    ],
)
def test_exact_tones_are_recovered(frequencies):
    amplitudes, phases = [1, 0.5, 0.05], [0.3, -2, 1]
    n_inputs = len(frequencies[0])
    found = fourier.peaks(tones(frequencies, amplitudes, phases), np.repeat([[2], [8]], n_inputs, axis=1))
    np.testing.assert_allclose(found.frequencies, frequencies, atol=1e-6)
    np.testing.assert_allclose([found.amplitudes, found.phases], [amplitudes, phases], atol=1e-5)
    np.testing.assert_allclose(
        [found.offset, found.explained, *found.resolution], [3, 1, *[np.pi / 3] * n_inputs]
    )


@pytest.mark.parametrize("n_tones", [8, 14])
def test_many_tones_in_many_inputs(n_tones):
    frequencies = np.random.default_rng(0).normal(0, 8, (n_tones, 10))
    amplitudes = np.linspace(1, 0.6, n_tones)
    model = tones(frequencies, amplitudes, np.arange(n_tones))
    found = fourier.peaks(model, np.repeat([[0], [1]], 10, axis=1), max_peaks=20)
    np.testing.assert_allclose(np.abs(found.frequencies), np.abs(frequencies), atol=1e-6)
    np.testing.assert_allclose(found.amplitudes, amplitudes, atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_planted_tone_is_recovered_whatever_the_training_seed(seed):
    net, X = QNN(6, 3), np.linspace(0, 2, 120)
    result = fit(net, X, 0.8 * np.sin(7 * X + 0.4), restarts=2, max_iter=40, seed=seed)
    found = fourier.peaks(net, result.params, X)
    assert found.frequencies[0, 0] == pytest.approx(7, abs=0.05)
    assert found.amplitudes[0] == pytest.approx(0.8, abs=0.02)


def test_a_regressor_in_the_datas_units():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"hour": rng.uniform(1000, 1120, 150), "site": 5.0})
    y = 20 + 4 * np.cos(2 * np.pi * X.hour / 24) + rng.normal(0, 0.2, 150)
    regressor = QNNRegressor(2, 2, restarts=2, random_state=0).fit(X, y)
    found = fourier.peaks(regressor, X)
    assert 2 * np.pi / found.to_frame().frequency_hour[0] == pytest.approx(24, abs=0.2)
    assert (found.amplitudes[0], found.resolution[1]) == (pytest.approx(4, abs=0.1), np.inf)
    assert "frequency_hour" in repr(found)
    with pytest.raises(ValueError, match="X must have the columns"):
        fourier.peaks(regressor, X[["site", "hour"]])


def test_several_readouts_constants_and_models_with_no_finite_series():
    net = QNN(1, 1, readout=["z_sum", "x_sum"], absolute=True)
    rectified, constant = fourier.peaks(net, [5, 0, 0.3], [0, 10], max_peaks=2)
    np.testing.assert_allclose(rectified.frequencies, [[20], [40]], atol=0.01)
    assert (len(constant), constant.offset) == (0, pytest.approx(np.sin(0.6)))


def test_refusals():
    model = tones([[1e4]], [1], [0])
    with pytest.raises(ValueError, match="n_samples must be above"):
        fourier.peaks(model, [0, 10])
    with pytest.raises(ValueError, match="X must span a range"):
        fourier.peaks(model, [1, 1])
    with pytest.raises(TypeError, match="X must be given"):
        fourier.peaks(model)


def test_a_trend_is_kept_apart_from_the_tones():
    net, X = QNN(6, 3), np.linspace(0, 1, 50)
    y = 3 * np.cos(18 * X) - np.sin(10 * X) - 8 * (X - 0.5) ** 2
    found = fourier.peaks(Model(net, fit(net, X, y / 8, restarts=2, seed=0).params, output_scale=8), X)
    np.testing.assert_allclose([found.frequencies[:, 0], found.amplitudes], [[18, 10], [3, 1]], atol=0.02)
    assert found.trend[2,] == pytest.approx(-8, abs=0.2)
    assert "2 and a trend" in repr(found)


def test_the_tones_and_the_trend_add_up_to_the_prediction():
    a, _, c = inputs = sympy.symbols("a b c")
    first, second = cirq.LineQubit.range(2)
    circuit = cirq.Circuit(cirq.rx(5 * a - 2 * c)(first), cirq.rx(1e-7 * (a * c - a**3 / 9))(second))
    model = Model(QNN.from_cirq(circuit, cirq.Z(first) + 1e7 * cirq.Y(second), inputs), [])
    found = fourier.peaks(model, [[2, 1, -1], [5, 1, 3]])
    np.testing.assert_allclose(found.frequencies, [[5, 0, -2]], atol=1e-4)
    X = np.random.default_rng(0).uniform([2, 1, -1], [5, 1, 3], (9, 3))
    trend = sum(
        weight * np.prod((X - found.centre) ** powers, axis=1) for powers, weight in found.trend.items()
    )
    waves = np.cos(X @ found.frequencies.T + found.phases) @ found.amplitudes
    np.testing.assert_allclose(found.offset + trend + waves, model.predict(X), atol=1e-4)


@pytest.mark.parametrize("frequencies", [[[10], [12]], [[20], [2]], [[20], [21]]])
def test_tones_that_are_close_or_slow_bring_no_false_ones(frequencies):
    found = fourier.peaks(tones(frequencies, [1, 0.5], [0.3, 1]), [0, 1])
    np.testing.assert_allclose(found.frequencies, frequencies, atol=1e-4)
    assert not found.trend


@pytest.mark.parametrize("slope", [0, 2])
def test_one_noisy_cycle_is_a_tone_and_not_a_trend(slope):
    X = np.linspace(0, 1, 100)[:, None]
    y = np.sin(6.3 * X[:, 0] + 1) + slope * X[:, 0] + np.random.default_rng(0).normal(0, 0.05, 100)
    found = [fourier.peaks(QNNRegressor(2, 2, random_state=seed).fit(X, y), X) for seed in range(3)]
    np.testing.assert_allclose([own.frequencies[0, 0] for own in found], 6.3, rtol=0.03)
    assert all(bool(own.trend) == bool(slope) for own in found)
