"""Projectors, matrices and trainable weights, against dense matrices that are built without cqnn."""

import json
from functools import reduce
from itertools import pairwise, product

import cirq
import numpy as np
import pytest
import sympy
from qiskit import qasm2
from qiskit.quantum_info import Statevector

import cqnn
from cqnn import Observable
from tests.oracles import random_case

QUBITS = cirq.LineQubit.range(6)
A, B = sympy.symbols("a b")
X = np.array([[0.3, -0.8], [1.1, 0.4]])
LETTERS = {letter: cirq.unitary(getattr(cirq, letter)) for letter in "IXYZ"}
LOCAL = LETTERS | {f"{s}{p}": (np.eye(2) + int(s + "1") * LETTERS[p]) / 2 for s in "+-" for p in "XYZ"}


def dense(labels):
    return reduce(np.kron, [LOCAL[label] for label in labels])


def term(labels):
    return Observable.from_terms([([(q, s) for q, s in zip(QUBITS, labels, strict=True) if s != "I"], 1)])


def projector(bits, coefficient=1):
    return cirq.ProjectorString(
        {QUBITS[q]: int(bit) for q, bit in enumerate(bits) if bit != "."}, coefficient
    )


def dense_projector(bits):
    return dense({".": "I", "0": "+Z", "1": "-Z"}[bit] for bit in bits)


class Mixed:
    """A circuit with a list of every kind of readout. The weight a is also an angle's parameter."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.case = random_case(seed, n_qubits=6, n_gates=16, nonlinear=False)
        self.case.circuit += cirq.rx(A)(QUBITS[1])
        self.case.params += [A, B]
        self.params = rng.uniform(-1, 1, 7)
        self.matrix = (m := rng.normal(size=(4, 4)) + 1j * rng.normal(size=(4, 4))) + m.conj().T
        self.wide, self.narrow = ["+X", "-Y", "-Z", "Y", "+Z", "-X"], ["-Z", "X", "I", "+Y", "I", "I"]
        weighted = [("ZIIXII", A), ("IYIIII", 2 * A - sympy.exp(A * B) + 1), ("IIIIII", B), ("IIZIIZ", 0.7)]
        self.readouts = [
            projector("010011"),
            cirq.ProjectorSum.from_projector_strings([projector("1.0...", 2), projector("0.0..1", -1)]),
            Observable(self.matrix, [QUBITS[4], QUBITS[1]]),
            sum(cirq.DensePauliString(letters, coefficient=w).on(*QUBITS) for letters, w in weighted),
            B * term(self.wide) + A * term(self.narrow) + projector("1.....") - cirq.Z(QUBITS[0]) + 0.5,
        ]
        self.net = cqnn.QNN.from_cirq(self.case.circuit, self.readouts, self.case.inputs, self.case.params)

    def matrices(self, params):
        *_, a, b = params
        placed = np.kron(self.matrix, np.eye(16)).reshape((2,) * 12)
        order = np.argsort([4, 1, 0, 2, 3, 5])
        return [
            dense_projector("010011"),
            2 * dense_projector("1.0...") - dense_projector("0.0..1"),
            placed.transpose(*order, *(order + 6)).reshape(64, 64),
            a * dense("ZIIXII")
            + (2 * a - np.exp(a * b) + 1) * dense("IYIIII")
            + b * np.eye(64)
            + 0.7 * dense("IIZIIZ"),
            b * dense(self.wide) + a * dense(self.narrow) + np.eye(64) - 1.5 * dense("ZIIIII"),
        ]

    def outputs(self, params, noise=None):
        rows = []
        for x in X:
            values = dict(zip(self.case.params + self.case.inputs, [*params, *x], strict=True))
            circuit = cirq.resolve_parameters(self.case.circuit, values)
            simulator = cirq.DensityMatrixSimulator(dtype=np.complex128, noise=noise)
            density = simulator.simulate(circuit, qubit_order=QUBITS).final_density_matrix
            rows.append([np.trace(density @ matrix).real for matrix in self.matrices(params)])
        return np.array(rows)


@pytest.fixture(scope="module")
def mixed():
    return Mixed(0)


@pytest.mark.parametrize("seed", range(2))
def test_each_method_gives_values_and_gradients(seed, monkeypatch):
    mixed = Mixed(seed)
    step = 1e-5 * np.random.default_rng(seed).normal(size=7)
    values = mixed.outputs(mixed.params)
    change = (mixed.outputs(mixed.params + step) - mixed.outputs(mixed.params - step)) / 2
    for method in ("state", "cones", "sweep"):
        monkeypatch.setattr("cqnn.engines.native.METHODS", (method,))
        net = Mixed(seed).net
        assert net.cost().method == method
        np.testing.assert_allclose(net.predict(mixed.params, X), values, atol=1e-12)
        np.testing.assert_allclose(net.jacobian(mixed.params, X) @ step, change, atol=1e-12)


@pytest.mark.parametrize("engine", ["native", "qsim"])
def test_derivatives_in_the_inputs(mixed, engine):
    slopes = mixed.net.derivatives([(1, 0), (0, 1)]).predict(mixed.params, X, engine).reshape(2, 2, -1)
    expected = mixed.net.input_gradient(mixed.params, X).swapaxes(1, 2)
    np.testing.assert_allclose(slopes, expected, atol=1e-12 if engine == "native" else 1e-4)


def test_gradients_of_derivatives_by_parameter_shift():
    net = cqnn.QNN(1, 2, readout=[A * B * Observable(projector("01")) + A, B * term("XZIIII")]).derivatives(
        [(2,)]
    )
    params = net.random_params(seed=0)
    np.testing.assert_allclose(net.jacobian(params, [0.3], "qsim"), net.jacobian(params, [0.3]), atol=1e-4)


def test_noise(mixed):
    noise = cirq.amplitude_damp(0.02)
    noisy = mixed.net.with_noise(noise)
    np.testing.assert_allclose(noisy.predict(mixed.params, X), mixed.outputs(mixed.params, noise), atol=1e-12)


def test_qsim_and_its_shots(mixed):
    net, exact = mixed.net, mixed.outputs(mixed.params)
    np.testing.assert_allclose(net.predict(mixed.params, X, "qsim"), exact, atol=1e-5)
    np.testing.assert_allclose(
        net.jacobian(mixed.params, X, "qsim"), net.jacobian(mixed.params, X), atol=1e-4
    )
    values, stderr = net.estimate(mixed.params, X, cqnn.QsimEngine(shots=100_000, seed=0))
    assert (np.abs(values - exact) < 4 * stderr).all()
    assert stderr.max() < 0.02
    noisy = net.with_noise(cirq.depolarize(0.01))
    values, stderr = noisy.estimate(mixed.params, X, cqnn.QsimEngine(seed=0, trajectories=300))
    assert (np.abs(values - noisy.predict(mixed.params, X)) < 4 * stderr).all()


def test_measured_export(mixed, tmp_path):
    cqnn.to_measured_qasm(mixed.net, mixed.params, X[0]).save(tmp_path / "measured.json")
    measured, counts = cqnn.MeasuredQasm.load(tmp_path / "measured.json"), []
    for circuit in map(qasm2.loads, measured.circuits):
        read = [circuit.find_bit(item.qubits[0]).index for item in circuit.get_instructions("measure")]
        chances = Statevector(circuit.remove_final_measurements(inplace=False)).probabilities_dict(read)
        counts.append({str(bits): round(chance * 1e12) for bits, chance in chances.items()})
    np.testing.assert_allclose(measured.estimate(counts).values, mixed.outputs(mixed.params)[0], atol=1e-9)


def test_projectors_and_weights_share_one_circuit():
    readouts = [projector("".join(bits)) for bits in product("01", repeat=6)] + [A * term("ZZIIII")]
    net = cqnn.QNN(1, 6, readout=readouts)
    assert len(cqnn.to_measured_qasm(net, net.random_params(seed=0), [0.3]).circuits) == 1


def test_a_device_and_its_twin():
    pytest.importorskip("qiskit_aer")
    a, b = QUBITS[:2]
    one = Observable(projector("1"))
    net = cqnn.QNN(1, 2, readout=[projector("01"), A * one * cirq.X(b) + B + 2 * B * Observable(cirq.Z(a))])
    params, rows = net.random_params(seed=1), [[0.4]]
    plan = cqnn.IBMEngine("fake_manila").plan
    frozen, left = net.bind(net.groups["readout"], params), params[~net.groups["readout"]]
    assert plan(net.jacobian, params, rows) == plan(frozen.jacobian, left, rows)  # weights take no circuits
    for mitigation, expected in (("none", net.with_noise("fake_manila")), ("readout", net)):
        engine = cqnn.IBMEngine("fake_manila", shots=20_000, mitigation=mitigation, copies=1, seed=0)
        values, stderr = net.estimate(params, rows, engine)
        gate_noise = 0.02 * (mitigation != "none")
        assert (np.abs(values - expected.predict(params, rows)) < 4 * stderr + gate_noise).all()


def test_fourier_series():
    readout = [A * term(["-Z", "X", *"IIII"]) + B * term("IZIIII") + B, projector("01101.")]
    net = cqnn.QNN(2, 6, readout=readout, frequencies="unit", entangle="last")
    params, rows = net.random_params(seed=0), np.linspace(0, 3, 5)
    np.testing.assert_allclose(
        cqnn.fourier.spectrum(net, params)(rows), net.predict(params, rows), atol=1e-12
    )


@pytest.mark.parametrize("labels", [["+Z", "I"], ["-X", "+Y"], ["Z", "-Z"]])
def test_harmonics_are_counted_with_a_weight(labels):
    net = cqnn.QNN(2, 2, readout=A * term([*labels, *"IIII"]))
    series = cqnn.fourier.spectrum(net, net.random_params(seed=0))
    assert cqnn.fourier.count(net) == (np.abs(series.coefficients) > 1e-12).sum()


def test_observable_and_files(mixed, tmp_path):
    cqnn.save(cqnn.Model(mixed.net, mixed.params), tmp_path / "model.json")
    loaded = cqnn.load(tmp_path / "model.json")
    for readout, version in ((mixed.matrix, 1), (projector("01"), 2), (A * term("ZIIIII"), 2)):
        net = cqnn.QNN(1, 2, readout=readout)
        cqnn.save(cqnn.Model(net, net.random_params(seed=0)), tmp_path / "plain.json")
        assert json.loads((tmp_path / "plain.json").read_text())["version"] == version
    assert loaded.net.program.readouts == mixed.net.program.readouts
    np.testing.assert_array_equal(loaded.predict(X), mixed.net.predict(mixed.params, X))
    for given, matrix in zip(loaded.net.observable(mixed.params), mixed.matrices(mixed.params), strict=True):
        np.testing.assert_allclose(given.matrix(QUBITS), matrix, atol=1e-12)
    with pytest.raises(ValueError, match="params must be given"):
        cqnn.QNN.from_cirq(
            mixed.case.circuit, A * term("ZIIIII"), mixed.case.inputs, mixed.case.params
        ).observable()


def test_a_wide_projector_is_never_multiplied_out():
    qubits, rng = cirq.LineQubit.range(60), np.random.default_rng(0)
    bits, angles = rng.integers(2, size=60), rng.uniform(0.1, 0.4, 60)
    circuit = cirq.Circuit(
        cirq.ry(A * t + np.pi * bit)(q) for q, t, bit in zip(qubits, angles, bits, strict=True)
    )
    circuit += [cirq.CZ(*pair) for pair in pairwise(qubits)]
    wide = cirq.ProjectorString(dict(zip(qubits, bits.tolist(), strict=True)))
    net = cqnn.QNN.from_cirq(circuit, wide, params=[A])
    assert net.predict([1.0], np.zeros((1, 0))) == pytest.approx(np.prod(np.cos(angles / 2) ** 2), rel=1e-12)
    assert net.observable() == cirq.ProjectorSum.from_projector_strings(wide)
    summed = Observable(wide) + cirq.X(qubits[0])
    assert cqnn.QNN.from_cirq(circuit, summed, params=[A]).observable() == summed


def test_all_outcomes_at_once():
    net = cqnn.QNN(3, 6, readout=[projector("".join(bits)) for bits in product("01", repeat=6)])
    params = net.random_params(seed=0)
    state = net.circuit(params, [0.3]).final_state_vector(dtype=np.complex128)
    np.testing.assert_allclose(net.predict(params, [0.3])[0], np.abs(state) ** 2, atol=1e-14)


def test_a_bare_matrix_acts_on_all_qubits(mixed):
    net = cqnn.QNN(2, 2, readout=mixed.matrix)
    np.testing.assert_allclose(net.observable().matrix(), mixed.matrix, atol=1e-14)
    with pytest.raises(ValueError, match=r"all 3 qubits.*cqnn.Observable\(matrix, qubits\)"):
        cqnn.QNN(2, 3, readout=mixed.matrix)


def test_a_layered_network_gains_its_weights():
    net = cqnn.QNN(1, 2, readout=B * term("IZIIII") + A * term("XIIIII"), entangler="xy")
    assert net.param_names[6:8] == ["b", "a"]
    assert np.flatnonzero(net.groups["readout"]).tolist() == [6, 7]


@pytest.mark.parametrize(
    "readout", [A * Observable(projector("01")) + cirq.X(QUBITS[1]), np.diag([1.0, 0, 2, 3])]
)
def test_a_regressor_with_several_outputs_is_saved(readout, tmp_path):
    rows = np.linspace(-1, 1, 20)[:, None]
    regressor = cqnn.QNNRegressor(n_layers=2, n_qubits=2, readout=readout, max_iter=20, random_state=0)
    regressor.fit(rows, np.column_stack([np.sin(rows), rows**2]))
    assert regressor.score(rows, np.column_stack([np.sin(rows), rows**2])) > 0.9
    cqnn.save(regressor, tmp_path / "regressor.json")
    loaded = cqnn.load(tmp_path / "regressor.json")
    np.testing.assert_array_equal(loaded.predict(rows), regressor.predict(rows))
    assert cqnn.QNN(2, 2, readout=loaded.readout).n_params == cqnn.QNN(2, 2, readout=readout).n_params


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Observable([[0, 1], [0, 0]], QUBITS[:1]), "Hermitian"),
        (lambda: Observable(np.eye(2), QUBITS[:2]), r"shape \(4, 4\)"),
        (lambda: Observable(np.eye(4), [QUBITS[0]] * 2), "different qubits"),
        (lambda: Observable(None, cirq.LineQubit.range(9)), "at most 8 qubits"),
        (lambda: term("ZIIIII") * term("XIIIII"), "different qubits"),
        (lambda: projector("2"), "0 or 1"),
        (lambda: projector("1", 1j), "real, finite"),
        (lambda: sympy.I * A * term("ZIIIII"), "must be real"),
        (lambda: B * term("ZIIIII"), "must not depend on the inputs"),
        (lambda: sympy.Symbol("c") * term("ZIIIII"), "'c' is in neither"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(ValueError, match=message):
        cqnn.QNN.from_cirq(cirq.Circuit(cirq.X(QUBITS[0])), build(), inputs=[B], params=[A])
