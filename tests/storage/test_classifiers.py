import numpy as np
import pandas as pd
import pytest

import cqnn

X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (12, 2)), columns=["größe", "=b"])
SMALL = {"n_layers": 1, "n_qubits": 1, "restarts": 1, "max_iter": 5, "random_state": 0}


@pytest.mark.parametrize(
    ("settings", "labels"),
    [
        ({"random_state": 0, "class_weight": {np.str_("ß"): 2}}, np.array(["a", "ß", "1"])),
        (SMALL | {"class_weight": "balanced"}, np.array(["no", "yes"], object)),
        (SMALL | {"class_weight": {True: 3}}, np.array([True, False])),
        (SMALL, np.array([2**63 + 1, 0], np.uint64)),
        (SMALL, np.array([-1, 1], np.float32)),
    ],
)
def test_a_classifier_comes_back_as_it_was(tmp_path, settings, labels):
    classifier = cqnn.QNNClassifier(**settings).fit(X, np.resize(labels, len(X)))
    cqnn.save(classifier, tmp_path / "model.json")
    loaded = cqnn.load(tmp_path / "model.json")
    assert vars(loaded).keys() == vars(classifier).keys() - {"outliers_"}
    assert loaded.get_params() == classifier.get_params()
    np.testing.assert_array_equal(loaded.classes_, classifier.classes_, strict=True)
    np.testing.assert_array_equal(loaded.predict_proba(X), classifier.predict_proba(X))


def test_labels_that_a_file_cannot_hold_are_refused(tmp_path):
    days = np.resize(np.array(["2024-01-01", "2024-01-02"], "M8[ns]"), len(X))
    with pytest.raises(TypeError, match="each class must be a number, a name"):
        cqnn.save(cqnn.QNNClassifier(**SMALL).fit(X, days), tmp_path / "model.json")
