import json
import re
import tracemalloc
from pathlib import Path

import cirq
import numpy as np
import pandas as pd
import pytest
import sympy
from qiskit import qasm2, qasm3
from qiskit.quantum_info import Statevector
from qiskit_qasm3_import import convert

import cqnn
from cqnn.architectures import ENTANGLERS
from cqnn.compiler.importers.qasm.parser import parsed
from cqnn.compiler.readouts import NAMES
from tests.angle_cases import PARAMS, mixed_case
from tests.oracles import paper_output, random_case
from tests.qiskit_cases import qiskit_output

LOADS = {2: qasm2.loads, 3: qasm3.loads}
A, B, C = cirq.LineQubit.range(3)
LOPSIDED = 0.3 + cirq.X(A) * cirq.Z(B) - 2 * cirq.Y(B) + 0.7 * cirq.Z(A)


def exact_counts(circuit):
    """Counts in proportion to the probabilities, to 15 digits."""
    measures = sorted(circuit.get_instructions("measure"), key=lambda i: circuit.find_bit(i.clbits[0]).index)
    qubits = [circuit.find_bit(item.qubits[0]).index for item in measures]
    state = Statevector(circuit.remove_final_measurements(inplace=False))
    return {bits: round(p * 1e15) for bits, p in state.probabilities_dict(qubits).items()}


def template_output(model, x):
    template = convert(parsed(cqnn.to_qasm(model, version=3)))  # as `qasm3.loads`, but quicker
    values = {name: column[0] for name, column in cqnn.qasm_inputs(model, X=[x]).items()}
    return qiskit_output(model, template.assign_parameters(values))


def measured_output(model, x, version=2):
    export = cqnn.to_measured_qasm(model, x=x, version=version)
    return export.estimate([exact_counts(LOADS[version](text)) for text in export.circuits]).values


def assert_exports_give(expected, model, x, versions=(2,)):
    outputs = [qiskit_output(model, LOADS[v](cqnn.to_qasm(model, x=x, version=v))) for v in versions]
    outputs += [measured_output(model, x, v) for v in versions] + [template_output(model, x)]
    np.testing.assert_allclose(outputs, expected, rtol=0, atol=1e-10)


def drawn(net, seed=0, **units):
    return cqnn.Model(net, net.random_params(seed), **units)


@pytest.mark.parametrize("readout", NAMES)
@pytest.mark.parametrize(("entangle", "encoding"), [("all", "x"), ("last", "y"), ("none", "x")])
def test_the_papers_networks(entangle, encoding, readout):
    model, x = drawn(cqnn.QNN(2, 2, 2, entangle, encoding, readout)), [0.3, -0.8]
    assert_exports_give(paper_output(model.params, x, 2, 2, entangle, encoding, readout), model, x)


@pytest.mark.parametrize(
    ("entangler", "frequencies"), [*zip(ENTANGLERS, ["unit", "ternary", 0, "trainable"], strict=True)]
)
def test_every_entangler_and_kind_of_frequency(entangler, frequencies):
    model = drawn(cqnn.QNN(2, 3, 1, readout=LOPSIDED, entangler=entangler, frequencies=frequencies))
    assert_exports_give(model.predict([0.6])[0], model, [0.6], versions=(2, 3))


@pytest.mark.parametrize("seed", range(10))
def test_random_circuits(seed):
    case, x = random_case(seed, n_qubits=1 + seed % 4, n_gates=8), [0.4, -1.3]
    model = drawn(case.network(), seed)
    assert_exports_give(case.outputs(model.params, [x])[0], model, x)


def test_twelve_inputs_and_layers_bind_in_order_from_a_plain_array():
    model, x = drawn(cqnn.QNN(12, 2, 12, readout=LOPSIDED)), np.linspace(-1, 2, 12)
    template = qasm3.loads(cqnn.to_qasm(model, version=3))
    for circuit in (template.assign_parameters(x), qasm2.loads(cqnn.to_qasm(model, x=x))):
        assert qiskit_output(model, circuit) == pytest.approx(model.predict([x])[0], abs=1e-10)


@pytest.mark.parametrize("angle", [1e-12, -np.pi + 4e-8, 1e9 + 0.1, 1e22])
@pytest.mark.parametrize("version", [2, 3])
def test_angles_keep_every_bit(angle, version):
    text = cqnn.to_qasm(cqnn.QNN(1, 1), [0, angle / 2, angle / 2], [1.0], version)
    circuit = qasm2.loads(text, strict=True) if version == 2 else qasm3.loads(text)
    assert [item.params for item in circuit.data] == [[angle], [angle]]


@pytest.mark.parametrize(
    ("offset", "scale"), [(1e9, 0.37), (-1e9, 1), (1e9, -2e7), (1.7e18, 3e16), (2e-17, 1e-18), (0, 1)]
)
@pytest.mark.parametrize("frequencies", ["trainable", "unit"])
def test_users_units_survive_qiskits_algebra(offset, scale, frequencies):
    units = {"input_offset": [offset, 5], "input_scale": [scale, 2], "output_offset": 40, "output_scale": -3}
    model, x = drawn(cqnn.QNN(2, 1, 2, frequencies=frequencies), **units), [offset + 0.77 * scale, 4.1]
    assert_exports_give(model.predict([x])[0], model, x)
    assert ("x0" in cqnn.qasm_inputs(model, X=[x])) == (1e-9 < abs(scale) < 1e9)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("slope", [1e-18, -1e18])
def test_a_circuits_own_extreme_slopes_survive_qiskits_algebra(slope, power):
    symbol, x = sympy.Symbol("x"), (0.7 / abs(slope)) ** (1 / power)
    circuit = cirq.Circuit(cirq.rx(slope * symbol**power + 0.1)(A))
    model = cqnn.Model(cqnn.QNN.from_cirq(circuit, "z_sum", [symbol]), [])
    assert_exports_give(np.cos(0.7 * np.sign(slope) + 0.1), model, [x])
    ((name, remark),) = re.findall(r"(\w+); // = (.*)", cqnn.to_qasm(model, version=3))
    assert float(sympy.sympify(remark).subs("x0", x)) == pytest.approx(
        cqnn.qasm_inputs(model, X=[x])[name][0]
    )


def test_a_fitted_regressor():
    X = 1e9 + np.random.default_rng(0).uniform(0, 50, (30, 2))
    regressor = cqnn.QNNRegressor(n_layers=2, n_qubits=2, random_state=0).fit(X, np.sin(X[:, 0] / 20))
    assert cqnn.to_qasm(regressor, x=X[0]) == cqnn.to_qasm(regressor.model_, x=X[0])
    assert_exports_give(regressor.predict(X[:1])[0], regressor.model_, X[0])


def test_a_regressor_refuses_its_columns_in_another_order():
    table = pd.DataFrame({"a": [0.0, 1, 2, 3], "b": [1.0, 0, 5, 2]})
    regressor = cqnn.QNNRegressor(n_layers=1, n_qubits=1, random_state=0).fit(table, table.a)
    assert cqnn.to_qasm(regressor, x=table.iloc[1]) == cqnn.to_qasm(regressor, x=[1, 0])
    with pytest.raises(ValueError, match="in that order"):
        cqnn.to_qasm(regressor, x=table[["b", "a"]].iloc[1])
    with pytest.raises(ValueError, match="in that order"):
        cqnn.qasm_inputs(regressor, X=table[["b", "a"]])


def test_non_linear_expressions_become_inputs_and_users_names_stay_out():
    t, evil, w = sympy.symbols("tau"), sympy.Symbol("x;\nreset q"), sympy.Symbol("pi")
    qubit = cirq.NamedQubit("*/ reset")
    circuit = cirq.Circuit(cirq.rx(w * sympy.sin(t * evil) + t)(qubit), cirq.ry(evil**2)(qubit))
    model = drawn(cqnn.QNN.from_cirq(circuit, "x_sum", [t, evil], [w]), input_offset=3, input_scale=2)
    text, x = cqnn.to_qasm(model, version=3), np.array([[0.5, 4.0]])
    assert re.findall(r"input float\[64\] (\w+);", text) == ["x0", "x1", "xf0", "xf1"]
    assert not re.search("reset|tau|pi", text)
    values = cqnn.qasm_inputs(model, X=x)
    for name, remark in re.findall(r"(\w+); // = (.*)", text):
        assert float(sympy.sympify(remark).subs({"x0": 0.5, "x1": 4.0})) == pytest.approx(values[name][0])
    assert x.tolist() == [[0.5, 4.0]]
    assert_exports_give(model.predict(x)[0], model, x[0], versions=(2, 3))


@pytest.mark.parametrize(
    "model",
    [
        drawn(cqnn.QNN(2, 2, 2, frequencies=[[[0.5, 0]]])),
        cqnn.Model(cqnn.QNN(1, 2, 2), np.zeros(8), input_offset=3),
        drawn(cqnn.QNN(1, 2, 2, readout="general_product"), input_offset=[-5, 2e-17], input_scale=[1, 1e-18]),
    ],
    ids=["an unused input", "no input used", "units"],
)
def test_cirq_loads_every_export(model):
    pytest.importorskip("ply")
    from cirq.contrib.qasm_import import circuit_from_qasm

    x = model.input_offset + model.input_scale * np.array([0.3, -0.8])
    values = {name: column[0] for name, column in cqnn.qasm_inputs(model, X=[x]).items()}
    template = cirq.resolve_parameters(circuit_from_qasm(cqnn.to_qasm(model, version=3)), values)
    expected = model.net.circuit(model.params, model.scaled_inputs(x[None])[0]).unitary()
    for circuit in [template, *(circuit_from_qasm(cqnn.to_qasm(model, x=x, version=v)) for v in LOADS)]:
        cirq.testing.assert_allclose_up_to_global_phase(circuit.unitary(), expected, atol=1e-10)
    for version in LOADS:
        assert circuit_from_qasm(
            cqnn.to_measured_qasm(model, x=x, version=version).circuits[0]
        ).has_measurements()
    assert template_output(model, x) == pytest.approx(model.predict([x])[0], abs=1e-10)


def test_formulas_of_parameters_in_a_models_units():
    case = mixed_case(exotic=True)
    model = cqnn.Model(case.network(), PARAMS, input_offset=[10, -3], input_scale=[2, 5])
    assert_exports_give(case.outputs(PARAMS, [[0.25, 0.6]])[0], model, [10.5, 0], versions=(2, 3))


def test_qiskit_loads_an_angle_of_hundreds_of_inputs():
    model, x = drawn(cqnn.QNN(1, 1, 450)), np.linspace(-1, 1, 450)
    assert template_output(model, x) == pytest.approx(model.predict([x])[0], abs=1e-10)


def test_exports_of_a_gate_for_each_input_need_no_table_of_gates_by_inputs():
    inputs = sympy.symbols("x:1500")
    model = cqnn.Model(cqnn.QNN.from_cirq(cirq.Circuit(cirq.rx(x)(A) for x in inputs), "z_sum", inputs), [])
    row = np.ones(len(inputs))
    tracemalloc.start()
    cqnn.to_qasm(model, version=3), cqnn.to_qasm(model, x=row), cqnn.qasm_inputs(model, X=[row])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(inputs) ** 2 / 4


def test_an_idle_qubit_keeps_its_place():
    net = cqnn.QNN.from_cirq(cirq.Circuit(cirq.X(B), cirq.H(cirq.q(3))), cirq.Z(B) + 2 * cirq.X(cirq.q(3)))
    assert cqnn.to_qasm(net).endswith("qreg q[4];\nx q[1];\nh q[3];\n")
    assert measured_output(cqnn.Model(net, []), []) == pytest.approx(1)


@pytest.mark.parametrize("x", [[0.1], None])
def test_each_e2_costs_one_two_qubit_gate(x):
    assert qasm3.loads(cqnn.to_qasm(drawn(cqnn.QNN(2, 4)), x=x, version=3)).num_nonlocal_gates() == 2 * 3


def test_several_readouts_share_circuits_and_keep_their_units_and_absolute_value():
    net = cqnn.QNN(2, 3, readout=["z_sum", "z_product", LOPSIDED, -cirq.PauliString()], absolute=True)
    model = drawn(net, output_scale=[1, -2, 3, 4], output_offset=[5, 6, 7, 8])
    assert len(cqnn.to_measured_qasm(model, x=0.2).circuits) == 3
    np.testing.assert_allclose(measured_output(model, 0.2), model.predict([0.2])[0], atol=1e-10, strict=True)


def test_a_trainable_product_of_many_qubits_is_one_circuit():
    assert len(cqnn.to_measured_qasm(drawn(cqnn.QNN(1, 200, readout="general_product")), x=0.2).circuits) == 1


def test_standard_errors_come_from_whole_shots():
    export = cqnn.to_measured_qasm(cqnn.Model(cqnn.QNN(1, 2), np.zeros(6), output_scale=-3), x=0)
    assert export.estimate({"01": 50, "10": 50}) == pytest.approx((0, 3 * 2 * np.sqrt(3) / 100))
    assert export.estimate({"00": 50, "11": 50}) == pytest.approx((0, 3 * 2 / np.sqrt(99)))


def test_a_measured_export_is_saved_and_a_format_1_file_still_opens(tmp_path):
    export = cqnn.MeasuredQasm.load(Path(__file__).parent / "data" / "hardware" / "measured_format_1.json")
    values = export.estimate([exact_counts(qasm2.loads(text)) for text in export.circuits]).values
    params = np.linspace(-1, 1, 14)
    expected = [paper_output(params, [0.5], 1, 2, readout="general_sum"), paper_output(params, [0.5], 1, 2)]
    np.testing.assert_allclose(values, 10 + 2 * np.array(expected), atol=1e-10)
    export.save(path := tmp_path / "again.json")
    assert cqnn.MeasuredQasm.load(path) == export
    for change in ({"format": 2}, {"circuits": []}, {"constants": [0.0]}):
        path.write_text(json.dumps(json.loads(export.to_json()) | change))
        with pytest.raises(ValueError, match="must be a measured export in format 1"):
            cqnn.MeasuredQasm.load(path)


@pytest.mark.parametrize(
    "counts", [[], [{"00": 1}] * 2, {"0": 1}, {"0x3": 1}, {3: 1}, {"00": -1}, {"00": 0.5}, {"00": 0}, {}, 7]
)
def test_bad_counts_are_refused(counts):
    with pytest.raises((ValueError, TypeError), match=r"count.* must"):
        cqnn.to_measured_qasm(drawn(cqnn.QNN(1, 2)), x=0).estimate(counts)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": None}, "x must be an input row"),
        ({"x": [1.0]}, r"x must have shape \(2,\)"),
        ({"x": [1.0, np.nan]}, "x must be finite"),
        ({"x": [1e308, 1e308]}, "angles from params and x must be finite"),
        ({"x": None, "version": 3, "params": np.full(4, 1e308)}, "angles from params must be finite"),
        ({"version": 4}, "version must be 2 or 3"),
        ({"params": None}, "params must be given"),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        cqnn.to_qasm(cqnn.QNN(1, 1, 2), **{"params": np.ones(4), "x": [0, 1], **arguments})
