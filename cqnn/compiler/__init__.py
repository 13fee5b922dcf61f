"""From a Cirq circuit to a `Program`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import cirq
import numpy as np
import sympy

from .._support.validation import flag
from ..program import MAX_MATRIX_QUBITS as MAX_MATRIX_QUBITS
from ..program import MAX_QUBITS as MAX_QUBITS
from ..program import Program, check_size, check_width
from ..program.gates import Channel as Channel
from ..program.gates import Fixed as Fixed
from ..program.gates import Gate as Gate
from ..program.gates import Rotation as Rotation
from ..program.pauli import Matrix as Matrix
from ..program.readouts import moved as moved
from ..program.readouts import with_own_slots
from ..program.slots import Terms as Terms
from ..program.source import Source
from . import readouts
from .angles import AngleReader
from .channels import DEPHASING as DEPHASING
from .channels import kraus_operators as kraus_operators
from .channels import with_orthonormal_rows as with_orthonormal_rows
from .channels import without_final_measurements
from .decomposition import SOUND as SOUND
from .decomposition import Decomposer as Decomposer
from .gate_forms import Form as Form
from .gate_forms import is_written_as_rotation as is_written_as_rotation
from .gate_forms import rotation_forms as rotation_forms
from .lowering import Lowering

Symbols = Sequence[sympy.Symbol | str]


def compile_circuit(
    circuit: cirq.AbstractCircuit,
    observable: readouts.Observables,
    inputs: Symbols,
    params: Symbols,
    *,
    absolute: bool = False,
    last_params: Symbols = (),
    keep_source: bool = True,
) -> Program:
    """Compile a circuit. Its parameters are `params`, then the readouts' weights, then `last_params`."""
    if not isinstance(circuit, cirq.AbstractCircuit):
        raise TypeError(f"circuit must be a cirq.Circuit; got {type(circuit).__name__}")
    check_size(sum(map(len, circuit)))
    observables = readouts.listed(observable, "observable", sorted(circuit.all_qubits()))
    qubits = tuple(sorted(circuit.all_qubits() | readouts.qubits_of(observables)))
    if not qubits:
        raise ValueError("circuit must act on at least one qubit; got an empty circuit")
    check_width(len(qubits))
    first_names, weight_names = _names("params", params), readouts.weight_names(observables, len(qubits))
    param_names = (*first_names, *weight_names, *_names("params", last_params))
    input_names = _names("inputs", inputs)
    if twice := [name for name, uses in Counter(param_names + input_names).items() if uses > 1]:
        raise ValueError(
            f"inputs, params and readout weights must have distinct names; got {twice[0]!r} twice"
        )

    lowering = Lowering(qubits, AngleReader(param_names, input_names))
    written = without_final_measurements(circuit)
    moments = tuple(lowering.moment(moment, index) for index, moment in written.items())
    measured = readouts.compiled(
        observables, lowering.index_of, lowering.reader, len(first_names), lowering.angles
    )
    return Program(
        qubits=qubits,
        moments=moments,
        readouts=measured,
        slots=lowering.reader.table(lowering.angles),
        param_names=param_names,
        input_names=input_names,
        absolute=flag("absolute", absolute),
        readout_axis=isinstance(observable, list | tuple),
        source=Source(_as_written(circuit, [*written.values()])) if keep_source else None,
    )


def _as_written(circuit: cirq.AbstractCircuit, kept: list[cirq.Moment]) -> cirq.FrozenCircuit:
    """A qubit that was only measured stays in the circuit, where noise will find it."""
    if kept and (idle := sorted(circuit.all_qubits().difference(*(moment.qubits for moment in kept)))):
        kept[0] = kept[0].with_operations(cirq.I.on_each(idle))
    return cirq.FrozenCircuit(kept, tags=circuit.tags)


def recompiled(program: Program, circuit: cirq.AbstractCircuit) -> Program:
    """The program with another circuit on its qubits and symbols, and the same readouts."""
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
