"""The loss's second derivatives, against differences of its gradient."""

from dataclasses import replace

import cirq
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal

import cqnn
from cqnn._support import kernels
from cqnn.engines import hessians
from cqnn.engines.plan import tiles
from cqnn.engines.sparsity import sparsity_of
from tests.oracles import CirqEngine, random_case
from tests.state_oracles import with_curved_angles

Q = cirq.LineQubit.range(3)


def with_shared_parameters():
    """Each `a` turns two qubits alike, and one of them twice."""
    qubits, a, b, x = (
        cirq.LineQubit.range(12),
        sympy.symbols("a:12"),
        sympy.symbols("b:12"),
        sympy.Symbol("x"),
    )
    circuit = cirq.Circuit(
        [cirq.ry(a[i] + a[i - 1])(q), cirq.rx(b[i] * x + (i % 2 + 1) * a[i])(q)] for i, q in enumerate(qubits)
    )
    return cqnn.QNN.from_cirq(circuit, "z_sum", [x], [*a, *b])


NETWORKS = {
    "layered": lambda: cqnn.QNN(3, 3, 2),
    "one qubit": lambda: cqnn.QNN(4, 1),
    "unentangled product": lambda: cqnn.QNN(2, 3, entangle="none", readout="z_product"),
    "absolute": lambda: cqnn.QNN(2, 2, absolute=True),
    "fixed frequencies": lambda: cqnn.QNN(2, 3, frequencies="unit", entangler="cnot_ring"),
    "several readouts": lambda: cqnn.QNN(2, 3, readout=["x_sum", cirq.Z(Q[0]) * cirq.Y(Q[1]) + 2]),
    "constant readout": lambda: cqnn.QNN(1, 2, readout=cirq.I(Q[0])),
    "trainable sum": lambda: cqnn.QNN(2, 2, readout="general_sum", absolute=True),
    "trainable product": lambda: cqnn.QNN(2, 3, readout="general_product"),
    "curved": with_curved_angles,
    "random": lambda: random_case(1, n_qubits=4).network(),
    "probabilities": lambda: cqnn.QNN(2, 3).with_probabilities([2, 0]),
    "noisy": lambda: cqnn.QNN(2, 2, absolute=True).with_noise(cirq.amplitude_damp(0.1)),
    "wide": lambda: cqnn.QNN(1, 30),
    "wide and unentangled": lambda: cqnn.QNN(2, 12, 2, "none", readout="general_sum", absolute=True),
    "wide, noisy ring": lambda: cqnn.QNN(2, 12, entangler="cz_ring").with_noise(cirq.amplitude_damp(0.1)),
    "wide derivatives": lambda: cqnn.QNN(2, 6, entangle="none").derivatives([(0,), (2,)]),
    "wide, with shared parameters": with_shared_parameters,
    "derivatives": lambda: cqnn.QNN(2, 2, 2).derivatives([(1, 0), {(2, 0): 1, (0, 2): 1}]),
}


def data(net, n_rows=11):
    rng = np.random.default_rng(0)
    X, y = rng.uniform(-1, 1, (n_rows, net.n_inputs)), rng.normal(size=(n_rows, *net.output_shape))
    return net.random_params(rng), X, y


def by_differences(net, params, X, y, step=2e-4):
    """The error is of order step**4."""

    def gradients(size):
        return net.loss_and_grad(params + size * step * np.eye(len(params)), X, y)[1]

    return (8 * (gradients(1) - gradients(-1)) - gradients(2) + gradients(-2)) / (12 * step)


def assert_close(found, expected, tolerance=1e-8):
    assert_allclose(found, expected, rtol=0, atol=tolerance * max(1, np.abs(expected).max()))


@pytest.mark.parametrize("name", NETWORKS)
def test_the_hessian_and_its_products(name):
    net = NETWORKS[name]()
    params, X, y = data(net)
    hessian, vector = net.loss_hessian(params, X, y), net.random_params(1)
    assert_close(hessian, by_differences(net, params, X, y))
    assert_array_equal(hessian, hessian.T)
    assert_close(net.loss_hvp(params, X, y, vector), hessian @ vector, 1e-12)


@pytest.mark.parametrize("kernel", kernels.available())
@pytest.mark.parametrize("wide", [False, True])
def test_tangent_states_agree_with_parameter_shift(kernel, wide, monkeypatch):
    if wide:
        monkeypatch.setattr("cqnn.engines.native.MAX_NARROW_BITS", 5)
        monkeypatch.setattr(tiles, "TILE_BITS", 3)
    net, engine = cqnn.QNN.from_program(replace(cqnn.QNN(2, 6).program)), cqnn.NativeEngine(kernel)
    params, X, y = data(net)
    params[:9] = np.pi / 2 * np.array([0, 0, 0, 0, 1, 1, 0, 2, -1])  # tangents of zero and of 1e16
    monkeypatch.setattr(hessians, "_suits_tangents", lambda _: True)
    found = net.loss_hessian(params, X, y, engine)
    monkeypatch.setattr(hessians, "_suits_tangents", lambda _: False)
    assert_close(found, net.loss_hessian(params, X, y, engine), 1e-13)


def test_a_local_readout_takes_no_more_gradients_on_a_wider_network():
    colours = [sparsity_of(cqnn.QNN(2, width, entangle="none").program).colours for width in (3, 40)]
    assert [len(set(own)) for own in colours] == [6, 6]


def test_the_result_depends_on_neither_threads_nor_other_sets():
    net = cqnn.QNN(3, 4)
    _, X, y = data(net, 300)
    sets = net.random_params(0, size=3)
    alone = [net.loss_hessian(params, X, y, cqnn.NativeEngine(threads=1)) for params in sets]
    assert_array_equal(net.loss_hessian(sets, X, y), alone)
    assert_close(net.loss_hvp(sets, X, y, sets), np.einsum("rpq,rq->rp", alone, sets), 1e-12)


def test_many_rows_go_in_blocks(monkeypatch):
    net = NETWORKS["trainable product"]()
    expected = net.loss_hessian(*data(net))
    monkeypatch.setattr(cqnn.NativeEngine, "batch_entries", 200)
    assert_close(net.loss_hessian(*data(net)), expected, 1e-13)


@pytest.mark.parametrize("gate", [cirq.rx, lambda angle: cirq.X**angle])
def test_an_engine_that_only_measures(gate):
    w, b, x = sympy.symbols("w b x")
    circuit = cirq.Circuit(cirq.ry(b)(Q[0]), gate(w * x + b)(Q[0]))
    net = cqnn.QNN.from_cirq(circuit, inputs=[x], params=[w, b])
    params, X, y = data(net, 2)
    expected = by_differences(net, params, X, y)
    assert_close(net.loss_hessian(params, X, y, CirqEngine()), expected)
    assert_close(net.loss_hvp(params, X, y, [1, 2], CirqEngine()), expected @ [1, 2])


def test_a_network_without_parameters():
    net = cqnn.QNN.from_cirq(cirq.Circuit(cirq.rx(sympy.Symbol("x"))(Q[0])), inputs=["x"])
    assert net.loss_hessian([], [0.1], [1]).shape == (0, 0)
    assert net.loss_hvp([], [0.1], [1], []).shape == (0,)


def test_bad_arguments():
    net = cqnn.QNN(1, 1)
    with pytest.raises(ValueError, match="at least one row"):
        net.loss_hessian(np.zeros(3), np.zeros((0, 1)), [])
    with pytest.raises(ValueError, match=r"vector must have shape \(3,\)"):
        net.loss_hvp(np.zeros(3), [0.1], [1], [1, 2])
