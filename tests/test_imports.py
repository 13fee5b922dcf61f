"""Each job loads only the libraries that it needs, since some take a second to import."""

import subprocess
import sys

import cirq
import numpy as np
import pytest
import sympy

import cqnn

SLOW = {"cirq", "sympy", "scipy", "pandas", "matplotlib", "sklearn", "qiskit"}
NETWORK = """
net = cqnn.QNN(3, 3, 2, readout=["z_sum", "general_product"], frequencies="unit", entangler="xy")
params, X, y = net.random_params(0), [[0.1, 0.2], [0.3, 0.4]], [[1, 0], [0, 1]]
"""
JOBS = {
    "run": """
net.loss_and_grad(params, X, y), net.state(params, X), net.probabilities(params, X), repr(net)
net.derivatives([(1, 1)]).jacobian(params, X), cqnn.QNN(2, 30).cost()
cqnn.fit(net, X, y, max_iter=2)
cqnn.save(net, "again.json", params)
cqnn.load("again.json").predict(X)
""",
    "analyse and export": """
ring = cqnn.QNN(2, 3, 2, entangler="cnot_ring")
cqnn.fourier.count(ring), cqnn.fourier.spectrum(net, params)
cqnn.to_qasm(ring, ring.random_params(0), version=3), cqnn.to_measured_qasm(net, params, X[0])
cqnn.load("own.json").predict([0.5])
""",
    "commands": """
from cqnn.cli import main
assert main(["info"]) == main(["count", "-L", "2", "-Q", "2"]) == main(["export", "fitted.json"]) == 0
""",
    "tables": """
from cqnn.cli import main
assert main(["predict", "fitted.json", "rows.csv"]) == main(["spectrum", "fitted.json"]) == 0
""",
    "regressor": "cqnn.QNNRegressor(n_layers=1, n_qubits=1).fit(X * 4, [0, 1] * 4).predict(X)",
}
NEEDS = {
    "run": set(),
    "analyse and export": {"scipy"},
    "commands": {"scipy"},
    "tables": {"scipy", "pandas"},
    "regressor": {"scipy", "pandas", "sklearn"},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("files")
    (a, b), (w, x) = cirq.LineQubit.range(2), sympy.symbols("w x")
    circuit = cirq.Circuit(cirq.H(a), cirq.rx(w * x)(b), cirq.CNOT(b, a), cirq.CZ(a, b))
    cqnn.save(cqnn.QNN.from_cirq(circuit, cirq.Z(b), [x], [w]), path / "own.json", [0.7])
    X = np.linspace(0, 1, 8)[:, None]
    cqnn.save(cqnn.QNNRegressor(n_layers=1, n_qubits=1).fit(X, X[:, 0]), path / "fitted.json")
    np.savetxt(path / "rows.csv", [0.1, 0.2], header="x0", comments="")
    return path


@pytest.mark.parametrize("job", JOBS)
def test_a_job_loads_only_what_it_needs(job, folder):
    code = f"import sys, cqnn\n{NETWORK}\n{JOBS[job]}\nprint(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert SLOW.intersection(done.stderr.splitlines()[-1].split()) <= NEEDS[job]
