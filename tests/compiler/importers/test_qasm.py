import cirq
import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit import circuit as qc
from qiskit.circuit import Parameter, ParameterVector, library

import cqnn
from tests.oracles import expectation, random_case
from tests.qiskit_cases import assert_matches, asymmetric, embedded

NO_INPUTS = np.zeros((1, 0))


def all_gates(angles):
    rng, circuit = np.random.default_rng(0), embedded(library.C3SXGate())
    for gate in library.get_standard_gate_name_mapping().values():
        if isinstance(gate, qc.Gate) and gate.num_qubits:
            own = [angles[index] for index in rng.permutation(len(angles))[: len(gate.params)]]
            circuit.append(gate.base_class(*own), rng.permutation(5)[: gate.num_qubits].tolist())
    circuit.mcx([4, 0, 1, 3], 2, ctrl_state=5)
    return circuit


def test_version_2_that_qiskit_wrote():
    circuit = all_gates(np.linspace(-7, 5, 12)).assign_parameters([0.3])
    text = qasm2.dumps(circuit.measure_all(inplace=False))
    assert_matches(cqnn.QNN.from_qasm(text, asymmetric(5)), circuit, phase=False)


def test_version_3_that_qiskit_wrote():
    w = ParameterVector("θ", 12)
    circuit = all_gates([2 * angle - 0.3 for angle in w])
    circuit.rx(w[0].sin() * w[1] ** 2 + (w[2] / 2).arccos() - w[3].exp() + sum(w), 0)
    net = cqnn.QNN.from_qasm(qasm3.dumps(circuit.measure_all(inplace=False)), asymmetric(5), ["_x_0_"])
    assert net.param_names == [f"_θ_{index}_" for index in range(12)]
    assert_matches(net, circuit, names=[parameter.name for parameter in circuit.parameters], phase=False)


@pytest.mark.parametrize("version", ["2.0", "3.0"])
def test_text_that_cirq_wrote(version):
    a, b, c = qubits = cirq.LineQubit.range(3)
    circuit = cirq.testing.random_circuit(qubits, 12, 0.9, random_state=0)
    circuit += [cirq.X(a) ** -0.5, cirq.ZZ(a, c) ** 0.3, cirq.CCZ(c, a, b), cirq.H(b) ** 0.4, cirq.I(a)]
    circuit += [cirq.PhasedXZGate(x_exponent=0.1, z_exponent=0.7, axis_phase_exponent=0.4)(c), cirq.CY(a, b)]
    observable = cirq.X(a) + 2 * cirq.Y(b) * cirq.Z(c) - 0.5 * cirq.Z(a)
    text = (circuit + cirq.measure(*qubits, key="m")).to_qasm(precision=15, version=version)
    value = cqnn.QNN.from_qasm(text, observable).predict([], NO_INPUTS)
    np.testing.assert_allclose(value, expectation(circuit, observable, qubits), atol=1e-10)


def test_text_that_cqnn_wrote():
    net = random_case(0, n_qubits=2, n_gates=20).network()
    params, rows = net.random_params(seed=0), np.array([[0.3, -0.8], [1.1, 0.4]])
    expected, values = net.predict(params, rows), cqnn.qasm_inputs(net, params, rows)
    for version in (2, 3):
        again = cqnn.QNN.from_qasm(cqnn.to_qasm(net, params, rows[0], version), net.observable())
        np.testing.assert_allclose(again.predict([], NO_INPUTS), expected[0])
    template = cqnn.QNN.from_qasm(cqnn.to_qasm(net, params, version=3), net.observable(), [*values])
    np.testing.assert_allclose(template.predict([], np.column_stack([*values.values()])), expected)


def test_version_3_as_people_write_it():
    text = """OPENQASM 3.0;
        include "stdgates.inc";
        /* Names that Qiskit's importer refuses; a comment with a ; */
        input angle[32] t;
        input array[float[64], 2] x;
        input float unused;
        const int n = 7 / 2;
        qubit[n] q; qubit extra; bit[n] c;
        let ends = q[0:2:2];
        gate swap(a) u, v { gphase(a / 2); rxx(a) u, v; }
        def layer(float step, qubit[2] pair) { ry(step * sqrt(t)) pair; cx pair[0], pair[1]; }
        reset q;
        h q;
        float total = 0;
        for int i in [0:n - 2] { total += x[i]; ctrl @ p(total * π / 2**i) q[i], q[i + 1]; }
        for int i in {2, 1} { if (i % 2 == 0) sx q[i]; else U(t, 0.1, -τ / 5) q[-1]; }
        layer(0.5, ends);
        negctrl @ inv @ swap(t**2) q[1], extra, q[0];
        ctrl(2) @ gphase(t) q[0], q[2];
        pow(0.5) @ z extra;
        delay[10ns] q;
        barrier;
        c = measure q;
    """
    t, x = Parameter("t"), ParameterVector("x", 2)
    circuit, own = QuantumCircuit(4), QuantumCircuit(2, global_phase=-(t**2) / 2)
    circuit.h(range(3))
    circuit.cp(x[0] * np.pi, 0, 1)
    circuit.cp((x[0] + x[1]) * np.pi / 2, 1, 2)
    circuit.sx(2)
    circuit.u(t, 0.1, -2 * np.pi / 5, 2)
    circuit.ry(0.5 * t**0.5, [0, 2])
    circuit.cx(0, 2)
    own.rxx(-(t**2), 0, 1)
    circuit.append(own.to_gate().control(1, ctrl_state=0, annotated=False), [1, 3, 0])
    circuit.cp(t, 0, 2)
    circuit.s(3)
    net = cqnn.QNN.from_qasm(text, asymmetric(4), inputs="x", params=["t"])
    assert_matches(net, circuit)
    assert cqnn.QNN.from_qasm(text).param_names == ["t", "x[0]", "x[1]", "unused"]


OLD = """// Grüße, with "quotes"
OPENQASM 2.0;
include "qelib1.inc";
qreg p[2]; qreg a[1]; creg c[3];
gate rzz(r) a, b { crz(r^2) a, b; }
gate nothing a { }
h p; sx a[0]; u0(1) p[0];
rzz(sqrt(2)) p[1], a[0];
cswap a[0], p[0], p[1]; ecr p[1], p[0]; nothing a;
barrier p, a;
measure p[0] -> c[0];
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_version_2_as_people_save_it(encoding, tmp_path):
    circuit, content = QuantumCircuit(3), OLD.replace("\n", "\r\n").encode(encoding)
    circuit.h([0, 1])
    circuit.sx(2)
    circuit.crz(2, 1, 2)
    circuit.cswap(2, 0, 1)
    circuit.ecr(1, 0)
    (path := tmp_path / "old.qasm").write_bytes(content)
    for text in (path, content, "\ufeff" + OLD, OLD.replace("OPENQASM 2.0;", "")):
        assert_matches(cqnn.QNN.from_qasm(text, asymmetric(3)), circuit)


def test_a_variable_keeps_its_type():
    text = "qubit[2] q; float a; int k; a = 3; a /= 2; k = 0; k += 1.5; rx(a) q[k];"
    np.testing.assert_allclose(cqnn.QNN.from_qasm(text, "ZI").predict([], NO_INPUTS), np.cos(1.5))


def test_physical_qubits():
    net = cqnn.QNN.from_qasm("OPENQASM 3.0; bit c; x $2; c = measure $2;", ["ZII", "IIZ"])
    np.testing.assert_allclose(net.predict([], NO_INPUTS), [[-1, 1]])


@pytest.mark.parametrize("header", ["OPENQASM 2.0;", "OPENQASM 3;"])
def test_only_a_file_includes_others_and_only_from_its_folder(header, tmp_path, monkeypatch):
    (folder := tmp_path / "circuits").mkdir()
    for place in (tmp_path, folder):
        (place / "own.inc").write_text('include "qelib1.inc"; // flips\ngate flip a { x a; }\n')
    text = header + 'include "qelib1.inc"; include "{}"; qreg q[1]; flip q[0];'
    (path := folder / "main.qasm").write_text(text.format("own.inc"))
    assert cqnn.QNN.from_qasm(path).predict([], NO_INPUTS) == pytest.approx(-1)
    monkeypatch.chdir(folder)
    with pytest.raises(ValueError, match=r"cannot include 'own\.inc'\. Paste"):
        cqnn.QNN.from_qasm(path.read_text())
    for name in ("../own.inc", tmp_path / "own.inc"):
        path.write_text(text.format(name))
        with pytest.raises(ValueError, match="only files in its own folder"):
            cqnn.QNN.from_qasm(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("circuit.qasm", "pathlib.Path"),
        ("OPENQASM 4; qubit q;", "version 4"),
        ("OPENQASM 2.0;\nqreg q[1];\nfoo q;", "line 3: 'foo' is not defined"),
        ("OPENQASM 2.0; qreg q[1]; opaque foo a; foo q;", "'foo' on qubit 0: it has no definition"),
        ("OPENQASM 2.0; qreg q[1]; creg c[1]; if (c == 1) U(1, 0, 0) q;", "depend on a measurement"),
        ("OPENQASM 2.0; qreg q[1000000000];", "at most 10,000 qubits"),
        ("qubit[1000000000] q;", "at most 10,000 qubits"),
        ("qubit q;\nfoo q;", "line 2, 'foo q;': the gate 'foo' is not defined. Add"),
        ("qubit q;\nh q\nh q;", "line 3"),
        ("qubit q; bit c = measure q; if (c) x q;", "depend on a measurement"),
        ("qubit q; rx(1/2) q;", r"Write 1.0/2, or 0"),
        ("qubit q; rx(2.0^2) q;", r"written \*\*"),
        ("qubit q; rx(a) q;", "'a' is not declared"),
        ("qubit q; rx q;", "takes 1 arguments"),
        ("qubit[2] q; x q[2];", "under 2; got 2"),
        ("qubit[2] q; cx q[0], q[0];", "distinct qubits"),
        ("qubit q; input int n;", "must be a float"),
        ("qubit q; for int i in [0:1000000000] x q;", "at most 1,000,000 gates"),
        ("qubit q; rx(9**9**9) q;", "out of range"),
        ("qubit[2] q; qubit[-1] r;", "must not be negative"),
        ("qubit[1000] q; for int i in [0:99] for int j in [0:99] x q;", "at most 1,000,000 gates"),
        (
            "qreg q[1];" + "".join(f"gate g{i + 1} a {{ g{i} a; g{i} a; }}" for i in range(40)),
            "at most 1,000,000",
        ),
        ("qubit q; int k = 3; for int i in [0:99] k *= k;", "over 64 bits"),
        ("input float a; for int i in [0:99] a = sin(a) * cos(a);", "over 2,000 parts"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(ValueError, match=message):
        cqnn.QNN.from_qasm(text)
