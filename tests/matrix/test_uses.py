"""Every kind of network with every use. Each pair is right, or is refused for a trait that the use lists."""

import copy
import pickle
import sys
from dataclasses import replace
from functools import cache, partial
from itertools import product

import cirq
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose
from qiskit import qasm2, qasm3
from qiskit.quantum_info import SparsePauliOp

import cqnn
from cqnn import cli, fourier, metrics, plots, studies
from tests.engines.cuda import host_cupy
from tests.matrix import kinds
from tests.matrix.kinds import DERIVATIVE, NO_SERIES, NOISY, WIDE, X
from tests.matrix.reference import slopes

REASONS = {
    NOISY: "without noise",
    DERIVATIVE: "network of derivatives",
    WIDE: "at most|memory|past the|more than limit|amplitudes|can be simulated|network's 40 qubits",
    NO_SERIES: "no finite Fourier series",
}
NO_STATE = NOISY, DERIVATIVE, WIDE
USES = {}
GRID = np.arange(16)[:, None] * np.pi / 8
close = partial(assert_allclose, rtol=0, atol=1e-7)


def use(*refused, **variants):
    """Enter a check in the table, once for each variant: its argument, and further traits that it refuses."""

    def enter(check):
        for name, (argument, *more) in variants.items():
            USES[f"{check.__name__} {name}"] = partial(check, argument), {*refused, *more}
        if not variants:
            USES[check.__name__] = check, {*refused}
        return check

    return enter


def aer():
    return pytest.importorskip("qiskit_aer")


@cache
def fake_manila():
    aer()
    return pytest.importorskip("qiskit_ibm_runtime.fake_provider").FakeManilaV2()


def near(found, expected, stderr):
    assert (np.abs(found - expected) <= 5 * stderr + 1e-5).all(), (found, expected, stderr)


# Engines. Each comes with a tolerance, which for samples is about four standard errors.


def native(kind):
    return "native", 1e-7


def qsim(kind):
    pytest.importorskip("qsimcirq")
    return cqnn.QsimEngine(seed=0, trajectories=300), 0.15 if NOISY in kind.traits else 1e-5


def device(kind):
    return cqnn.IBMEngine(aer().AerSimulator(), shots=2000, seed=0, mitigation="none", copies=1), 0.15


def cuda(kind):
    if sys.platform != "linux":
        pytest.skip("the stand-in for CuPy needs Linux")
    return cqnn.CudaEngine(), 1e-7


ENGINES = {
    "native": [native],
    "qsim": [qsim, WIDE],
    "device": [device, NOISY, WIDE],
    "cuda": [cuda, *NO_STATE],
}


def agree(found, expected, share):
    expected = np.reshape(expected, np.shape(found))
    close(found, expected, atol=share * max(1, np.abs(expected).max()))


@use(**ENGINES)
def estimate(engine, kind):
    sets = kind.params + np.array([[0], [0.2]])
    values, stderr = kind.net.estimate(sets, X, engine(kind)[0])
    assert values.shape == stderr.shape == (2, len(X), *kind.net.output_shape)
    near(values, kind.outputs(sets), stderr)
    assert stderr.max() < 0.1


@use(**ENGINES)
def jacobian(engine, kind):
    runner, share = engine(kind)
    agree(kind.net.jacobian(kind.params, X, runner), kind.slopes[..., :-1], share)


@use(native=[native], qsim=[qsim, WIDE])
def input_gradient(engine, kind):
    runner, share = engine(kind)
    agree(kind.net.input_gradient(kind.params, X, runner), kind.slopes[..., -1], share)


@use(**ENGINES)
def vjp(engine, kind):
    runner, share = engine(kind)
    d_params, d_inputs = kind.net.vjp(kind.params, X, kind.y, runner)
    by_row = np.einsum("km,kmp->kp", kind.y.reshape(len(X), -1), kind.slopes)
    agree(d_params, by_row[:, :-1].sum(axis=0), share)
    agree(d_inputs, by_row[:, -1], share)


@use(**ENGINES)
def loss_and_grad(engine, kind):
    (runner, share), errors = engine(kind), (kind.outputs() - kind.y).reshape(len(X), -1)
    loss, gradient = kind.net.loss_and_grad(kind.params, X, kind.y, runner)
    agree(loss, np.mean(errors**2), share)
    agree(gradient, np.einsum("km,kmp->p", 2 * errors / errors.size, kind.slopes[..., :-1]), share)


@use(**ENGINES)
def loss_hessian(engine, kind):
    runner, share = engine(kind)
    agree(kind.net.loss_hessian(kind.params, X[:1], kind.y[:1], runner), kind.hessian, 2 * share)


@use(**ENGINES)
def loss_hvp(engine, kind):
    (runner, share), vector = engine(kind), np.linspace(1, -0.5, len(kind.params))
    agree(kind.net.loss_hvp(kind.params, X[:1], kind.y[:1], vector, runner), kind.hessian @ vector, 2 * share)


@use(DERIVATIVE, **ENGINES | {"cuda": [cuda, NOISY]})
def probabilities(engine, kind):
    runner, share = engine(kind)
    diagonal = np.einsum("kii->ki", kind.reference.density(kind.points())).real
    expected = diagonal.reshape(len(X), 2, -1).sum(axis=2)
    agree(kind.net.probabilities(kind.params, X, [0], runner), expected, share / 2)


@use(NOISY, WIDE)
def fake_device(kind):
    """Its shots follow its twin, and its errors are a few hundredths of the readouts' range."""
    engine = cqnn.IBMEngine(fake_manila(), shots=2000, seed=0, mitigation="none", copies=1)
    values, stderr = kind.net.estimate(kind.params, X[:1], engine)
    near(values, kind.net.with_noise(fake_manila()).predict(kind.params, X[:1]), stderr)
    agree(values, kind.outputs()[:1], 0.25)


# States


@use(*NO_STATE, native=[native], qsim=[qsim])
def state(engine, kind):
    runner, share = engine(kind)
    agree(kind.net.state(kind.params, X, runner), kind.reference.states(kind.points()), share)


def fidelity(kind, params):
    first, second = np.moveaxis(kind.reference.states(kind.points(params)), -2, 0)
    return np.abs(np.vecdot(first, second)) ** 2


@use(*NO_STATE, **ENGINES)
def kernel(engine, kind):
    (runner, share), between = engine(kind), fidelity(kind, kind.params)
    agree(metrics.kernel(kind.net, kind.params, X, engine=runner), [[1, between], [between, 1]], share / 2)
    found = metrics.kernel_vjp(kind.net, kind.params, X[:1], [[1, 2]], Z=X, engine=runner)
    agree(found, 2 * slopes(partial(fidelity, kind))(kind.params), share)


@use(*NO_STATE, **ENGINES)
def quantum_fisher(engine, kind):
    (runner, share), point = engine(kind), kind.points()[0]
    found = metrics.quantum_fisher(kind.net, kind.params, X[:1], runner)
    own, tangents = kind.reference.states(point), slopes(kind.reference.states)(point)[:, :-1]
    across = tangents - np.outer(own, own.conj() @ tangents)
    agree(found, 4 * (across.conj().T @ across).real, share)


# Networks from networks


def check_outputs(kind):
    close(kind.net.predict(kind.params, X), kind.outputs())


@use(bound=[kinds.bound], loaded=[kinds.loaded], derivative=[kinds.derivative])
def made(change, kind):
    if change is kinds.derivative and DERIVATIVE in kind.traits:
        found = kind.net.derivatives([1]).predict(kind.params, X)
        return close(found, kind.slopes[..., -1])
    return check_outputs(change(kind))


@use(DERIVATIVE)
def with_probabilities(kind):
    found = kind.net.with_probabilities([0]).jacobian(kind.params, X)
    ones = replace(kind.reference, readouts=([(1, (1 - cirq.Z(kinds.A)) / 2)],), absolute=False)
    close(found[:, 1:], slopes(ones.outputs)(kind.points())[..., :-1])


@use()
def pickled(kind):
    for net in (pickle.loads(pickle.dumps(kind.net)), copy.deepcopy(kind.net)):
        check_outputs(replace(kind, net=net))


@use()
def in_cirq(kind):
    """A derivative's circuit and readouts are those that it differentiates."""
    circuit = kind.net.circuit(kind.params, X[0])
    assert "─" in str(kind.net.circuit())
    again = cqnn.QNN.from_cirq(circuit, kind.net.observable(kind.params), absolute=kind.reference.absolute)
    expected = kind.reference.expectations(kind.points()[0])
    close(again.predict([], [[]]).reshape(-1, len(expected))[0], expected)


@use()
def with_more_noise(kind):
    class AtTheEnd(cirq.NoiseModel):
        def noisy_moments(self, moments, system_qubits):
            return [*moments, cirq.Moment(cirq.depolarize(0.2).on_each(system_qubits))]

    ending = cirq.Circuit(cirq.depolarize(0.2).on_each(kind.reference.qubits))
    reference = replace(kind.reference, circuit=kind.reference.circuit + ending)
    check_outputs(kind.changed(kind.net.with_noise(AtTheEnd()), reference))


@use(NOISY)
def as_twin(kind):
    if WIDE in kind.traits:
        return check_outputs(
            replace(kind, net=kind.net.with_noise(aer().AerSimulator(method="matrix_product_state")))
        )
    return check_outputs(kinds.twin(kind))


@use()
def in_units(kind):
    model = cqnn.Model(kind.net, kind.params, input_offset=5, input_scale=2, output_offset=1, output_scale=3)
    close(model.predict(5 + 2 * X), 1 + 3 * kind.outputs())
    agree(model.derivatives([1]).predict(5 + 2 * X), 1.5 * kind.slopes[..., -1], 1e-7)


# Training


@use(**{name: [name] for name in ("lm", "lbfgs", "adam", "gd", "spsa")}, qng=["qng", *NO_STATE])
def fit(optimizer, kind):
    result = cqnn.fit(kind.net, X, kind.y, optimizer, init=kind.params, max_iter=8)
    close(result.loss, np.mean((kind.outputs(result.params) - kind.y) ** 2))
    assert result.loss < np.mean((kind.outputs() - kind.y) ** 2)


@use()
def study(kind):
    teacher = cqnn.Model(kind.net, kind.params)
    plan = studies.Study(kind.net, teacher, draws=1, restarts=1, n_samples=5, max_iter=3)
    (row,) = plan.run(workers=1).itertuples()
    rows, *_ = plan.samples(row.teacher)
    close(row.loss, np.mean((kind.outputs(row.params, rows) - kind.outputs(rows=rows)) ** 2))


def check_model(kind, model, X):
    """Whatever was trained is this network, between affine maps."""
    close(
        model.predict(X),
        model.unscaled_outputs(kind.outputs(model.params, model.scaled_inputs(X))),
        atol=1e-6,
    )


@use()
def regressor(kind):
    y = kind.outputs(rows=GRID / 4)
    fitted = cqnn.QNNRegressor(network=kind.net, restarts=1, max_iter=5, random_state=0).fit(GRID, y)
    check_model(kind, fitted.model_, GRID)
    assert fitted.score(GRID, y) > 0


@use()
def classifier(kind):
    first = kind.reference.outputs(kind.points(rows=GRID / 4))[:, 0]
    labels = np.where(first > np.median(first), "high", "low")
    fitted = cqnn.QNNClassifier(network=kind.net, max_iter=5, random_state=0).fit(GRID, labels)
    check_model(kind, fitted.model_, GRID)
    assert fitted.score(GRID, labels) > 0.5


@use()
def solve(kind):
    """So few parameters need not follow the solution, but what is reported must be true."""
    t = sympy.Symbol("t")
    unknowns = [sympy.Function(f"u{i}")(t) for i in range(np.prod(kind.net.output_shape, dtype=int))]
    equations = [sympy.Eq(u.diff(t), -u) for u in unknowns]
    solution = cqnn.solve(
        equations, {u.subs(t, 0): 1 for u in unknowns}, {t: (0, 0.2)}, net=kind.net, tol=0.1, effort=0.002
    )
    check_model(kind, solution.model, [[0.1]])
    model, rows = solution.model, np.array([[0.1]])
    points = kind.points(model.params, model.scaled_inputs(rows))
    slope = slopes(kind.reference.outputs)(points)[..., -1] * model.output_scale / model.input_scale
    agree(solution.residuals(rows), slope + model.predict(rows), 1e-4)
    assert solution.converged or solution.error > 0.1


@use()
def torch(kind):
    torch = pytest.importorskip("torch")
    layer = cqnn.torch.QNNLayer(kind.net, kind.params).double()
    outputs = layer(torch.tensor(X))
    (gradient,) = torch.autograd.grad(
        (outputs - torch.tensor(kind.y))[:1].square().mean(), layer.params, create_graph=True
    )
    close(outputs.detach(), kind.outputs(), atol=1e-5)
    agree(torch.autograd.grad(gradient.sum(), layer.params)[0], kind.hessian.sum(axis=0), 1e-5)


@use()
def jax(kind):
    jax = pytest.importorskip("jax")
    function = cqnn.jax.function(kind.net)
    with jax.enable_x64():
        found = jax.jit(jax.hessian(lambda params: ((function(params, X[:1]) - kind.y[:1]) ** 2).mean()))(
            kind.params
        )
    agree(np.array(found), kind.hessian, 1e-7)


# Export


def on_aer(kind, circuit):
    """The readouts after a Qiskit circuit."""
    for index, readout in enumerate(np.array(kind.net.observable(kind.params), object, ndmin=1)):
        terms = [("".join(map(str, s.values())), [q.x for q in s], s.coefficient) for s in readout]
        operator = SparsePauliOp.from_sparse_list(terms, circuit.num_qubits)
        circuit.save_expectation_value(operator, circuit.qubits, str(index))
    data = aer().AerSimulator(method="matrix_product_state").run(circuit, shots=1).result().data()
    values = np.array([data[key] for key in sorted(data)])
    return kind.shaped(np.abs(values) if kind.reference.absolute else values)


@use(NOISY, DERIVATIVE)
def qasm(kind):
    aer()
    close(on_aer(kind, qasm2.loads(cqnn.to_qasm(kind.net, kind.params, X[0]))), kind.outputs()[0])
    template = qasm3.loads(cqnn.to_qasm(kind.net, kind.params, version=3))
    values = {name: column[1] for name, column in cqnn.qasm_inputs(kind.net, kind.params, X).items()}
    close(on_aer(kind, template.assign_parameters(values)), kind.outputs()[1])


@use(NOISY, DERIVATIVE)
def measured_qasm(kind):
    export, simulator = (
        cqnn.to_measured_qasm(kind.net, kind.params, X[0]),
        aer().AerSimulator(method="matrix_product_state"),
    )
    runs = (simulator.run(qasm2.loads(text), shots=1000, seed_simulator=0) for text in export.circuits)
    values, stderr = export.estimate([run.result().get_counts() for run in runs])
    near(values, kind.outputs()[0], stderr)


@use()
def command_line(kind):
    cqnn.save(kind.net, "model.json", kind.params)
    pd.DataFrame(X, columns=kind.net.input_names).to_csv("rows.csv", index=False)
    assert cli.main(["predict", "model.json", "rows.csv", "--out", "out.csv"]) == 0
    agree(pd.read_csv("out.csv").to_numpy()[:, 1:], kind.outputs(), 1e-7)


@use()
def plot(kind):
    first = {"output": 0} if kind.net.output_shape else {}
    lines = plots.fit(cqnn.Model(kind.net, kind.params), X, kind.y, **first).get_lines()
    rows, values = max((line.get_xydata() for line in lines), key=len)[::50].T
    close(values, kind.outputs(rows=rows[:, None]).reshape(len(rows), -1)[:, 0])
    plt.close("all")


# Fourier analysis


def transform(kind, params=None):
    """Each output's coefficient (16, m) at the frequencies 0, 1, …, −1."""
    return np.fft.fft(kind.reference.outputs(kind.points(params, GRID)), axis=-2) / len(GRID)


def sizes(kind):
    return np.linalg.norm(transform(kind), axis=1)


@use(NO_SERIES)
def spectrum(kind):
    close(fourier.spectrum(kind.net, kind.params)(X), kind.outputs())
    agree(fourier.coefficients(kind.net, kind.params, np.arange(8)), transform(kind)[:8], 1e-7)
    agree(fourier.power(kind.net, kind.params), np.sum(np.abs(transform(kind)) ** 2, axis=0), 1e-7)


@use(NO_SERIES)
def harmonic(kind):
    n_encodings = (
        round(np.log(fourier.bound(kind.net)) / np.log(3)) if WIDE not in kind.traits else kinds.WIDTH
    )
    frequency, coefficient = fourier.harmonic(kind.net, kind.params, 2 * (np.arange(n_encodings) < 2))
    agree(coefficient, transform(kind)[round(frequency.item())], 1e-7)


@use(NO_SERIES)
def sampled_spectrum(kind):
    found = fourier.sample_spectrum(kind.net, kind.params, floor=1e-6)
    close(np.sort(found.amplitudes), np.sort(sizes(kind)[sizes(kind) > 1e-7]), atol=1e-4)


@use(NO_SERIES, NOISY, DERIVATIVE)
def count(kind):
    assert fourier.count(kind.net) == np.sum(sizes(kind) > 1e-7)
    assert fourier.gamma(kind.net) * np.sum(~kind.net.groups["readout"]) == fourier.count(kind.net)


@use(NO_SERIES, NOISY, DERIVATIVE)
def tunability(kind):
    moves = slopes(partial(transform, kind))(kind.params)[..., ~kind.net.groups["omega"]]
    rank = np.linalg.matrix_rank(moves.reshape(-1, moves.shape[-1]), tol=1e-7)
    assert fourier.tunability(kind.net).directions == rank


@use()
def peaks(kind):
    found = np.array(fourier.peaks(kind.net, kind.params, [[-6.0], [6.0]], n_samples=512), object, ndmin=1)[0]
    assert found.explained > 0.95
    if NO_SERIES not in kind.traits:
        strongest = round(abs(found.frequencies[0, 0]))
        close(found.amplitudes[0], 2 * abs(transform(kind)[strongest, 0]), atol=1e-3)


@use(NO_SERIES)
def correlation(kind):
    found = fourier.correlation(kind.net, kind.params, n_draws=1000)
    sets = np.where(kind.net.groups["omega"], kind.params, draws(kind, 200))
    terms = transform(kind, sets)[:, found.frequencies[:, 0].round().astype(int)].reshape(len(sets), -1)
    moving = terms.std(axis=0) > 1e-7
    close(found.matrix[np.ix_(moving, moving)], np.corrcoef(terms[:, moving].T), atol=0.35)


@use(NO_SERIES, *NO_STATE)
def unitary_expansion(kind):
    unitary = kind.reference.unitary(kind.points()[0])
    close((terms := fourier.unitary_expansion(kind.net, kind.params))(X[0]), unitary)
    operator, at_zero = np.diag([1, 2, 4, 8]), kind.reference.unitary(kind.points(rows=0 * X)[0])
    patterns = product((-2, 0, 2), repeat=terms.signs.shape[1])
    parts = (fourier.superoperator(kind.net, kind.params, layer=0, pattern=own) for own in patterns)
    close(sum(part(operator) for part in parts), at_zero.conj().T @ operator @ at_zero)


# Measures


def draws(kind, count):
    """Over a whole number of periods, or over the range of `random_params` for frequencies and weights."""
    rng, size = np.random.default_rng(1), (count, len(kind.params))
    aperiodic = kind.net.groups["omega"] | kind.net.groups["readout"]
    return rng.uniform(-1, 1, size) * np.where(aperiodic, np.pi / 2, np.pi)


@use()
def gradient_variance(kind):
    found, points = (
        metrics.gradient_variance(kind.net, X[0], n_draws=2000),
        kind.points(draws(kind, 300), X[:1])[:, 0],
    )
    steps = 1e-4 * np.eye(points.shape[1])[:-1, None]
    gradients = (kind.reference.outputs(points + steps) - kind.reference.outputs(points - steps)).T / 2e-4
    squares = (gradients - gradients.mean(axis=1, keepdims=True)) ** 2
    stderr = np.hypot(found.stderr, squares.std(axis=1) / np.sqrt(len(points)))
    near(found, squares.mean(axis=1), stderr)


@use()
def effective_dimension(kind):
    """With endless data, it is the Jacobian's rank."""
    found = metrics.effective_dimension(kind.net, GRID, n_data=10**20, n_draws=20)
    jacobian = slopes(kind.reference.outputs)(kind.points(rows=GRID[1::2] + 0.1))[..., :-1]
    assert abs(found - np.linalg.matrix_rank(jacobian.reshape(-1, len(kind.params)), tol=1e-7)) < 0.5


@use(*NO_STATE)
def expressibility(kind):
    found = metrics.expressibility(kind.net, X[0], n_pairs=2000, bins=5)
    first, second = np.split(kind.reference.states(kind.points(draws(kind, 4000), X[:1]))[:, 0], 2)
    shares = np.histogram(np.abs(np.vecdot(first, second)) ** 2, 5, (0, 1 + 1e-9))[0] / len(first)
    haar = -np.diff((1 - np.linspace(0, 1, 6)) ** 3)
    near(found, np.sum(shares * np.log(np.where(shares, shares, 1) / haar)), 2**0.5 * found.stderr)


@use(NOISY, DERIVATIVE)
def entangling_capability(kind):
    found, qubits = metrics.entangling_capability(kind.net, X[0], n_draws=500), kind.reference.qubits
    axes = [[(1, cirq.PauliSum.wrap(pauli(qubit)))] for qubit in qubits for pauli in (cirq.X, cirq.Y, cirq.Z)]
    bloch = replace(kind.reference, readouts=axes).outputs(kind.points(draws(kind, 500), X[:1]))
    purities = (bloch.reshape(500, -1, 3) ** 2).sum(axis=2).mean(axis=0)
    near(
        found,
        1 - np.average(purities, weights=[1, kinds.WIDTH - 2, 1] if WIDE in kind.traits else None),
        2**0.5 * found.stderr,
    )


@use(*NO_STATE)
def lie_dimension(kind):
    """The generators are U†·∂U, and their commutators are added until they span no more."""
    found, points = metrics.lie_dimension(kind.net), kind.points(draws(kind, 8), X).reshape(16, -1)
    turns = kind.reference.unitary(points).conj().mT[:, None] @ np.moveaxis(
        slopes(kind.reference.unitary)(points), -1, 1
    )
    basis = turns.reshape(-1, 4, 4)
    for _ in range(3):
        _, weights, rows = np.linalg.svd(basis.reshape(-1, 16), full_matrices=False)
        basis = rows[weights > 1e-6].reshape(-1, 4, 4)
        size, products = len(basis), basis[:, None] @ basis
        basis = np.concatenate([basis, *(products - products.swapaxes(0, 1))])
    assert found == size


# Each of these takes a compilation or hundreds of circuits, through code that qsim shares. So they run for
# only a few kinds of network.
DEAR = {"probabilities cuda", "kernel cuda", "quantum_fisher cuda", "loss_hessian device", "loss_hvp device"}
PAIRS = [
    (kind, name)
    for kind, name in product(kinds.KINDS, USES)
    if name not in DEAR or kind in ("qiskit", "noisy", "twin")
]


@pytest.mark.filterwarnings("ignore:Not converged")
@pytest.mark.parametrize(("kind", "name"), PAIRS)
def test_pair(kind, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if name.endswith("cuda"):
        monkeypatch.setitem(sys.modules, "cupy", host_cupy)
    network, (check, refused) = kinds.built(kind), USES[name]
    if traits := network.traits & refused:
        with pytest.raises(ValueError, match="|".join(REASONS[trait] for trait in traits)):
            check(network)
    else:
        check(network)
