"""A warm `loss_and_grad` takes a short way, which must give the results and the errors of the long one."""

import cirq
import numpy as np
import pytest
import sympy
from numpy.testing import assert_array_equal

import cqnn

PARAMS, X, Y = np.linspace(0, 1, 16), np.linspace(0, 1, 40).reshape(20, 2), np.linspace(-1, 1, 20)
UNALIGNED = np.frombuffer(b"\0" + Y.tobytes(), offset=1)


def outcome(net, arguments, engine):
    try:
        loss, gradient = net.loss_and_grad(*arguments, engine)
    except (TypeError, ValueError) as error:
        return repr(error)
    return type(loss), np.ravel(loss).tolist(), gradient.tolist()


@pytest.mark.parametrize("readout", ["z_sum", ["z_sum"], ["z_sum", "x_sum"]], ids=str)
@pytest.mark.parametrize(
    "arguments",
    [
        (PARAMS, X, Y),
        (PARAMS, X, Y[:, None]),
        (PARAMS, X, X),
        (PARAMS[None], X, Y),
        (PARAMS[::-1], np.asfortranarray(X), UNALIGNED),
        (PARAMS.astype(">f8"), X.astype(np.float32), Y.tolist()),
        (PARAMS[1:], X, Y),
        (PARAMS, X.ravel(), Y),
        (PARAMS, X[1:], Y),
        (PARAMS, X[:0], Y[:0]),
        (PARAMS + np.inf, X, Y),
        (PARAMS, X * np.nan, Y),
        (PARAMS, X, Y * np.nan),
        (PARAMS, X, np.ma.masked_less(Y, 0)),
        (PARAMS * 1e300, X * 1e300, Y),
    ],
)
def test_the_short_way_agrees_with_the_long_one(readout, arguments):
    net = cqnn.QNN(2, 2, 2, readout=readout)
    net.predict(PARAMS, X)
    assert outcome(net, arguments, "native") == outcome(net, arguments, cqnn.NativeEngine())


@pytest.mark.parametrize(
    "angle", ["tanh(w*x)", "log(1 + exp(800*w*x))", "acos(9*w*x)", "sqrt(w*x)", "gamma(w)*x", "w*sin(x)"]
)
def test_formulas_that_numpy_may_have_to_take_over(angle):
    circuit = cirq.Circuit(cirq.rx(sympy.sympify(angle))(cirq.q(0)))
    net, arguments = cqnn.QNN.from_cirq(circuit, "z_sum", ["x"], ["w"]), (np.ones(1), X[:, :1].copy(), Y)
    net.cost()
    assert outcome(net, arguments, "native") == outcome(net, arguments, cqnn.NativeEngine())


def test_only_the_first_call_takes_the_long_way(monkeypatch):
    net = cqnn.QNN(2, 2, 2)
    expected = net.loss_and_grad(PARAMS, X, Y)[1]
    monkeypatch.setattr(cqnn.NativeEngine, "run", None)
    assert_array_equal(net.loss_and_grad(PARAMS, X, Y)[1], expected)
