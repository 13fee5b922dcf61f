"""Independent answers from Qiskit's own simulator."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import SparsePauliOp, Statevector

import cqnn


def asymmetric(n_qubits, seed=0):
    """A readout that no exchange of qubits or of axes leaves alone."""
    rng = np.random.default_rng(seed)
    terms = [(letter, [qubit], rng.normal()) for qubit in range(n_qubits) for letter in "XYZ"]
    terms += [("".join(rng.choice(list("XYZ"), n_qubits)), range(n_qubits), rng.normal()) for _ in range(3)]
    return SparsePauliOp.from_sparse_list(terms, n_qubits)


def embedded(operation, seed=0):
    """The operation on shuffled qubits with one to spare, after an entangled state that x[0] changes."""
    rng, size = np.random.default_rng(seed), operation.num_qubits + 1
    circuit, (x,) = QuantumCircuit(size), ParameterVector("x", 1)
    for qubit in range(size):
        circuit.ry(rng.normal() * x + rng.normal(), qubit)
        circuit.rz(rng.normal(), qubit)
        if qubit:
            circuit.cx(qubit - 1, qubit)
    places = rng.permutation(size)[1:].tolist()
    if isinstance(operation, QuantumCircuit):
        return circuit.compose(operation, places)
    circuit.append(operation, places)
    return circuit


def state(circuit, names, values):
    known = dict(zip(names, values, strict=True))
    return Statevector(circuit.assign_parameters({p: known[p.name] for p in circuit.parameters}))


def imported(circuit):
    inputs = [parameter for parameter in circuit.parameters if parameter.name.startswith("x[")]
    return cqnn.QNN.from_qiskit(circuit, asymmetric(circuit.num_qubits), inputs)


def assert_matches(net, circuit, *, names=None, phase=True, tolerance=1e-10):
    """The network's value, its slope along a random line, and its state are those of the Qiskit circuit."""
    rng, observable = np.random.default_rng(1), asymmetric(circuit.num_qubits)
    names = names or net.input_names + net.param_names
    point, line = rng.uniform(0.1, 0.9, len(names)), rng.normal(size=len(names))
    row, params = point[None, : net.n_inputs], point[net.n_inputs :]
    below, expected, above = (state(circuit, names, point + step * line) for step in (-1e-6, 0, 1e-6))
    value, slope = expected.expectation_value(observable), above.expectation_value(observable)
    slope = (slope - below.expectation_value(observable)) / 2e-6
    np.testing.assert_allclose(net.predict(params, row), value.real, rtol=0, atol=tolerance)
    gradient = np.append(net.input_gradient(params, row), net.jacobian(params, row))
    np.testing.assert_allclose(gradient @ line, slope.real, rtol=1e-6, atol=1e-6)
    if phase:
        np.testing.assert_allclose(net.state(params, row)[0], expected.reverse_qargs().data, atol=tolerance)


def qiskit_output(model, circuit):
    terms = [
        ("".join(map(str, s.values())), [model.net.qubits.index(q) for q in s], s.coefficient)
        for s in model.net.observable(model.params)
    ]
    value = Statevector(circuit).expectation_value(SparsePauliOp.from_sparse_list(terms, circuit.num_qubits))
    return model.output_offset + model.output_scale * value.real
