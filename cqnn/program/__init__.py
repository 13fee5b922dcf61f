"""The compiled form of a network, which engines, analysis and export all read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from math import prod
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from .._support.lazy import cirq, sympy
from .._support.validation import Array, is_ascending, require
from . import builder, formulas
from .gates import Channel, Fixed, Gate, Rotation, cirq_gate, fits_its_qubits, gives_back, placed
from .jets import VALUE, Jets, Operator
from .rates import Rates, Tangent
from .readouts import Direction, Factor, Pauli, Reading, Readout, Term, check_readout, weight_slots
from .slots import ONE, SlotTable

if TYPE_CHECKING:
    from .source import Source  # it loads Cirq

__all__ = ["Channel", "Direction", "Fixed", "Gate", "Pauli", "Program", "Readout", "Rotation", "Term"]

MAX_QUBITS = 10_000
MAX_GATES = 1_000_000
MAX_ANGLE_TERMS = 10_000_000
MAX_MATRIX_QUBITS = 8
MAX_CHANNEL_QUBITS = 4
MAX_PAULI_TERMS = 4**8


@dataclass(frozen=True, eq=False)
class Program:
    """Gates on |0…0⟩, then readouts. It equals the user's circuit up to a global phase.

    Gates and readouts name qubits by their index in `qubits`. A moment lists its gates in time order; they
    overlap only where one of the user's gates became several.
    """

    labels: tuple[Any, ...]
    """The qubits. They may all be given as numbers, which stand for `cirq.LineQubit`s and need no Cirq."""
    moments: tuple[tuple[Gate, ...], ...]
    readouts: tuple[Readout, ...]
    slots: SlotTable
    param_names: tuple[str, ...]
    input_names: tuple[str, ...]
    absolute: bool = False
    """Whether the outputs are |⟨M⟩| instead of ⟨M⟩."""
    readout_axis: bool = False
    """Whether the user gave a list of readouts, so that outputs have a last axis for them."""
    source: Source | None = None
    """The circuit as its user wrote it. Without one, the gates above are that circuit."""
    operators: tuple[Operator, ...] = ()
    """If the outputs are derivatives, the operator that acts on each readout's output."""
    tangents: tuple[Tangent, ...] = ()
    """The directions that those may have besides the inputs."""
    readings: Mapping[int, Reading | None] | None = None
    """For a device's twin, how each of the network's own qubits is read, or None if it is not measured."""

    def __post_init__(self) -> None:
        """Check all that engines take on trust."""
        names, table = self.param_names + self.input_names, self.slots
        require(is_ascending(self.labels), "qubits must be distinct and in order")
        check_names(names)
        require(self.readout_axis or len(self.readouts) == 1, "several readouts need a readout axis")
        require(len(self.operators) in (0, len(self.readouts)), "each readout must have its operator")
        directions = {index for operator in self.operators for own, _ in operator for index in own}
        listed = range(-len(self.tangents), self.n_inputs)
        require(directions <= {*listed}, "a derivative must be in the listed inputs")
        check_size(len(self.gates))
        for qubits in {gate.qubits for gate in self.gates}:
            require(max(qubits) < self.n_qubits, "a gate must act on the listed qubits")
            require(len(set(qubits)) == len(qubits), "a gate must act on distinct qubits")
        require(
            all(map(fits_its_qubits, self.gates)), "a gate must have as many qubits as its letters or matrix"
        )
        for readout in self.readouts:
            check_readout(readout, self.n_qubits)
        require({*(self.readings or ())} <= {*range(self.n_qubits)}, "a reading must be of a listed qubit")
        weights = weight_slots(self.readouts)
        used = [gate.slot for gate in self.rotations] + weights
        require(sorted(used) == [*range(table.n_slots)], "each slot must be used exactly once")
        require(table.n_inputs == self.n_inputs, "the slot table must have the listed inputs")
        table.check(self.n_params)
        require(not table.has_inputs[weights].any(), "a readout's weights must not depend on the inputs")

    @cached_property
    def qubits(self) -> tuple[cirq.Qid, ...]:
        return tuple(cirq.LineQubit(label) if isinstance(label, int) else label for label in self.labels)

    @property
    def n_qubits(self) -> int:
        return len(self.labels)

    @property
    def n_params(self) -> int:
        return len(self.param_names)

    @property
    def n_inputs(self) -> int:
        return len(self.input_names)

    @property
    def param_symbols(self) -> list[sympy.Symbol]:
        return [*map(sympy.Symbol, self.param_names)]

    @property
    def input_symbols(self) -> list[sympy.Symbol]:
        return [*map(sympy.Symbol, self.input_names)]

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
        """A twin counts even without channels: it has other gates than the network, and may misread."""
        return self.readings is not None or any(isinstance(gate, Channel) for gate in self.gates)

    @property
    def readout_operators(self) -> tuple[Operator, ...]:
        """Each readout's operator. In a plain network it takes the value."""
        return self.operators or (VALUE,) * len(self.readouts)

    @cached_property
    def rates(self) -> Rates:
        """The Taylor coefficients of the slots, as far as the operators need them."""
        return Rates(self.slots, Jets(self.operators), self.tangents)

    @property
    def slots_and_rates(self) -> SlotTable:
        """All the numbers that an engine works out for a sample."""
        return self.rates.table if self.operators else self.slots

    @cached_property
    def is_as_written(self) -> bool:
        """Whether the gates are the source's own, one for one, so that the source adds nothing."""
        if self.source is None:
            return True

        def is_same(operation: cirq.Operation, gate: Gate) -> bool:
            is_placed = operation.qubits == tuple(self.qubits[qubit] for qubit in gate.qubits)
            return is_placed and not operation.tags and gives_back(gate, operation.gate)

        return not self.source.circuit.tags and all(
            not moment.tags and len(moment) == len(gates) and all(map(is_same, moment, gates))
            for moment, gates in zip(self.source.circuit, self.moments, strict=True)
        )

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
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
            groups[role] = left & np.isin(np.arange(self.n_params), table.params_in(terms))
            left &= ~groups[role]
        groups["alpha"] = left
        return {role: groups[role] for role in ("omega", "beta", "alpha", "readout", "entangler")}

    def bind(self, mask: NDArray[np.bool_], values: Array) -> Self:
        """Fix the masked parameters at `values` (one each)."""
        names = tuple(compress(self.param_names, ~mask))
        if (source := self.source) is not None:
            numbers = np.broadcast_to(values, mask.sum()).tolist()
            bound = dict(zip(compress(self.param_names, mask), numbers, strict=True))
            source = replace(source, bound={**source.bound, **bound})
        return replace(self, slots=builder.bound(self.slots, mask, values), param_names=names, source=source)

    def source_circuit(self, params: Array | None = None, row: Array | None = None) -> cirq.Circuit:
        """The user's own circuit, with symbols for whichever of the parameters and the inputs is left out."""
        if self.source is None:
            return self._compiled_circuit(self._angles(params, row))
        values: dict[str, float] = {}
        if params is not None:
            self.slots.check_domain(params, np.empty((0, self.n_inputs)) if row is None else row[None])
            values.update(zip(self.param_names, params.tolist(), strict=True))
        if row is not None:
            self.slots.features(row[None])  # refuses a row at which an angle is not real
            values.update(zip(self.input_names, row.tolist(), strict=True))
        return self.source.at(values)

    def _angles(self, params: Array | None, row: Array | None) -> Sequence[Any]:
        if params is not None and row is not None:
            return [*self.slots.values(params, row[None])[0].tolist()]
        return self.slots.expressions(
            self.param_symbols if params is None else params.tolist(),
            self.input_symbols if row is None else row.tolist(),
        )

    def named(self, formula: sympy.Expr) -> sympy.Expr:
        """One of the slots' formulas, in the user's own names."""
        return formulas.named(formula, self.param_symbols, self.input_symbols)

    def circuit(self, slots: Sequence[Any]) -> cirq.Circuit:
        """The compiled gates in Cirq, for these slot values, each a number or a sympy expression."""
        return self.on_every_qubit(self._compiled_circuit(slots))

    def _compiled_circuit(self, slots: Sequence[Any]) -> cirq.Circuit:
        return cirq.Circuit.from_moments(*self.cirq_moments(self.moments, slots))

    def cirq_moments(self, moments: Iterable[Sequence[Gate]], slots: Sequence[Any]) -> Iterator[cirq.Moment]:
        """Some of the moments in Cirq. One whose gates overlap becomes several."""
        for moment in moments:
            operations = (placed(cirq_gate(g, slots), (self.qubits[q] for q in g.qubits)) for g in moment)
            yield from cirq.Circuit(operations).moments or [cirq.Moment()]

    def on_every_qubit(self, circuit: cirq.Circuit) -> cirq.Circuit:
        """Cirq forgets a qubit that no gate touches, so the first moment gains an identity on it."""
        if not (idle := sorted(set(self.qubits) - circuit.all_qubits())):
            return circuit
        first = circuit[0] if circuit else cirq.Moment()
        return cirq.Circuit(
            first.with_operations(cirq.I.on_each(idle)), circuit[1:].moments, tags=circuit.tags
        )

    def require_noiseless(self, purpose: str) -> None:
        if self.readings is not None:
            raise ValueError(
                f"{purpose} needs a network without noise; got a device's twin. Use the network that it was "
                "made from, which takes the same parameters"
            )
        if self.is_noisy:
            raise ValueError(
                f"{purpose} needs a network without noise; got one with channels, resets or mid-circuit "
                "measurements"
            )

    def require_plain(self, purpose: str) -> None:
        """Refuse all but a unitary circuit whose outputs are its readouts."""
        self.require_noiseless(purpose)
        if self.operators:
            raise ValueError(f"{purpose} needs a network's own outputs; got a network of derivatives")

    def pauli_sum(self, readout: Readout, slots: Sequence[Any]) -> cirq.PauliSum:
        """One readout for these slot values, multiplied out."""
        size = sum(prod(len(factor.parts) for factor in term.factors) for term in readout)
        if size > max(MAX_PAULI_TERMS, 4 * len(readout)):
            raise ValueError(f"this readout has {size} Pauli terms; at most {MAX_PAULI_TERMS} can be listed")
        strings: list[cirq.PauliString[cirq.Qid]] = []
        for term in readout:
            products: list[tuple[float, dict[cirq.Qid, str]]] = [(term.weight(slots), {})]
            for factor in term.factors:
                parts = [(part.weight(slots), part.letter) for part in factor.parts]
                qubit = self.qubits[factor.qubit]
                products = [(c * u, {**ps, qubit: letter}) for c, ps in products for u, letter in parts]
            strings += [cirq.PauliString(paulis, coefficient=c) for c, paulis in products]
        return cirq.PauliSum.from_pauli_strings(strings)


def check_names(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        twice = next(name for name, uses in Counter(names).items() if uses > 1)
        raise ValueError(f"inputs, params and readout weights must have distinct names; got {twice!r} twice")


def check_width(n_qubits: int) -> None:
    if n_qubits > MAX_QUBITS:
        raise ValueError(f"a circuit may have at most {MAX_QUBITS:,} qubits; got {n_qubits:,}")


def check_size(n_gates: int) -> None:
    """Refuse a circuit with too many gates, before time is spent on them."""
    if n_gates > MAX_GATES:
        raise ValueError(f"a circuit may have at most {MAX_GATES:,} gates; got {n_gates:,} or more")
