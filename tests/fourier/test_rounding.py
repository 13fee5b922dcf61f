"""Rounding is never a harmonic, and no tolerance merges or splits frequencies."""

import itertools
import math

import cirq
import numpy as np
import pytest
import sympy

from cqnn import QNN, fourier
from cqnn.fourier import counting, listing
from cqnn.studies import describe, tables
from tests.fourier.cases import X0, brute_force_count

T = sympy.Symbol("t")
QUBITS = cirq.LineQubit.range(4)
Z0, Z1 = map(cirq.Z, QUBITS[:2])
PRIMES = list(sympy.primerange(200))


def side_by_side(slopes, readout):
    """The sum or product of cos(slope · x)."""
    gates = (cirq.rx(float(slope) * X0)(cirq.LineQubit(q)) for q, slope in enumerate(slopes))
    return QNN.from_cirq(cirq.Circuit(gates), readout, [X0])


def test_a_controlled_diagonal_gate():
    circuit = cirq.Circuit(
        [[cirq.ry(0.4 + 0.5 * i)(q), cirq.rx((i + 1) * X0 + 0.2)(q)] for i, q in enumerate(QUBITS)],
        cirq.ThreeQubitDiagonalGate([T, 0, 0, X0, 0, 0, 0, 0]).on(*QUBITS[1:]).controlled_by(QUBITS[0]),
    )
    net = QNN.from_cirq(circuit, cirq.X(QUBITS[0]), [X0], [T])
    transform = np.fft.fft(net.predict([0.7], np.arange(256) * 8 * np.pi / 256)) / 256
    assert fourier.count(net) == len(fourier.spectrum(net, [0.7])) == (abs(transform) > 1e-12).sum() == 23


@pytest.mark.parametrize("seed", range(12))
def test_gates_that_are_undone_leave_nothing(seed):
    rng = np.random.default_rng(seed)
    wide = cirq.MatrixGate(np.kron(cirq.testing.random_unitary(4, random_state=seed), np.eye(4)[::-1]))
    choices = [cirq.CCX, cirq.CSWAP, cirq.FSimGate(0.4, 0.9), cirq.rx(0.3), cirq.ry(1.1), cirq.CZ**0.37, wide]
    gates = [choices[index] for index in rng.integers(len(choices), size=6)]
    there = [gate.on(*rng.permutation(QUBITS)[: gate.num_qubits()]) for gate in gates]
    encodings = [cirq.rx(3**i * X0 + 0.2)(q) for i, q in enumerate(QUBITS)]
    circuit = cirq.Circuit(cirq.ry(0.4).on_each(QUBITS), encodings, there, cirq.inverse(there))
    net = QNN.from_cirq(circuit, Z0 * Z1, [X0])
    assert fourier.count(net) == len(fourier.spectrum(net)) == 4


@pytest.mark.parametrize("small", [1e-3, 1e-6, 1e-9])
def test_angles_that_add_up_to_a_special_one(small):
    gates = [cirq.ry(0.4), cirq.rx(X0), cirq.ry(np.pi - small), cirq.ry(small)]
    net = QNN.from_cirq(cirq.Circuit(gate(QUBITS[0]) for gate in gates), "z_sum", [X0])
    assert fourier.count(net) == len(fourier.spectrum(net)) == 2


@pytest.mark.parametrize("seed", range(4))
def test_wide_matrices_against_brute_force(seed):
    unitary = cirq.testing.random_unitary(4, random_state=seed)
    matrices = [np.kron(unitary, np.eye(2)), np.eye(8)[np.random.default_rng(seed).permutation(8)]]
    circuit = cirq.Circuit(
        [cirq.ry(T).on_each(QUBITS[:3]), [cirq.rx(k * X0)(q) for k, q in enumerate(QUBITS[:3], 1)], gate]
        for gate in (cirq.MatrixGate(matrix).on(*QUBITS[:3]) for matrix in matrices)
    )
    net = QNN.from_cirq(circuit, Z0, [X0], [T])
    spectrum = fourier.spectrum(net, [0.7])
    assert fourier.count(net) == len(spectrum) == brute_force_count(net)
    np.testing.assert_allclose(spectrum([0.3, 2]), net.predict([0.7], [0.3, 2]), rtol=0, atol=1e-12)


def test_heisenberg_steps(monkeypatch):
    monkeypatch.setattr(counting, "BUDGET", counting.Budget(7e7, 1e12))
    rng, inputs = np.random.default_rng(0), sympy.symbols("x:3")
    circuit = cirq.Circuit(turn(rng.uniform(0, 6))(q) for q in QUBITS for turn in (cirq.rx, cirq.ry, cirq.rz))
    for _, k, gate in itertools.product(range(4), range(3), (cirq.XX, cirq.YY, cirq.ZZ)):
        circuit += gate(*QUBITS[k : k + 2]) ** (2 * inputs[k] / 7 / sympy.pi)
    net = QNN.from_cirq(circuit, [cirq.X(QUBITS[0]), cirq.Z(QUBITS[2])], inputs)
    assert fourier.count(net) == len(fourier.spectrum(net)) == 9**3


@pytest.mark.parametrize(
    ("readout", "count"),
    [
        (Z0 + 0.1 * Z1 + 0.2 * Z1 - 0.3 * Z1, 2),
        (1e9 * (Z0 + 0.1 * Z1 + 0.2 * Z1 - 0.3 * Z1), 2),
        (math.sin(math.pi / 2) * Z0 + math.cos(math.pi / 2) * Z1, 2),
        (0.1 * Z1 + 0.2 * Z1 - 0.3 * Z1, 0),
        (Z0 + 1e-17 * Z1, 4),
        (2**0.5 * 1e-20 * (Z0 + Z1), 4),
    ],
)
def test_weights_that_are_left_over_from_a_zero(readout, count):
    net = QNN(1, 2, 1, "none", readout=readout)
    assert fourier.count(net) == len(fourier.spectrum(net, net.random_params(seed=0))) == count


def test_weights_that_fade_gradually_all_count():
    readout = sum(math.exp(-q) * cirq.Z(cirq.LineQubit(q)) for q in range(60))
    assert fourier.count(QNN(1, 60, 1, "none", readout=readout)) == 120


def test_a_frequency_that_is_left_over_from_a_zero():
    net = side_by_side([1, 0.1 + 0.2 - 0.3], "z_product")
    assert fourier.count(net) == len(fourier.spectrum(net)) == 2
    np.testing.assert_allclose(fourier.coefficients(net, [], [0, 1]), [0, 0.5])


@pytest.mark.parametrize("angle", [1000 * np.pi, 1000 * np.pi + T])
def test_an_angle_of_many_turns(angle):
    circuit = cirq.Circuit(cirq.ry(angle)(QUBITS[0]), cirq.rx(X0)(QUBITS[0]))
    assert len(fourier.spectrum(QNN.from_cirq(circuit, "x_sum", [X0], [T]), [0])) == 0


def test_coefficients_beside_a_very_high_frequency():
    wanted = [0, 1, 2, 3, 2e9, 2e9 + 1]
    got = fourier.coefficients(side_by_side([2e9, 1, 2], "z_sum"), [], wanted)
    np.testing.assert_array_equal(got, [0, 0.5, 0.5, 0, 0.5, 0])
    got = fourier.coefficients(side_by_side([1, 1 + 1e-10], "z_product"), [], [0, 2, 2 + 1e-10])
    np.testing.assert_array_equal(got, [0, 0, 0.25])


def test_frequencies_that_floats_cannot_part_are_refused():
    with pytest.raises(ValueError, match="does not tell them apart"):
        fourier.coefficients(side_by_side([1e17, 1, 2], "z_sum"), [], [3])
    with pytest.raises(ValueError, match="does not tell them apart"):
        fourier.spectrum(side_by_side([1e17, 1], "z_product"))


@pytest.mark.parametrize(
    ("n_primes", "factors"),
    [
        (12, [2, 3, 5, 7, 11]),
        (15, PRIMES[:15]),
        (18, PRIMES[1:18:2]),
        (25, [2, 7, 13, 29, 53, 71, 97]),
        (40, [2, 3, 5, 7, 11]),
    ],
)
def test_a_relation_among_many_frequencies(n_primes, factors):
    # Two patterns meet where the last logarithm's sign is opposite to those of all its factors.
    net = side_by_side([*np.log(PRIMES[:n_primes]), math.log(math.prod(factors))], "z_product")
    expected = 2 ** (n_primes + 1) - 2 ** (n_primes - len(factors))
    assert fourier.count(net) == expected
    if n_primes <= 15:
        assert len(fourier.spectrum(net)) == expected


def test_crowded_frequencies_have_no_relations():
    slopes = 1 + 1e-3 * np.random.default_rng(0).random(30)
    assert fourier.count(side_by_side(slopes, "z_product")) == 2**30


def test_float32_frequencies_are_merged_exactly():
    slopes = np.random.default_rng(0).uniform(1, 2, 16).astype(np.float32)
    sums = np.array(list(itertools.product((1.0, -1.0), repeat=16))) @ slopes
    net = side_by_side(slopes, "z_product")
    assert fourier.count(net) == len(fourier.spectrum(net)) == len(np.unique(sums)) < 2**16


@pytest.mark.parametrize("cut", [np.float32, lambda values: values.round(6), lambda values: values.round(10)])
@pytest.mark.parametrize("net", [QNN(100, 4), QNN(1000, 2), QNN(30, 2, 2), QNN(8, 3), QNN(2, 2)])
def test_the_power_at_parameters_that_were_cut_short(net, cut):
    params = net.random_params(seed=0)
    assert fourier.power(net, cut(params)) == pytest.approx(fourier.power(net, params), rel=1e-4)


@pytest.mark.parametrize(
    "omega",
    [np.linspace(0.1, 1.3, 64), np.tile(np.random.default_rng(0).random(32), 2)],
)
def test_the_power_is_refused_where_float32_frequencies_are_related_by_design(monkeypatch, omega):
    monkeypatch.setattr(listing, "BUDGET", counting.Budget(1e6, 1e6))
    net = QNN(16, 4)
    params = net.random_params(seed=0)
    params[net.groups["omega"]] = np.float32(omega)
    with pytest.raises(fourier.TooLargeError, match="equal frequencies"):
        fourier.power(net, params)


def test_a_study_does_without_a_slow_count(monkeypatch):
    monkeypatch.setattr(counting, "_QUICK_BUDGET", counting.Budget(1e9, 1e4))
    assert tables.facts(QNN(2, 2))["n_harmonics"] == "45"
    assert tables.facts(QNN(8, 4))["n_harmonics"] is None
    assert describe([QNN(8, 4)]).n_harmonics[0] == 89_258_264_858_084


def test_float32_frequencies_of_several_inputs_stay_apart():
    net = QNN(5, 4, 10)
    bound = net.bind(net.groups["omega"], np.float32(net.random_params(seed=0)))
    assert fourier.count(bound) == fourier.count(net)
