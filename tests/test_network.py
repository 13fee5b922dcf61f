import pickle

import cirq
import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal

import cqnn
from tests.oracles import expectation, random_case

NET = cqnn.QNN(2, 2, 2)
PARAMS = NET.random_params(0)
X = np.array([[0.0, 1.0], [2.0, 3.0], [1.0, 1.0]])


@pytest.mark.parametrize("batch", [(), (0,), (1,), (3,)])
@pytest.mark.parametrize("n_samples", [0, 1, 5])
@pytest.mark.parametrize(
    ("readout", "outputs"), [("z_sum", ()), (["z_sum"], (1,)), (["x_sum", "general_sum"], (2,))]
)
def test_every_axis_is_kept(batch, n_samples, readout, outputs):
    net = cqnn.QNN(1, 2, 3, readout=readout)
    params, rows = np.ones((*batch, net.n_params)), np.ones((n_samples, 3))
    shape = (*batch, n_samples, *outputs)
    assert net.predict(params, rows).shape == net.estimate(params, rows).stderr.shape == shape
    assert net.jacobian(params, rows).shape == (*shape, net.n_params)
    assert net.input_gradient(params, rows).shape == (*shape, 3)
    d_params, d_rows = net.vjp(params, rows, np.ones(shape))
    assert (d_params.shape, d_rows.shape) == (params.shape, (*batch, n_samples, 3))
    if n_samples:
        loss, gradient = net.loss_and_grad(params, rows, np.ones((n_samples, *outputs)))
        assert (np.shape(loss), gradient.shape) == (batch, params.shape)
    else:
        assert not d_params.any()


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "rows",
    [
        X.tolist(),
        X.astype(int),
        X.astype(np.float32),
        X.astype(">f8"),
        X.astype(object),
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape),
        read_only(X.copy()),
        pd.DataFrame(X).astype({0: "Int64"}),
    ],
)
def test_arrays_in_any_form(rows):
    assert_array_equal(NET.predict(PARAMS, rows), NET.predict(PARAMS, X))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: NET.predict(PARAMS[1:], X), ValueError, r"params must have shape \(16,\).*got \(15,\)"),
        (lambda: NET.predict(PARAMS, X.T), ValueError, r"X must have shape \(n_samples, 2\); got \(2, 3\)"),
        (lambda: NET.predict(PARAMS, X[0]), ValueError, r"X must have shape"),
        (lambda: NET.predict(PARAMS, [[0, np.nan]]), ValueError, r"X must be finite.*nan at index \(0, 1\)"),
        (lambda: NET.predict(PARAMS - np.inf, X), ValueError, "params must be finite.*-inf"),
        (lambda: NET.predict(PARAMS, [[0, 1], [2]]), ValueError, "X must be a rectangular"),
        (lambda: NET.predict(PARAMS, [[0, 10**400]]), ValueError, "X must be finite"),
        (lambda: NET.predict(PARAMS, np.ma.masked_equal(X, 1)), ValueError, "X must have no missing"),
        (lambda: NET.predict(PARAMS, [["0", "1"]]), TypeError, "X must hold real numbers"),
        (lambda: NET.predict(PARAMS, X + 1j), TypeError, "X must hold real numbers"),
        (lambda: NET.predict(None, X), TypeError, "params must hold real numbers; got None"),
        (lambda: NET.predict(PARAMS, X, engine="gpu"), ValueError, "engine must be one of 'native'.*'gpu'"),
        (lambda: NET.predict(PARAMS, X, engine=3), TypeError, "engine must be"),
        (
            lambda: NET.loss_and_grad(PARAMS, X, X[:, :1]),
            ValueError,
            r"y must have shape \(3,\); got \(3, 1\)",
        ),
        (lambda: NET.loss_and_grad(PARAMS, X[:0], []), ValueError, "at least one row"),
        (lambda: NET.vjp(PARAMS, X, [1]), ValueError, "cotangent must have shape"),
        (lambda: NET.bind([0] * 16, 0), TypeError, "mask must be a boolean mask"),
        (lambda: NET.bind(NET.groups["beta"], [1, 2]), ValueError, "values must be"),
        (lambda: cqnn.QNN(0, 1, 1), ValueError, "n_layers must be at least 1; got 0"),
        (lambda: cqnn.QNN(1, 2.0, 1), TypeError, "n_qubits must be an integer; got 2.0"),
        (lambda: cqnn.QNN(10**9, 4, 1), ValueError, "1,000,000 gates"),
        (lambda: cqnn.QNN(1, 1, 1, entangle=True), ValueError, "entangle must be one of"),
        (lambda: cqnn.QNN(1, 1, 1, encoding="z"), ValueError, "encoding must be one of 'x', 'y'; got 'z'"),
        (lambda: cqnn.QNN(1, 1, 1, readout="z"), ValueError, "readout must be one of"),
        (lambda: cqnn.QNN(1, 1, 1, readout=cirq.Z(cirq.q(1))), ValueError, "readout must act on"),
        (lambda: cqnn.QNN(1, 2, 1, entangler="cz"), ValueError, "entangler must be one of"),
        (lambda: cqnn.QNN(1, 2, 1, entangler=lambda q: 3), TypeError, "entangler must return"),
        (lambda: cqnn.QNN(1, 2, 1, frequencies="binary"), ValueError, "frequencies must be one of"),
        (lambda: cqnn.QNN(1, 2, 1, frequencies=[1, 2, 3]), ValueError, "frequencies must be"),
        (lambda: cqnn.QNN(1, 1, 1, readout="general_sum").observable(), ValueError, "params must be given"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_circuit_and_observable_give_the_prediction():
    net = cqnn.QNN(2, 2, 2, readout="general_product", absolute=True)
    params = net.random_params(3)
    values = dict(zip(net.param_names + net.input_names, [*params, *X[1]], strict=True))
    for circuit in (net.circuit(params, X[1]), net.circuit(params), net.circuit(x=X[1]), net.circuit()):
        output = expectation(cirq.resolve_parameters(circuit, values), net.observable(params), net.qubits)
        assert abs(output) == pytest.approx(net.predict(params, X)[1], abs=1e-12)


def test_bind_fixes_parameters():
    mask = NET.groups["omega"] | NET.groups["alpha"]
    for bound in (NET.bind(mask, PARAMS), NET.bind(mask, PARAMS[mask])):
        assert bound.param_names == ["beta_0_0", "beta_0_1", "beta_1_0", "beta_1_1"]
        assert_allclose(bound.jacobian(PARAMS[~mask], X), NET.jacobian(PARAMS, X)[:, ~mask], atol=1e-13)
    assert_allclose(NET.bind(mask | ~mask, PARAMS).predict([], X), NET.predict(PARAMS, X), atol=1e-13)


@pytest.mark.parametrize(("preset", "scales"), [("unit", [1] * 6), ("ternary", [1, 1, 3, 3, 9, 9])])
def test_presets_give_the_inputs_gates_of_their_own(preset, scales):
    net = cqnn.QNN(3, 2, 2, frequencies=preset)
    angles = [op.gate._rads for op in net.circuit(np.zeros(12), [0.2, 0.9]).all_operations() if is_rx(op)]
    assert_allclose(angles, np.multiply(scales, [0.2, 0.9] * 3))
    assert len(set(net.predict(net.random_params(0), [[0.2, 0.9], [0.9, 0.2], [1.1, 0]]).round(6))) == 3
    with pytest.raises(ValueError, match="must be at least 3; got 2"):
        cqnn.QNN(1, 2, 3, frequencies=preset)


def is_rx(operation):
    return isinstance(operation.gate, cirq.Rx)


@pytest.mark.parametrize(
    ("frequencies", "omega"),
    [
        ("unit", [0.5] * 4),
        ("ternary", [0.5, 1.5, 4.5, 13.5]),
        ([[1, 2], [3, 4]], [1, 2, 3, 4]),
        (2.0, [2] * 4),
    ],
)
def test_fixed_frequencies(frequencies, omega):
    net, full = cqnn.QNN(2, 2, 1, frequencies=frequencies), cqnn.QNN(2, 2, 1)
    params = full.random_params(0)
    params[full.groups["omega"]] = omega
    assert_allclose(
        net.predict(params[~full.groups["omega"]], X[:, 0]), full.predict(params, X[:, 0]), atol=1e-13
    )


@pytest.mark.parametrize(("n_qubits", "pairs"), [(1, []), (2, [(0, 1)]), (3, [(0, 1), (1, 2), (2, 0)])])
@pytest.mark.parametrize(("entangler", "gate"), [("cz_ring", cirq.CZ), ("cnot_ring", cirq.CNOT)])
def test_rings(n_qubits, pairs, entangler, gate):
    operations = cqnn.QNN(1, n_qubits, 1, entangler=entangler).circuit().all_operations()
    assert [op for op in operations if len(op.qubits) > 1] == [gate(cirq.q(a), cirq.q(b)) for a, b in pairs]


def test_the_xy_coupling_is_e2_at_a_quarter_of_pi():
    plain, coupled = (cqnn.QNN(2, 3, 2, readout="general_sum", entangler=name) for name in ("e2", "xy"))
    params = plain.random_params(0)
    assert coupled.groups["entangler"].tolist() == [False] * len(params) + [True] * 4
    assert_allclose(coupled.predict([*params, *[np.pi / 4] * 4], X), plain.predict(params, X), atol=1e-13)


def test_an_entanglers_symbols_become_parameters_of_each_layer():
    net = cqnn.QNN(2, 2, 2, entangler=lambda qubits: cirq.CZ(*qubits) ** sympy.Symbol("t"))
    assert net.param_names[16:] == ["t_layer0", "t_layer1"]
    fixed = cqnn.QNN(2, 2, 2, entangler="cz_ring")
    assert_allclose(net.predict([*PARAMS, 1, 1], X), fixed.predict(PARAMS, X), atol=1e-13)


def test_networks_survive_pickling_after_use():
    net = random_case(0, n_gates=30).network()
    expected = net.input_gradient(np.ones(5), X)
    assert_array_equal(pickle.loads(pickle.dumps(net)).input_gradient(np.ones(5), X), expected)


def test_a_model_applies_its_affine_maps():
    model = cqnn.Model(NET, PARAMS, input_offset=[1, 2], input_scale=4, output_offset=10, output_scale=-3)
    assert_allclose(model.predict(X), 10 - 3 * NET.predict(PARAMS, (X - [1, 2]) / 4))


def test_repr_rebuilds_a_named_network():
    net = cqnn.QNN(3, 2, 1, "last", readout="x_product", absolute=True, frequencies="unit")
    assert eval(repr(net), {"QNN": cqnn.QNN}).architecture == net.architecture
