"""Programs made from others: side by side on qubits of their own, or with their readouts repeated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count, zip_longest
from operator import add
from typing import TYPE_CHECKING

from .._support.lazy import cirq, sympy
from . import Gate, Program, Readout
from .builder import SlotBuilder
from .gates import shifted
from .readouts import Reading, moved, with_own_slots
from .slots import Terms

if TYPE_CHECKING:
    from .source import Source


def side_by_side(programs: Sequence[Program]) -> Program:
    """One program with the readouts of all. They must have the same inputs."""
    tracks: list[list[list[Gate]]] = []
    readouts: list[Readout] = []
    slots: list[Terms] = []
    names: list[str] = []
    readings: dict[int, Reading | None] = {}
    builder, n_qubits = SlotBuilder(programs[0].n_inputs), 0
    for index, program in enumerate(programs):
        tracks.append(
            [[shifted(gate, n_qubits, len(slots)) for gate in moment] for moment in program.moments]
        )
        readouts += moved(program.readouts, partial(add, len(slots)), n_qubits)
        slots += builder.adopted(program.slots, range(len(names), len(names) + program.n_params))
        names += [f"y{index}_{name}" for name in program.param_names]
        readings |= {n_qubits + qubit: reading for qubit, reading in (program.readings or {}).items()}
        n_qubits += program.n_qubits
    first = programs[0]
    operators = (program.readout_operators for program in programs)
    return replace(
        first,
        labels=tuple(range(n_qubits)),
        moments=tuple(tuple(chain(*parts)) for parts in zip_longest(*tracks, fillvalue=())),
        readouts=tuple(readouts),
        slots=builder.table(slots),
        param_names=tuple(names),
        readout_axis=True,
        source=_source(programs, names) if any(program.source for program in programs) else None,
        operators=tuple(chain(*operators)) if any(program.operators for program in programs) else (),
        readings=readings or None,
    )


def with_repeated_readouts(program: Program, times: int) -> Program:
    """The program with its list of readouts so many times over. Each copy has slots of its own."""
    table, readouts = program.slots, [*program.readouts]
    slots = [*table.terms]
    for _ in range(1, times):
        readouts += with_own_slots(program.readouts, table.terms, slots)
    return replace(
        program,
        readouts=tuple(readouts),
        slots=table.with_terms(slots),
        readout_axis=True,
        operators=program.operators * times,
    )


def _source(programs: Sequence[Program], names: Sequence[str]) -> Source:
    from .source import Source, resolved  # it loads Cirq

    lines, symbols = map(cirq.LineQubit, count()), map(sympy.Symbol, names)
    circuits = [
        resolved(
            program.source_circuit(), dict(zip(program.param_names, symbols, strict=False))
        ).transform_qubits(dict(zip(program.qubits, lines, strict=False)))
        for program in programs
    ]
    return Source(cirq.Circuit.zip(*circuits).freeze())
