"""Every kernel that this machine can run, against Cirq and parameter shift."""

import json
from itertools import product
from pathlib import Path

import cirq
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal

import cqnn
from cqnn._support import kernels
from cqnn.compiler import readouts
from cqnn.engines.plan import Target, make_plan, stages, tiles
from tests.oracles import Case, CirqEngine, DenseEngine, paper_output, random_case

REFERENCE = json.loads((Path(__file__).parents[1] / "data" / "reference_values.json").read_text())
SHAPE_KEYS = ("n_layers", "n_qubits", "n_inputs", "entangle", "encoding", "readout")
ENGINES = [cqnn.NativeEngine(kernel) for kernel in kernels.available()]


@pytest.fixture(params=ENGINES, ids=kernels.available())
def engine(request):
    return request.param


@pytest.fixture(autouse=True)
def state_vectors(monkeypatch):
    """test_methods.py has the other ways of running."""
    monkeypatch.setattr("cqnn.engines.native.METHODS", ("state",))


@pytest.fixture
def small_tiles(monkeypatch):
    """Sends states that Cirq can check down the path for wide states, with many tiles."""
    monkeypatch.setattr("cqnn.engines.native.MAX_NARROW_BITS", 6)
    monkeypatch.setattr(stages, "_FIRST_BITS", 5)
    monkeypatch.setattr(tiles, "TILE_BITS", 3)


def assert_derivatives_match_shift(net, seed=0, n_samples=3, shift=None):
    rng = np.random.default_rng(seed)
    params, X = net.random_params(rng, size=2), rng.uniform(-1, 1, (n_samples, net.n_inputs))
    y, cotangent = (
        rng.normal(size=(n_samples, *net.output_shape)),
        rng.normal(size=(2, n_samples, *net.output_shape)),
    )
    calls = [(net.jacobian,), (net.input_gradient,), (net.loss_and_grad, y), (net.vjp, cotangent)]
    for method, *extra in calls:
        expected = method(params, X, *extra, engine=shift or DenseEngine())
        for engine in ENGINES:
            for got, wanted in zip(method(params, X, *extra, engine=engine), expected, strict=True):
                assert_allclose(got, wanted, rtol=0, atol=1e-10, err_msg=f"{method.__name__} on {engine}")


@pytest.mark.parametrize("row", REFERENCE, ids=lambda row: "-".join(str(row[key]) for key in SHAPE_KEYS))
def test_reference_values(row, engine):
    net = cqnn.QNN(*(row[key] for key in SHAPE_KEYS))
    assert_allclose(net.predict(row["params"], row["X"], engine), row["F"], rtol=0, atol=1e-12)
    jacobian = net.jacobian(row["params"], row["X"], engine)
    assert_allclose(jacobian[0], row["dF_dparams_first_row"], rtol=0, atol=1e-8)  # stored with nine decimals


@pytest.mark.parametrize(
    ("entangle", "encoding", "readout"), list(product(["none", "last", "all"], "xy", readouts.NAMES))
)
def test_every_architecture(entangle, encoding, readout):
    net = cqnn.QNN(2, 3, 2, entangle, encoding, readout)
    params, x = net.random_params(1), [0.3, 0.8]
    expected = paper_output(params, x, 2, 3, entangle, encoding, readout)
    for engine in ENGINES:
        assert_allclose(net.predict(params, [x], engine), [expected], rtol=0, atol=1e-12)
    assert_derivatives_match_shift(net)


@pytest.mark.parametrize("seed", range(40))
def test_random_circuits(seed):
    case = random_case(seed, n_qubits=1 + seed % 5, n_gates=4 + seed // 2)
    net = case.network()
    params, X = net.random_params(seed), np.random.default_rng(seed).uniform(-2, 2, (2, 2))
    expected = case.outputs(params, X)
    for engine in ENGINES:
        assert_allclose(net.predict(params, X, engine), expected, rtol=0, atol=1e-12)
    assert_derivatives_match_shift(net, seed)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("absolute", [False, True])
def test_several_readouts(seed, absolute):
    case = random_case(seed, n_qubits=4, n_gates=3 + 2 * seed)
    observables = [case.observable, "general_product", "x_sum", "general_sum", "general_product"]
    net = cqnn.QNN.from_cirq(case.circuit, observables, case.inputs, case.params, absolute=absolute)
    assert_derivatives_match_shift(net, seed)


def test_shift_on_cirqs_own_simulator():
    net = cqnn.QNN(1, 2, 1, readout=["general_product", "z_sum"])
    assert_derivatives_match_shift(net, n_samples=1, shift=CirqEngine())


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("seed", range(8))
def test_wide_states_in_small_tiles(seed):
    case = random_case(seed, n_qubits=7, n_gates=25)
    observables = [case.observable, ["z_sum", "general_product", "general_sum", "y_product"][seed % 4]]
    net = cqnn.QNN.from_cirq(case.circuit, observables, case.inputs, case.params)
    assert_derivatives_match_shift(net, seed, n_samples=1)


def test_wide_state(engine):
    net = cqnn.QNN(2, 16, 1, readout=["z_sum", "x_product"])
    params, direction = net.random_params(0, size=2)
    expected = [paper_output(params, [0.4], 2, 16, readout=readout) for readout in ("z_sum", "x_product")]
    assert_allclose(net.predict(params, [[0.4]], engine)[0], expected, rtol=0, atol=1e-12)
    above, below = net.predict([params + 1e-6 * direction, params - 1e-6 * direction], [[0.4]], engine)
    assert_allclose(net.jacobian(params, [[0.4]], engine) @ direction, (above - below) / 2e-6, atol=1e-7)


@pytest.mark.parametrize("n_samples", [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33])
@pytest.mark.parametrize("entangle", ["none", "all"])
def test_batch_sizes_around_the_lane_counts(n_samples, entangle):
    assert_derivatives_match_shift(cqnn.QNN(2, 2, 2, entangle), n_samples=n_samples)


def test_a_sample_does_not_depend_on_its_neighbours(engine):
    net = cqnn.QNN(150, 3, 1)
    params, X = net.random_params(0), np.linspace(-1, 1, 19)[:, None]
    X[4] = 1e9
    alone = [net.jacobian(params, [x], engine)[0] for x in X]
    assert_array_equal(net.jacobian(params, X, engine), alone)


@pytest.mark.parametrize("entangled", [False, True])
def test_any_angle_stays_accurate(engine, entangled):
    x, (a, b) = sympy.Symbol("x"), cirq.LineQubit.range(2)
    gate = cirq.rx(x)(a)
    circuit = (
        cirq.Circuit(cirq.H(a), cirq.CNOT(b, a), cirq.H(a), gate)
        if not entangled
        else cirq.Circuit(cirq.CNOT(a, b), gate)
    )
    net = cqnn.QNN.from_cirq(circuit, cirq.Z(a), [x])
    X = np.concatenate(
        [
            np.geomspace(1e-300, 1e300, 600),
            np.linspace(-3.1e6, 3.1e6, 2001),
            np.pi / 2 * np.arange(-99, 99),
            [1e9],
        ]
    )
    assert_allclose(net.predict([], X, engine), np.cos(X), rtol=0, atol=1e-15)
    assert_allclose(net.input_gradient([], X, engine)[:, 0], -np.sin(X), rtol=0, atol=1e-15)


def test_any_angle_stays_accurate_when_it_gives_a_quarter_turn_to_an_entangler(engine):
    x, (a, b) = sympy.Symbol("x"), cirq.LineQubit.range(2)
    circuit = cirq.Circuit(cirq.ry(x)(b), cirq.CNOT(a, b), cirq.ry(x)(a), cirq.ry(-x)(a), cirq.CNOT(a, b))
    net = cqnn.QNN.from_cirq(circuit, cirq.Z(b), [x])
    assert any(make_plan(net.program, Target(lane_bits=3, max_narrow_bits=15)).shifts)
    X = np.concatenate(
        [np.geomspace(1e-300, 1e300, 600), np.linspace(-2e6, 2e6, 2001), np.pi / 2 * np.arange(-99, 99)]
    )
    assert_allclose(net.predict([], X, engine), np.cos(X), rtol=0, atol=1e-15)


@pytest.mark.parametrize("entangler", ["e2", "cz_ring", "cnot_ring"])
@pytest.mark.parametrize("value", [None, np.pi / 4, np.pi / 2])
def test_passes_of_every_shape(entangler, value, monkeypatch):
    monkeypatch.setattr("cqnn.engines.plan.passes._FEWEST_COUPLED_BITS", 0)
    monkeypatch.setattr("cqnn.engines.plan.pending._WINDOW", 29)
    x, qubits = sympy.Symbol("x"), cirq.LineQubit.range(4)
    layer = cqnn.QNN(1, 4, 1, entangler=entangler).circuit()
    entangling = [op for op in layer.all_operations() if len(op.qubits) == 2]
    weights = iter(symbols := sympy.symbols("w:48"))
    circuit = cirq.Circuit(
        [[gate(next(weights) + x)(q) for gate in (cirq.ry, second) for q in qubits], entangling]
        for second in [cirq.rx] * 3 + [cirq.rz] * 3
    )
    net = cqnn.QNN.from_cirq(circuit, "x_sum", [x], symbols)
    params = net.random_params(0) if value is None else np.full(48, 2 * value)
    for method in (net.predict, net.jacobian):
        expected = method(params, [[0], [0.7]], DenseEngine())
        for engine in ENGINES:
            assert_allclose(method(params, [[0], [0.7]], engine), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("value", [0, np.pi / 4, np.pi / 2, np.pi])
def test_angles_whose_tangent_is_zero_or_huge(engine, value):
    net = cqnn.QNN(12, 3, 1)
    params = np.full(net.n_params, value)
    for method in (net.predict, net.jacobian):
        assert_allclose(
            method(params, [[0], [1]], engine), method(params, [[0], [1]], DenseEngine()), atol=1e-12
        )


def test_deep_circuits_do_not_overflow():
    net = cqnn.QNN(1500, 2, 1)
    params = net.random_params(0)
    expected = net.predict(params, [[0.3]], DenseEngine())
    for engine in ENGINES:
        assert_allclose(net.predict(params, [[0.3]], engine), expected, atol=1e-12)
        assert np.abs(net.jacobian(params, [[0.3]], engine)).max() <= 4


@pytest.mark.parametrize("n_qubits", [3, 5])
def test_large_matrices(n_qubits):
    qubits, x = cirq.LineQubit.range(n_qubits), sympy.Symbol("x")
    gate = cirq.MatrixGate(cirq.testing.random_unitary(2**n_qubits, random_state=0))
    circuit = cirq.Circuit(cirq.rx(x).on_each(qubits), gate(*qubits[::-1]))
    case = Case(circuit, cirq.X(qubits[0]) + cirq.Y(qubits[1]) * cirq.Z(qubits[2]), [x], [])
    assert_allclose(case.network().predict([], [[0.7]]), case.outputs([], [[0.7]]), rtol=0, atol=1e-12)


def test_a_thousand_unentangled_qubits():
    wide, one = cqnn.QNN(3, 1000, 1, "none"), cqnn.QNN(3, 1, 1)
    params, X = wide.random_params(0), np.linspace(0, 1, 5)
    per_qubit = params.reshape(3, 1000, 3).swapaxes(0, 1).reshape(1000, -1)
    assert_allclose(wide.predict(params, X), one.predict(per_qubit, X).sum(0), rtol=0, atol=1e-11)


def test_a_last_entangler_needs_no_state_vector():
    net, few = (
        cqnn.QNN(2, 100, 1, "last", readout=cirq.Z(cirq.LineQubit(1))),
        cqnn.QNN(2, 4, 1, "last", readout=cirq.Z(cirq.LineQubit(1))),
    )
    params = net.random_params(0)
    expected = few.predict(params.reshape(2, 100, 3)[:, :4].ravel(), [[0.5]], CirqEngine())
    assert_allclose(net.predict(params, [[0.5]]), expected, rtol=0, atol=1e-12)


def test_a_readout_that_no_gate_affects():
    x, (a, b, c) = sympy.Symbol("x"), cirq.LineQubit.range(3)
    circuit = cirq.Circuit(cirq.ZZ(a, b) ** x, cirq.ry(x)(c))
    net = cqnn.QNN.from_cirq(circuit, [cirq.X(a), cirq.Z(b), cirq.PauliSum(), 2 + 0 * cirq.Z(c)], [x])
    assert_array_equal(net.predict([], [0.3]), [[0, 1, 0, 2]])
    assert not net.input_gradient([], [0.3]).any()


@pytest.mark.parametrize(("n_qubits", "size"), [(40, "16,384.0 GiB"), (200, r"2.4e\+52 GiB")])
def test_a_state_too_large_for_memory_is_refused(n_qubits, size):
    net = cqnn.QNN(3, n_qubits, 1)
    with pytest.raises(ValueError, match=size):
        net.predict(net.random_params(0), [[0.0]])


def test_overflowing_angles_are_refused():
    with pytest.raises(ValueError, match="finite angles"):
        cqnn.QNN(1, 1, 1).predict([1e200, 0, 0], [[1e200]])


def test_the_kernel_can_be_overridden(monkeypatch):
    monkeypatch.setenv("CQNN_KERNEL", "portable")
    assert cqnn.NativeEngine().kernel == "portable"
    monkeypatch.setenv("CQNN_KERNEL", "mmx")
    with pytest.raises(ValueError, match=r"CQNN_KERNEL must be one of .*'portable'; got 'mmx'"):
        cqnn.NativeEngine()


def test_a_sum_of_hundreds_of_strings_is_the_sum_of_its_parts(engine):
    rng, qubits = np.random.default_rng(0), cirq.LineQubit.range(5)
    strings = [cirq.DensePauliString(letters).on(*qubits) for letters in product("IXYZ", repeat=5)]
    parts = [cirq.PauliSum.from_pauli_strings([rng.normal() * s for s in strings[k::8]]) for k in range(8)]
    nets = [cqnn.QNN(3, 5, 1, readout=readout) for readout in (sum(parts), *parts)]
    for method in (cqnn.QNN.predict, cqnn.QNN.jacobian):
        whole, *others = (method(net, net.random_params(0), [0.3], engine) for net in nets)
        assert_allclose(whole, sum(others), atol=1e-10)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("entangle", ["all", "none"])
def test_each_of_many_readouts_has_the_derivatives_that_it_has_alone(engine, entangle, wide, request):
    if wide:
        request.getfixturevalue("small_tiles")
    rng, qubits = np.random.default_rng(0), cirq.LineQubit.range(7)
    strings = [cirq.DensePauliString("".join(rng.choice(list("IIXYZ"), 7))).on(*qubits) for _ in range(20)]
    sums = [sum(rng.normal() * strings[k] for k in rng.choice(20, 4)) for _ in range(10)]
    names = ["general_product", "general_sum", "z_sum", "general_product"]
    listed = [*strings, *names[:2], *sums, *names[2:], cirq.PauliString()]
    net = cqnn.QNN(2, 7, 2, entangle, readout=listed, absolute=True)
    params, X = net.random_params(0), rng.uniform(size=(1, 2))
    alone = [net.vjp(params, X, cotangent[None], engine) for cotangent in np.eye(len(listed))]
    assert_allclose(net.jacobian(params, X, engine)[0], [d for d, _ in alone], atol=1e-10)
    assert_allclose(net.input_gradient(params, X, engine)[0], [d[0] for _, d in alone], atol=1e-10)
