import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import cqnn
from cqnn.regressor import OutlierWarning, classification
from cqnn.regressor.likelihood import Categorical
from tests.oracles import CirqEngine

BLOBS, KINDS = make_blobs(60, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)


def fitted(X, y, sample_weight=None, **settings):
    return cqnn.QNNClassifier(random_state=0, **settings).fit(X, y, sample_weight)


def drawn(chances, rng):
    return (chances.cumsum(axis=1) < rng.uniform(size=(len(chances), 1))).sum(axis=1)


@pytest.fixture(scope="module")
def blobs():
    return fitted(pd.DataFrame(BLOBS, columns=["a", "b"]), np.array(["ash", "elm", "oak"])[KINDS])


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_the_likelihoods_model_has_the_slope_and_curvature_of_the_cross_entropy(n_outputs):
    rng = np.random.default_rng(0)
    jacobian, vector, weight = rng.normal(size=(9, n_outputs, 4)), rng.normal(size=4) / 4, rng.uniform(size=9)
    labels = rng.integers(max(n_outputs, 2), size=9)
    y = labels[:, None] * 1.0 if n_outputs == 1 else np.eye(3)[labels]

    def expected(step):
        logits = 4 * jacobian @ (vector + step)
        chances = softmax(np.hstack([0 * logits, logits]) if n_outputs == 1 else logits, axis=1)
        return -weight @ np.log(chances[np.arange(9), labels]) * Categorical.known_noise

    arrays = (jacobian @ vector)[None], jacobian[None].copy(), y, weight[:, None]
    (loss,), (rows,), (residuals,) = Categorical().linearised(*arrays)
    step = 1e-4 * rng.normal(size=4)
    np.testing.assert_allclose(loss, expected(0))
    np.testing.assert_allclose(2 * residuals @ rows @ step, expected(step) - expected(-step), rtol=1e-5)
    np.testing.assert_allclose(
        np.sum((rows @ step) ** 2), expected(step) + expected(-step) - 2 * loss, rtol=1e-5
    )


@pytest.mark.parametrize(
    "logits",
    [lambda a, b: [0 * a, 2 * np.sin(2 * a) + b], lambda a, b: [2 + 0 * a, 1.5 * a, 2 * np.cos(2 * b) - 1]],
    ids=["two", "three"],
)
def test_the_probabilities_are_close_to_the_true_ones(logits):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    true = softmax(np.transpose(logits(*X.T)), axis=1)
    found = fitted(X[:600], drawn(true[:600], rng)).predict_proba(X)
    assert np.mean(np.sum(true * np.log(true / found), axis=1)) < 0.03


@pytest.mark.parametrize("seed", range(3))
def test_labels_that_are_noise_mislead_it_less_than_logistic_regression(seed):
    rng = np.random.default_rng(seed)
    y = drawn(np.tile([0.8, 0.15, 0.05], (200, 1)), rng)
    X, new = rng.normal(size=(200, 5)), rng.normal(size=(500, 5))
    ours, theirs = (
        np.abs(model.predict_proba(new) - np.bincount(y) / 200).mean()
        for model in (fitted(X, y), LogisticRegression().fit(X, y))
    )
    assert ours < theirs


def test_a_thin_gap_between_curves_in_many_inputs():
    rng = np.random.default_rng(0)
    angles, y = rng.uniform(0, np.pi, (1000, 1)) * np.arange(1, 13), rng.integers(2, size=1000)
    X = np.hstack([np.cos(angles), np.sin(angles)]) @ rng.normal(size=(24, 8)) + 0.8 * y[:, None]
    assert fitted(X[:250], y[:250]).score(X[250:], y[250:]) > 0.9


def test_a_rare_class_among_many_rows_keeps_its_odds(monkeypatch):
    for name in ("SEARCH_ROWS", "_BANK_ROWS", "_KERNEL_ROWS"):
        monkeypatch.setattr(classification, name, 300)
    monkeypatch.setattr(classification, "_ALL_FOLDS", 1000)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 2))
    true = expit(X[:, 0] + 2 * np.cos(2 * X[:, 1]) - 5)
    found = fitted(X, rng.uniform(size=8000) < true).predict_proba(X)[:, 1]
    assert 0.8 < found.mean() / true.mean() < 1.25
    assert np.corrcoef(found, true)[0, 1] > 0.9


def test_inputs_that_recur_with_several_labels_are_counted():
    cells = np.array([(a, b) for a in range(6) for b in range(6)], float)
    true = expit(1.5 * np.cos(cells[:, 0] * 1.3) * np.sin(cells[:, 1]))
    y = np.random.default_rng(0).uniform(size=(200, 36)) < true
    found = fitted(np.tile(cells, (200, 1)), y.ravel()).predict_proba(cells)[:, 1]
    assert np.abs(found - true).mean() < 0.03


def test_a_class_with_one_row_and_one_with_no_weight():
    X, y = np.vstack([BLOBS, [[9, 9], [3, 3]]]), [*KINDS, 3, 4]
    classifier = fitted(X, y, [1] * 61 + [0])
    chances = classifier.predict_proba(X)
    assert classifier.score(BLOBS, KINDS) > 0.95
    assert chances[:, 3].argmax() == 60
    assert chances[:, 4].max() < 0.01


@pytest.mark.parametrize(
    "labels", [[True, False], [7, -1], [2.0, 1.0], ["ß", "=a"], pd.Categorical(["b", "a"]), pd.array([2, 1])]
)
def test_two_rows_with_any_labels(labels):
    assert fitted([[0], [1]], labels).predict([[0], [1]]).tolist() == list(labels)


def test_class_weights_multiply_the_probabilities():
    X, y = make_moons((50, 15), noise=0.4, random_state=0)
    plain = fitted(X, y).predict_proba(X)
    for class_weight, factors in [({1: 3}, [1, 3]), ("balanced", [15, 50]), ({0: 0, 1: 1, 2: 5}, [0, 1])]:
        expected = plain * factors / (plain @ factors)[:, None]
        np.testing.assert_allclose(
            fitted(X, y, class_weight=class_weight).predict_proba(X), expected, atol=1e-12
        )


def test_the_order_of_rows_and_the_scale_of_weights_do_not_count():
    X, y = make_moons(60, noise=0.3, random_state=0)
    np.testing.assert_array_equal(
        fitted(X, y).predict_proba(X), fitted(X[::-1], y[::-1], 1024).predict_proba(X)
    )


def test_a_code_for_a_missing_value_is_set_aside_unless_it_marks_a_class():
    X, y = make_moons(80, noise=0.2, random_state=0)
    X[:2, 0] = -999
    with pytest.warns(OutlierWarning, match="2 of 80 rows"):
        assert fitted(X, y).outliers_.tolist() == [0, 1]
    y[:2] = 2
    assert fitted(X, y).predict(X[:2]).tolist() == [2, 2]


def test_the_circuit_its_spectrum_and_its_qasm_are_the_classifier(blobs):
    X = pd.DataFrame(BLOBS[:3], columns=["a", "b"])
    logits = blobs.decision_function(X)
    np.testing.assert_allclose(blobs.predict_proba(X), softmax(logits, axis=1))
    np.testing.assert_allclose(cqnn.fourier.spectrum(blobs)(BLOBS[:3]), logits, atol=1e-8)
    assert f"qreg q[{blobs.model_.net.n_qubits}]" in cqnn.to_qasm(blobs, x=BLOBS[0])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(blobs)).decision_function(X), logits)
    assert blobs.predict_proba(X[:0]).shape == (0, 3)


@pytest.mark.parametrize(
    ("settings", "n_classes", "n_qubits"),
    [
        ({"n_layers": 2, "n_qubits": 2}, 2, 2),
        ({"n_layers": 1, "n_qubits": 1}, 3, 3),
        ({"network": cqnn.QNN(2, 2, 2, readout=["z_sum", "x_sum"])}, 2, 2),
        ({"network": cqnn.QNN(2, 2, 2, readout=["z_sum", "x_sum", "y_sum"])}, 3, 2),
    ],
)
def test_a_network_that_was_asked_for(settings, n_classes, n_qubits):
    X, y = BLOBS[n_classes > KINDS], KINDS[n_classes > KINDS]
    classifier = fitted(X, y, restarts=2, **settings)
    assert classifier.model_.net.n_qubits == n_qubits
    assert classifier.predict_proba(X)[np.arange(len(y)), y].mean() > 0.9
    logits = classifier.decision_function(X[:2], CirqEngine())
    assert logits.shape == ((2,) if n_classes == 2 else (2, 3))
    np.testing.assert_allclose(logits, classifier.decision_function(X[:2]), atol=1e-9)


@pytest.mark.parametrize(
    ("settings", "y", "error", "message"),
    [
        ({}, list("aaaa"), ValueError, "at least two classes"),
        ({}, ["a", "b", None, "a"], ValueError, "such as NaN; got one in row 2"),
        ({}, ["a", "b", np.nan, "a"], ValueError, "such as NaN; got one in row 2"),
        ({}, [0.5, 1, 2, 3], ValueError, "continuous"),
        ({}, np.arange(404) // 4, ValueError, "may have 100 classes; got 101"),
        ({"class_weight": "even"}, [0, 1, 0, 1], ValueError, "class_weight must be one of 'balanced'"),
        ({"class_weight": [1, 2]}, [0, 1, 0, 1], TypeError, "class_weight must be a dict"),
        ({"class_weight": {"1": 2}}, [0, 1, 0, 1], ValueError, r"classes from \[0, 1\]; got '1'"),
        ({"class_weight": {1: -2}}, [0, 1, 0, 1], ValueError, "no negative weight"),
        (
            {"network": cqnn.QNN(1, 1, 2, readout=["z_sum"] * 3)},
            [0, 1, 0, 1],
            ValueError,
            "3 readouts; got 2",
        ),
    ],
)
def test_bad_arguments(settings, y, error, message):
    classifier = cqnn.QNNClassifier(**settings)
    with pytest.raises(error, match=message):
        classifier.fit(np.eye(len(y), 2), y)
    with pytest.raises(NotFittedError):
        classifier.predict(np.eye(2))
