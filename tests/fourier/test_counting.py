import csv
import math
import os
import signal
import threading
from fractions import Fraction
from pathlib import Path

import cirq
import numpy as np
import pytest
import sympy

import cqnn
from cqnn import QNN, Model, fourier
from cqnn.fourier import counting, symmetry
from cqnn.fourier.limits import Budget
from tests.fourier.cases import X0, brute_force_count, random_network

A, B, C, D, W1, W2, W3, W4 = PARAMS = sympy.symbols("a b c d w1:5")
Q0, Q1 = cirq.LineQubit.range(2)


def on_one_qubit(*gates, readout="z_sum"):
    return QNN.from_cirq(cirq.Circuit(gate.on(Q0) for gate in gates), readout, [X0], PARAMS)


def test_every_reference_count():
    with (Path(__file__).parents[1] / "data" / "reference_counts.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 402
    for row in rows:
        shape = (
            int(row["n_layers"]),
            int(row["n_qubits"]),
            1,
            row["entangle"],
            row["encoding"],
            row["readout"],
        )
        count = fourier.count(QNN(*shape))
        assert type(count) is int
        assert count == int(row["harmonics"]), shape


@pytest.mark.parametrize("seed", range(150))
def test_random_circuits_against_brute_force(seed):
    net = random_network(seed)
    params, X = net.random_params(seed), np.random.default_rng(seed).uniform(-5, 5, (4, 2))
    spectrum = fourier.spectrum(net, params)
    assert fourier.count(net) == brute_force_count(net) == len(spectrum)
    np.testing.assert_allclose(spectrum(X), net.predict(params, X), rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    "entangler", ["e2", "cz_ring", "cnot_ring", "xy", lambda q: cirq.CZ(q[0], q[2]) ** 0.3]
)
@pytest.mark.parametrize(
    "frequencies", ["trainable", "unit", "ternary", [[0.1, 0.2, 0.3], [2**0.5, 0.1, 0.7]]]
)
@pytest.mark.parametrize("encoding", ["x", "y"])
def test_entanglers_and_frequencies(entangler, frequencies, encoding):
    net = QNN(2, 3, encoding=encoding, entangler=entangler, frequencies=frequencies)
    assert fourier.count(net) == brute_force_count(net)


@pytest.mark.parametrize("role", ["omega", "beta", "alpha", "readout"])
@pytest.mark.parametrize("values", ["random", 0.0, np.pi / 4, np.pi / 8, 0.3])
def test_bound_networks(role, values):
    net = QNN(3, 2, readout="general_sum")
    bound = net.bind(net.groups[role], net.random_params(seed=0) if values == "random" else values)
    assert fourier.count(bound) == brute_force_count(bound)


def test_adjacent_encodings_cancel():
    layer = lambda alpha, first, second: [cirq.ry(alpha), cirq.rx(first * X0), cirq.rx(second * X0)]  # noqa: E731
    assert fourier.count(on_one_qubit(*layer(A, W1, W2), *layer(B, W3, W4))) == 6


def test_a_deep_circuit_with_adjacent_encodings_is_one_with_their_sum():
    n_layers = 40
    alpha, first, second = (sympy.symbols(f"{name}:{n_layers}") for name in "auv")
    layers = zip(alpha, first, second, strict=True)
    circuit = cirq.Circuit([cirq.ry(a)(Q0), cirq.rx(u * X0)(Q0), cirq.rx(v * X0)(Q0)] for a, u, v in layers)
    assert fourier.count(QNN.from_cirq(circuit, "z_sum", [X0], alpha + first + second)) == 2 * 3 ** (
        n_layers - 1
    )


def test_a_parameter_used_twice_can_undo_itself():
    encode = cirq.rx(W1 * X0)
    assert fourier.count(on_one_qubit(cirq.ry(A), cirq.ry(-A), encode, readout="x_sum")) == 0
    assert fourier.count(on_one_qubit(cirq.ry(A), cirq.ry(-B), encode, readout="x_sum")) == 1
    assert fourier.count(on_one_qubit(cirq.Y**A, cirq.ry(-sympy.pi * A), encode, readout="x_sum")) == 0


def test_a_tiny_coefficient_is_not_zero():
    assert fourier.count(on_one_qubit(cirq.ry(1e-9), cirq.rx(W1 * X0), readout="general_sum")) == 3
    assert fourier.count(on_one_qubit(cirq.ry(1e-9), cirq.rx(W1 * X0), readout="x_sum")) == 1
    assert fourier.count(QNN(2, 2, 1, "none", readout=cirq.Z(Q0) + 1e-30 * cirq.Z(Q1))) == 12


def test_equivalent_readouts_count_alike():
    z0, z1, xx = cirq.Z(Q0), cirq.Z(Q1), cirq.X(Q0) * cirq.X(Q1)
    for readout in (z1 + z0, 0.3 * z0 + z1 + 0.7 * z0, z0 + xx + z1 - xx, 2**0.5 * (z0 + z1), [z0 + z1] * 2):
        assert fourier.count(QNN(3, 2, readout=readout)) == 363
    assert fourier.count(QNN(3, 2, readout=z0 - z0)) == 0
    assert fourier.count(QNN(3, 2, readout=z0 - z0 + 2)) == 1


def test_wide_networks_follow_the_papers_formulas():
    one_qubit = 2 * 3**19
    assert fourier.count(QNN(20, 40, 1, "none")) == 40 * one_qubit
    assert fourier.count(QNN(20, 40, 1, "none", readout="z_product")) == one_qubit**40
    assert fourier.count(QNN(20, 40, 1, "last", readout="general_product")) == 3 ** (20 * 40)


@pytest.mark.parametrize("readout", ["z_sum", "x_product", "general_sum"])
@pytest.mark.parametrize("shape", [(1, 9), (2, 4)])
def test_sweeping_a_chain_against_brute_force(shape, readout):
    net = QNN(*shape, readout=readout, encoding="y")
    assert fourier.count(net) == brute_force_count(net)


def test_deep_fixed_frequencies():
    net = QNN(8, 4)
    assert fourier.count(QNN(8, 4, frequencies="ternary")) == fourier.count(net)
    assert fourier.count(net.bind(net.groups["omega"], net.random_params(seed=0))) == fourier.count(net)
    # The highest of these coefficients are far below the smallest float64.
    unit = QNN(700, 1, frequencies="unit")
    assert fourier.count(unit) == 1401
    if np.finfo(np.longdouble).maxexp > np.finfo(float).maxexp:
        assert fourier.count(unit.bind(unit.groups["alpha"], 1.2345678912345)) == 1401


@pytest.mark.parametrize(("encoding", "n_layers"), [("x", 30), ("y", 4)])
@pytest.mark.parametrize("rounded", [False, True])
def test_coefficients_carried_all_the_way_agree_with_sets(monkeypatch, encoding, n_layers, rounded):
    net = QNN(n_layers, 3, encoding=encoding, readout="general_sum")
    by_sets, after = fourier.count(net), symmetry.after
    monkeypatch.setattr(symmetry, "after", lambda *step, **flags: (after(*step, **flags)[0], False))
    if rounded:
        monkeypatch.setattr(counting, "exact_weights", lambda *_: None)
    assert fourier.count(net) == by_sets


def test_threads_do_not_change_the_count():
    cqnn.set_threads(1)
    try:
        assert fourier.count(QNN(8, 5)) == 350597638046085580
    finally:
        cqnn.set_threads(None)


def test_a_model_counts_as_its_network():
    net = QNN(2, 2, 10)
    assert fourier.count(Model(net, np.zeros(net.n_params))) == 45
    with pytest.raises(TypeError, match="QNN"):
        fourier.count("A1")


def test_gamma_and_the_bound():
    assert fourier.gamma(QNN(2, 2)) == Fraction(45, 12)
    assert fourier.gamma(QNN(2, 1, readout="general_sum")) == Fraction(9, 6)
    assert fourier.gamma(QNN(2, 1, frequencies="unit")) == Fraction(5, 4)
    assert fourier.bound(QNN(3, 4, 2)) == 3**12
    with pytest.raises(ValueError, match="trainable gate"):
        fourier.gamma(QNN.from_cirq(cirq.Circuit(cirq.rx(X0)(Q0)), inputs=[X0]))


def test_a_ratio_prints_at_any_size():
    huge = fourier.Ratio(10**5000, 3)
    assert str(huge) == repr(huge) == "3.33333e+4999"
    assert f"{huge:.2e}" == "3.33e+4999"
    assert huge.log10() == pytest.approx(5000 - math.log10(3))
    assert str(fourier.Ratio(45, 12)) == "3.75"


def test_closed_forms_are_the_papers_and_bound_the_count():
    assert [fourier.closed_form(QNN(3, 1, readout=f"{a}_sum")) for a in ("x", "y", "z", "general")] == [
        9,
        18,
        18,
        27,
    ]
    assert fourier.closed_form(QNN(3, 1, encoding="y", readout="x_sum")) == 19
    for entangle, printed in (("none", [36, 324, 729]), ("all", [405, 324, 729]), ("last", [405, 324, 729])):
        nets = [QNN(3, 2, 1, entangle, readout=name) for name in ("z_sum", "z_product", "general_product")]
        assert list(map(fourier.closed_form, nets)) == printed
        assert all(fourier.count(net) <= bound for net, bound in zip(nets, printed, strict=True))
    for net in (QNN(2, 3), QNN(2, 2, entangler="cz_ring"), QNN(2, 1, frequencies="unit"), random_network(0)):
        assert fourier.closed_form(net) is None


@pytest.mark.parametrize("function", [fourier.count, fourier.bound, fourier.tunability, fourier.closed_form])
def test_models_with_no_finite_series_are_refused_by_name(function):
    with pytest.raises(ValueError, match="absolute value"):
        function(QNN(2, 2, absolute=True))
    speed = sympy.Symbol("speed")
    with pytest.raises(ValueError, match=r"non-linear input speed\*\*2"):
        function(QNN.from_cirq(cirq.Circuit(cirq.rx(A * speed**2)(Q0)), "z_sum", [speed], [A]))


def test_too_large_requests_are_refused_with_their_size(monkeypatch):
    with pytest.raises(fourier.TooLargeError, match=r"of its 30 qubits.*fourier\.bound"):
        fourier.count(QNN(30, 30))
    monkeypatch.setattr(counting, "BUDGET", Budget(2e7, 1e12))
    with pytest.raises(fourier.TooLargeError, match=r"6 qubits and 120 encoding gates.*memory"):
        fourier.count(QNN(20, 6))
    # The work still to come is foreseen, long before the sets fill this memory.
    monkeypatch.setattr(counting, "BUDGET", Budget(2e7, 1e9))
    with pytest.raises(fourier.TooLargeError, match="too much time"):
        fourier.count(QNN(300, 6))


def test_ctrl_c_stops_a_long_count():
    net = QNN(100, 6)
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt) as raised:
        fourier.count(net)
    assert len(raised.traceback) > 1
