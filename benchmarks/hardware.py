"""Accuracy and cost on fake IBM devices, and the exports' accuracy: python -m benchmarks.hardware"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from qiskit import qasm2, qasm3
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Kraus, SparsePauliOp, Statevector, SuperOp
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, kraus_error
from qiskit_ibm_runtime.fake_provider import FakeBelemV2, FakeFez, FakeSherbrooke

import cqnn
from cqnn import measurement
from cqnn.engines.ibm.backends import noise_on
from cqnn.engines.ibm.circuits import Transpiled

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
            errors.append(_rms(model.predict(rows, engine) - model.predict(rows)))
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


def exact_means(net: cqnn.QNN, params: np.ndarray, rows: np.ndarray, backend: Any) -> np.ndarray:
    """What the IBM engine's unmitigated shots average to, from Aer's density matrix of its circuit."""
    transpiled = Transpiled(net.program, backend.target, "none")
    circuit, names = transpiled.packed(transpiled.amplified[0], [0])
    is_aer = isinstance(backend, AerSimulator)
    model = backend.options.noise_model if is_aer else _whole_noise(circuit, backend)
    points = net.program.slots.values(params, rows)
    means = measurement.constants(net.program, points)
    values = transpiled.variables(points).reshape(-1, len(names))
    outcomes = _outcomes(circuit, [dict(zip(names, own, strict=True)) for own in values], model)
    for mean, slots in zip(means, points, strict=True):
        for setting in transpiled.settings:
            chances, columns = next(outcomes), np.searchsorted(transpiled.measured, setting.qubits)
            bits = np.indices(chances.shape)[columns[setting.outcomes]]
            worths = np.array([level[bit] for level, bit in zip(setting.levels(slots), bits, strict=True)])
            for readout, coefficient, factors in setting.weighted(slots):
                mean[readout] += coefficient * np.sum(chances * worths[list(factors)].prod(axis=0))
    return (np.abs(means) if net.program.absolute else means).reshape(len(rows), *net.output_shape)


def _whole_noise(circuit: Any, backend: Any) -> NoiseModel:
    """The errors that the circuit meets."""
    used = {(item.name, tuple(circuit.find_bit(q).index for q in item.qubits)) for item in circuit.data}
    model = NoiseModel([*backend.target.operation_names])
    for name, place in used:
        if error := _whole_error(backend, name, place):
            model.add_quantum_error(error, name, place)
        if name == "measure" and (misreading := _noise_at(backend, place)._local_readout_errors.get(place)):
            model.add_readout_error(misreading, place)
    return model


@cache
def _noise_at(backend: Any, place: tuple[int, ...]) -> NoiseModel:
    return noise_on(set(place), backend.target)


@cache
def _whole_error(backend: Any, name: str, place: tuple[int, ...]) -> Any:
    """One Kraus map, since Aer drops a mixture's terms under 1e-10 and so loses trace."""
    if (error := _noise_at(backend, place)._local_quantum_errors.get(name, {}).get(place)) is None:
        return None
    terms = zip(error.probabilities, error.circuits, strict=True)
    return kraus_error([p**0.5 * k for p, term in terms for k in Kraus(SuperOp(term)).data])


def _outcomes(circuit: Any, bindings: list[dict[str, float]], model: Any) -> Iterator[np.ndarray]:
    """For each binding, the chance of each outcome, with an axis for each bit."""
    measurements = sorted(
        circuit.get_instructions("measure"), key=lambda m: circuit.find_bit(m.clbits[0]).index
    )
    places = [circuit.find_bit(item.qubits[0]).index for item in measurements]
    circuit = circuit.remove_final_measurements(inplace=False)
    circuit.save_density_matrix(places)
    simulator = AerSimulator(method="density_matrix", noise_model=model, fusion_enable=False)
    simulator.set_max_qubits(circuit.num_qubits)
    result = simulator.run([circuit.assign_parameters(values) for values in bindings], shots=1).result()
    return (_measured(result.data(index)["density_matrix"], places, model) for index in range(len(bindings)))


def _measured(state: Any, places: list[int], model: Any) -> np.ndarray:
    """The errors of measuring are applied by hand."""
    misreadings = []
    for bit, place in enumerate(places):
        general = model._default_quantum_errors.get("measure")
        if error := model._local_quantum_errors.get("measure", {}).get((place,), general):
            state = state.evolve(error.to_quantumchannel(), [bit])
        if misreading := model._local_readout_errors.get((place,), model._default_readout_error):
            misreadings.append((bit, misreading.probabilities))
    chances = state.data.diagonal().real.reshape((2,) * len(places)).T
    for bit, matrix in misreadings:
        chances = np.moveaxis(np.tensordot(chances, matrix, (bit, 0)), -1, bit)
    return chances


def twin_errors() -> Rows:
    net, rows = cqnn.QNN(2, 3, 1, readout=["z_sum", "x_sum", "y_product"]), X[::10, None]
    params = net.random_params(0)
    for fake, gate in [(FakeBelemV2(), "cx"), (FakeSherbrooke(), "ecr"), (FakeFez(), "cz")]:
        expected = net.with_noise(fake).predict(params, rows)
        values, stderr = net.estimate(params, rows, _unmitigated(fake, 0))
        yield (
            f"{type(fake).__name__} ({gate})",
            f"{np.abs(expected - exact_means(net, params, rows, fake)).max():.0e}",
            *(_rms((values - outputs) / stderr) for outputs in (expected, net.predict(params, rows))),
        )


def training_errors(seed: int, points: int = 50, restarts: int = 10) -> tuple[float, float]:
    """A1(2,3)'s error on FakeBelemV2 between the training points, fitted plainly and through the twin."""
    net, fake = cqnn.QNN(2, 3, 1), FakeBelemV2()
    grid = np.linspace(0, 1, 2 * points - 1)
    target, errors = 1.8 * np.sin(5 * grid), []
    for trainee in (net, net.with_noise(fake)):
        params = cqnn.fit(trainee, grid[::2], target[::2], restarts=restarts, seed=seed).params
        errors.append(_rms(net.predict(params, grid[1::2], _unmitigated(fake, seed)) - target[1::2]))
    return errors[0], errors[1]


def _unmitigated(backend: Any, seed: int) -> cqnn.IBMEngine:
    return cqnn.IBMEngine(backend, shots=16_384, seed=seed, mitigation="none", copies=1)


def _rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))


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
    table(
        "The twin of A1(2,3) with three readouts, 40 points of 16,384 shots",
        ["fake", "from Aer's density matrix", "RMS from the shots, in standard errors", "without the twin"],
        twin_errors(),
    )
    errors = [training_errors(seed) for seed in range(5)]
    table(
        "Unmitigated RMS error of A1(2,3) on FakeBelemV2, fitted to 1.8·sin(5x)",
        ["seed", "trained without noise", "trained through the twin", "ratio"],
        ((seed, plain, noisy, plain / noisy) for seed, (plain, noisy) in enumerate(errors)),
    )


if __name__ == "__main__":
    main()
