"""A command replaces its own kind of output, and no other file."""

import subprocess
import sys
from pathlib import Path

import pytest

import cqnn
from cqnn.cli import main

FIT = "fit data.csv --target y --holdout 0 --layers 1 --qubits 1"
COMMANDS = {
    "model": f"{FIT} --out",
    "predictions": "predict one.json data.csv --out",
    "predictions of two readouts": "predict two.json data.csv --out",
    "circuit": "export one.json --out",
    "measured": "export one.json --x 1 --measured --out",
    "spectrum": "spectrum one.json --out",
    "spectrum of two readouts": "spectrum two.json --out",
    "spectrum of tones": "spectrum one.json --range 0 20 --out",
}
DATA = b"x0,prediction_market,y\n" + b"".join(b"%d,%d,%d\n" % (x, x % 3, x * x) for x in range(9))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_bytes(DATA)
    cqnn.save(cqnn.QNN(1, 1), "one.json", [1, 2, 3])
    cqnn.save(cqnn.QNN(1, 1, readout=["z_sum", "y_sum"]), "two.json", [1, 2, 3])


def run(command):
    return main(command.split())


@pytest.mark.parametrize("kind", COMMANDS)
def test_only_a_file_of_the_same_kind_is_replaced(kind, capsys):
    assert run(f"{COMMANDS[kind]} out") == 0
    written = Path("out").read_bytes()
    for other, command in COMMANDS.items():
        Path("out").write_bytes(written)
        if other.split()[0] == kind.split()[0]:
            assert run(f"{command} out") == 0
        else:
            assert (run(f"{command} out"), Path("out").read_bytes()) == (1, written)
    for content in (
        DATA,
        b'{"notes": 1, "model": {"format": "cqnn-model"}}',
        b'"amplitude_mV","phase_deg"\n',
        b"\xff\x00",
    ):
        Path("out").write_bytes(content)
        assert (run(f"{COMMANDS[kind]} out"), Path("out").read_bytes()) == (1, content)
        assert "--out would overwrite out, which is not a" in capsys.readouterr().err


@pytest.mark.parametrize("command", [f"{FIT} --out m.json", "spectrum one.json"])
@pytest.mark.parametrize(
    ("name", "other"), [("a.png", b"\x89PNG"), ("a.pdf", b"%PDF-1.4\n"), ("a.svg", b"<?xml")]
)
def test_only_a_plot_is_replaced_by_a_plot(command, name, other):
    assert [run(f"{command} --plot {name}") for _ in range(2)] == [0, 0]
    Path(name).write_bytes(other)
    assert (run(f"{command} --plot {name}"), Path(name).read_bytes()) == (1, other)


@pytest.mark.parametrize("name", ["students.png", "student.qasm"])
def test_the_demo_keeps_other_files(name):
    Path(name).write_bytes(DATA)
    assert (run("demo --out ."), Path(name).read_bytes()) == (1, DATA)


@pytest.mark.parametrize("command", ["fit - --target y", "predict one.json -"])
def test_the_file_on_standard_input_is_kept(command):
    assert run("predict one.json data.csv --out d.txt") == 0
    before = Path("d.txt").read_bytes()
    with open("d.txt") as data:
        arguments = [sys.executable, "-m", "cqnn", *command.split(), "--out", "d.txt"]
        result = subprocess.run(arguments, stdin=data, capture_output=True, text=True)
    assert "would overwrite the file on standard input" in result.stderr
    assert Path("d.txt").read_bytes() == before


def test_shots_always_give_a_column_of_errors(capsys):
    pytest.importorskip("qsimcirq")
    cqnn.save(cqnn.QNN(1, 1), "certain.json", [0, 0, 0])
    assert run("predict certain.json data.csv --engine qsim --shots 100") == 0
    assert capsys.readouterr().out.split()[0].endswith(",prediction,stderr")
