"""Correlations between coefficients, against a Fourier transform of the outputs."""

import cirq
import numpy as np
import pytest

from cqnn import QNN, Model, fourier

UNIT = QNN(2, 2, frequencies="unit")
TIED = UNIT.bind(UNIT.groups["beta"], 0.3)
LISTED = QNN(2, 2, readout=["z_sum", "x_product"], frequencies="unit").bind(UNIT.groups["beta"], 0.3)


@pytest.mark.parametrize(
    "net", [TIED, TIED.with_noise(cirq.amplitude_damp(0.1)), LISTED, TIED.derivatives([(0,), (1,)])], ids=repr
)
def test_it_matches_a_transform_on_a_grid_of_parameters(net):
    grid = np.stack(np.meshgrid(*[np.arange(3) * np.pi / 3] * 4), axis=-1).reshape(-1, 4)  # exact for squares
    values = np.fft.fft(net.predict(grid, np.arange(9) * 2 * np.pi / 9), axis=1)[:, :5].reshape(len(grid), -1)
    varies = values.std(axis=0) > 1e-12
    expected = np.corrcoef(values[:, varies].T)
    result = fourier.correlation(net)
    assert result.frequencies[:, 0].tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(np.isfinite(result.matrix.diagonal()), varies)
    np.testing.assert_allclose(result.matrix[np.ix_(varies, varies)], expected, atol=4 / np.sqrt(5000))
    assert float(result) == pytest.approx(abs(expected[np.triu_indices(len(expected), 1)]).mean(), abs=0.02)


def test_random_phases_leave_only_the_noise():
    assert fourier.correlation(QNN(2, 2), n_draws=2000).mean == pytest.approx(0.886 / np.sqrt(2000), rel=0.25)


def test_a_model_gives_its_frequencies_in_its_units():
    net = QNN(2, 1)
    params = np.where(net.groups["omega"], 0.5, 0)
    model = Model(net, params, input_scale=2)
    assert fourier.correlation(net, params, n_draws=10).frequencies[:, 0].tolist() == [0, 1, 2]
    assert fourier.correlation(model, n_draws=10).frequencies[:, 0].tolist() == [0, 0.5, 1]
    chosen = fourier.correlation(model, frequencies=[0.5, -0.5, 0.7], n_draws=10)
    np.testing.assert_allclose(chosen.matrix.diagonal(), [1, 1, np.nan])


def test_standard_errors_match_repeats():
    repeats = [fourier.correlation(TIED, n_draws=300, seed=seed).mean for seed in range(100)]
    assert np.std(repeats) == pytest.approx(np.mean([figure.stderr for figure in repeats]), rel=0.25)


def test_refusals():
    with pytest.raises(fourier.TooLargeError, match="frequencies="):
        fourier.correlation(QNN(3, 3))
    with pytest.raises(ValueError, match="no finite Fourier series"):
        fourier.correlation(QNN(1, 1, absolute=True))
