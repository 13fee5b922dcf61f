import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes, make_friedman1, make_friedman3
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score

import cqnn

pytestmark = pytest.mark.filterwarnings("ignore:Set aside")


def fitted(X, y, **settings):
    return cqnn.QNNRegressor(random_state=0, **settings).fit(X, y)


def smooth(X):
    return np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 2 + X[:, 2]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_diabetes_is_level_with_ridge():
    X, y = load_diabetes(return_X_y=True)
    ours, ridge = (
        cross_val_score(model, X, y).mean() for model in (cqnn.QNNRegressor(random_state=0), RidgeCV())
    )
    assert ours > ridge - 0.015


@pytest.mark.parametrize(("make", "rows", "noise"), [(make_friedman1, 800, 1), (make_friedman3, 480, 0.05)])
def test_friedmans_problems_with_calibrated_intervals(make, rows, noise):
    X, y = make(rows + 3000, noise=noise, random_state=0)
    model = fitted(X[:rows], y[:rows])
    mean, std = model.predict(X[rows:], return_std=True)
    assert r2_score(y[rows:], mean) > 0.93
    assert 0.9 < np.mean(np.abs(mean - y[rows:]) < 1.96 * std) < 0.98
    assert noise * 0.9 < model.noise_std_ == pytest.approx(np.std(mean - y[rows:]), rel=0.25)


@pytest.mark.parametrize("settings", [{}, {"n_layers": 3, "n_qubits": 2}])
def test_close_tones(rng, settings):
    x = rng.permutation(np.linspace(-np.pi, np.pi, 100))[:, None]
    y = np.cos(x * [11, 11.2, 13] + rng.normal(size=3)) @ rng.uniform(0.2, 1, 3)
    assert fitted(x[:80], y[:80], **settings).score(x[80:], y[80:]) > 0.999


def test_the_spectrum_has_the_datas_frequencies_from_uneven_samples(rng):
    t = 1e9 + rng.exponential(60, (300, 1)).cumsum(axis=0)
    y = 3 * np.sin(0.08 * t[:, 0]) + np.cos(0.011 * t[:, 0]) + 0.3 * rng.normal(size=300)
    spectrum = cqnn.fourier.spectrum(fitted(t, y))
    strong = spectrum.frequencies[np.abs(spectrum.coefficients) > 0.3, 0]
    assert_allclose(np.sort(strong[strong > 0]), [0.011, 0.08], rtol=1e-2)


@pytest.mark.parametrize(
    "target",
    [
        lambda X: np.sin(15 * X[:, 1] - 22 * X[:, 4]) + X[:, 0],
        lambda X: X[:, 0] * np.sin(25 * X[:, 2]),
        lambda X: np.cos(9 * X[:, 0] + 7 * X[:, 1] - 8 * X[:, 3]),
    ],
    ids=["pair", "modulated", "triple"],
)
def test_waves_in_several_inputs(rng, target):
    X = rng.uniform(-1, 1, (600, 5))
    assert (
        fitted(X[:300], target(X[:300]) + 0.1 * rng.normal(size=300)).score(X[300:], target(X[300:])) > 0.99
    )


def test_a_trend_with_seasons_is_forecast(rng):
    t = np.arange(240.0)[:, None]
    truth = 50 + 0.03 * t[:, 0] + np.sin(2 * np.pi * t / [12, 6]) @ [1, 0.5]
    model = fitted(t[:192], truth[:192] + 0.2 * rng.normal(size=192))
    assert model.score(t[192:], truth[192:]) > 0.95
    _, (near, far) = model.predict([[100], [2000]], return_std=True)
    assert far > 1.5 * near


def test_clean_data_is_fitted_closely(rng):
    X = rng.uniform(-1.5, 1.5, (500, 3))
    assert fitted(X[:300], smooth(X[:300])).score(X[300:], smooth(X[300:])) > 1 - 1e-7


@pytest.mark.parametrize("settings", [{}, {"n_layers": 4, "n_qubits": 3}])
@pytest.mark.parametrize("n_inputs", [1, 6])
def test_noise_is_left_alone(rng, settings, n_inputs):
    X = rng.normal(size=(400, n_inputs))
    assert fitted(X[:200], rng.normal(size=200), **settings).predict(X[200:]).std() < 0.2


@pytest.mark.parametrize("errors", [[1e6], [-20, 20] * 8, [8] * 15], ids=["huge", "two-sided", "one-sided"])
def test_outliers_in_the_targets(rng, errors):
    X = rng.uniform(-1.5, 1.5, (500, 3))
    y = smooth(X[:300]) + 0.1 * rng.normal(size=300) + np.pad(errors, (0, 300 - len(errors)))
    robust, plain = (fitted(X[:300], y, robust=on).score(X[300:], smooth(X[300:])) for on in (True, False))
    assert robust > 0.995 > plain


def test_the_rows_left_out_are_listed(rng):
    X = rng.uniform(-1.5, 1.5, (200, 3))
    y = np.column_stack([smooth(X), X[:, 0]]) + 0.1 * rng.normal(size=(200, 2))
    X[5, 1], y[17, 0], y[60, 1], y[99] = 1e4, 30, -30, 500
    X[120], y[120] = X[17], y[17]
    with pytest.warns(UserWarning, match="Set aside 4 of 200 rows"):
        model = cqnn.QNNRegressor(random_state=0).fit(X, y, sample_weight=np.arange(200) != 99)
    assert model.outliers_.tolist() == [5, 17, 60, 120]
    assert fitted(X, y[:, 0], robust=False).outliers_.size == 0


def test_an_outlier_among_many_rows(rng):
    x = rng.uniform(-1, 1, (50_000, 1))
    y = np.sin(3 * x[:, 0]) + 0.1 * rng.normal(size=len(x))
    y[0] = 1e6
    assert fitted(x, y).score(x, np.sin(3 * x[:, 0])) > 0.999


def test_a_sharp_peak_is_no_outlier(rng):
    x = rng.uniform(-1, 1, (300, 1))
    y = 5 * np.exp(-((x[:, 0] / 0.05) ** 2)) + x[:, 0] + 0.05 * rng.normal(size=300)
    assert_allclose(fitted(x, y).predict([[0]]), 5, rtol=0.05)


@pytest.mark.parametrize(
    "jump", [lambda t: t >= 110, lambda t: t % 12 == 11], ids=["a shift", "each December"]
)
def test_a_jump_is_no_outlier(rng, jump):
    t = np.arange(120.0)
    y = 10 + np.sin(t / 3) + 20 * jump(t) + rng.normal(0, 0.2, 120)
    model = fitted(t[:, None], y)
    assert model.outliers_.size == 0
    assert_allclose(model.predict([[119]]), y[119], atol=2)


def test_a_long_tail_is_no_outlier(rng):
    X = rng.lognormal(0, 1.5, (300, 2))
    assert fitted(X, X[:, 0] * rng.lognormal(size=300)).outliers_.size == 0


def test_runaway_growth_is_no_outlier(rng):
    t = np.arange(70.0)
    assert fitted(t[:, None], np.exp((t / 20) ** 2.2) * rng.lognormal(0, 0.1, 70)).outliers_.size == 0


def test_a_line_is_low_enough_for_shots():
    x = np.linspace(0, 10, 50)[:, None]
    model = fitted(x, 2 * x[:, 0]).model_
    assert_allclose(model.predict([[5], [12]]), [10, 24], atol=0.01)
    # No qubit's outcomes can vary more than its weight allows.
    height = abs(model.output_scale) * np.linalg.norm(model.params[model.net.groups["readout"]])
    assert height / np.sqrt(4096) < 0.6


def test_the_inputs_that_matter_are_named(rng):
    X = rng.uniform(-1, 1, (200, 3))
    y = 2 * X[:, 0] + np.sqrt(2 / 3) * np.sin(2 * np.pi * X[:, 2]) + 0.05 * rng.normal(size=200)
    assert_allclose(
        fitted(X, y).feature_importances_, [0.8, 0, 0.2], atol=0.06
    )  # their shares of the variance


def test_odd_scales_constant_columns_and_stray_inputs(rng):
    X = rng.uniform(-1.5, 1.5, (500, 3))
    y = 1e9 + smooth(X) + 0.05 * rng.normal(size=500)
    raw = np.column_stack([X * [1e-9, 1e200, 1] + [0, 0, 1e9], np.full(500, 7.0)])
    raw[0, 0] = 1.0
    assert fitted(raw[:300], y[:300]).score(raw[300:], y[300:]) > 0.99


def test_a_line_through_skewed_inputs_holds_in_their_tails(rng):
    X = rng.lognormal(0, 1.5, (2000, 3))
    y = X @ [1, 0.5, 0] + 0.1 * rng.normal(size=2000)
    assert fitted(X[:200], y[:200]).score(X[200:], y[200:]) > 0.99


def test_a_curve_does_not_swing_back_beyond_a_long_tail(rng):
    X = rng.lognormal(size=(300, 2))
    model = fitted(X, np.log(X).sum(axis=1) + 0.1 * rng.normal(size=300))
    beyond = X[X.argmax(axis=0)] * np.linspace(1, 2, 10)[:, None, None]
    assert model.predict(np.vstack(beyond)).min() > 1  # the bulk is near 0, and the truth above 2


def test_a_tone_goes_on_through_a_long_tail(rng):
    x = rng.standard_t(5, (400, 1))
    far = np.linspace(-15, 15, 50)[:, None]
    assert fitted(x, np.sin(5 * x[:, 0]) + 0.1 * rng.normal(size=400)).score(far, np.sin(5 * far)) > 0.98


def test_more_inputs_than_rows(rng):
    X = rng.normal(size=(260, 200))
    y = X[:, :3] @ [1, -1, 2] + 0.1 * rng.normal(size=260)
    assert fitted(X[:60], y[:60]).score(X[60:], y[60:]) > 0.95


@pytest.mark.parametrize("rows", [1, 2, 30])
def test_constant_targets(rng, rows):
    assert_allclose(fitted(rng.normal(size=(rows, 2)), np.full(rows, 0.1)).predict([[3, -4]]), 0.1)


def test_many_rows_are_all_used_without_the_whole_jacobian(rng):
    X = rng.uniform(-1, 1, (200_000, 1))
    y = np.sin(3 * X[:, 0]) + rng.normal(size=len(X))
    tracemalloc.start()
    model = fitted(X, y, n_layers=10, n_qubits=3, restarts=2, max_iter=15)
    model.predict(X, return_std=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * model.model_.net.n_params * 8 / 2
    assert np.std(model.predict(X) - np.sin(3 * X[:, 0])) < 0.015  # 4,000 rows would leave about 0.04


@pytest.mark.parametrize("settings", [{}, {"n_layers": 3, "n_qubits": 2}])
def test_a_column_that_was_constant_is_ignored_when_it_changes(rng, settings):
    X = np.column_stack([rng.uniform(-1.5, 1.5, (100, 3)), np.zeros(100), np.full(100, 1e-9)])
    model = fitted(X, smooth(X) + 0.05 * rng.normal(size=100), **settings)
    assert_allclose(*(model.predict(X + shift, return_std=True) for shift in (0, [0, 0, 0, 1e4, 5])))


def test_a_far_cluster_is_fitted(rng):
    x = rng.uniform(-1, 1, (600, 1)) + 100 * (np.arange(600) % 15 == 0)[:, None]
    truth = np.sin(3 * x[:, 0]) + (x[:, 0] > 50)
    model = fitted(x[:300], truth[:300] + 0.05 * rng.normal(size=300))
    assert model.outliers_.size == 0
    assert model.score(x[300:], truth[300:]) > 0.99


def test_a_code_for_missing_inputs_is_no_cluster(rng):
    X = rng.uniform(-1.5, 1.5, (500, 3))
    y = smooth(X) + 0.05 * rng.normal(size=500)
    X[:15, 0] = -999_999
    assert fitted(X[:300], y[:300]).score(X[300:], y[300:]) > 0.99


def test_a_fast_wave_across_three_inputs(rng):
    X = rng.uniform(-np.pi, np.pi, (800, 3))
    y = np.sin(X @ [9, 12, -7])
    assert fitted(X[:500], y[:500] + 0.05 * rng.normal(size=500)).score(X[500:], y[500:]) > 0.99
