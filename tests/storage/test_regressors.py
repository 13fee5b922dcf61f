import cirq
import numpy as np
import pandas as pd
import pytest

import cqnn
from cqnn.storage import fingerprint
from tests.oracles import random_case

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (40, 2))
Y = np.sin(2 * X + X[:, ::-1]) + rng.normal(0, 0.05, X.shape)
SMALL = {"n_layers": 2, "n_qubits": np.int64(2), "restarts": 1}


@pytest.mark.parametrize(
    ("settings", "rows", "y"),
    [
        (SMALL, X, Y[:, 0]),
        (SMALL, pd.DataFrame(X * 1e-9, columns=["größe", "=b"]), Y + 1e9),
        (SMALL, X, Y[:, :1]),
        (SMALL, X[:1], Y[:1, 0]),
        (SMALL | {"readout": cirq.Z(cirq.q(0)) - 2 * cirq.X(cirq.q(1))}, X, Y[:, 0]),
        (SMALL | {"random_state": np.random.RandomState(0)}, X, Y[:, 0]),
        ({"network": random_case(0).network(), "restarts": 1}, X, Y),
    ],
)
def test_a_regressor_predicts_and_trains_on_as_it_would_have(tmp_path, settings, rows, y):
    regressor = cqnn.QNNRegressor(**{"max_iter": 10, "random_state": 0} | settings).fit(rows, y)
    cqnn.save(regressor, tmp_path / "model.json")
    loaded = cqnn.load(tmp_path / "model.json")
    assert vars(loaded).keys() == vars(regressor).keys() - {"outliers_"}
    for name in regressor.get_params().keys() - {"network", "random_state"}:
        assert getattr(loaded, name) == getattr(regressor, name)
    if "network" in settings:
        assert fingerprint(loaded.network) == fingerprint(regressor.network)
    np.testing.assert_array_equal(*(r.predict(rows, return_std=True) for r in (loaded, regressor)))
    if loaded.random_state is None:  # a generator is not saved, and the folds are random
        loaded.random_state = regressor.random_state = 1
    resumed = (r.set_params(warm_start=True).fit(rows, y) for r in (loaded, regressor))
    np.testing.assert_array_equal(*(r.predict(rows) for r in resumed))


def test_an_unfitted_regressor_is_refused(tmp_path):
    with pytest.raises(ValueError, match="a fitted QNNRegressor"):
        cqnn.save(cqnn.QNNRegressor(), tmp_path / "model.json")
