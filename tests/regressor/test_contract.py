import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import cqnn
from tests.oracles import CirqEngine


@parametrize_with_checks([cqnn.QNNRegressor(), cqnn.QNNClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_no_check_is_excused():
    tags = get_tags(cqnn.QNNRegressor())
    assert not tags.regressor_tags.poor_score
    assert not tags.non_deterministic
    tags = get_tags(cqnn.QNNClassifier())
    assert tags.classifier_tags.multi_class
    assert not tags.classifier_tags.poor_score
    assert not tags.non_deterministic


def test_a_grid_search_runs_in_other_processes():
    X = np.random.default_rng(0).uniform(-1, 1, (60, 1))
    grid = {"n_layers": [1, 3]}
    search = GridSearchCV(cqnn.QNNRegressor(n_qubits=1, random_state=0), grid, cv=2, n_jobs=2)
    assert search.fit(X, np.sin(5 * X[:, 0]) * np.cos(13 * X[:, 0])).best_params_ == {"n_layers": 3}


def test_a_data_frames_columns_are_checked():
    frame = pd.DataFrame({"a": np.arange(20), "b": np.arange(20) % 3})
    model = cqnn.QNNRegressor().fit(frame, frame.a + frame.b)
    assert model.predict(frame[:0]).shape == (0,)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame[["b", "a"]])


@pytest.mark.parametrize(
    ("settings", "arguments", "error", "message"),
    [
        ({"n_layers": 0}, {}, ValueError, "n_layers must be at least 1; got 0"),
        ({"n_qubits": 1.5}, {}, TypeError, "n_qubits must be an integer; got 1.5"),
        ({"n_qubits": 60, "n_layers": 30}, {}, (ValueError, MemoryError), "60"),
        ({"max_iter": 0}, {}, ValueError, "max_iter must be at least 1"),
        ({"entangle": "some"}, {}, ValueError, "entangle must be one of"),
        ({"readout": ["z_sum"]}, {}, TypeError, "readout must be one name"),
        ({"robust": "yes"}, {}, TypeError, "robust must be True or False"),
        ({"random_state": "a"}, {}, TypeError, "random_state must be"),
        ({"engine": "gpu"}, {}, ValueError, "engine must be one of"),
        ({"engine": CirqEngine()}, {}, ValueError, "engine must be 'native' or 'cuda' to train"),
        ({"network": "A1"}, {}, TypeError, "network must be a cqnn.QNN or None; got str"),
        ({"network": cqnn.QNN(1, 1, 2), "n_layers": 2}, {}, ValueError, "n_layers must be None when network"),
        ({"network": cqnn.QNN(1, 1, 3)}, {}, ValueError, "X must have the network's 3 inputs; got 2"),
        ({"network": cqnn.QNN(1, 1, 2, readout=["z_sum"] * 2)}, {}, ValueError, "network's 2 readouts"),
        ({}, {"sample_weight": [-1, 1, 1, 1]}, ValueError, "sample_weight must not be negative; got -1"),
        ({}, {"sample_weight": [1, 1]}, ValueError, r"sample_weight must have shape \(4,\)"),
        ({}, {"y": list("abcd")}, TypeError, "y must hold real numbers"),
    ],
)
def test_bad_arguments(settings, arguments, error, message):
    model = cqnn.QNNRegressor(**settings)
    with pytest.raises(error, match=message):
        model.fit(**{"X": np.eye(4, 2), "y": np.arange(4)} | arguments)
    with pytest.raises(NotFittedError):
        model.predict(np.eye(2))
