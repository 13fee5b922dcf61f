import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

import cqnn

NET = cqnn.QNN(2, 2, 1)
RNG = np.random.default_rng(0)
X, START = RNG.uniform(-2, 2, (50, 1)), NET.random_params(RNG)
Y = NET.predict(START + 0.05, X) + 0.05 * RNG.normal(size=50)


def test_gradient_descent_is_the_plain_rule():
    params = START
    for _ in range(20):
        params = params - 0.01 * NET.loss_and_grad(params, X, Y)[1]
    assert_allclose(cqnn.fit(NET, X, Y, "gd", init=START, max_iter=20, learning_rate=0.01).params, params)


def test_adam_is_the_published_rule():
    params, m, v = START, 0, 0
    for t in range(1, 21):
        g = NET.loss_and_grad(params, X, Y)[1]
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        params = params - 0.02 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    assert_allclose(cqnn.fit(NET, X, Y, "adam", init=START, max_iter=20).params, params, atol=1e-7)


@pytest.mark.parametrize("optimizer", ["lm", "lbfgs"])
def test_second_order_methods_descend_to_a_minimum_that_scipy_cannot_improve(optimizer):
    result = cqnn.fit(NET, X, Y, optimizer, init=START, max_iter=5000, tol=1e-13)
    assert result.stop_reason == "converged"
    assert (np.diff(result.history) <= 0).all()
    polished = least_squares(lambda params: NET.predict(params, X) - Y, result.params)
    assert_allclose(result.loss, np.mean(polished.fun**2), rtol=1e-6)


@pytest.mark.parametrize("n_samples", [5, 50])
def test_a_least_squares_step_solves_the_damped_normal_equations(n_samples):
    x, y = X[:n_samples], Y[:n_samples]
    step = cqnn.fit(NET, x, y, init=START, max_iter=1).params - START
    J = NET.jacobian(START, x)
    remainder = J.T @ (y - NET.predict(START, x) - J @ step)
    damping = remainder @ step / (step @ step)
    assert damping > 0
    assert_allclose(remainder, damping * step, atol=1e-12)


@pytest.mark.parametrize("optimizer", ["lm", "lbfgs", "adam", "gd"])
def test_a_start_at_the_minimum_stays_there(optimizer):
    result = cqnn.fit(NET, X, NET.predict(START, X), optimizer, init=START)
    assert (result.n_iter, result.stop_reason) == (1, "converged")
    assert result.loss < 1e-15


def test_spsa_takes_two_rows_of_circuits_and_steps_down_their_difference():
    class Recording(cqnn.NativeEngine):
        def run(self, kind, program, params, X, *others):
            calls.append((kind.name, params))
            return super().run(kind, program, params, X, *others)

    calls = []
    options = {"init": START, "learning_rate": 0.01, "perturbation": 0.05, "engine": Recording()}
    result = cqnn.fit(NET, X, Y, "spsa", max_iter=1, **options)
    assert [(kind, len(sets)) for kind, sets in calls] == [("PREDICT", 2), ("PREDICT", 2), ("PREDICT", 1)]
    above, below = calls[0][1]
    assert_allclose(np.abs(above - START), 0.05)
    assert_allclose(above + below, 2 * START)
    rise = np.mean((NET.predict(above, X) - Y) ** 2 - (NET.predict(below, X) - Y) ** 2)
    assert_allclose(result.params, START - 0.01 * np.sign(rise * (above - below)), atol=1e-7)


@pytest.mark.parametrize("optimizer", ["spsa", "qng"])
@pytest.mark.parametrize("readout", ["z_sum", "general_sum"])
def test_the_default_rates_train(optimizer, readout):
    net = cqnn.QNN(2, 2, 1, readout=readout)
    result = cqnn.fit(net, X, np.sin(X[:, 0]), optimizer, restarts=3)
    assert (result.losses < 0.02).all()


@pytest.mark.parametrize("entangle", ["all", "none"])
def test_the_natural_gradient_uses_the_metric_of_cirqs_states(entangle):
    net, x, y = cqnn.QNN(1, 2 if entangle == "all" else 6, 1, entangle), X[:3], Y[:3]
    start, metric = net.random_params(1), 0

    def state(params, row):
        return net.circuit(params, row).final_state_vector(dtype=np.complex128)

    for row in x:
        here, steps = state(start, row), 1e-5 * np.eye(net.n_params)
        slopes = np.array([state(start + step, row) - state(start - step, row) for step in steps]) / 2e-5
        along = slopes.conj() @ here
        metric += (slopes.conj() @ slopes.T - np.outer(along, along.conj())).real / len(x)
    move = np.linalg.solve(metric + 0.01 * np.eye(net.n_params), net.loss_and_grad(start, x, y)[1])
    assert_allclose(cqnn.fit(net, x, y, "qng", init=start, max_iter=1).params, start - 0.02 * move, atol=1e-7)
