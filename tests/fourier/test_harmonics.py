import numpy as np
import pytest

from cqnn import QNN, fourier
from tests.fourier.cases import lines, pattern_coefficients, random_network, scaled_model


@pytest.mark.parametrize("seed", range(30))
def test_each_harmonic_and_the_power_against_a_fourier_transform(seed):
    net = random_network(seed, max_encodings=4)
    params = net.random_params(seed)
    signs, values = pattern_coefficients(net, params)
    frequencies, line = lines(net, params, signs)
    merged = np.array([values[line == index].sum(axis=0) for index in range(len(frequencies))])
    for index in np.random.default_rng(seed).permutation(len(signs))[:8]:
        frequency, coefficient = fourier.harmonic(net, params, 2 * signs[index])
        np.testing.assert_allclose(frequency, frequencies[line[index]], atol=1e-8)
        np.testing.assert_allclose(np.ravel(coefficient), merged[line[index]], rtol=0, atol=1e-12)
    np.testing.assert_allclose(
        np.ravel(fourier.power(net, params)), (abs(merged) ** 2).sum(axis=0), atol=1e-12
    )


def test_the_highest_harmonic_of_a_deep_qubit_in_closed_form():
    net = QNN(200, 1)
    params = net.random_params(seed=0)
    omega, beta, alpha = params.reshape(-1, 3).T
    frequency, coefficient = fourier.harmonic(net, params, np.full(200, 2))
    expected = np.cos(2 * alpha[0]) / 2 * np.prod(np.cos(alpha[1:]) ** 2) * np.exp(2j * beta.sum())
    assert abs(expected) < 1e-80
    np.testing.assert_allclose([frequency[0], coefficient], [2 * omega.sum(), expected], rtol=1e-9)


@pytest.mark.parametrize("seed", range(2))
def test_a_harmonic_of_a1_100_4_is_the_product_of_its_superoperators(seed):
    net = QNN(100, 4)
    params, rng = net.random_params(seed), np.random.default_rng(seed)
    operator, pattern = net.observable().matrix(net.qubits), np.zeros((100, 4))
    for layer in reversed(range(100)):
        image = 0 * operator
        while np.abs(image).max() < 1e-6 * np.abs(operator).max():  # this choice has no harmonics
            pattern[layer] = rng.choice([-2, 0, 2], 4)
            image = fourier.superoperator(net, params, layer=layer, pattern=pattern[layer])(operator)
        operator = image
    assert 0 < abs(operator[0, 0]) < 1e-50
    np.testing.assert_allclose(fourier.harmonic(net, params, pattern).coefficient, operator[0, 0], rtol=1e-8)


def test_the_power_of_a1_100_4_is_that_of_a_random_state():
    net = QNN(100, 4)
    assert fourier.power(net, net.random_params(seed=0)) == pytest.approx(
        4 / 17, abs=1e-9
    )  # tr M² / (d² + d)


def test_batches_and_models():
    net = QNN(2, 2, 2, readout=["z_sum", "general_product"])
    sets, pattern = net.random_params(seed=0, size=3), [[2, 0], [-2, 2]]
    batch = fourier.harmonic(net, sets, pattern)
    assert (batch.frequency.shape, batch.coefficient.shape) == ((3, 2), (3, 2))
    np.testing.assert_array_equal(batch.coefficient[2], fourier.harmonic(net, sets[2], pattern).coefficient)
    model = scaled_model(net)
    for signs in (pattern, np.zeros(4)):
        frequency, coefficient = fourier.harmonic(model, signs)
        np.testing.assert_allclose(fourier.coefficients(model, [frequency]), [coefficient], atol=1e-12)
    np.testing.assert_allclose(fourier.power(model), fourier.spectrum(model).power)


@pytest.mark.parametrize(
    ("pattern", "message"), [([2, 0], "4 entries"), ([1, 0, 0, 0], "only -2, 0 and 2; got 1")]
)
def test_bad_patterns(pattern, message):
    with pytest.raises(ValueError, match=message):
        fourier.harmonic(QNN(2, 2), np.ones(12), pattern)
