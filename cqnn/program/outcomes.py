"""Programs whose outputs are the probabilities of measuring some qubits."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from numbers import Integral
from typing import Any

from .._support.memo import weakly_cached
from .._support.memory import TooLargeError
from . import Program, Readout, Term
from .products import circuit_on
from .readouts import Projector

MAX_OUTCOME_QUBITS = 16


def qubit_indices(program: Program, qubits: Any) -> tuple[int, ...]:
    """Read a user's `qubits`: Cirq qubits or their places in the network, with None for all."""
    if program.operators:
        raise ValueError(
            "a network of derivatives has no probabilities; use with_probabilities().derivatives()"
        )
    if program.is_noisy and program.source is None:
        raise ValueError(
            "a device's twin has only the gates and errors of its own readouts; use "
            "with_probabilities(qubits).with_noise(backend), in that order"
        )
    if qubits is None:
        return tuple(range(program.n_qubits))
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
    return replace(circuit, readouts=_projectors(qubits), readout_axis=True, source=program.source)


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
