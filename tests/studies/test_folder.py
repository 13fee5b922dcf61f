import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cqnn import QNN
from cqnn.studies import read
from tests.studies.cases import assert_same_numbers, small_study

FIXTURE = Path(__file__).parents[1] / "data" / "study_format_1"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.json")}


def test_a_rerun_does_only_what_is_missing_or_damaged(tmp_path):
    first = small_study().run(tmp_path)
    assert_same_numbers(first, small_study().run())
    pd.testing.assert_frame_equal(read(tmp_path), first)

    lost, cut, *_ = (tmp_path / "fits").iterdir()
    lost.unlink()
    cut.write_bytes(cut.read_bytes()[:50])
    assert len(read(tmp_path)) == 6
    second = small_study().run(tmp_path)
    assert_same_numbers(second, first)
    assert (second.seconds != first.seconds).sum() == 2


@pytest.mark.parametrize("change", [{"loss": 0.0}, {"params": [1.0]}, {"draw": "0"}])
def test_a_changed_record_is_done_again(tmp_path, change):
    first = small_study().run(tmp_path)
    path = next((tmp_path / "fits").iterdir())
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert len(read(tmp_path)) == 7
    assert_same_numbers(small_study().run(tmp_path), first)


def test_fits_copied_in_from_another_study_are_ignored(tmp_path):
    first = small_study().run(tmp_path / "a")
    small_study(max_iter=2).run(tmp_path / "b")
    shutil.copytree(tmp_path / "b" / "fits", tmp_path / "a" / "fits", dirs_exist_ok=True)
    pd.testing.assert_frame_equal(read(tmp_path / "a"), first)


def test_a_rerun_counts_no_harmonics(tmp_path, monkeypatch):
    first = small_study().run(tmp_path)
    monkeypatch.delattr("cqnn.fourier.count")
    pd.testing.assert_frame_equal(small_study().run(tmp_path), first)


def test_a_manifest_without_its_students_is_called_damaged(tmp_path):
    (tmp_path / "study.json").write_text('{"format": 1, "settings": {}}')
    with pytest.raises(ValueError, match=r"study\.json is damaged"):
        read(tmp_path)


def test_the_order_of_students_is_no_setting(tmp_path):
    study = small_study()
    study.run(tmp_path)
    before = contents(tmp_path)
    small_study(students=[*reversed(study.students.values())]).run(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed was 0, not 1"),
        ({"restarts": 3}, "restarts was 2, not 3"),
        ({"max_iter": 5}, "max_iter"),
        ({"optimizer": "lbfgs"}, "optimizer"),
        ({"n_test": 3}, "n_test"),
        ({"bounds": (0, 2)}, "bounds"),
        ({"rescale": True}, "rescale"),
        ({"students": [QNN(1, 2, 1, "none")]}, r"student A1\(1,2\)"),
        ({"students": {"A0(1,2)": QNN(1, 2, 1, "none", "y"), "A1(1,2)": QNN(1, 2, 1)}}, r"student A0\(1,2\)"),
        (
            {"teachers": {"network": QNN(2, 2, 1), "wave": lambda X: np.sin(3.00001 * X[:, 0])}},
            "teacher wave",
        ),
    ],
)
def test_other_settings_are_refused_and_change_nothing(tmp_path, change, message):
    small_study().run(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=f"other settings .*{message}"):
        small_study(**change).run(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("manifest", "message"),
    [(None, "no study.json"), ("{", "damaged"), ("[]", "damaged"), ('{"format": 2}', "format 2")],
)
def test_fits_of_unknown_origin_are_left_alone(tmp_path, manifest, message):
    small_study().run(tmp_path)
    (tmp_path / "study.json").unlink()
    if manifest:
        (tmp_path / "study.json").write_text(manifest)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=message):
        small_study().run(tmp_path)
    assert contents(tmp_path) == before


def test_names_never_become_paths(tmp_path):
    small_study(students={"../../a/b": QNN(1, 1, 1)}).run(tmp_path / "study")
    assert [path.name for path in tmp_path.iterdir()] == ["study"]
    assert set(read(tmp_path / "study").student) == {"../../a/b"}


def test_a_half_finished_folder_of_format_1_opens_and_resumes(tmp_path):
    folder = shutil.copytree(FIXTURE, tmp_path / "study")
    assert json.loads((folder / "study.json").read_text())["format"] == 1
    stored, study = read(folder), small_study()
    assert len(stored) == 4
    for row in stored.itertuples():
        X, y, *_ = study.samples(row.teacher, row.draw)
        assert np.mean((study.model(row).predict(X) - y) ** 2) == pytest.approx(row.loss, rel=1e-9)
    finished = study.run(folder)
    assert len(finished) == 8
    assert stored.seconds.isin(finished.seconds).all()
