"""The compiled form of a network, which engines, analysis and export all read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any, Self

import cirq
import numpy as np
from numpy.typing import NDArray

from .._support.validation import Array, is_ascending, require
from .gates import Channel as Channel
from .gates import Fixed as Fixed
from .gates import Gate as Gate
from .gates import Rotation as Rotation
from .gates import cirq_gate, fits_its_qubits
from .readouts import Direction as Direction
from .readouts import Pauli as Pauli
from .readouts import Readout as Readout
from .readouts import Term as Term
from .readouts import check_readout
from .slots import ONE, SlotTable

MAX_QUBITS = 10_000
MAX_GATES = 1_000_000
MAX_ANGLE_TERMS = 10_000_000
MAX_MATRIX_QUBITS = 8
MAX_PAULI_TERMS = 4**8


@dataclass(frozen=True, eq=False)
class Program:
    """Gates on |0…0⟩, then readouts. It equals the user's circuit up to a global phase.

    Gates and readouts name qubits by their index in `qubits`. A moment lists its gates in time order; they
    overlap only where one of the user's gates became several.
    """

    qubits: tuple[cirq.Qid, ...]
    moments: tuple[tuple[Gate, ...], ...]
    readouts: tuple[Readout, ...]
    slots: SlotTable
    param_names: tuple[str, ...]
    input_names: tuple[str, ...]
    absolute: bool = False
    """Whether the outputs are |⟨M⟩| instead of ⟨M⟩."""
    readout_axis: bool = False
    """Whether the user gave a list of readouts, so that outputs have a last axis for them."""

    def __post_init__(self) -> None:
        """Check all that engines take on trust."""
        names, table = self.param_names + self.input_names, self.slots
        require(is_ascending(self.qubits), "qubits must be distinct and in order")
        require(len(set(names)) == len(names), "parameters and inputs must have distinct names")
        require(self.readout_axis or len(self.readouts) == 1, "several readouts need a readout axis")
        check_size(len(self.gates))
        for qubits in {gate.qubits for gate in self.gates}:
            require(max(qubits) < self.n_qubits, "a gate must act on the listed qubits")
            require(len(set(qubits)) == len(qubits), "a gate must act on distinct qubits")
        require(
            all(map(fits_its_qubits, self.gates)), "a gate must have as many qubits as its letters or matrix"
        )
        for readout in self.readouts:
            check_readout(readout, self.n_qubits)
        weights = [slot for factor in self.factors if isinstance(factor, Direction) for slot in factor.slots]
        used = [gate.slot for gate in self.rotations] + weights
        require(sorted(used) == [*range(table.n_slots)], "each slot must be used exactly once")
        require(table.n_inputs == self.n_inputs, "the slot table must have the listed inputs")
        table.check(self.n_params)
        require(not table.has_inputs[weights].any(), "a readout's weights must not depend on the inputs")

    @property
    def n_qubits(self) -> int:
        return len(self.qubits)

    @property
    def n_params(self) -> int:
        return len(self.param_names)

    @property
    def n_inputs(self) -> int:
        return len(self.input_names)

    @cached_property
    def gates(self) -> tuple[Gate, ...]:
        """Every gate, in time order."""
        return tuple(gate for moment in self.moments for gate in moment)

    @cached_property
    def rotations(self) -> tuple[Rotation, ...]:
        """The gates that have a slot."""
        return tuple(gate for gate in self.gates if isinstance(gate, Rotation))

    @cached_property
    def is_noisy(self) -> bool:
        return any(isinstance(gate, Channel) for gate in self.gates)

    @cached_property
    def factors(self) -> tuple[Pauli | Direction, ...]:
        """The factors of every term of every readout."""
        return tuple(factor for readout in self.readouts for term in readout for factor in term.factors)

    @cached_property
    def groups(self) -> dict[str, NDArray[np.bool_]]:
        """A mask of the parameters for each role. A shared parameter takes the first role that fits."""
        table = self.slots
        width = np.zeros(table.n_slots, int)
        width[[gate.slot for gate in self.rotations]] = [len(gate.qubits) for gate in self.rotations]
        roles = {
            "omega": table.feature != ONE,
            "beta": table.has_inputs[table.slot],
            "entangler": width[table.slot] > 1,
            "readout": width[table.slot] == 0,
        }
        groups, left = {}, np.ones(self.n_params, bool)
        for role, terms in roles.items():
            groups[role] = left & np.isin(np.arange(self.n_params), table.param[terms])
            left &= ~groups[role]
        groups["alpha"] = left
        return {role: groups[role] for role in ("omega", "beta", "alpha", "readout", "entangler")}

    def bind(self, mask: NDArray[np.bool_], values: Array) -> Self:
        """Fix the masked parameters at `values` (one each)."""
        names = tuple(name for name, fixed in zip(self.param_names, mask, strict=True) if not fixed)
        return replace(self, slots=self.slots.bind(mask, values), param_names=names)

    def circuit(self, slots: Sequence[Any]) -> cirq.Circuit:
        """The Cirq circuit for these slot values, each a number or a sympy expression."""
        moments: list[cirq.Moment] = []
        for moment in self.moments:
            operations = (cirq_gate(g, slots).on(*(self.qubits[q] for q in g.qubits)) for g in moment)
            moments += cirq.Circuit(operations).moments or [cirq.Moment()]
        touched = {qubit for gate in self.gates for qubit in gate.qubits}
        idle = [cirq.I(qubit) for index, qubit in enumerate(self.qubits) if index not in touched]
        if idle:  # Cirq forgets a qubit that no gate touches.
            moments[:1] = [cirq.Moment(*moments[:1], *idle)]
        return cirq.Circuit.from_moments(*moments)

    def pauli_sum(self, readout: Readout, slots: Sequence[float]) -> cirq.PauliSum:
        """One readout for these slot values, multiplied out."""
        size = sum(prod(4 if isinstance(f, Direction) else 1 for f in term.factors) for term in readout)
        if size > max(MAX_PAULI_TERMS, 4 * len(readout)):
            raise ValueError(f"this readout has {size} Pauli terms; at most {MAX_PAULI_TERMS} can be listed")
        strings: list[cirq.PauliString[cirq.Qid]] = []
        for term in readout:
            products: list[tuple[float, dict[cirq.Qid, str]]] = [(term.coefficient, {})]
            for factor in term.factors:
                parts = (
                    [(1.0, factor.letter)]
                    if isinstance(factor, Pauli)
                    else [(slots[slot], letter) for slot, letter in zip(factor.slots, "IXYZ", strict=True)]
                )
                qubit = self.qubits[factor.qubit]
                products = [(c * u, {**ps, qubit: letter}) for c, ps in products for u, letter in parts]
            strings += [cirq.PauliString(paulis, coefficient=c) for c, paulis in products]
        return cirq.PauliSum.from_pauli_strings(strings)


def check_size(n_gates: int) -> None:
    """Refuse a circuit with too many gates, before time is spent on them."""
    if n_gates > MAX_GATES:
        raise ValueError(f"a circuit may have at most {MAX_GATES:,} gates; got {n_gates:,} or more")
