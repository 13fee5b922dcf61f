"""Standard errors on Aer, where misreadings or other outcomes are too rare to be sure of seeing."""

import cirq
import numpy as np
import pytest
import sympy
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError

import cqnn

A, B = cirq.LineQubit.range(2)
ANGLE = sympy.Symbol("x")
READOUTS = [cirq.Z(A), "z_sum", "z_product", "general_product"]
NET = cqnn.QNN.from_cirq(cirq.Circuit(cirq.ry(ANGLE)(A), cirq.CX(A, B)), READOUTS, [ANGLE])
PARAMS = np.tile([0.3, 0, 0, 1.0], 2)


def misreading(rate):
    noise = NoiseModel()
    noise.add_all_qubit_readout_error(ReadoutError([[1 - rate, rate], [rate, 1 - rate]]))
    return AerSimulator(noise_model=noise)


@pytest.mark.parametrize("mitigation", ["none", "readout", "zne"])
def test_error_bars_cover_at_both_ends(mitigation):
    X = np.arccos(np.repeat([0.98, -0.999], 40))
    engine = cqnn.IBMEngine(AerSimulator(), shots=100, seed=0, mitigation=mitigation, copies=1)
    values, stderr = NET.estimate(PARAMS, X, engine)
    assert (np.mean(np.abs(values - NET.predict(PARAMS, X)) < 2 * stderr, axis=0) >= 0.92).all()


@pytest.mark.parametrize(("rate", "x"), [(0.003, 0.0), (0.1, 1.0)])
def test_error_bars_cover_the_calibrations_own_error(rate, x):
    engine = cqnn.IBMEngine(misreading(rate), shots=100, seed=0, copies=1)
    values, stderr = np.stack([NET.estimate(PARAMS, [x], engine) for _ in range(100)], axis=1)
    assert np.mean(np.abs(values - NET.predict(PARAMS, [x])) < 2 * stderr) >= 0.92
    three_missed_flips = np.sqrt(3) * 2 * np.array([1, 2, 1, 2]) / 100
    assert (np.median(stderr, axis=0) < np.hypot(1.5 * values.std(axis=0), three_missed_flips)).all()
