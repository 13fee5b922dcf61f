"""From a Cirq circuit to a `Program`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from .._support.collector import collector_paused
from .._support.lazy import cirq, sympy
from .._support.validation import flag
from ..program import Program, check_names, check_size, check_width
from ..program.readouts import with_own_slots
from . import readouts
from .angles import AngleReader
from .channels import without_final_measurements

Symbols: TypeAlias = "Sequence[sympy.Symbol | str]"


@collector_paused()
def compile_circuit(
    circuit: cirq.AbstractCircuit,
    observable: readouts.Observables,
    inputs: Symbols,
    params: Symbols,
    *,
    absolute: bool = False,
) -> Program:
    """Compile a circuit. Its parameters are `params`, and then the `general` readouts' weights."""
    from ..program.source import Source  # these two load Cirq
    from .lowering import Lowering

    if not isinstance(circuit, cirq.AbstractCircuit):
        raise TypeError(f"circuit must be a cirq.Circuit; got {type(circuit).__name__}")
    check_size(sum(map(len, circuit)))
    observables = readouts.listed(observable, "observable", sorted(circuit.all_qubits()))
    qubits = tuple(sorted(circuit.all_qubits() | readouts.qubits_of(observables)))
    if not qubits:
        raise ValueError("circuit must act on at least one qubit; got an empty circuit")
    check_width(len(qubits))
    first_names, weight_names = _names("params", params), readouts.weight_names(observables, len(qubits))
    param_names = (*first_names, *weight_names)
    input_names = _names("inputs", inputs)
    check_names(param_names + input_names)

    lowering = Lowering(qubits, AngleReader(param_names, input_names))
    written = without_final_measurements(circuit)
    moments = tuple(lowering.moment(moment, index) for index, moment in written.items())
    measured = readouts.compiled(observables, qubits, lowering.reader, len(first_names), lowering.angles)
    return Program(
        labels=qubits,
        moments=moments,
        readouts=measured,
        slots=lowering.reader.table(lowering.angles),
        param_names=param_names,
        input_names=input_names,
        absolute=flag("absolute", absolute),
        readout_axis=isinstance(observable, list | tuple),
        source=Source(_as_written(circuit, [*written.values()])),
    )


def _as_written(circuit: cirq.AbstractCircuit, kept: list[cirq.Moment]) -> cirq.FrozenCircuit:
    """A qubit that was only measured stays in the circuit, where noise will find it."""
    if kept and (idle := sorted(circuit.all_qubits().difference(*(moment.qubits for moment in kept)))):
        kept[0] = kept[0].with_operations(cirq.I.on_each(idle))
    return cirq.FrozenCircuit(kept, tags=circuit.tags)


def recompiled(program: Program, circuit: cirq.AbstractCircuit) -> Program:
    """The program with another circuit on its qubits and symbols, and the same readouts."""
    from ..program.source import Source
    from .lowering import Lowering

    check_size(sum(map(len, circuit)))
    if strays := circuit.all_qubits() - set(program.qubits):
        raise ValueError(f"noise must act on the network's own qubits; got {min(strays)!r}")
    reader = AngleReader(program.param_names, program.input_names).extend(program.slots)
    lowering = Lowering(program.qubits, reader)
    moments = tuple(lowering.moment(moment, index) for index, moment in enumerate(circuit))
    measured = with_own_slots(program.readouts, program.slots.terms, lowering.angles)
    slots = reader.table(lowering.angles)
    return replace(program, moments=moments, readouts=measured, slots=slots, source=Source(circuit.freeze()))


def _names(argument: str, symbols: Symbols) -> tuple[str, ...]:
    if isinstance(symbols, set | frozenset):
        raise TypeError(f"{argument} must be a list of sympy symbols, in order; got a set")
    flat = np.ravel(np.array(symbols, dtype=object))
    for symbol in flat:
        if not isinstance(symbol, sympy.Symbol | str):
            raise TypeError(f"{argument} must be a list of sympy symbols; got {symbol!r}")
    return tuple(symbol if isinstance(symbol, str) else symbol.name for symbol in flat)
