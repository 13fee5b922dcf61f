"""Programs whose outputs are the probabilities of measuring some qubits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product, starmap
from numbers import Integral
from typing import Any

import numpy as np

from .._support.memo import weakly_cached
from .._support.memory import TooLargeError
from . import Program, Readout, Term
from .products import circuit_on
from .readouts import Direction, Projector, Reading
from .slots import ONE

MAX_OUTCOME_QUBITS = 16


def qubit_indices(program: Program, qubits: Any) -> tuple[int, ...]:
    """Read a user's `qubits`: Cirq qubits or their places in the network, with None for all."""
    if program.operators:
        raise ValueError(
            "a network of derivatives has no probabilities; use with_probabilities().derivatives()"
        )
    if qubits is None:
        return tuple(sorted(program.readings or range(program.n_qubits)))
    if isinstance(qubits, set | frozenset):
        raise TypeError("qubits must be a list, since their order is that of an outcome's bits; got a set")
    indices = []
    for qubit in qubits if hasattr(qubits, "__iter__") else [qubits]:
        if isinstance(qubit, Integral) and not isinstance(qubit, bool) and 0 <= int(qubit) < program.n_qubits:
            indices.append(int(qubit))
        elif not isinstance(qubit, Integral) and qubit in program.qubits:
            indices.append(program.qubits.index(qubit))
        else:
            raise ValueError(
                f"qubits must be in net.qubits, or be numbers from 0 to {program.n_qubits - 1}; got {qubit!r}"
            )
    if not indices or len(set(indices)) < len(indices):
        raise ValueError(f"qubits must list one or more distinct qubits; got {qubits!r}")
    return tuple(indices)


@weakly_cached
def with_outcomes(program: Program, qubits: tuple[int, ...]) -> Program:
    """The program with a projector for each outcome. The first qubit is the most significant bit."""
    if len(qubits) > MAX_OUTCOME_QUBITS:
        raise TooLargeError(
            f"with a readout for each outcome, at most {MAX_OUTCOME_QUBITS} qubits may be measured; got "
            f"{len(qubits)}. Ask for fewer with qubits="
        )

    circuit = circuit_on(program, range(program.n_qubits))
    circuit = replace(circuit, readout_axis=True, source=program.source)
    if program.readings is not None:
        return _as_read(circuit, program.readings, qubits)
    return replace(circuit, readouts=_projectors(qubits))


def _as_read(twin: Program, readings: Mapping[int, Reading | None], qubits: Sequence[int]) -> Program:
    """Each projector (I ± Z)/2 has the device's reading in place of Z."""
    slots = [*twin.slots.terms]

    def factor(qubit: int, sign: int) -> Direction:
        if (reading := readings.get(qubit)) is None:
            raise ValueError(
                f"a device leaves out what the readouts do not need, so this twin does not measure "
                f"{twin.qubits[qubit]}; use with_probabilities(qubits).with_noise(backend), in that order"
            )
        weights = (np.eye(4)[0] + sign * np.array(reading)) / 2
        slots.extend({(ONE, ONE): weight} for weight in weights.tolist())
        return Direction(qubit, len(slots) - 4)

    outcomes = (sorted(zip(qubits, signs, strict=True)) for signs in product((1, -1), repeat=len(qubits)))
    readouts = tuple((Term(1.0, tuple(starmap(factor, outcome))),) for outcome in outcomes)
    return replace(twin, readouts=readouts, slots=twin.slots.with_terms(slots))


def measured_qubits(program: Program) -> tuple[int, ...] | None:
    """The qubits for which `with_outcomes` gives the program's readouts, if there are any."""
    readouts, n_bits = program.readouts, len(program.readouts).bit_length() - 1
    ones = [
        factor.qubit
        for bit in reversed(range(n_bits))
        for term in readouts[1 << bit]
        for factor in term.factors
        if factor == Projector(factor.qubit, "Z", -1)
    ]
    return tuple(ones) if 0 < n_bits == len(ones) and readouts == _projectors(ones) else None


def _projectors(qubits: Sequence[int]) -> tuple[Readout, ...]:
    choices = [(Projector(qubit, "Z", 1), Projector(qubit, "Z", -1)) for qubit in qubits]
    return tuple((Term(1.0, tuple(sorted(factors))),) for factors in product(*choices))
