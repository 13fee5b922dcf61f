"""Files that the first release wrote. Every later release must open them, so never write them again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cqnn
from cqnn import storage

FIXTURES = Path(__file__).parents[1] / "data" / "models" / "format-1"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())


@pytest.mark.parametrize("name", ["circuit", "network"])
def test_models(name):
    model = cqnn.load(FIXTURES / f"{name}.json")
    np.testing.assert_allclose(model.predict(EXPECTED[name]["X"]), EXPECTED[name]["predictions"], rtol=1e-12)


@pytest.mark.parametrize("saved_again", [False, True])
def test_regressor(tmp_path, saved_again):
    regressor, columns = storage.load_with_columns(FIXTURES / "regressor.json")
    if saved_again:
        storage.save(regressor, tmp_path / "again.json")
        regressor = storage.load(tmp_path / "again.json")
    assert columns == storage.Columns(inputs=["day", "größe"], dates=["day"], targets=["price", "rent"])
    expected = EXPECTED["regressor"]
    results = regressor.predict(pd.DataFrame(expected["X"], columns=columns.inputs), return_std=True)
    np.testing.assert_allclose(results, [expected["predictions"], expected["std"]], rtol=1e-8)


@pytest.mark.parametrize("name", EXPECTED)
def test_fingerprints_stay_as_study_folders_recorded_them(name):
    assert storage.fingerprint(cqnn.load(FIXTURES / f"{name}.json")) == EXPECTED[name]["fingerprint"]
