"""A program as the sparse linear steps that take its readouts back to the initial state (Eqs. 32–35, 42–45).

An operator is a vector over (bond, Pauli string), at index bond·4^w + string, for the w qubits in hand. A
qubit enters just before it is needed, and leaves, by ⟨0|·|0⟩, when no gate is left on it.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from .._support.memory import TooLargeError
from ..program import Fixed, Program, Readout, Rotation
from ..program.pauli import quarter_turns
from ..program.synthesis import pauli_rotations
from . import effects, matrices
from .bonds import Link, Weight, links
from .matrices import Clifford
from .operations import Kind, Operation, acting, leaving, table_entries
from .order import Crossed, Noise, last_uses

MAX_OPERATOR_SIZE = 4**11
MAX_ENTRIES = 30_000_000
MAX_MATRIX_QUBITS = 5


class Step(NamedTuple):
    operation: int
    first_weight: int
    """Among the constants. A rotation's weights are 1, cos, sin and −sin instead."""
    rotation: int = -1
    encoding: int = -1
    scale: float = 0
    """The size of the numbers that its weights come from. The cosine of π/2 − 10⁻⁶ has only ten digits."""


class Sweep:
    """The steps for some of a program's readouts, or for parts of them, through their `order.schedule`."""

    def __init__(
        self,
        program: Program,
        readouts: Sequence[Readout],
        gates: Sequence[Crossed],
        acting: Callable[..., Operation] = acting,
    ) -> None:
        """The sweeps of many readouts may share a cached `acting`."""
        self.program, self._acting = program, acting
        self.operations: list[Operation] = []
        self.steps: list[Step] = []
        self.angles: list[Weight] = []
        """Each rotation's angle."""
        self.constants: list[Weight] = []
        self.encodings: list[int] = []
        """The slot of each encoding that can affect a readout, in the order of the steps."""
        self._position: dict[int, int] = {}
        self._n_bonds, self._n_entries = 1, 0
        self._known: dict[Hashable, int] = {}
        self._first_weights: dict[Hashable, int] = {}

        read = {factor.qubit for readout in readouts for term in readout for factor in term.factors}
        last_use = last_uses(gates)
        idle = sorted(read - last_use.keys())
        self._links = links(readouts, [*idle, *last_use])
        self._link(*next(self._links), new_qubits=0)
        for qubit in idle:
            self._hold((qubit,))
            self._release(qubit)
        for index, gate in enumerate(gates):
            self._hold(gate.qubits)
            match gate:
                case Rotation():
                    self._rotation(gate)
                case Fixed():
                    self._fixed(gate)
                case Noise():
                    self._table(gate.table, gate.qubits)
            for qubit in gate.qubits:
                if last_use[qubit] == index:
                    self._release(qubit)

    def _hold(self, qubits: tuple[int, ...]) -> None:
        for qubit in qubits:
            if qubit not in self._position:
                self._link(*next(self._links), new_qubits=1)
                self._position[qubit] = len(self._position)

    def _rotation(self, gate: Rotation) -> None:
        table = self.program.slots
        if (encoding := table.has_inputs.item(gate.slot)) or table.has_params.item(gate.slot):
            self._turn(gate.paulis, gate.qubits, Weight(1.0, gate.slot), encoding)
        else:
            angle = sum(table.terms[gate.slot].values())
            self._constant_turn(gate.paulis, gate.qubits, angle, scale=min(abs(angle), 100))

    def _fixed(self, gate: Fixed) -> None:
        if len(gate.qubits) > MAX_MATRIX_QUBITS:
            raise TooLargeError(
                f"an operator sweep takes matrices on up to {MAX_MATRIX_QUBITS} qubits; got one on "
                f"{len(gate.qubits)}, which could be written as smaller gates"
            )
        if clifford := matrices.clifford(gate.matrix.tobytes(), len(gate.qubits)):
            self._clifford(clifford, gate.qubits)
            return
        turns = pauli_rotations(gate.matrix)
        # A few rotations keep the gate's symmetries. Many are slower than its matrix, and far less accurate.
        if len(turns) > max(3, len(gate.matrix)):
            self._table(matrices.on_strings(gate.matrix.tobytes(), len(gate.qubits)).tobytes(), gate.qubits)
            return
        for paulis, angle in reversed(turns):
            self._constant_turn(paulis, gate.qubits, angle, scale=1)

    def _release(self, qubit: int) -> None:
        position = self._position.pop(qubit)
        self._position = {other: at - (at > position) for other, at in self._position.items()}
        operation = leaving(position, self._strings, self._n_bonds)
        self._take(Step(self._add(operation), self._weights([Weight(1.0)])))

    @property
    def _strings(self) -> int:
        return 1 << 2 * len(self._position)

    @property
    def _size(self) -> int:
        return self._n_bonds * self._strings

    def _link(self, n_bonds: int, bond_links: list[Link], new_qubits: int) -> None:
        strings, size, position = self._strings, self._size, len(self._position)
        grown = strings * 4**new_qubits
        if n_bonds * grown > MAX_OPERATOR_SIZE:
            raise TooLargeError(
                f"this circuit entangles {position + 1} or more of its {self.program.n_qubits} qubits "
                f"at once, so an operator has at least {n_bonds * grown:,} Pauli terms; a sweep "
                f"takes {MAX_OPERATOR_SIZE:,}"
            )
        self._n_bonds = n_bonds
        entries = [
            (to * grown + letter * strings, source * strings, k)
            for k, (to, source, letter, _) in enumerate(bond_links)
        ]
        uses = Counter(link.weight.slot for link in bond_links)  # a projector's two letters share a weight
        fixed = {
            letter
            for *_, letter, (_, slot) in bond_links
            if slot is None or uses[slot] > 1 or not self.program.slots.is_free[slot]
        }
        effect = effects.Enter(position, frozenset(fixed)) if new_qubits else effects.Permute(0, {0: 0})
        table = np.array(entries, int).reshape(-1, 3)
        operation = Operation(n_bonds * grown, size, grown, strings - 1, strings - 1, table, effect)
        self._take(Step(self._add(operation), self._weights([link.weight for link in bond_links])))

    def _constant_turn(self, paulis: str, qubits: tuple[int, ...], angle: float, scale: float) -> None:
        if (quarters := quarter_turns(angle)) is None:
            self._turn(paulis, qubits, Weight(angle), encoding=False, scale=scale)
        elif quarters:
            self._clifford(matrices.quarter_turn_clifford(paulis, quarters), qubits)

    def _turn(
        self, paulis: str, qubits: tuple[int, ...], angle: Weight, encoding: bool, scale: float = 0
    ) -> None:
        operation, index = self._gate(paulis, qubits), len(self.angles)
        number = len(self.encodings) if encoding else -1
        self._take(Step(operation, 0, index, number, scale))
        self.angles.append(angle)
        if encoding and angle.slot is not None:
            self.encodings.append(angle.slot)

    def _clifford(self, matrix: Clifford, qubits: tuple[int, ...]) -> None:
        if matrix not in self._first_weights:
            self._first_weights[matrix] = self._weights(list(map(Weight, matrix.signs.tolist())))
        self._take(Step(self._gate(matrix, qubits), self._first_weights[matrix]))

    def _table(self, kind: bytes, qubits: tuple[int, ...]) -> None:
        if kind not in self._first_weights:
            self._first_weights[kind] = self._weights(list(map(Weight, table_entries(kind)[1].tolist())))
        self._take(Step(self._gate(kind, qubits), self._first_weights[kind], scale=1))

    def _gate(self, kind: Kind, qubits: tuple[int, ...]) -> int:
        """The operation for a gate. Equal gates share one, which is how repeating layers are recognised."""
        key = kind, tuple(map(self._position.__getitem__, qubits)), len(self._position), self._n_bonds
        if (index := self._known.get(key)) is None:
            index = self._known[key] = self._add(self._acting(*key))
        return index

    def _take(self, step: Step) -> None:
        self.steps.append(step)
        self._n_entries += len(self.operations[step.operation].entries)
        if self._n_entries > MAX_ENTRIES:
            raise TooLargeError(
                f"the last {len(self.steps):,} gates alone have {self._n_entries:,} entries as matrices "
                f"on Pauli strings; a sweep takes {MAX_ENTRIES:,}"
            )

    def _add(self, operation: Operation) -> int:
        self.operations.append(operation)
        return len(self.operations) - 1

    def _weights(self, weights: list[Weight]) -> int:
        self.constants += weights
        return len(self.constants) - len(weights)
