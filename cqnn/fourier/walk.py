"""A program as the sparse linear steps that take its readouts back to the initial state (Eqs. 32–35, 42–45).

An operator is a vector over (bond, Pauli string), at index bond·4^w + string, for the w qubits in hand. A
qubit enters just before it is needed, and leaves, by ⟨0|·|0⟩, when no gate is left on it.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _fourier
from ..memory import TooLargeError
from ..program import Fixed, Program, Rotation
from ..slots import ONE
from ..synthesis import pauli_rotations
from ..validation import Array
from . import symmetry, transfer
from .bonds import Link, Weight, links
from .frequencies import Frequencies
from .limits import check_series
from .order import last_uses, schedule
from .transfer import Clifford, Indices

MAX_OPERATOR_SIZE = 4**11
MAX_ENTRIES = 30_000_000
MAX_MATRIX_QUBITS = 5
ROTATION_WEIGHTS = 12
"""Each rotation has (1, cos, sin, −sin) for each of three branches. They come first among the weights."""


class Operation(NamedTuple):
    """Entries (to, from, weight) on some bits of the index. The spared bits pass through."""

    size: int
    size_before: int
    n_strings: int
    spared_to: int
    spared_from: int
    entries: Indices
    effect: symmetry.Effect


class Step(NamedTuple):
    operation: int
    first_weight: int
    """Counted from the first rotation's weights, or, if the step is no rotation, from the first constant."""
    rotation: int = -1
    encoding: int = -1
    scale: float = 0
    """The size of the numbers that its weights come from. The cosine of π/2 − 10⁻⁶ has only ten digits."""


@dataclass(eq=False)
class Walk:
    program: Program
    operations: list[Operation] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    angles: list[Weight] = field(default_factory=list)
    """Each rotation's angle, without its inputs."""
    constants: list[Weight] = field(default_factory=list)
    encodings: list[int] = field(default_factory=list)
    """The slot of each encoding that can affect a readout, in the order of the steps."""

    @cached_property
    def free(self) -> NDArray[np.bool_]:
        """Whether each slot has a parameter that appears nowhere else, and so can take any value."""
        table = self.program.slots
        private = np.append(np.bincount(table.param + 1, minlength=self.program.n_params + 1)[1:] == 1, False)
        return np.bincount(table.slot[private[table.param] & (table.feature == ONE)], None, table.n_slots) > 0

    @cached_property
    def splits(self) -> NDArray[np.bool_]:
        """Whether each rotation is an encoding."""
        return np.array([step.encoding >= 0 for step in self.steps if step.rotation >= 0], bool)

    @property
    def first_constant(self) -> int:
        return ROTATION_WEIGHTS * len(self.angles)

    def terms(self, weight: Weight) -> dict[int, float]:
        """An angle without its inputs, or a constant, as {parameter or ONE: coefficient}."""
        if weight.slot is None:
            return {ONE: weight.constant}
        terms = self.program.slots.terms[weight.slot]
        return {param: weight.constant * c for (param, feature), c in terms.items() if feature == ONE}

    @cached_property
    def generic_frequencies(self) -> Frequencies:
        return Frequencies.generic(self.program.slots, self.encodings)

    def slopes_at(self, params: Array) -> Array:
        """The encodings' frequencies, (G, n)."""
        table = self.program.slots
        return table.affine(params)[1][self.encodings, : table.n_inputs]

    def frequencies_at(self, params: Array) -> tuple[Frequencies, Array]:
        """The encodings' frequencies, exactly and as slopes."""
        table, slopes = self.program.slots, self.slopes_at(params)
        constants = np.abs(table.coefficient[(table.param == ONE) & (table.feature != ONE)])
        return Frequencies.at(slopes, set(constants.tolist())), slopes

    @cached_property
    def native(self) -> _fourier.Walk:
        operation, first_weight, rotation, encoding = np.array([step[:-1] for step in self.steps]).T
        first_weight = first_weight + (rotation < 0) * self.first_constant
        return _fourier.Walk(
            [op[:-1] for op in self.operations],
            np.column_stack([operation, first_weight, encoding]),
            [step.scale for step in self.steps],
        )


@lru_cache(maxsize=8)
def walk_of(program: Program) -> Walk:
    """The program's walk. Refuses one with no finite series, or with too many qubits in hand at once."""
    check_series(program)
    read = {factor.qubit for readout in program.readouts for term in readout for factor in term.factors}
    gates = schedule(program, read)
    last_use = last_uses(gates)
    idle = sorted(read - last_use.keys())
    builder = _Builder(program, [*idle, *last_use])
    for qubit in idle:
        builder.hold((qubit,))
        builder.release(qubit)
    for index, gate in enumerate(gates):
        builder.hold(gate.qubits)
        if isinstance(gate, Rotation):
            builder.rotation(gate)
        else:
            builder.fixed(gate)
        for qubit in gate.qubits:
            if last_use[qubit] == index:
                builder.release(qubit)
    return builder.walk


class _Builder:
    def __init__(self, program: Program, entering: list[int]) -> None:
        self.walk = Walk(program)
        self._links = links(program.readouts, entering)
        self._position: dict[int, int] = {}
        self._n_bonds = 1
        self._n_entries = 0
        self._known: dict[Hashable, int] = {}
        self._first_weights: dict[Hashable, int] = {}
        self._link(*next(self._links), new_qubits=0)

    def hold(self, qubits: tuple[int, ...]) -> None:
        for qubit in qubits:
            if qubit not in self._position:
                self._link(*next(self._links), new_qubits=1)
                self._position[qubit] = len(self._position)

    def rotation(self, gate: Rotation) -> None:
        table = self.walk.program.slots
        if table.has_params[gate.slot] or table.has_inputs[gate.slot]:
            self._turn(gate.paulis, gate.qubits, Weight(1.0, gate.slot), bool(table.has_inputs[gate.slot]))
        else:
            angle = sum(table.terms[gate.slot].values())
            self._constant_turn(gate.paulis, gate.qubits, angle, scale=min(abs(angle), 100))

    def fixed(self, gate: Fixed) -> None:
        if len(gate.qubits) > MAX_MATRIX_QUBITS:
            raise TooLargeError(
                f"Fourier analysis takes matrices on up to {MAX_MATRIX_QUBITS} qubits; got one on "
                f"{len(gate.qubits)}. Write it as smaller gates, or use fourier.peaks"
            )
        if clifford := transfer.clifford(gate.matrix.tobytes(), len(gate.qubits)):
            self._clifford(clifford, gate.qubits)
            return
        turns = pauli_rotations(gate.matrix)
        # A few rotations keep the gate's symmetries. Many are slower than its matrix, and far less accurate.
        if len(turns) > max(3, len(gate.matrix)):
            self._matrix(gate)
            return
        for paulis, angle in reversed(turns):
            self._constant_turn(paulis, gate.qubits, angle, scale=1)

    def release(self, qubit: int) -> None:
        size, position = self._size, self._position.pop(qubit)
        self._position = {other: at - (at > position) for other, at in self._position.items()}
        strings = self._strings
        entries = [
            (bond * strings, bond * 4 * strings + transfer.encode(letter, [position]), 0)
            for bond in range(self._n_bonds)
            for letter in "IZ"
        ]
        spared = 4 * strings - 1 - (3 << 2 * position)
        operation = Operation(
            self._size, size, strings, strings - 1, spared, np.array(entries), symmetry.Leave(position)
        )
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
                f"this circuit entangles {position + 1} or more of its {self.walk.program.n_qubits} qubits "
                f"at once, so an operator has at least {n_bonds * grown:,} Pauli terms; Fourier analysis "
                f"takes {MAX_OPERATOR_SIZE:,}. Use fourier.bound, fourier.count_peaks or fourier.peaks"
            )
        self._n_bonds = n_bonds
        entries = [
            (to * grown + letter * strings, source * strings, k)
            for k, (to, source, letter, _) in enumerate(bond_links)
        ]
        fixed = {letter for *_, letter, (_, slot) in bond_links if slot is None or not self.walk.free[slot]}
        effect = symmetry.Enter(position, frozenset(fixed)) if new_qubits else symmetry.Permute(0, {0: 0})
        table = np.array(entries, int).reshape(-1, 3)
        operation = Operation(n_bonds * grown, size, grown, strings - 1, strings - 1, table, effect)
        self._take(Step(self._add(operation), self._weights([link.weight for link in bond_links])))

    def _constant_turn(self, paulis: str, qubits: tuple[int, ...], angle: float, scale: float) -> None:
        quarters = round(angle / (math.pi / 2))
        if abs(angle - quarters * math.pi / 2) > transfer.rounding_of(angle):
            self._turn(paulis, qubits, Weight(angle), encoding=False, scale=scale)
        elif quarters % 4:
            self._clifford(transfer.quarter_turns(paulis, quarters % 4), qubits)

    def _turn(
        self, paulis: str, qubits: tuple[int, ...], angle: Weight, encoding: bool, scale: float = 0
    ) -> None:
        def describe(positions: tuple[int, ...]) -> tuple[Indices, symmetry.Effect]:
            return transfer.rotation_entries(paulis), symmetry.Turn(transfer.encode(paulis, positions))

        walk = self.walk
        operation, index = self._gate(paulis, qubits, describe), len(walk.angles)
        number = len(walk.encodings) if encoding else -1
        self._take(Step(operation, ROTATION_WEIGHTS * index, index, number, scale))
        walk.angles.append(angle)
        if encoding and angle.slot is not None:
            walk.encodings.append(angle.slot)

    def _clifford(self, matrix: Clifford, qubits: tuple[int, ...]) -> None:
        def describe(positions: tuple[int, ...]) -> tuple[Indices, symmetry.Effect]:
            entries = np.column_stack([matrix.to, matrix.source, np.arange(len(matrix.signs))])
            source, to = (
                transfer.place(strings, positions).tolist() for strings in (matrix.source, matrix.to)
            )
            return entries, symmetry.Permute(max(source), dict(zip(source, to, strict=True)))

        if matrix not in self._first_weights:
            self._first_weights[matrix] = self._weights(list(map(Weight, matrix.signs.tolist())))
        self._take(Step(self._gate(matrix, qubits, describe), self._first_weights[matrix]))

    def _matrix(self, gate: Fixed) -> None:
        kind = gate.matrix.tobytes()
        table = transfer.on_strings(kind, len(gate.qubits))
        source, to = np.nonzero(np.abs(table) > transfer.NEGLIGIBLE)

        def describe(positions: tuple[int, ...]) -> tuple[Indices, symmetry.Effect]:
            return np.column_stack([to, source, np.arange(len(to))]), symmetry.Mix(positions)

        if kind not in self._first_weights:
            self._first_weights[kind] = self._weights(list(map(Weight, table[source, to].tolist())))
        self._take(Step(self._gate(kind, gate.qubits, describe), self._first_weights[kind], scale=1))

    def _gate(
        self,
        kind: Hashable,
        qubits: tuple[int, ...],
        describe: Callable[[tuple[int, ...]], tuple[Indices, symmetry.Effect]],
    ) -> int:
        """The operation for a gate. Equal gates share one, which is how repeating layers are recognised."""
        positions = tuple(map(self._position.__getitem__, qubits))
        key = (kind, positions, len(self._position), self._n_bonds)
        if key not in self._known:
            entries, effect = describe(positions)
            placed = np.column_stack([transfer.place(entries[:, :2], positions), entries[:, 2]])
            bonds: Indices = np.outer(np.arange(self._n_bonds), [self._strings, self._strings, 0])[:, None]
            spared = self._strings - 1 - transfer.encode("Y" * len(positions), positions)
            self._known[key] = self._add(
                Operation(
                    self._size,
                    self._size,
                    self._strings,
                    spared,
                    spared,
                    (bonds + placed).reshape(-1, 3),
                    effect,
                )
            )
        return self._known[key]

    def _take(self, step: Step) -> None:
        self.walk.steps.append(step)
        self._n_entries += len(self.walk.operations[step.operation].entries)
        if self._n_entries > MAX_ENTRIES:
            raise TooLargeError(
                f"the last {len(self.walk.steps):,} gates alone have {self._n_entries:,} entries as matrices "
                f"on Pauli strings; Fourier analysis takes {MAX_ENTRIES:,}. Use fourier.peaks"
            )

    def _add(self, operation: Operation) -> int:
        self.walk.operations.append(operation)
        return len(self.walk.operations) - 1

    def _weights(self, weights: list[Weight]) -> int:
        self.walk.constants += weights
        return len(self.walk.constants) - len(weights)
