"""Accuracy and cost on fake IBM devices, and the exports' accuracy: python -m benchmarks.hardware"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from qiskit import qasm2, qasm3
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit_ibm_runtime.fake_provider import FakeBelemV2, FakeFez

import cqnn

from .timing import seconds, table

Rows = Iterator[tuple[Any, ...]]
X = np.linspace(0, 1, 400)


def export_errors() -> Rows:
    for shape in [(8, 4, 2), (12, 3, 12)]:
        net = cqnn.QNN(*shape, readout="y_sum")
        params, x = net.random_params(0), np.linspace(0, 1, net.n_inputs)
        readout = SparsePauliOp.from_sparse_list([("Y", [q], 1) for q in range(net.n_qubits)], net.n_qubits)
        circuits = [
            qasm2.loads(cqnn.to_qasm(net, params, x)),
            qasm3.loads(cqnn.to_qasm(net, params, x, version=3)),
            qasm3.loads(cqnn.to_qasm(net, params, version=3)).assign_parameters(x),
        ]
        errors = [
            Statevector(c).expectation_value(readout).real - net.predict(params, [x])[0] for c in circuits
        ]
        yield "A1({},{}), n = {}".format(*shape), *(f"{abs(error):.0e}" for error in errors)


def trained(*shape: Any) -> cqnn.Model:
    net = cqnn.QNN(*shape)
    return cqnn.Model(net, cqnn.fit(net, X, 0.8 * net.n_qubits * np.sin(5 * X), seed=0).params)


def device_errors(models: dict[str, cqnn.Model]) -> Rows:
    rows = X[::8]
    for name, model in models.items():
        errors = []
        for mitigation in ("none", "readout", "zne"):
            engine = cqnn.IBMEngine(FakeBelemV2(), shots=16_384, seed=0, mitigation=mitigation)
            errors.append(float(np.sqrt(np.mean((model.predict(rows, engine) - model.predict(rows)) ** 2))))
        values, stderr = model.estimate(X, cqnn.IBMEngine(GenericBackendV2(5, noise_info=False), seed=0))
        yield name, *errors, f"{np.mean(np.abs(values - model.predict(X)) < 2 * stderr):.1%}"


def packing(models: dict[str, cqnn.Model]) -> Rows:
    fez = FakeFez()
    for name, model in models.items():
        engine = cqnn.IBMEngine(fez, seed=0)
        packed, single = engine.plan(model.predict, X), cqnn.IBMEngine(fez, copies=1).plan(model.predict, X)
        yield (
            name,
            packed.copies,
            *(f"{plan.executions:,} ({plan.qpu_seconds:.0f} s)" for plan in (packed, single)),
            single.executions / packed.executions,
            seconds(lambda model=model, engine=engine: _check(model, engine)),
        )


def _check(model: cqnn.Model, engine: cqnn.IBMEngine) -> None:
    np.testing.assert_allclose(model.predict(X, engine), model.predict(X), atol=0.1 * model.net.n_qubits)


def main() -> None:
    table(
        "Qiskit's simulation against predict",
        ["network", "OpenQASM 2", "OpenQASM 3", "template"],
        export_errors(),
    )
    models = {"A0(4,1)": trained(4, 1, 1, "none"), "A1(2,3)": trained(2, 3, 1)}
    table(
        "RMS error on FakeBelemV2, 50 points of 16,384 shots",
        ["network", "none", "readout", "zne", "within 2 standard errors, noiseless"],
        device_errors(models),
    )
    table(
        "400 points on FakeFez",
        ["network", "copies", "executions (QPU time)", "one copy at a time", "saving", "seconds to simulate"],
        packing(models),
    )


if __name__ == "__main__":
    main()
