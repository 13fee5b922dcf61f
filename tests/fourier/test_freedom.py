import cirq
import numpy as np
import pytest
import sympy

from cqnn import QNN, fourier
from tests.fourier.cases import X0, lines, pattern_coefficients, random_network


def finite_difference_rank(net, params):
    signs, _ = pattern_coefficients(net, params)
    frequencies, line = lines(net, params, signs)
    merge = np.eye(len(frequencies))[line].T
    columns = [
        merge @ (pattern_coefficients(net, params + step)[1] - pattern_coefficients(net, params - step)[1])
        for step in 1e-5 * np.eye(net.n_params)
    ]
    sizes = (
        np.linalg.svd(np.reshape(columns, (net.n_params, -1)), compute_uv=False) if columns else np.zeros(0)
    )
    return (sizes / 2e-5 > 1e-7).sum()


@pytest.mark.parametrize("seed", range(40))
def test_random_circuits_against_finite_differences(seed):
    net = random_network(seed, max_encodings=3)
    params = net.random_params(seed, low=-np.pi, high=np.pi)
    expected = finite_difference_rank(net, params)
    assert fourier.tunability(net).directions == fourier.tunability(net, params).directions == expected


def test_the_papers_networks_use_every_angle():
    assert fourier.tunability(QNN(2, 2)) == fourier.Tunability(directions=8, n_harmonics=45, n_params=12)
    assert repr(fourier.tunability(QNN(8, 4, 2))) == (
        "Tunability(directions=64, n_harmonics=89,258,264,858,084, n_params=128)"
    )


def test_deep_unit_frequencies_have_an_exact_rank_where_floats_have_none():
    net = QNN(40, 1, frequencies="unit")
    assert fourier.tunability(net) == fourier.Tunability(80, 81, 80)
    with pytest.raises(ValueError, match="fade into rounding"):
        fourier.tunability(net, net.random_params(seed=0))


def test_redundant_parameters_and_special_points():
    a, b = sympy.symbols("a b")
    circuit = cirq.Circuit(gate(cirq.LineQubit(0)) for gate in (cirq.ry(a), cirq.ry(2 * b), cirq.rx(X0)))
    assert fourier.tunability(QNN.from_cirq(circuit, "z_sum", [X0], [a, b])).directions == 1
    assert fourier.tunability(QNN(1, 1), [1, 0.3, 0]).directions == 1  # cos 2α is flat at 0
