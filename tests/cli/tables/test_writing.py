import csv
import io

import numpy as np

from cqnn.cli.tables import csv_blocks, read_table, writing


def written(tmp_path, text, **added):
    (tmp_path / "data.csv").write_bytes(text.encode())
    blocks = csv_blocks(read_table(str(tmp_path / "data.csv"), ["x"]), added)
    return list(csv.reader(io.StringIO(b"".join(blocks).decode(), newline="")))


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    text = 'x;=name\n-1.000,5;=1+1\n2,5;\t@SUM(A1)\n-3;-2+3\n4;"a\r=1, é"\n'
    assert written(tmp_path, text, prediction=np.array([-0.1, 1 / 3, 2, 1e-300])) == [
        ["x", "'=name", "prediction"],
        ["-1000.5", "'=1+1", "-0.1"],
        ["2.5", "'@SUM(A1)", repr(1 / 3)],
        ["-3", "'-2+3", "2"],
        ["4", "a\r=1, é", "1e-300"],
    ]


def test_thousands_do_not_become_a_fraction_and_phone_numbers_stay_text(tmp_path):
    rows = written(tmp_path, "x;code;phone\n1.234;1.234;+49 170 123\n1.234,5;1.235;+1\n")
    assert rows[1:] == [["1234", "1.234", "'+49 170 123"], ["1234.5", "1.235", "+1"]]


def test_an_earlier_prediction_is_kept_under_another_name(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_ROWS_AT_ONCE", 1)
    rows = written(tmp_path, "x,Prediction\n1,007\n\n2,\n", prediction=np.array([0.5, 1.5]))
    assert rows == [["x", "Prediction (input)", "prediction"], ["1", "007", "0.5"], ["2", "", "1.5"]]
