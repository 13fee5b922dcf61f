import cirq
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, huber, log_softmax, softmax
from sklearn.metrics import log_loss

import cqnn
from cqnn.training import Huber

NET = cqnn.QNN(2, 2, 1)
X = np.linspace(-2, 2, 80)
LABELS = (np.abs(X) < 1).astype(int)


@pytest.mark.parametrize("optimizer", ["lm", "lbfgs"])
@pytest.mark.parametrize(
    ("loss", "reference"),
    [
        ("huber", lambda F, y: huber(1.0, F - y).mean()),
        (Huber(0.1), lambda F, y: huber(0.1, F - y).mean()),
        ("logistic", lambda F, y: log_loss(y, expit(F))),
    ],
)
def test_training_ends_at_a_stationary_point_of_the_reference_loss(optimizer, loss, reference):
    y = LABELS ^ (np.arange(80) % 9 == 0)
    result = cqnn.fit(NET, X, y, optimizer, loss=loss, restarts=2, max_iter=1000)
    assert_allclose(result.loss, reference(NET.predict(result.params, X), y), rtol=1e-10)
    above, below = (NET.predict(result.params + h * np.eye(NET.n_params), X) for h in (1e-6, -1e-6))
    slopes = [(reference(a, y) - reference(b, y)) / 2e-6 for a, b in zip(above, below, strict=True)]
    assert np.abs(slopes).max() < 1e-4


def test_huber_ignores_outliers():
    clean = np.sin(X)
    y = clean + 20 * (np.arange(80) % 10 == 0)
    robust, plain = (
        NET.predict(cqnn.fit(NET, X, y, loss=loss).params, X) for loss in (Huber(0.01), "squared")
    )
    assert np.abs(robust - clean).max() < 0.05 < np.abs(plain - clean).mean()


def test_logistic_takes_either_kind_of_label():
    result = cqnn.fit(NET, X, LABELS, loss="logistic")
    assert np.mean((NET.predict(result.params, X) > 0) == LABELS) > 0.95
    assert_array_equal(cqnn.fit(NET, X, 2 * LABELS - 1, loss="logistic").params, result.params)


@pytest.mark.parametrize("readout", ["z_sum", ["z_sum", "x_sum"]])
@pytest.mark.parametrize(
    "loss",
    [lambda F, y: ((F - y) ** 2, 2 * (F - y)), lambda F, y: (np.mean((F - y) ** 2), 2 * (F - y) / y.size)],
    ids=["per output", "whole"],
)
def test_a_function_trains_like_the_loss_that_it_spells_out(readout, loss):
    net = cqnn.QNN(2, 2, 1, readout=readout)
    y = net.predict(net.random_params(1), X)
    own, built_in = cqnn.fit(net, X, y, loss=loss, max_iter=8), cqnn.fit(net, X, y, "lbfgs", max_iter=8)
    assert own.optimizer == "lbfgs"
    assert_allclose(own.losses, built_in.losses, rtol=1e-7)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"loss": "logistic"}, ValueError, "y must hold labels"),
        ({"loss": lambda F, y: F - y}, TypeError, r"loss must return \(value, derivative in F\)"),
        ({"loss": lambda F, y: (0.0, 1.0)}, ValueError, r"a derivative of shape \(80,\)"),
        ({"loss": lambda F, y: (np.nan, F)}, ValueError, "loss must be finite at some start"),
        ({"loss": lambda F, y: (F, F), "optimizer": "lm"}, ValueError, "a loss of your own; got 'lm'"),
    ],
)
def test_bad_losses(arguments, error, message):
    with pytest.raises(error, match=message):
        cqnn.fit(NET, X, X, **arguments)


def test_hubers_threshold_is_positive():
    with pytest.raises(ValueError, match="delta must be positive; got 0"):
        Huber(0)


def test_a_function_that_works_in_place_cannot_change_the_targets():
    def in_place(F, y):
        y -= F
        return y**2, -2 * y

    y = np.sin(X)
    result = cqnn.fit(NET, X, y, loss=in_place, restarts=1, max_iter=20)
    assert_array_equal(y, np.sin(X))
    assert_allclose(result.loss, np.mean((NET.predict(result.params, X) - y) ** 2))


def test_a_class_is_not_taken_for_a_function():
    with pytest.raises(TypeError, match=r"loss must be .* got the class Huber"):
        cqnn.fit(NET, X, LABELS, loss=Huber)


CLASSIFIER = cqnn.QNN(2, 3, 1, readout=[cirq.Z(qubit) for qubit in cirq.LineQubit.range(3)])
CLASSES = np.digitize(X, [-0.7, 0.7])


def cross_entropy(F, labels):
    return -log_softmax(F, axis=1)[np.arange(len(F)), labels], softmax(F, axis=1) - np.eye(3)[labels]


@pytest.mark.parametrize("optimizer", ["lm", "lbfgs", "adam"])
def test_softmax_classifies_by_integer_labels(optimizer):
    weights = 1 + CLASSES
    result = cqnn.fit(CLASSIFIER, X, CLASSES, optimizer, loss="softmax", sample_weight=weights, restarts=3)
    logits = CLASSIFIER.predict(result.params, X)
    assert_allclose(result.loss, log_loss(CLASSES, softmax(logits, axis=1), sample_weight=weights))
    assert np.mean(logits.argmax(axis=1) == CLASSES) > 0.9


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, 20)], ids=["tall", "wide"])
def test_a_softmax_step_solves_the_damped_equations_with_the_whole_curvature(rows):
    start, x, y = CLASSIFIER.random_params(0), X[rows], np.eye(3)[CLASSES[rows]]
    first_taken = {"max_iter": 9, "callback": lambda progress: (progress.params != start).any()}
    step = cqnn.fit(CLASSIFIER, x, y, loss="softmax", init=start, **first_taken).params - start
    p, J = softmax(CLASSIFIER.predict(start, x), axis=1), CLASSIFIER.jacobian(start, x)
    curvature = p[:, :, None] * (np.eye(3) - p[:, None])
    remainder = -np.einsum("kmp,km->p", J, p - y + np.einsum("kmn,kn->km", curvature, J @ step))
    damping = remainder @ step / (step @ step)
    assert damping > 0
    assert_allclose(remainder, damping * step, atol=1e-12)


@pytest.mark.parametrize(
    "options", [{"optimizer": "lbfgs"}, {"batch_size": 32, "validation": (X[:9], CLASSES[:9])}]
)
def test_a_function_may_couple_the_outputs_and_take_labels(options):
    own, built_in = (
        cqnn.fit(CLASSIFIER, X, CLASSES, loss=loss, sample_weight=X**2, restarts=2, max_iter=8, **options)
        for loss in (cross_entropy, "softmax")
    )
    assert_allclose(own.history, built_in.history, rtol=1e-7)


@pytest.mark.parametrize(
    ("net", "y", "message"),
    [
        (NET, LABELS, "needs a list of readouts"),
        (CLASSIFIER, CLASSES + 1, "labels from 0 to 2, .* got 3"),
        (CLASSIFIER, CLASSES / 2, "got 0.5"),
        (CLASSIFIER, np.ones((80, 3)), "rows of probabilities"),
        (CLASSIFIER, np.ones((80, 1)), r"shape \(80,\) or \(80, 3\)"),
    ],
)
def test_bad_labels(net, y, message):
    with pytest.raises(ValueError, match=message):
        cqnn.fit(net, X, y, loss="softmax")


@pytest.mark.parametrize("function", [sympy.Id, sympy.sin, sympy.gamma])
def test_no_loss_needs_a_slope_in_the_inputs(function):
    w, b, x = sympy.symbols("w b x")
    circuit = cirq.Circuit(cirq.rx(w * sympy.sqrt(x) + function(b))(cirq.q(0)))
    net, X = cqnn.QNN.from_cirq(circuit, inputs=[x], params=[w, b]), np.linspace(0, 1, 9)
    halved, plain = (
        cqnn.fit(net, X, X, "gd", init=[[0.5, 1.0], [1.0, 2.0]], max_iter=3, loss=loss, learning_rate=rate)
        for loss, rate in ((Huber(9), 0.2), ("squared", 0.1))
    )
    assert halved.n_iter == 3
    assert_allclose(2 * halved.losses, plain.losses)
