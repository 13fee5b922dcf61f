"""Spectra under noise, against the discrete Fourier transform of Cirq's density matrices."""

from functools import cache

import cirq
import numpy as np
import pytest
from numpy.testing import assert_allclose

from cqnn import QNN, fourier

NOISES = [
    cirq.depolarize(0.05),
    cirq.depolarize(0.75),
    cirq.amplitude_damp(0.2),
    cirq.amplitude_damp(1),
    cirq.phase_damp(1),
    cirq.generalized_amplitude_damp(0.2, 0.6),
]
TERNARY = 3 ** np.arange(4)


def ternary(readout):
    """A network in which each pattern has a whole frequency of its own."""
    net = QNN(2, 2, readout=readout)
    params = net.random_params(0)
    params[net.groups["omega"]] = TERNARY / 2
    return net, params


@cache
def densities(noise):
    """Its states over one period."""
    net, params = ternary("z_sum")
    simulator = cirq.DensityMatrixSimulator(dtype=np.complex128, noise=noise, split_untangled_states=False)
    circuits = (net.circuit(params, x) for x in np.arange(81) * 2 * np.pi / 81)
    return [simulator.simulate(circuit).final_density_matrix for circuit in circuits]


@pytest.mark.parametrize("noise", NOISES, ids=str)
@pytest.mark.parametrize("readout", ["z_sum", "general_product"])
def test_every_way_to_a_coefficient(noise, readout):
    net, params = ternary(readout)
    observable = net.observable(params).matrix(net.qubits)
    expected = np.fft.fft([np.trace(density @ observable) for density in densities(noise)]) / 81

    noisy, frequencies = net.with_noise(noise), np.fft.fftfreq(81, 1 / 81).round()
    assert_allclose(fourier.coefficients(noisy, params, frequencies), expected, atol=1e-12)
    assert_allclose(fourier.power(noisy, params), np.sum(np.abs(expected) ** 2), atol=1e-12)
    spectrum = fourier.spectrum(noisy, params)
    assert len(spectrum) == np.count_nonzero(np.abs(expected) > 1e-14)
    assert_allclose(
        spectrum.coefficients, expected[spectrum.frequencies[:, 0].round().astype(int)], atol=1e-12
    )
    for signs in np.random.default_rng(0).integers(-1, 2, (8, 4)):
        assert_allclose(
            fourier.harmonic(noisy, params, 2 * signs).coefficient, expected[signs @ TERNARY], atol=1e-12
        )


def test_harmonics_that_noise_has_made_tiny_are_still_exact():
    net, damping = QNN(8, 1), 1 - 4 * 0.7 / 3
    params = net.random_params(0)
    plain, noisy = (fourier.spectrum(n, params) for n in (net, net.with_noise(cirq.depolarize(0.7))))
    assert_allclose(noisy.coefficients, plain.coefficients * damping**16, rtol=1e-9)
