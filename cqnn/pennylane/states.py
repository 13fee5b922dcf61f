"""A circuit's state. Where it must be differentiated it is put together from readouts, which can be."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pennylane as qml

from ..compiler.importers.pennylane.observables import products
from ..compiler.importers.pennylane.steps import Step
from ..compiler.importers.pennylane.values import Unsupported
from ..program.pauli import PAULI_MATRICES
from .circuits import Circuit

MAX_DIFFERENTIATED_WIRES = 8  # with two readouts for each amplitude, more would be slower than default.qubit
MAX_DENSITY_WIRES = 4  # a readout for each entry
MAX_NOISY_OUTCOME_WIRES = 8  # and under noise, each readout is planned on its own
_SMALL_STATE_WIRES = 20

_ANCILLA = object()


def is_reduced_better(circuit: Circuit, n_wires: int) -> bool:
    """Whether a measurement on so many wires should use their density matrix, and not the state vector."""
    if circuit.is_noisy:
        return True
    is_cheap = circuit.numbers is not None and len(circuit.wires) <= _SMALL_STATE_WIRES
    return not is_cheap and n_wires <= MAX_DENSITY_WIRES and 2 * n_wires <= len(circuit.wires)


def state_vector(circuit: Circuit) -> Any:
    """([K,] 2**Q), with its phase."""
    return circuit.state() if circuit.numbers is not None else _by_hadamard_test(circuit)


def _by_hadamard_test(circuit: Circuit) -> Any:
    """In |0⟩|+…+⟩ + |1⟩|ψ⟩, X + iY on the ancilla, times a projector, reads one amplitude of ψ."""
    steps, _, wires = circuit.structure
    if len(wires) > MAX_DIFFERENTIATED_WIRES:
        raise Unsupported(
            f"a state that is traced or differentiated may have at most {MAX_DIFFERENTIATED_WIRES} wires. "
            "Return expectation values"
        )
    start = [Step(qml.H, (_ANCILLA,)), *(Step(qml.H, (wire,), controls=((_ANCILLA, 0),)) for wire in wires)]
    controlled = [(step._replace(controls=((_ANCILLA, 1), *step.controls)), places) for step, places in steps]
    structure = circuit.structure._replace(
        steps=(*((step, ()) for step in start), *controlled), wires=(_ANCILLA, *wires)
    )
    readouts = products(((_ANCILLA, ("X", "Y")), *((wire, ("+Z", "-Z")) for wire in wires)))
    values, size = replace(circuit, structure=structure).expectations(readouts), 2 ** len(wires)
    return (values[..., :size] + 1j * values[..., size:]) * size**0.5


def density_matrix(circuit: Circuit, wires: Sequence[Hashable]) -> Any:
    """([K,] 2**n, 2**n) for these wires, as Σ ⟨P⟩·P / 2**n over their Pauli strings."""
    if len(wires) > MAX_DENSITY_WIRES:
        raise Unsupported(
            f"under noise, outcomes may read at most {MAX_NOISY_OUTCOME_WIRES} wires, and states or samples "
            f"in other bases {MAX_DENSITY_WIRES}. Read fewer, or return exact expectation values"
        )
    values = circuit.expectations(products(tuple((wire, tuple(PAULI_MATRICES)) for wire in wires))) + 0j
    paulis = qml.math.convert_like(np.array([*PAULI_MATRICES.values()], complex) / 2, values)
    matrix = values.reshape((-1, 1, 1))
    for size in 2 ** np.arange(len(wires)):  # the last wire first
        parts = matrix.reshape((-1, 4, size, size))
        matrix = qml.math.einsum("spab,pij->siajb", parts, paulis).reshape((-1, 2 * size, 2 * size))
    return matrix if circuit.is_broadcast else matrix[0]
