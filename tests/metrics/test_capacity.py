"""The effective dimension, against its definition and its limits."""

import cirq
import numpy as np
import pytest
import sympy

from cqnn import QNN
from cqnn.metrics import effective_dimension

X = np.linspace(-2, 2, 12)


def by_definition(fishers, n_data):
    size, resolution = fishers.shape[1], n_data / (2 * np.pi * np.log(n_data))
    scaled = size * fishers / np.trace(fishers.mean(axis=0))
    return 2 * np.log(np.sqrt(np.linalg.det(np.eye(size) + resolution * scaled)).mean()) / np.log(resolution)


@pytest.mark.parametrize("likelihood", ["gaussian", "binary"])
@pytest.mark.parametrize("noise", [None, cirq.amplitude_damp(0.1)])
def test_it_matches_the_definition(likelihood, noise):
    net = QNN(2, 2, readout="z_product", frequencies="unit")
    net = net.with_noise(noise) if noise else net
    params = net.random_params(seed=1, size=4000)
    slopes, outputs = net.jacobian(params, X), net.predict(params, X)
    # Each label has the chance (1 ± F)/2, whose slope is ±∂F/2.
    weights = (
        sum(1 / (2 * (1 + sign * outputs)) for sign in (1, -1)) if likelihood == "binary" else 1 + 0 * outputs
    )
    expected = by_definition(np.einsum("rk,rki,rkj->rij", weights, slopes, slopes), 5000)
    figure = effective_dimension(net, X, 5000, likelihood=likelihood, n_draws=4000)
    assert abs(figure - expected) < 5 * figure.stderr < 0.1


def test_with_endless_data_it_counts_the_directions_that_matter():
    x, *params = sympy.symbols("x p:3")
    qubit = cirq.LineQubit(0)
    circuit = cirq.Circuit(cirq.ry(params[0])(qubit), cirq.rx(x + params[1] + params[2])(qubit))
    net = QNN.from_cirq(circuit, "z_sum", [x], params)
    assert effective_dimension(net, X, 10**18) == pytest.approx(2, abs=0.05)
    assert effective_dimension(net.derivatives([(1,), (2,)]), X, 10**18) == pytest.approx(2, abs=0.05)
    assert effective_dimension(net.bind([True] * 3, 0.1), X, 100) == 0


@pytest.mark.parametrize("shape", [(1, 2), (4, 3)])
def test_the_eigenvalues_of_squares_are_fine_enough_where_they_are_used(shape, monkeypatch):
    net = QNN(*shape)
    by_squares = effective_dimension(net, X, 10**6, n_draws=50)
    monkeypatch.setattr("cqnn.metrics.capacity._FINEST_SQUARES", 0)
    assert by_squares == pytest.approx(effective_dimension(net, X, 10**6, n_draws=50), rel=1e-10)


def test_standard_errors_match_repeats():
    repeats = [effective_dimension(QNN(2, 1), X, 10**4, seed, n_draws=200) for seed in range(100)]
    assert np.std(repeats) == pytest.approx(np.mean([figure.stderr for figure in repeats]), rel=0.25)


def test_bad_arguments():
    with pytest.raises(ValueError, match=r"n_data.* at least 19; got 12"):
        effective_dimension(QNN(1, 1), X)
    with pytest.raises(ValueError, match="outputs between"):
        effective_dimension(QNN(1, 3), X, 100, likelihood="binary")
    with pytest.raises(ValueError, match="at least one row"):
        effective_dimension(QNN(1, 1), [], 100)
