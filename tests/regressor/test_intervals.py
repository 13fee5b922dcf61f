import numpy as np
import pytest

import cqnn


def inside(X, y, train):
    """Whether each row that was not trained on lies in its 95% interval, and the std."""
    model, test = cqnn.QNNRegressor(random_state=0).fit(X[train], y[train]), np.delete(range(len(y)), train)
    mean, std = model.predict(X[test], return_std=True)
    return np.abs(mean - y[test]) <= 1.96 * std, std


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_noise_that_varies(rng):
    X = rng.uniform(1, 10, (3300, 1))
    covered, std = inside(X, X[:, 0] * (1 + 0.2 * rng.normal(size=3300)), range(300))
    low, high = X[300:, 0] < 3, X[300:, 0] > 8
    assert min(covered[low].mean(), covered[high].mean()) > 0.88
    assert std[high].mean() > 3 * std[low].mean()


def test_ten_rows(rng):
    tables = rng.normal(size=(12, 110, 4))
    trials = [inside(t[:, :3], t[:, 0] + np.sin(t[:, 1]) + 0.5 * t[:, 3], range(10))[0] for t in tables]
    assert 0.88 < np.mean(trials) < 0.995


def test_forecasts_of_random_walks(rng):
    t = np.arange(100.0)[:, None]
    covered, std = np.swapaxes([inside(t, rng.normal(size=100).cumsum(), range(80)) for _ in range(10)], 0, 1)
    assert covered.mean() > 0.88
    assert np.median(std[:, -1]) < 2 * np.sqrt(20)  # twice what a walk moves in 20 steps


def test_far_beyond_the_data():
    x = np.append(np.linspace(0, 10, 50), [20, 50])[:, None]
    assert inside(x, x[:, 0] ** 2, range(50))[0].all()


def test_a_hole_in_the_data(rng):
    x = np.append(rng.uniform(0, 1, 100) + 4 * (np.arange(100) % 2), [0.5, 2.5])[:, None]
    _, (among, between) = inside(x, x[:, 0] + 0.1 * rng.normal(size=102), range(100))
    assert between > 1.2 * among


def test_a_warm_start_on_the_same_rows_does_not_narrow_the_intervals(rng):
    X = rng.lognormal(size=(100, 4))
    y = np.sqrt(X[:, 0] * X[:, 1]) + np.log(X[:, 2]) + 0.1 * rng.normal(size=100)
    model = cqnn.QNNRegressor(random_state=0, warm_start=True)
    cold, warm = (np.median(model.fit(X, y).predict(X, return_std=True)[1]) for _ in range(2))
    assert warm > 0.7 * cold


def test_a_file_holds_no_training_row(tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 4))
    cqnn.save(cqnn.QNNRegressor(random_state=0).fit(X, X.sum(axis=1)), tmp_path / "model.json")
    loaded = cqnn.load(tmp_path / "model.json")
    kept = loaded.model_.unscaled_inputs(loaded.spreads_[0].landmarks[:, :4])
    assert np.abs(kept[:, None] - X).max(axis=2).min() > 1e-6
