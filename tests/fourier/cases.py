"""Random circuits that invite cancellation, and their Fourier series by brute force."""

import itertools
from dataclasses import replace

import cirq
import numpy as np
import sympy

from cqnn import QNN, Model
from cqnn.program.slots import ONE, SlotTable

X0, X1 = INPUTS = sympy.symbols("x:2")
ROTATIONS = {"X": cirq.rx, "Y": cirq.ry, "Z": cirq.rz}


def pattern_coefficients(net, params):
    """The patterns' signs (T, G) and coefficients (T, m), from a DFT over one phase for each encoding."""
    table = net.program.slots
    encodings = np.flatnonzero(table.has_inputs)
    slots = [{key: c for key, c in terms.items() if key[1] == ONE} for terms in table.terms]
    for index, slot in enumerate(encodings):
        slots[slot][ONE, index] = 1.0
    names = tuple(map(str, encodings))
    torus = replace(net.program, slots=SlotTable.from_terms(slots, len(names)), input_names=names)
    signs = np.array(list(itertools.product((0, 1, -1), repeat=len(names))), float)
    values = QNN.from_program(torus).predict(params, signs * 2 * np.pi / 3).reshape(*[3] * len(names), -1)
    return signs, np.fft.fftn(values, axes=range(len(names))).reshape(len(signs), -1) / len(signs)


def lines(net, params, signs):
    """The patterns' distinct frequencies, and the index of each pattern's."""
    slopes = net.program.slots.affine(params)[1][net.program.slots.has_inputs]
    return np.unique(np.round(signs @ slopes, 9) + 0.0, axis=0, return_inverse=True)


def brute_force_count(net):
    draws = net.random_params(seed=1, size=8, low=-np.pi, high=np.pi)
    largest = 0
    for params in draws:
        signs, coefficients = pattern_coefficients(net, params)
        frequencies, line = lines(net, draws[0], signs)
        merged = np.zeros((len(frequencies), coefficients.shape[1]), complex)
        np.add.at(merged, line, coefficients)
        largest = np.maximum(largest, np.abs(merged).max(axis=1))
    assert not np.any((largest > 1e-13) & (largest < 1e-10)), "brute force cannot tell these from zero"
    return int((largest > 1e-12).sum())


def random_network(seed, max_qubits=3, max_encodings=6):
    """Layers with gates dropped, repeated, shared or fixed, or gates in no order at all."""
    rng = np.random.default_rng(seed)
    qubits = cirq.LineQubit.range(rng.integers(1, max_qubits + 1))
    params = []
    variety = 0.5 if seed % 2 else 0.05  # plain networks are the ones that get counted by sets

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def fresh():
        params.append(sympy.Symbol(f"p{len(params)}"))
        return params[-1]

    def old():
        return pick(1, 1, -1, 2, 0.5) * pick(*params) if params else fresh()

    def mix(*makers):
        """Each network uses only some of the ways to make a thing, so that the same ones meet often."""
        chosen = [maker for maker in makers if rng.random() < variety] or makers[:1]
        return lambda: pick(*chosen)()

    angle = mix(
        fresh,
        lambda: fresh() + old(),
        old,
        lambda: np.pi * pick(0.5, -0.5, 1, 0.25, -0.25, 1 / 3),
        lambda: pick(0.7, -0.7, np.pi / 2 - 0.7, 1.1),
    )
    frequency = mix(
        lambda: fresh() * X0,
        lambda: fresh() * X0 + fresh() * X1,
        lambda: old() * X0,
        lambda: pick(1, 1, 2, 3, -1) * pick(X0, X0, X1),
        lambda: pick(0.1, 0.2, 0.3, 2**0.5, 1 + 2**0.5, 1, 8**0.5) * X0,
    )
    phase = mix(lambda: 0, angle)
    matrix = cirq.testing.random_unitary(2, random_state=seed)
    fixed = mix(
        lambda: pick(cirq.CZ, cirq.CX, cirq.H, cirq.S),
        lambda: pick(cirq.ISWAP, cirq.SWAP, cirq.X, cirq.Y**0.5),
        lambda: pick(cirq.T, cirq.T**-1, cirq.CCX, cirq.CZ**0.5, cirq.CSWAP, cirq.ControlledGate(cirq.H)),
        lambda: pick(cirq.MatrixGate(matrix), cirq.MatrixGate(matrix.conj().T), cirq.FSimGate(0.4, 0.9)),
    )

    def anywhere(gate):
        places = rng.permutation(len(qubits))[: gate.num_qubits()]
        return [gate.on(*(qubits[q] for q in places))] if len(places) == gate.num_qubits() else []

    def rotation(turn):
        if rng.random() < 0.8:
            return anywhere(pick(*ROTATIONS.values())(turn))
        paulis = cirq.DensePauliString([pick(*"XYZ"), pick(*"XYZ")])
        return anywhere(cirq.PauliStringPhasorGate(paulis, exponent_neg=turn / sympy.pi))

    circuit = cirq.Circuit(cirq.I.on_each(qubits))
    if rng.random() < 0.5:
        for _ in range(rng.integers(1, max_encodings + 1)):
            for _ in range(rng.integers(4)):
                circuit += pick(rotation, rotation, lambda _: anywhere(fixed()))(angle())
            circuit += rotation(frequency() + phase())
        circuit += [rotation(angle()) for _ in range(rng.integers(3))]
    else:
        trained, encoding = (ROTATIONS[axis] for axis in rng.permutation(list("XYZ"))[:2])
        kept, order = pick(1, 1, 0.7), pick(1, -1)
        for _ in range(max_encodings // len(qubits)):
            for qubit in qubits:
                gates = [trained(angle()), encoding(frequency() + phase())][::order]
                circuit += [gate.on(qubit) for gate in gates if rng.random() < kept]
            circuit += [anywhere(fixed()) for _ in range(rng.integers(3))]

    def readout():
        strings = [
            cirq.PauliString({q: pick(*"IXYZ") for q in qubits}, coefficient=pick(1, -1, 1, 0.3, 2**0.5))
            for _ in range(rng.integers(1, 5))
        ]
        named = f"{pick('x', 'y', 'z', 'general')}_{pick('sum', 'product')}"
        return pick(named, cirq.PauliSum.from_pauli_strings(strings))

    return QNN.from_cirq(circuit, readout() if rng.random() < 0.8 else [readout(), readout()], INPUTS, params)


def scaled_model(net):
    """Random parameters, and units of every sign and size."""
    rng = np.random.default_rng(0)
    return Model(
        net,
        net.random_params(seed=0),
        input_offset=rng.normal(40, 10, net.n_inputs),
        input_scale=[-20, 0.5, 3][: net.n_inputs],
        output_offset=rng.normal(size=net.output_shape),
        output_scale=rng.normal(0, 5, net.output_shape),
    )
