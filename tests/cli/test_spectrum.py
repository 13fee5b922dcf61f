import io

import numpy as np
import pandas as pd
import pytest

from cqnn import QNN, cli, save
from tests.fourier.cases import scaled_model


def test_the_table_rebuilds_a_saved_models_predictions(capsysbinary, tmp_path):
    model, x = scaled_model(QNN(2, 2, 2, readout=["z_sum", "x_sum"])), [31.0, 44.0]
    save(model, tmp_path / "model.json")
    assert cli.main(["spectrum", str(tmp_path / "model.json"), "--plot", str(tmp_path / "plot.png")]) == 0
    table = pd.read_csv(io.BytesIO(capsysbinary.readouterr().out))
    waves = np.exp(1j * table[["frequency_x0", "frequency_x1"]].to_numpy() @ x)
    outputs = [waves @ (table[f"real_{r}"] + 1j * table[f"imaginary_{r}"]) for r in range(2)]
    np.testing.assert_allclose([outputs], model.predict([x]), atol=1e-9)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_largest_terms_of_a_random_network(capsys, tmp_path):
    assert cli.main(["spectrum", "-L", "2", "-Q", "2", "--top", "6", "--out", str(tmp_path / "top.csv")]) == 0
    table = pd.read_csv(tmp_path / "top.csv")
    assert list(table) == ["frequency_x0", "real", "imaginary", "amplitude", "phase", "period_x0"]
    assert len(table) == 6
    assert table.amplitude.is_monotonic_decreasing
    assert capsys.readouterr().err.startswith("Spectrum of 6 terms, within ")


def test_tones_over_a_range(tmp_path):
    save(QNN(1, 1, readout=["z_sum", "y_sum"]), tmp_path / "model.json", [5, 0, 0])
    arguments = [str(tmp_path / "model.json"), "--range", "-1e0", "2", "--out", str(tmp_path / "tones.csv")]
    assert cli.main(["spectrum", *arguments]) == 0
    table = pd.read_csv(tmp_path / "tones.csv")
    np.testing.assert_allclose(table[["frequency_x0", "amplitude", "readout"]], [[10, 1, 0], [10, 1, 1]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-L", "8", "-Q", "4"], "89,258,264,858,084 harmonics is past"),
        (["-L", "8", "-Q", "4"], "--range"),
        (["-L", "1", "-Q", "1", "--top", "0"], "--top must be at least 1"),
        (["-L", "1", "-Q", "1", "--inputs", "2", "--range", "0", "1"], "--range must be given once for each"),
        (["-L", "1", "-Q", "1", "--plot", "plot.txt"], "--plot must end in"),
        (["model.json", "--out", "model.json"], "would overwrite"),
    ],
)
def test_failures_are_one_line(capsys, arguments, message):
    assert cli.main(["spectrum", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
