"""Angles that are not linear in the parameters, on a GPU if there is one, and on the host in any case."""

import cirq
import numpy as np
import pytest
from numpy.testing import assert_allclose

import cqnn
from cqnn.engines.jobs import JobKind
from tests.angle_cases import ANGLES, PARAMS, X, a, b, c, mixed_case, x, y
from tests.engines.cuda.cases import SMALL_CARD, UNOPTIMISED, compiled


def with_every_function():
    qubits = cirq.LineQubit.range(4)
    gates = ((cirq.rx, cirq.ry)[k // 4 % 2](angle)(qubits[k % 4]) for k, angle in enumerate(ANGLES))
    return cqnn.QNN.from_cirq(cirq.Circuit(gates, cirq.CZ(*qubits[:2])), "x_sum", [x, y], [a, b, c])


def test_the_tape(cupy, monkeypatch):
    monkeypatch.setattr("cqnn.engines.kernel.run_hosted", None)
    net, sets = with_every_function(), np.array([PARAMS, PARAMS[::-1]])
    weights = np.random.default_rng(0).normal(size=(2, len(X)))
    for got, expected in zip(net.vjp(sets, X, weights, "cuda"), net.vjp(sets, X, weights), strict=True):
        assert_allclose(got, expected, rtol=0, atol=1e-10)


def test_other_functions_and_samples_for_each_set(cupy):
    net, sets, engine = mixed_case(exotic=True).network(), np.array([PARAMS, PARAMS[::-1]]), cqnn.CudaEngine()
    rows = np.array([X[:4], X[4:8]])
    _, found = engine.jacobian(net.program, cupy.asarray(sets), cupy.asarray(rows))
    assert_allclose(found.get()[:, :, 0], [*map(net.jacobian, sets, rows)], rtol=0, atol=1e-10)


def test_a_value_outside_the_domain_is_refused(cupy):
    with pytest.raises(ValueError, match="must keep acos"):
        mixed_case(exotic=False).network().predict([5, 1, 1], X, "cuda")


def test_the_source_compiles():
    launch, _, static = compiled(with_every_function(), JobKind.VJP, SMALL_CARD, "sm_75", UNOPTIMISED)
    assert launch.shared_bytes + static <= SMALL_CARD.shared_bytes
