"""`cqnn export`, and the engine options of `cqnn predict`."""

import io

import numpy as np
import pandas as pd
import pytest
import qiskit_ibm_runtime
from qiskit_ibm_runtime.accounts import AccountNotFoundError

import cqnn
from cqnn.cli import main
from tests.engines.ibm.stand_in import Service

NET = cqnn.QNN(1, 2, 2)
MODEL = cqnn.Model(NET, NET.random_params(0), input_offset=3, output_scale=10)
X = [[-1e-3, 2.0], [0.5, 4.0], [3.0, 3.5]]
PREDICT = ["predict", "model.json", "data.csv"]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    def no_account():
        raise AccountNotFoundError("Unable to find account.")

    monkeypatch.setattr(qiskit_ibm_runtime, "QiskitRuntimeService", no_account)
    monkeypatch.chdir(tmp_path)
    cqnn.save(MODEL, "model.json")
    pd.DataFrame(X, columns=NET.input_names).to_csv("data.csv", index=False)


@pytest.mark.parametrize(
    ("options", "x", "version"),
    [([], None, 3), (["--x=-1e-3,2"], X[0], 2), (["--x", "0.5,4", "--version", "3"], X[1], 3)],
)
def test_export_prints_the_circuit(options, x, version, capsys):
    assert main(["export", "model.json", *options]) == 0
    assert capsys.readouterr().out == cqnn.to_qasm(MODEL, x=x, version=version)


def test_export_writes_measured_circuits():
    assert main(["export", "model.json", "--x", "0.5,4", "--measured", "--out", "m.json"]) == 0
    assert cqnn.MeasuredQasm.load("m.json") == cqnn.to_measured_qasm(MODEL, x=X[1])


@pytest.mark.parametrize("options", [["--engine", "qsim", "--shots", "4000"], ["--backend", "fake_belem"]])
def test_predict_samples_with_a_seed(options, capsys):
    if "qsim" in options:
        pytest.importorskip("qsimcirq")
    outputs = [(main([*PREDICT, *options, "--seed", "1"]), capsys.readouterr().out) for _ in range(2)]
    assert outputs[0] == outputs[1]
    table = pd.read_csv(io.StringIO(outputs[0][1]))
    assert (np.abs(table.prediction - MODEL.predict(X)) < 5 * table.stderr).all()


def test_predict_on_a_device_asks_before_it_reuses_or_pays_again(monkeypatch, capsys):
    service = Service()
    account = type("Account", (), {"backend": lambda _, name: service.backend})
    monkeypatch.setattr(qiskit_ibm_runtime, "QiskitRuntimeService", account)
    command = [*PREDICT, "--backend", "ibm_belem", "--shots", "200"]
    assert main(command) == 0
    first = capsys.readouterr().out
    assert main(command) == 1
    assert "--recorded reuse" in capsys.readouterr().err
    assert main([*command, "--recorded", "reuse"]) == 0
    assert (capsys.readouterr().out, len(service.submissions)) == (first, 1)
    assert main([*command, "--recorded", "remeasure"]) == 0
    assert capsys.readouterr().out != first


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["export", "model.json", "--version", "2"], "x must be an input row"),
        (["export", "model.json", "--x", "1"], "x must have shape (2,)"),
        (["export", "model.json", "--out", "model.json"], "--out"),
        ([*PREDICT, "--shots", "5"], "--shots does not apply to the native engine"),
        ([*PREDICT, "--engine", "qsim", "--budget", "5"], "--budget does not apply to the qsim engine"),
        ([*PREDICT, "--engine", "cuda", "--seed", "5"], "--seed does not apply to the cuda engine"),
        ([*PREDICT, "--engine", "ibm"], "needs --backend"),
        ([*PREDICT, "--backend", "fake_nowhere"], "backend must name"),
        ([*PREDICT, "--backend", "ibm_fez"], "Unable to find account"),
        ([*PREDICT, "--backend", "fake_belem", "--budget", "0"], "1 job, 16,384 executions, about 6 s"),
    ],
)
def test_a_failure_is_one_line(command, message, capsys):
    assert main(command) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
