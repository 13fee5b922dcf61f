"""A gradient that starts from a kept forward pass has the bits of one that runs that pass again."""

from concurrent.futures import ThreadPoolExecutor

import cirq
import numpy as np
import psutil
import pytest
import sympy
from numpy.testing import assert_array_equal

import cqnn
from cqnn._support import kernels


def with_formulas():
    qubits, w, x = cirq.LineQubit.range(4), sympy.symarray("w", (12, 4)), sympy.Symbol("x")
    circuit = cirq.Circuit()
    for layer in w:
        circuit.append(cirq.rx(sympy.tanh(own * x))(q) for own, q in zip(layer, qubits, strict=True))
        circuit.append([cirq.ry(0.3).on_each(qubits), *map(cirq.CZ, qubits, qubits[1:])])
    return cqnn.QNN.from_cirq(circuit, "z_sum", [x], w)


NETWORKS = {
    "plain": lambda: cqnn.QNN(8, 4, 2),
    "readouts": lambda: cqnn.QNN(9, 5, 1, readout=["z_sum", "x_product"], absolute=True),
    "factors": lambda: cqnn.QNN(12, 6, 1, readout="general_product"),
    "wide": lambda: cqnn.QNN(12, 15, 1),
    "derivatives": lambda: cqnn.QNN(6, 3, 1).derivatives([0, 2]),
    "probabilities": lambda: cqnn.QNN(8, 5, 1).with_probabilities(),
    "noise": lambda: cqnn.QNN(20, 3, 1).with_noise(cirq.depolarize(0.01)),
    "formulas": with_formulas,
}
ENGINE = cqnn.NativeEngine()


def arguments(net, seed=0, n_rows=21):
    rng = np.random.default_rng(seed)
    X, cotangent = rng.random((n_rows, net.n_inputs)), rng.random((2, n_rows, len(net.program.readouts)))
    return net.program, net.random_params(rng, size=2), X, cotangent


def assert_same_vjp(got, expected):
    for pair in zip(got, expected, strict=True):
        assert_array_equal(*pair)


@pytest.mark.parametrize("kernel", kernels.available())
@pytest.mark.parametrize("name", NETWORKS)
def test_the_same_bits(name, kernel):
    engine, net = cqnn.NativeEngine(kernel), NETWORKS[name]()
    job, other = (arguments(net, seed, 2 if name == "wide" else 21) for seed in (0, 1))
    outputs, gradients = engine.predict(*job[:3]), engine.vjp(*job)
    assert_array_equal(engine.predict_before_vjp(*job[:3]), outputs)
    engine.vjp(*other)  # overwrites the working memory
    assert_same_vjp(engine.vjp(*job), gradients)
    engine.predict_before_vjp(*job[:3])
    assert_array_equal(engine.param_vjp(*job), gradients[0])


@pytest.mark.parametrize("changed", [1, 2])
def test_an_array_that_changes_in_place_is_run_again(changed):
    job = arguments(cqnn.QNN(8, 4, 2))
    ENGINE.predict_before_vjp(*job[:3])
    job[changed][-1, -1] += 1
    assert_same_vjp(ENGINE.vjp(*job), ENGINE.vjp(*job))


def test_more_passes_than_are_kept_from_networks_of_one_shape():
    jobs = [arguments(cqnn.QNN(8, 4, 2, encoding=axis), seed) for seed in range(30) for axis in "xy"]
    expected = [ENGINE.vjp(*job) for job in jobs]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda job: ENGINE.predict_before_vjp(*job[:3]), jobs))
        for pair in zip(pool.map(lambda job: ENGINE.vjp(*job), jobs), expected, strict=True):
            assert_same_vjp(*pair)


def test_passes_that_no_gradient_follows_take_bounded_memory():
    net, resident = cqnn.QNN(9, 7, 1), lambda: psutil.Process().memory_info().rss
    ENGINE.predict(*arguments(net)[:3])
    before = resident()
    for seed in range(20):  # about 12 MiB each
        ENGINE.predict_before_vjp(*arguments(net, seed, 2400)[:3])
    assert resident() - before < 100 * 2**20
