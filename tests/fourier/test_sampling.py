import cirq
import numpy as np
import pytest

from cqnn import QNN, Estimate, NativeEngine, fourier
from tests.fourier.cases import X0, scaled_model


class NoisyEngine(NativeEngine):
    def estimate(self, program, params, X):
        values = self.predict(program, params, X)
        return Estimate(np.random.default_rng(0).normal(values, 0.05), np.full_like(values, 0.05))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("n_inputs", [1, 2])
def test_figure_1_has_12_and_45_peaks(seed, n_inputs):
    nets = [QNN(2, 2, n_inputs, entangle) for entangle in ("none", "all")]
    assert [fourier.count_peaks(net, net.random_params(seed)) for net in nets] == [12, 45]


@pytest.mark.parametrize(
    "net", [QNN(2, 2), QNN(2, 1, 2, readout=["z_sum", "x_sum"]), QNN(3, 2, frequencies="ternary")]
)
def test_peaks_lie_on_the_exact_lines(net):
    model = scaled_model(net)
    sampled, exact = fourier.sample_spectrum(model), fourier.spectrum(model)
    along = exact.frequencies @ sampled.direction
    np.testing.assert_allclose(sampled.frequencies, np.sort(along), rtol=0, atol=sampled.resolution / 100)
    np.testing.assert_allclose(sampled.amplitudes, exact.amplitudes[np.argsort(along)], rtol=1e-2)


def test_single_precision_adds_no_peaks():
    pytest.importorskip("qsimcirq")
    net = QNN(2, 2, frequencies="unit", readout="z_product")
    assert fourier.count_peaks(net, net.random_params(seed=0), engine="qsim") == fourier.count(net)


def test_shot_noise_adds_no_peaks_and_hidden_lines_are_reported():
    net = QNN(2, 2)
    params = net.random_params(seed=0)
    with pytest.warns(UserWarning, match="lines are below the floor"):
        sampled = fourier.sample_spectrum(net, params, engine=NoisyEngine(), floor=1e-4)
    exact = fourier.spectrum(net, params)
    assert (exact.amplitudes > 2 * sampled.floor).sum() <= sampled.n_peaks < 45
    assert np.abs(sampled.frequencies - exact.frequencies).min(axis=0).max() < sampled.resolution / 2


def test_a_circuit_too_wide_for_the_exact_method():
    qubits = cirq.LineQubit.range(12)
    ring = [cirq.CX(a, b) for a, b in zip(qubits, [*qubits[1:], qubits[0]], strict=True)]
    circuit = cirq.Circuit([cirq.ry(0.3 + q.x)(q) for q in qubits], ring, cirq.rx(X0)(qubits[0]), ring, ring)
    net = QNN.from_cirq(circuit, "z_sum", [X0])
    with pytest.raises(fourier.TooLargeError):
        fourier.count(net)
    transform = np.fft.fft(net.predict([], np.arange(3) * 2 * np.pi / 3))
    assert fourier.count_peaks(net) == (np.abs(transform) > 1e-10).sum()


def test_it_says_when_it_cannot_part_the_lines():
    with pytest.raises(fourier.TooLargeError, match=r"2.0e-09 apart"):
        fourier.count_peaks(QNN(1, 2, 1, "none"), [1, 0.1, 0.2, 1 + 1e-9, 0.3, 0.4])
    net = QNN(8, 4)
    with pytest.raises(fourier.TooLargeError, match="32 encoding gates"):
        fourier.count_peaks(net, net.random_params(seed=0))
    with pytest.raises(ValueError, match="floor"):
        fourier.count_peaks(QNN(1, 1), [1, 2, 3], floor=0)


def test_constant_outputs():
    assert fourier.count_peaks(QNN(1, 1, readout="x_sum"), [1, 2, 3]) == 1
    assert fourier.count_peaks(QNN(1, 1, readout="x_sum"), [1, 2, 0]) == 0
