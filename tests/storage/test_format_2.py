"""Files in format 2. Every later release must open them, so never write them again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cqnn
from cqnn import storage
from tests.noise_cases import written

FIXTURES = Path(__file__).parents[1] / "data" / "models" / "format-2"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())


@pytest.mark.parametrize("name", ["circuit", "noisy", "formulas", "twin"])
def test_models_and_their_circuits_give_what_cirq_gave(name):
    model, expected = cqnn.load(FIXTURES / f"{name}.json"), EXPECTED[name]
    for net in (model.net, model.net.with_noise(None)):
        np.testing.assert_allclose(
            net.predict(model.params, expected["X"]), expected["predictions"], atol=1e-12
        )


def test_a_twins_readings():
    expected = EXPECTED["twin"]
    found = cqnn.load(FIXTURES / "twin.json").probabilities(expected["X"])
    np.testing.assert_allclose(found, expected["probabilities"], atol=1e-12)


def test_the_users_own_circuit():
    assert cqnn.load(FIXTURES / "circuit.json").net.circuit() == written().circuit


def test_a_column_of_durations():
    regressor, expected = cqnn.load(FIXTURES / "durations.json"), EXPECTED["durations"]
    X = pd.DataFrame({"wait": [pd.Timedelta(hours=hours) for hours in expected["hours"]]})
    np.testing.assert_allclose(regressor.predict(X), expected["predictions"], rtol=1e-10)


def test_a_regressors_spreads():
    expected = EXPECTED["spreads"]
    results = cqnn.load(FIXTURES / "spreads.json").predict(expected["X"], return_std=True)
    np.testing.assert_allclose(results, [expected["predictions"], expected["std"]], rtol=1e-5)


def test_a_classifier():
    classifier, expected = cqnn.load(FIXTURES / "classifier.json"), EXPECTED["classifier"]
    X = pd.DataFrame(expected["X"], columns=["height", "girth"])
    np.testing.assert_allclose(classifier.predict_proba(X), expected["probabilities"], rtol=1e-9)
    assert classifier.classes_.tolist() == ["ash", "elm", "oak"]
    assert classifier.class_weight == {"oak": 2}


@pytest.mark.parametrize("name", EXPECTED)
def test_fingerprints_stay_as_study_folders_recorded_them(name):
    assert json.loads((FIXTURES / f"{name}.json").read_text())["version"] == 2
    assert storage.fingerprint(cqnn.load(FIXTURES / f"{name}.json")) == EXPECTED[name]["fingerprint"]
