import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import cqnn
from cqnn.cli import main

SMALL = "--layers 2 --qubits 1"


@pytest.fixture(autouse=True)
def flats(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    size, age = np.random.default_rng(0).uniform(-1, 1, (2, 60)).round(4)
    table = pd.DataFrame({"größe": size, "age": age, "price": (5 + np.cos(2 * size + age)).round(6)})
    table.to_csv("flats.csv", index=False)
    return table


@pytest.fixture
def run(capsys):
    def run(command):
        status, printed = main(command.split()), capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    return run


@pytest.fixture
def refusal(capsys):
    def refusal(command):
        status, printed = main(command.split()), capsys.readouterr()
        assert (status, printed.out, printed.err.count("\n")) == (1, "", 1)
        return printed.err

    return refusal


@pytest.fixture
def model():
    net = cqnn.QNN(2, 2, 2)
    model = cqnn.Model(net, net.random_params(seed=0), output_offset=3)
    cqnn.save(model, "net.json")
    return model


def parsed(text):
    return pd.read_csv(io.StringIO(text), float_precision="round_trip")


def scores(report):
    return {
        label: float(r2) for label, r2 in re.findall(r"^  (cqnn|linear baseline) +\S+ +(\S+)", report, re.M)
    }


def test_fit_then_predict_is_the_regressor_on_all_rows(run, flats, tmp_path):
    r2 = scores(run(f"fit flats.csv --target Price --out m.json --seed 3 --plot fit.png {SMALL}"))
    assert r2["cqnn"] > 0.99 > 0.5 > r2["linear baseline"]
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")

    X = flats[["größe", "age"]]
    regressor = cqnn.QNNRegressor(n_layers=2, n_qubits=1, random_state=3).fit(X, flats["price"])
    new = flats[["age", "größe"]].rename(columns=str.upper).assign(note="=1+1")
    new.to_csv("new.csv", index=False)
    output = parsed(run("predict m.json new.csv --std"))
    assert list(output) == [*new, "prediction", "std"]
    np.testing.assert_array_equal(output[["prediction", "std"]].T, regressor.predict(X, return_std=True))
    assert set(output["note"]) == {"'=1+1"}


def test_every_format_gives_the_same_model(run, flats, tmp_path):
    text = "Flats in 2024\r\n\r\n" + flats.to_csv(
        sep=";", decimal=",", index=False, lineterminator="\r\n\r\n"
    )
    (tmp_path / "excel.csv").write_bytes(text.encode("cp1252"))
    flats.to_csv("indexed.tsv", sep="\t", encoding="utf-16")
    flats.to_excel("flats.xlsx", index=False, startrow=2, startcol=1)
    flats.to_parquet("flats.parquet")
    models = set()
    for name in ("flats.csv", "excel.csv", "indexed.tsv", "flats.xlsx", "flats.parquet"):
        run(f"fit {name} --target price --out m.json --holdout 0 {SMALL}")
        models.add(((tmp_path / "m.json").read_text(), *parsed(run(f"predict m.json {name}"))["prediction"]))
    assert len(models) == 1


def test_a_date_is_an_input(run, refusal):
    days = pd.date_range("2024-01-01", periods=80)
    table = pd.DataFrame({"day": days, "sales": np.sin(2 * np.pi * np.arange(80) / 7)})
    table[::-1].to_csv("sales.csv", index=False)
    report = run("fit sales.csv --target sales --out m.json --forecast --plot sales.svg")
    assert "16 rows, the latest" in report
    assert scores(report)["cqnn"] > 0.99
    table.to_csv("german.csv", index=False, sep=";", date_format="%d.%m.%Y")
    np.testing.assert_allclose(
        parsed(run("predict m.json german.csv"))["prediction"], table["sales"], atol=0.01
    )
    table.assign(day=45292).to_csv("serial.csv", index=False)
    assert "column 'day', row 2: '45292' is not a date" in refusal("predict m.json serial.csv")


def test_several_targets(run, flats):
    flats.assign(rent=flats["age"] * 10).to_csv("two.csv", index=False)
    run(f"fit two.csv --target rent --target price --out m.json --plot fit.pdf {SMALL}")
    output = parsed(run("predict m.json flats.csv"))
    np.testing.assert_allclose(output["prediction_rent"], flats["age"] * 10, atol=0.1)
    np.testing.assert_allclose(output["prediction_price"], flats["price"], atol=0.1)


def test_a_text_column_is_left_out_only_on_request(run, refusal, flats):
    flats.assign(city="Ulm").to_csv("cities.csv", index=False)
    fit = f"fit cities.csv --target price --out m.json --holdout 0 {SMALL}"
    assert re.search("column 'city', row 2: 'Ulm' .* --ignore city", refusal(fit))
    assert "Inputs: größe, age." in run(f"{fit} --ignore city")
    assert "Inputs: age." in run(f"{fit} --input age")


def test_outliers_are_named_by_their_rows_in_the_file(run, flats, tmp_path):
    flats.loc[10, "price"] = 5000
    (tmp_path / "typo.csv").write_text("Flats\n\n" + flats.to_csv(index=False), "utf-8")
    fit = f"fit typo.csv --target price --out m.json --holdout 0 {SMALL}"
    assert "gross outliers (1): 14." in run(fit)
    assert "outliers" not in run(f"{fit} --keep-outliers")


def test_a_model_from_python(run, model, flats, tmp_path):
    predict, expected = (
        "predict net.json flats.csv --input age --input größe",
        model.predict(flats[["age", "größe"]]),
    )
    assert run(f"{predict} --out out.csv") == ""
    np.testing.assert_array_equal(parsed((tmp_path / "out.csv").read_text("utf-8"))["prediction"], expected)
    pytest.importorskip("qsimcirq")
    sampled = parsed(run(f"{predict} --engine qsim --shots 500 --seed 0"))
    assert 0.5 < np.std((sampled["prediction"] - expected) / sampled["stderr"]) < 1.5


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit gone.csv --target price --out m.json", "gone.csv: No such file"),
        (
            "fit flats.csv --target cost --out m.json",
            "no column 'cost'; the columns are 'größe', 'age', 'price'",
        ),
        ("fit flats.csv --target price --input price --out m.json", "'price' cannot be used twice"),
        ("fit flats.csv --target price --ignore age --ignore größe --out m.json", "no column to use"),
        ("fit flats.csv --target price --out ./flats.csv", "--out would overwrite flats.csv"),
        ("fit flats.csv --target price --out other.csv", "--out is a model, not a table"),
        ("fit flats.csv --target price --out no/m.json", "a folder that exists"),
        ("fit flats.csv --target price --out m.json --plot fit.txt", "--plot must end in"),
        ("fit flats.csv --target price --out m.json --holdout 20", "--holdout must be"),
        ("predict flats.csv net.json", "cannot load flats.csv"),
        ("predict net.json flats.csv", "no column 'x0'"),
        ("predict net.json flats.csv --input age", "--input must be given once for each"),
        ("predict net.json flats.csv --std", "--std needs a fitted regressor"),
        ("predict net.json flats.csv --out flats.xlsx", "--out is written as CSV"),
        ("predict net.json flats.csv --out net.json", "--out would overwrite net.json"),
    ],
)
def test_refusals_change_nothing(refusal, tmp_path, command, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in refusal(command)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.usefixtures("model")
def test_a_pipe_that_closes_early_is_quiet():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "cqnn", "predict", "net.json", "-"], **pipes) as process:
        process.stdin.write(b"x0,x1\n" + b"1,2\n" * 100_000)
        process.stdin.close()
        assert process.stdout.readline().split() == [b"x0,x1,prediction"]
        process.stdout.close()
        assert process.stderr.read() == b""
