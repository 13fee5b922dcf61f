import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cqnn

FIT = "fit trees.csv --target kind --out m.json --layers 1 --qubits 1"


@pytest.fixture(autouse=True)
def trees(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kind = np.arange(45) % 3
    height = (kind + np.random.default_rng(0).normal(0, 0.1, 45)).round(3)
    table = pd.DataFrame({"height": height, "soil": np.resize(["clay", "sand"], 45)})
    table["kind"] = np.array(["Ash", "Red oak, old", "None"])[kind]
    table.to_csv("trees.csv", index=False)
    return table


def parsed(text):
    return pd.read_csv(io.StringIO(text), float_precision="round_trip", keep_default_na=False)


def test_a_target_of_text_gets_the_classifier_on_all_rows(run, trees):
    trees.assign(kind=trees.kind.mask(trees.index == 3, " ASH")).to_csv("trees.csv", index=False)
    report = run(f"{FIT} --plot fit.svg")
    assert "Classes: Ash (15), None (15), Red oak, old (15)" in report
    assert re.search(r"cqnn +100.0% .*\n.*\n +commonest class +33.3% +1.0986", report)
    assert "Ash 3 of 3, None 3 of 3" in report
    assert "Red oak, old" in Path("fit.svg").read_text("utf-8")

    X = pd.DataFrame({"height": trees.height, "soil=sand": 1.0 * (trees.soil == "sand")})
    expected = cqnn.QNNClassifier(1, 1, random_state=0).fit(X, trees.kind)
    for _ in range(2):  # the command may replace its own table
        run("predict m.json trees.csv --out out.csv")
    output = parsed(Path("out.csv").read_text("utf-8"))
    assert output.prediction.tolist() == trees.kind.tolist()
    columns = [f"probability_{label}" for label in expected.classes_]
    np.testing.assert_array_equal(output[columns], expected.predict_proba(X))
    assert run("export m.json").startswith("OPENQASM 3")
    assert "amplitude_2" in run("spectrum m.json")


@pytest.mark.parametrize(
    ("cells", "option", "classes"),
    [
        (["10", "2.0", "2"], "--classify", [2, 10]),
        (["007", "7", "0.5"], "--category kind", ["0.5", "007", "7"]),
        (["TRUE", "FALSE", "TRUE"], "", ["FALSE", "TRUE"]),
        (["+", "-", "-"], "--balanced", ["+", "-"]),
    ],
)
def test_other_targets_that_are_classes(run, trees, cells, option, classes):
    trees.assign(kind=cells * 15).to_csv("trees.csv", index=False)
    run(f"{FIT} --holdout 0 {option}")
    assert cqnn.load("m.json").classes_.tolist() == classes


def test_numbers_stay_numbers_with_a_hint(run, refusal, trees):
    trees.assign(kind=[0, 1, 1] * 15).to_csv("trees.csv", index=False)
    assert "use --classify" in run(f"{FIT} --holdout 0")
    assert isinstance(cqnn.load("m.json"), cqnn.QNNRegressor)
    assert "--balanced needs classes" in refusal(f"{FIT} --balanced")


def test_gaps_formulas_and_a_class_with_one_row(run, refusal, trees):
    trees.loc[trees.kind == "Ash", "kind"] = "=1+1"
    trees.loc[1, "kind"], trees.loc[44, "kind"] = "NA", "Yew"
    trees.to_csv("trees.csv", index=False)
    assert "column 'kind', row 3" in refusal(FIT)
    assert "Yew" not in run(f"{FIT} --skip-incomplete").split("Right in each class")[1]
    assert "Yew 0 of 1" in run(f"{FIT} --skip-incomplete --forecast")
    Path("new.csv").write_text("height,soil\n0,clay\n,sand\n")
    assert parsed(run("predict m.json new.csv")).prediction.tolist() == ["'=1+1", ""]
    Path("new.csv").write_text("height,soil\n0,rock\n")
    assert run("predict m.json new.csv").splitlines()[1].endswith(",,,,,")
    assert "a classifier, which gives probabilities" in refusal("predict m.json new.csv --std")


@pytest.mark.parametrize(
    ("kinds", "option", "message"),
    [
        (["Ash"] * 45, "", "must have at least two classes; got only 'Ash'"),
        (
            [f"Tree {row}" for row in range(45)],
            "",
            "45 different texts, such as 'Tree 0', are too many for classes",
        ),
        (["a", "b"] * 22 + ["Total"], "", "row of totals"),
        (
            ["a", "b", "c"] * 15,
            "--target height",
            "--target kind holds classes, so it must be the only target",
        ),
    ],
)
def test_refusals(refusal, trees, kinds, option, message):
    trees.assign(kind=kinds).to_csv("trees.csv", index=False)
    assert message in refusal(f"{FIT} {option}")


def test_shots_add_the_errors_of_the_logits(run):
    pytest.importorskip("qsimcirq")
    run(f"{FIT} --holdout 0")
    assert (
        parsed(run("predict m.json trees.csv --engine qsim --shots 99 --seed 0")).stderr_logit_Ash > 0
    ).any()
