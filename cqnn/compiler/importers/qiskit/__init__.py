"""From Qiskit to the arguments of `from_cirq`. Qubit i of a circuit becomes `cirq.LineQubit(i)`."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import cirq
import sympy
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from ....program import check_size, check_width
from ... import readouts
from ...observable import Observable
from .instructions import circuit_steps
from .observables import as_operator, is_list, is_operator, observable_of
from .steps import Qubits, Steps, as_circuit


class Translation(NamedTuple):
    circuit: cirq.Circuit
    observable: readouts.Observables
    inputs: list[str]
    params: list[str]


def translated(circuit: QuantumCircuit, observable: Any, inputs: Any, params: Any) -> Translation:
    if not isinstance(circuit, QuantumCircuit):
        raise TypeError(f"circuit must be a qiskit.QuantumCircuit; got {type(circuit).__name__}")
    check_size(len(circuit.data))
    wires = line(circuit.num_qubits)
    final = None if circuit.layout is None else [wires[i] for i in circuit.layout.final_index_layout()]
    names = [parameter.name for parameter in circuit.parameters]
    return assembled(circuit_steps(circuit, wires), wires, names, observable, inputs, params, final)


def line(n_qubits: int) -> list[cirq.LineQubit]:
    check_width(n_qubits)
    return cirq.LineQubit.range(n_qubits)


def assembled(
    steps: Steps,
    wires: Qubits,
    names: Sequence[str],
    observable: Any,
    inputs: Any,
    params: Any,
    final: Qubits | None = None,
) -> Translation:
    """The translation of steps whose symbols have these `names`, in their default order.

    For a transpiled circuit, `final` is where each of the original qubits ends up. A device's other qubits
    are kept only if they are used.
    """
    listed = [
        _readout(one, wires, final or wires) for one in (observable if is_list(observable) else [observable])
    ]
    own = [one for one in listed if isinstance(one, Observable)]
    known = dict.fromkeys([*names, *sorted(readouts.symbols_of(own), key=_qiskit_order)]).keys()
    input_names = [*_names("inputs", () if inputs is None else inputs, known)]
    left = dict.fromkeys(name for name in known if name not in input_names)
    param_names = [*left] if params is None else [*_names("params", params, known)]
    circuit = as_circuit(steps, wires, kept=final or wires)
    if unlisted := left.keys() - param_names:  # a file may declare a variable and not use it
        used = cirq.parameter_names(circuit) | set(readouts.symbols_of(own))
        if missing := [name for name in left if name in unlisted and name in used]:
            raise ValueError(f"inputs or params must list each parameter; got neither with {missing!r:.200}")
    return Translation(circuit, listed if is_list(observable) else listed[0], input_names, param_names)


def _readout(given: Any, wires: Qubits, final: Qubits) -> str | Observable:
    """As in Qiskit, an operator as wide as the circuit reads its wires. A narrower one follows the layout."""
    if is_operator(operator := as_operator(given)):
        if operator.num_qubits not in (len(wires), len(final)):
            raise ValueError(
                f"observable must act on the circuit's {len(final)} qubits; got one on "
                f"{operator.num_qubits or 'something else'}. Place it with its apply_layout, or as a "
                "cqnn.Observable"
            )
        return observable_of(operator, wires if operator.num_qubits == len(wires) else final)
    (checked,) = readouts.listed([given], "observable", wires)
    if strays := readouts.qubits_of([checked]) - set(wires):
        raise ValueError(f"observable must act on cirq.LineQubit.range({len(wires)}); got {min(strays)!r}")
    if isinstance(checked, str) and checked[0] in "xyz" and len(final) < len(wires):  # routing may use others
        factors = [(qubit, checked[0].upper()) for qubit in final]
        products = [[factor] for factor in factors] if checked.endswith("sum") else [factors]
        return Observable.from_terms((product, 1.0) for product in products)
    return checked


def _names(argument: str, given: Any, known: Collection[str]) -> Iterator[str]:
    """The names in parameters, vectors and lists of them, in the given order. A vector may go by its name."""
    if isinstance(given, Parameter | sympy.Symbol):
        yield given.name
    elif isinstance(given, str):
        elements = [given] if given in known else [name for name in known if name.startswith(f"{given}[")]
        if not elements:
            raise ValueError(f"{argument} must name the circuit's variables {[*known]!r:.200}; got {given!r}")
        yield from sorted(elements, key=_qiskit_order)
    elif isinstance(given, Iterable) and not isinstance(given, set | frozenset):
        for part in given:
            yield from _names(argument, part, known)
    else:
        raise TypeError(
            f"{argument} must be parameters, parameter vectors or their names, in order; got {given!r:.200}"
        )


def _qiskit_order(name: str) -> tuple[str, list[int]]:
    """Alphabetical, but a vector's elements go by their index."""
    return name.partition("[")[0], [*map(int, re.findall(r"\[(\d+)]", name))]
