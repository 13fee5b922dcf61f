import re

import pytest
from matplotlib.image import imread
from qiskit import qasm2

from cqnn._support import kernels
from cqnn.cli import main


def test_demo_matches_ridge_and_shows_the_gain_from_entanglement(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    text = capsys.readouterr().out
    assert f"{kernels.chosen()} kernel" in text
    ours, ridge = map(float, re.findall(r"R² (\S+) +[\d.]+ s", text))
    assert ours == pytest.approx(ridge, abs=0.03)
    students = re.findall(r"A[01]\(8,4\) +128 parameters +([\d,]+) harmonics +loss (\S+)", text)
    (plain_count, plain_loss), (count, loss), _, _ = students
    assert (plain_count, count) == (f"{4 * 2 * 3**7:,}", "89,258,264,858,084")
    assert float(loss) < float(plain_loss)
    assert qasm2.load(tmp_path / "student.qasm").num_qubits == 4
    assert imread(tmp_path / "students.png").std() > 0.05
