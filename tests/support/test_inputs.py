"""Every call that takes users' data reads dates, missing values and column names alike."""

import datetime

import cirq
import numpy as np
import pandas as pd
import pyarrow
import pytest
import sympy
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import cqnn
from cqnn.cli import main

DATES = pd.date_range("2024-01-01 06:00", periods=60, freq="12h", unit="us")
DAYS = 19723.25 + np.arange(60) / 2
TABLE = pd.DataFrame({"a": DATES, "b": np.arange(60) % 5})
Y = np.sin(DAYS / 2) + TABLE.b.to_numpy() / 4
NUMBERS = np.column_stack([DAYS, TABLE.b])


def fitted(X, y=Y, **settings):
    return cqnn.QNNRegressor(1, 2, entangle="none", random_state=0, **settings).fit(X, y)


@pytest.fixture(scope="module")
def from_numbers():
    return fitted(NUMBERS).predict(NUMBERS)


def drawn(model, X):
    return cqnn.plots.fit(model, X, Y, ax=Figure().add_subplot()).lines[0].get_ydata()


def through_jax(model, X):
    jax = pytest.importorskip("jax")
    with jax.enable_x64(True):
        return np.asarray(cqnn.jax.function(model)(getattr(model, "model_", model).params, X))


CALLS = {
    "predict": lambda model, X: model.predict(X),
    "estimate": lambda model, X: model.estimate(X).values,
    "spectrum": lambda model, X: cqnn.fourier.spectrum(model)(X),
    "peaks": lambda model, X: cqnn.fourier.peaks(model, X, n_samples=256).frequencies,
    "qasm_inputs": lambda model, X: [*cqnn.qasm_inputs(model, X=X).values()],
    "plot": drawn,
    "jax": through_jax,
}


@pytest.fixture(scope="module")
def regressor():
    return fitted(TABLE)


@pytest.fixture(scope="module", params=["regressor", "model", "loaded regressor", "loaded model"])
def source(request, regressor, tmp_path_factory):
    source = regressor if "regressor" in request.param else regressor.model_
    if "loaded" not in request.param:
        return source
    cqnn.save(source, path := tmp_path_factory.mktemp("models") / "model.json")
    return cqnn.load(path)


@pytest.mark.parametrize(
    "dates",
    [
        *(DATES.as_unit(unit) for unit in ("s", "ms", "ns")),
        DATES.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        pd.Series(DATES.to_pydatetime(), dtype=object),
        pd.Series(list(DATES.to_numpy().astype("M8[h]")), dtype=object),
        pd.Series(DATES, dtype="timestamp[ms][pyarrow]"),
        pd.Categorical(DATES),
        DATES.to_period("h"),
        DAYS,
    ],
    ids=lambda dates: str(dates.dtype),
)
def test_a_date_is_its_days_since_1970_however_it_is_stored(regressor, from_numbers, dates):
    assert_array_equal(regressor.predict(TABLE.assign(a=dates)), from_numbers)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_every_call_reads_data_alike(source, regressor, call):
    expected = call(regressor.model_, NUMBERS)
    assert_array_equal(call(source, TABLE.assign(a=DATES.as_unit("ns"))), expected)
    assert_array_equal(call(source, pyarrow.table(TABLE)), expected)
    for misnamed in (TABLE[["b", "a"]], TABLE.set_axis(["a", "c"], axis=1)):
        with pytest.raises(ValueError, match=r"in that order|feature names should match"):
            call(source, misnamed)
    gap = np.arange(60) == 3
    masked = np.ma.masked_array(NUMBERS, np.column_stack([gap, gap]))
    for X in (TABLE.assign(a=DATES.where(~gap)), TABLE.assign(b=TABLE.b.astype("Int64").mask(gap))):
        with pytest.raises(ValueError, match=r"no missing values.*row 3"):
            call(source, X)
    for X in (masked, list(masked)):
        with pytest.raises(ValueError, match="no missing values"):
            call(source, X)
    for b, kinds in ((DATES, "numbers.*dates"), (DATES - DATES[0], "numbers.*durations")):
        with pytest.raises(TypeError, match=kinds):
            call(source, TABLE.assign(b=b))


def test_one_row_may_hold_a_date(source):
    expected = cqnn.to_qasm(source, x=NUMBERS[1])
    for row in (TABLE.iloc[1], [datetime.datetime(2024, 1, 1, 18), 1]):
        assert cqnn.to_qasm(source, x=row) == expected
    with pytest.raises(ValueError, match="in that order"):
        cqnn.to_measured_qasm(source, x=TABLE[["b", "a"]].iloc[1])


@pytest.mark.parametrize(
    ("times", "days"), [(DATES.to_numpy(), DAYS), ((DATES - DATES[0]).to_numpy(), DAYS - DAYS[0])]
)
def test_arrays_of_dates_and_durations(times, days, tmp_path):
    cqnn.save(fitted(times[:, None]), tmp_path / "model.json")
    loaded, expected = cqnn.load(tmp_path / "model.json"), fitted(days[:, None]).predict(days[:, None])
    for unit in ("h", "s", "ns"):
        assert_array_equal(loaded.predict(times.astype(f"{times.dtype.kind}8[{unit}]")[:, None]), expected)
    assert_array_equal(loaded.model_.predict(pd.Series(times, name="any")), expected)
    with pytest.raises(TypeError, match="must hold d"):
        loaded.predict(np.zeros((1, 1), times.dtype.kind.swapcase() + "8[s]"))


def test_a_model_from_the_command_line_takes_dates(tmp_path, regressor):
    data, path = str(tmp_path / "data.csv"), str(tmp_path / "model.json")
    TABLE.assign(y=Y).to_csv(data, index=False)
    assert main(["fit", data, "--target", "y", "--out", path, "--holdout", "0"]) == 0
    cqnn.save(cqnn.load(path), path)
    assert_allclose(cqnn.load(path).predict(TABLE.assign(a=DATES.as_unit("s"))), Y, atol=0.01)
    cqnn.save(regressor, path)
    out = str(tmp_path / "out.csv")
    assert main(["predict", path, data, "--out", out]) == 0
    assert_allclose(pd.read_csv(out).prediction, regressor.predict(TABLE), atol=1e-12)


def test_training_refuses_missing_values_and_mixed_columns():
    masked = np.ma.masked_less(Y, -0.9)
    for X, y in ((masked[:, None], Y), (NUMBERS, masked), (TABLE.assign(a=DATES.where(Y > -0.9)), Y)):
        with pytest.raises(ValueError, match="no missing values"):
            fitted(X, y)
    with pytest.raises(ValueError, match="no missing values"):
        fitted(NUMBERS).score(NUMBERS, masked)
    with pytest.raises(TypeError, match="must not mix dates"):
        fitted(TABLE.assign(a=[*DATES[1:], 3.0]))
    with pytest.raises(TypeError, match=r"must hold numbers.*dates"):
        fitted(TABLE.assign(a=DAYS), warm_start=True).fit(TABLE, Y)


@pytest.mark.parametrize("dtype", ["str", "category", object])
def test_a_column_of_text_is_named_with_a_remedy(dtype):
    X = pd.DataFrame({"area": [70, 95], "town": pd.Series(["Bilbao", "Leioa"], dtype=dtype)})
    with pytest.raises(ValueError, match=r"got 'Bilbao' in column 'town'\. Encode"):
        cqnn.QNNRegressor().fit(X, [1, 2])


def test_a_network_refuses_its_own_names_in_another_order():
    a, b, t = sympy.symbols("a b t")
    circuit = cirq.Circuit(cirq.rx(t * a)(cirq.q(0)), cirq.ry(2 * b)(cirq.q(0)))
    net, X = cqnn.QNN.from_cirq(circuit, inputs=[a, b], params=[t]), TABLE.assign(a=Y)
    for table in (X, X.set_axis(["b", "c"], axis=1)):
        assert_allclose(net.predict([1], table), np.cos(X.a) * np.cos(2 * X.b), atol=1e-14)
    for call in (
        lambda X: net.jacobian([1], X),
        lambda X: net.circuit([1], X.iloc[0]),
        lambda X: cqnn.fit(net, X, Y),
        lambda X: cqnn.QNNRegressor(network=net).fit(X, Y),
        lambda X: cqnn.fourier.spectrum(net, [1])(X),
        lambda X: cqnn.fourier.coefficients(net, [1], X),
        lambda X: cqnn.fourier.unitary_expansion(net, [1])(X.iloc[0]),
    ):
        with pytest.raises(ValueError, match="in that order"):
            call(X[["b", "a"]])


UNIX_TIMES = 1.7e9 + np.arange(60.0)[:, None]


def test_jax_in_single_precision_is_right_or_refuses():
    jax, regressor = pytest.importorskip("jax"), fitted(UNIX_TIMES, np.sin(DAYS))
    f, params = cqnn.jax.function(regressor), regressor.model_.params
    for X in (UNIX_TIMES, UNIX_TIMES.astype(int), UNIX_TIMES.tolist()):
        assert_allclose(f(params, X), regressor.predict(UNIX_TIMES), atol=1e-4)
        with pytest.raises(TypeError, match="double precision"):
            jax.jit(f)(params, np.asarray(X))


def test_torch_in_single_precision_is_right_or_refuses():
    torch, regressor = pytest.importorskip("torch"), fitted(UNIX_TIMES, np.sin(DAYS))
    layer, X = cqnn.torch.QNNLayer(regressor), torch.tensor(UNIX_TIMES)
    for exact in (X, X.long()):
        assert_array_equal(layer(exact).detach(), regressor.predict(UNIX_TIMES))
    with pytest.raises(TypeError, match="double precision"):
        layer(X.float())
