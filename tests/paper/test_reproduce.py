import html
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from cqnn.cli import main
from cqnn.paper import PARTS, report
from cqnn.paper.lab import QUICK
from cqnn.paper.section import Section, claim


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report, "DOTS_PER_INCH", 50)
        assert main(["reproduce", "--quick", "--out", str(folder)]) == 0
        yield folder


def claims(out, name):
    return json.loads((out / "sections" / f"{name}.json").read_text())["claims"]


@pytest.mark.parametrize("name", PARTS)
def test_each_part_has_its_files_and_its_claims_in_the_report(out, name):
    assert len(pd.read_csv(out / f"{name}.csv"))
    if not name.startswith("table"):
        assert imread(out / f"{name}.png").std() > 0.05
        assert (out / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    page = html.unescape((out / "report.html").read_text())
    assert "smoke run" in page
    assert len(claims(out, name)) >= 2
    assert all(entry["statement"] in page and entry["measured"][0] in page for entry in claims(out, name))


def test_counts_are_exact_and_the_papers_slips_are_named(out):
    counts = pd.read_csv(out / "fig2.csv", dtype=str).set_index("student").n_harmonics
    assert (counts["A1(8,4)"], counts["A1(3,2)"], counts["A0(8,3)"]) == ("89258264858084", "363", "13122")
    verdicts = {name: [entry["verdict"] for entry in claims(out, name)] for name in PARTS}
    assert verdicts["table1"] == ["holds", "holds only as a bound"]
    assert verdicts["table2"] == [
        "holds",
        "holds only as a bound",
        "holds",
        "holds",
        "does not hold",
        "does not hold",
    ]
    assert [entry["measured"][0][:8] for entry in claims(out, "fig1")] == ["12 peaks", "45 peaks"]


def test_device_points_are_labelled_and_reported_apart(out):
    pytest.importorskip("qiskit_aer")
    points = pd.read_csv(out / "fig4_device.csv")
    assert 0 < np.abs(points.simulated - points.exact).max() < 0.2
    simulated, _, exact = claims(out, "fig4")[1]["measured"]
    assert simulated == f"simulated device: {np.mean((points.simulated - points.target) ** 2):.1e}"
    assert exact == f"exact: {np.mean((points.exact - points.target) ** 2):.1e}"


def test_the_reported_gain_is_that_of_the_csv(out):
    losses = pd.read_csv(out / "fig5.csv").set_index(["optimizer", "student"]).loss_mean
    gain = losses["lm", "A0(8,4)"] / losses["lm", "A1(8,4)"]
    assert claims(out, "fig5")[2]["measured"][1].startswith(f"LM: gain {gain:.3g},")


def test_noise_scales_an_unentangled_spectrum_as_its_closed_form_says(out):
    spectra = pd.read_csv(out / "noise_spectra.csv").set_index(["family", "noise"])
    kept = spectra.loc["A0", 0.01] / spectra.loc["A0", 0.0]
    assert kept.power == pytest.approx((1 - 4 * 0.01 / 3) ** 32, rel=1e-10)  # 16 moments, and |c|²
    assert kept.strong == 1


def test_the_noiseless_students_are_those_of_fig5(out):
    fig5 = pd.read_csv(out / "fig5.csv").query("n_layers == 8 and n_qubits == 4")
    noiseless = pd.read_csv(out / "noise.csv").query("noise == 0 and student in ('A0', 'A1')")
    assert noiseless.loss_mean.tolist() == fig5.loss_mean.tolist()


def test_a_folder_of_format_1_resumes(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "data" / "reproduction_format_1", tmp_path / "paper")
    assert main(["reproduce", "table1", "--quick", "--out", str(tmp_path / "paper")]) == 0


def test_a_rerun_of_one_part_trains_nothing_and_keeps_the_rest_of_the_report(out):
    before = {path: path.read_bytes() for path in [*out.glob("studies/*/fits/*"), out / "report.html"]}
    assert main(["reproduce", "fig6", "--quick", "--out", str(out)]) == 0
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "quick was True"), (["--quick", "--seed", "1"], "seed was 0"), (["fig8", "--quick"], "'fig8'")],
)
def test_other_settings_and_unknown_names_are_refused(out, capsys, arguments, message):
    assert main(["reproduce", "table1", *arguments, "--out", str(out)]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("name", ["fig2.png", "fig4_device.csv", "noise_spectra.csv"])
def test_a_users_own_file_is_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert main(["reproduce", "fig2", "--out", str(tmp_path)]) == 1
    assert (tmp_path / name).read_text() == "mine"


def test_text_stays_text_in_the_report(tmp_path):
    table = pd.DataFrame({"<script>": ["<script>"]})
    section = Section("<script>", "<script>", [claim("<script>", "a < b", True, "<script>")], table, table)
    report.write_section(tmp_path, "part", section)
    assert (
        "<script>"
        not in report.write_report(tmp_path, ["part"], quick=False, seed=0, sizes=QUICK).read_text()
    )
