"""Fidelities on an engine that only measures: the chance of zeros after a circuit and another's inverse."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .._support.lazy import cirq
from .._support.memo import weakly_cached
from .._support.memory import require_memory
from .._support.validation import Array
from ..program import Fixed, Gate, Program, Rotation, Term
from ..program.products import circuit_on
from ..program.readouts import Projector
from ..program.slots import ONE, SlotTable, Terms
from .base import Engine

Pairs = tuple[NDArray[np.intp], NDArray[np.intp]]


class Overlap:
    """|⟨ψ(θ′)|ψ(θ)⟩|² as a program, whose inputs are the angles θ and then θ′.

    Its parameters shift the `trained` angles, on one side and then on the other.
    """

    def __init__(self, program: Program) -> None:
        circuit = circuit_on(program, range(program.n_qubits))
        self.table = table = circuit.slots
        self.trained = np.flatnonzero(table.has_params)
        slots: list[Terms] = []
        shifts: list[str] = []
        for sign in (1.0, -1.0):
            for slot, own in enumerate(table.terms):
                terms = {(ONE, len(slots)): 1.0} if own.keys() - {(ONE, ONE)} else {**own}
                if table.has_params[slot]:
                    terms[len(shifts), ONE] = 1.0
                    shifts.append(f"shift{len(slots)}")
                slots.append({key: sign * coefficient for key, coefficient in terms.items()})
        undoing = (tuple(_inverse(g, table.n_slots) for g in gates[::-1]) for gates in circuit.moments[::-1])
        self.program = replace(
            circuit,
            moments=(*circuit.moments, *undoing),
            readouts=((Term(1.0, tuple(Projector(qubit, "Z", 1) for qubit in range(circuit.n_qubits))),),),
            slots=SlotTable.from_terms(slots, len(slots)),
            param_names=tuple(shifts),
            input_names=tuple(f"angle{slot}" for slot in range(len(slots))),
        )
        self._unshifted = np.zeros((1, len(shifts)))

    def kernel(self, engine: Engine, params: Array, sides: list[Array]) -> Array:
        """For params (P,), the fidelities between two sets of rows, or within one."""
        pairs, angles = self._pairs(params, sides)
        matrix = np.ones((len(sides[0]), len(sides[-1])))
        matrix[pairs] = engine.predict(self.program, self._unshifted, angles)[0, :, 0]
        if len(sides) == 1:
            matrix.T[pairs] = matrix[pairs]
        return matrix

    def kernel_vjp(self, engine: Engine, params: Array, sides: list[Array], cotangent: Array) -> Array:
        """The gradient (P,) of Σ cotangent·`kernel`."""
        pairs, angles = self._pairs(params, sides)
        weights = (cotangent + cotangent.T if len(sides) == 1 else cotangent)[pairs]
        slopes = weights[:, None] * engine.jacobian(self.program, self._unshifted, angles)[1][0, :, 0]
        gradient = np.zeros(len(params))
        for rows, chosen, own in zip((sides[0], sides[-1]), pairs, np.hsplit(slopes, 2), strict=True):
            d_slots = np.zeros((len(rows), self.table.n_slots))
            np.add.at(d_slots, np.ix_(chosen, self.trained), own)
            by_row = self.table.chain_rule(params[None], rows, d_slots[None, :, None])[0]
            gradient += by_row.sum(axis=(0, 1, 2))
        return gradient

    def fisher(self, engine: Engine, angles: Array) -> Array:
        """For angles (N, S), the Fisher information in them: twice the fidelity's derivative in θ and θ′."""
        size = len(self.trained)
        steps = np.pi / 2 * np.eye(size, 2 * size)
        slopes = engine.jacobian(self.program, np.vstack([steps, -steps]), np.hstack([angles, angles]))[1]
        matrices = np.zeros((len(angles), self.table.n_slots, self.table.n_slots))
        mixed = (slopes[:size] - slopes[size:])[:, :, 0, size:]
        matrices[:, self.trained[:, None], self.trained] = mixed.swapaxes(0, 1)
        return matrices

    def _pairs(self, params: Array, sides: list[Array]) -> tuple[Pairs, Array]:
        """The entries that must be measured, and their angles."""
        left, right = (self.table.values(params, rows) for rows in (sides[0], sides[-1]))
        require_memory(32 * len(left) * len(right) * (1 + self.table.n_slots), "the kernel's circuits")
        first, second = np.triu_indices(len(left), 1 if len(sides) == 1 else -len(left), len(right))
        return (first, second), np.hstack([left[first], right[second]])


overlap_of = weakly_cached(Overlap)


def _inverse(gate: Gate, first_slot: int) -> Gate:
    if isinstance(gate, Rotation):
        return gate._replace(slot=first_slot + gate.slot)
    assert isinstance(gate, Fixed)
    matrix = np.ascontiguousarray(gate.matrix.conj().T)
    return Fixed(gate.qubits, matrix, cirq.MatrixGate(matrix))
