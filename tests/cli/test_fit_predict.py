import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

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
    flats.assign(city=[f"Town {row}" for row in range(60)]).to_csv("cities.csv", index=False)
    fit = f"fit cities.csv --target price --out m.json --holdout 0 {SMALL}"
    assert re.search("column 'city' .* 'town 0'.* --ignore city", refusal(fit))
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


@pytest.fixture
def warnings_of(capsys):
    def warnings_of(command):
        status, printed = main(command.split()), capsys.readouterr()
        assert status == 0, printed.err
        return printed.out, printed.err

    return warnings_of


def test_categories_and_rows_that_cannot_be_predicted(run, warnings_of, flats):
    flats["town"], flats["lift"] = ["Ulm", "Bad Ems", "=Rom"] * 20, ["yes", "no"] * 30
    flats["price"] += 3 * (flats.town == "Ulm") - (flats.lift == "no")
    flats.to_csv("towns.csv", index=False)
    assert "town (3 categories)" in run("fit towns.csv --target price --out m.json --holdout 0")
    new = flats[:6].astype(object)
    new.loc[0, "town"], new.loc[1, "town"], new.loc[2, "lift"] = "ULM", "bad  ems", "maybe"
    new.loc[3, "age"], new.loc[4, "town"] = "n/a", ""
    new.to_csv("new.csv", index=False)
    out, err = warnings_of("predict m.json new.csv --std")
    assert "a gap or an unknown category (3): 4, 5, 6" in err
    expected = flats.price[:6].mask(np.isin(np.arange(6), [2, 3, 4]))
    np.testing.assert_allclose(parsed(out).prediction, expected, atol=0.1)
    assert out.splitlines()[3].endswith(",,")
    new[2:5].to_csv("new.csv", index=False)
    assert parsed(run("predict m.json new.csv --std")).prediction.isna().all()


def test_numbers_as_categories(run, flats):
    flats.assign(zone=[10115, 80331, 20095] * 20).to_csv("zones.csv", index=False)
    run(f"fit zones.csv --target price --category zone --out m.json --holdout 0 {SMALL}")
    assert list(cqnn.load("m.json").feature_names_in_[2:]) == ["zone=10115", "zone=20095", "zone=80331"]


def test_every_bad_column_is_named_at_once(refusal, flats):
    table = flats.assign(name=[f"flat {row}" for row in range(60)], weight=[f"{row} kg" for row in range(60)])
    table = table.assign(kind=["a", "b"] * 29 + ["a", "Total"]).astype(object)
    table.loc[3, "age"], table.loc[7, "price"] = "", "ask"
    table.to_csv("bad.csv", index=False)
    message = refusal("fit bad.csv --target price --out m.json")
    parts = ["'age', row 5", "'price', row 9", "'weight', row 2", "--ignore name", "row of totals"]
    assert all(part in message for part in [*parts, "--skip-incomplete"])


def test_skipping_incomplete_rows_is_deleting_them(run, flats):
    table = flats.astype(object)
    table.loc[0, "age"], table.loc[7, "price"] = "", "NA"
    table.to_csv("gaps.csv", index=False)
    flats.drop([0, 7]).to_csv("whole.csv", index=False)
    assert "gap (2): 2, 9." in run(f"fit gaps.csv --target price --skip-incomplete --out a.json {SMALL}")
    run(f"fit whole.csv --target price --out b.json {SMALL}")
    assert run("predict a.json flats.csv") == run("predict b.json flats.csv")


def test_what_would_mislead_is_pointed_out(warnings_of, flats):
    assert warnings_of(f"fit flats.csv --target price --out m.json {SMALL}")[1] == ""
    assert warnings_of("predict m.json flats.csv")[1] == ""
    flats.assign(age=flats.age.mask(flats.index == 4, 7)).to_csv("old.csv", index=False)
    assert "outside the training range of age (1): 6" in warnings_of("predict m.json old.csv")[1]
    flats.assign(key=np.random.default_rng(0).permutation(60) + 1001).to_csv("keyed.csv", index=False)
    assert "--ignore key" in warnings_of(f"fit keyed.csv --target price --out m.json {SMALL}")[1]


def test_a_fit_that_loses_to_the_baseline_says_so(warnings_of, flats, monkeypatch):
    flats.assign(price=flats.age).to_csv("line.csv", index=False)
    monkeypatch.setattr(cqnn.QNNRegressor, "predict", lambda _, X: np.zeros(len(X)))
    assert (
        "baseline predicts price better"
        in warnings_of(f"fit line.csv --target price --out m.json {SMALL}")[1]
    )


def test_a_stored_model_with_categories_and_ranges(warnings_of):
    shutil.copy(Path(__file__).parents[1] / "data/models/format-2/categories.json", "stored.json")
    Path("new.csv").write_text("size,town\n10,Jena\n5,Ulm\n24,Bonn\n")
    out, err = warnings_of("predict stored.json new.csv")
    np.testing.assert_allclose(parsed(out).prediction, [40, 10, 58], atol=0.05)
    assert "range of size (1): 4" in err
