import numpy as np
import pytest

import cqnn

NET = cqnn.QNN(2, 2, 1)
X = np.random.default_rng(0).uniform(-1, 1, 40)
Y = NET.predict(NET.random_params(3), X)


def of_error(value, slope):
    return lambda F, y: (value(F - y), slope(F - y))


WRONG = {
    "sign": of_error(np.square, lambda e: -2 * e),
    "factor": of_error(np.square, lambda e: e),
    "zero": of_error(np.square, np.zeros_like),
    "one side": of_error(np.square, lambda e: 2 * abs(e)),
    "order": of_error(np.square, lambda e: 2 * e[::-1]),
    "mean": of_error(lambda e: np.mean(e**2), lambda e: 2 * e),
    "kinked": of_error(np.abs, lambda e: -np.sign(e)),
    "near the end": of_error(np.square, lambda e: 2 * e * np.sign(abs(e) - 0.2)),
}
RIGHT = {
    "absolute": of_error(np.abs, np.sign),
    "quantile": of_error(lambda e: np.maximum(0.9 * e, -0.1 * e), lambda e: 0.9 - (e < 0)),
    "worst": of_error(lambda e: abs(e).max(), lambda e: np.sign(e) * (abs(e) == abs(e).max())),
    "capped": of_error(lambda e: np.minimum(abs(e), 0.5), lambda e: np.sign(e) * (abs(e) < 0.5)),
    "cusp": of_error(lambda e: abs(e) ** 0.5, lambda e: np.sign(e) / (2 * abs(e) ** 0.5 + 1e-300)),
    "jump": of_error(lambda e: e**2 + (e > 0.3), lambda e: 2 * e),
    "single precision": of_error(lambda e: np.log(np.cosh(np.float32(e))), np.tanh),
}


@pytest.mark.parametrize("optimizer", ["lbfgs", "adam", "gd"])
@pytest.mark.parametrize("name", WRONG)
def test_a_derivative_that_does_not_match_is_an_error(name, optimizer):
    with pytest.raises(ValueError, match="derivative does not match the value"):
        cqnn.fit(NET, X, Y, optimizer, loss=WRONG[name], restarts=3)


@pytest.mark.parametrize("optimizer", ["lbfgs", "adam", "gd"])
@pytest.mark.parametrize("name", RIGHT)
def test_a_loss_need_not_be_smooth(name, optimizer):
    result = cqnn.fit(NET, X, Y, optimizer, loss=RIGHT[name], restarts=3, max_iter=400)
    assert result.loss < result.history[0]


def test_a_start_on_every_kink_is_no_error():
    assert cqnn.fit(NET, X, Y, loss=RIGHT["quantile"], init=NET.random_params(3)).loss < 1e-15


def test_a_wall_is_a_stall():
    start = NET.random_params(1)
    first = NET.predict(start, X)

    def walled(F, y):
        return np.where(abs(F - first) < 0.01, (F - y) ** 2, np.inf), 2 * (F - y)

    assert cqnn.fit(NET, X, Y, loss=walled, init=start).stop_reason == "stalled"


@pytest.mark.parametrize("optimizer", ["lm", "lbfgs"])
def test_a_lucky_low_loss_is_a_stall(optimizer):
    pytest.importorskip("qsimcirq")
    engine = cqnn.QsimEngine(shots=100, seed=0)
    result = cqnn.fit(cqnn.QNN(1, 1, 1), X[:5], Y[:5], optimizer, restarts=3, engine=engine)
    assert {restart.stop_reason for restart in result.restarts} == {"stalled"}
