"""A device's twin: a noisy program whose outputs are the means of the device's unmitigated shots."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import Any

import cirq
import numpy as np
import sympy
from qiskit.circuit import Instruction
from qiskit.quantum_info import SuperOp

from ..._support.validation import Array
from ...compiler.importers.qiskit.gates import ROTATIONS
from ...measurement import Setting
from ...program import Program, Rotation
from ...program.builder import SlotBuilder
from ...program.pauli import rotation_matrix
from ...program.readouts import Direction, Factor, Reading, Term
from ...program.slots import ONE, UNIT, Terms, scaled, summed
from . import backends
from .circuits import Transpiled
from .noise import ROUNDING, DeviceNoise, Fuser

_FLAT_AT_ZERO = 1e-300  # under a root, it gives a length the slope 0 where it has none
# A reading is a sinusoid in each angle of its turn, so three latitudes by three longitudes settle it.
_PROBES = np.array(
    [
        [np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)]
        for polar, azimuth in product((0.5, 1.5, 2.5), (0, 2, 4))
    ]
)


def twin(program: Program, backend: Any) -> Program:
    """What `IBMEngine(backend, mitigation="none", copies=1)` measures, in the limit of many shots.

    It has the same parameters, groups, inputs and outputs. Each measured qubit keeps its name, and qubits
    that routing adds are named after their place on the device.
    """
    program.require_noiseless("a device's twin")
    device = backends.resolve(backend)
    backends.check_simulable(device)
    if not program.factors:
        return replace(program, readings=dict.fromkeys(range(program.n_qubits)))
    transpiled = Transpiled(program, device.target, "none")
    builder = _Builder(program, transpiled, DeviceNoise(device, transpiled.layouts[0]))
    return _with_groups_of(program, builder.program())


class _Builder:
    """Follows the transpiled circuit. Each turn, with all its errors, becomes part of a readout's factor."""

    def __init__(self, plain: Program, transpiled: Transpiled, noise: DeviceNoise) -> None:
        self.plain, self.transpiled, self.noise = plain, transpiled, noise
        self.places, body = transpiled.layouts[0], transpiled.body
        self.wire_of = {
            transpiled.measured[body.find_bit(item.clbits[0]).index]: body.find_bit(item.qubits[0]).index
            for item in body.get_instructions("measure")
        }
        """Where each measured qubit ends up in the transpiled circuit."""
        names = self._wire_names()
        self.qubits = tuple(sorted({*plain.qubits, *names}))
        self.index_of = [*map(self.qubits.index, names)]
        self.variables = dict(zip(transpiled.names, plain.slots.terms, strict=False))
        self.slots: list[Terms] = []
        self.formulas = SlotBuilder(plain.n_inputs).extend(plain.slots)
        self.gates = Fuser()

    def _wire_names(self) -> list[cirq.Qid]:
        names = {wire: self.plain.qubits[qubit] for qubit, wire in self.wire_of.items()}
        unread = (name for qubit, name in enumerate(self.plain.qubits) if qubit not in self.wire_of)
        return [
            names[wire] if wire in names else next(unread, cirq.NamedQubit(f"device qubit {place}"))
            for wire, place in enumerate(self.places)
        ]

    def program(self) -> Program:
        plain, body = self.plain, self.transpiled.body
        for item in body.data:
            if item.name != "measure":
                wires = [body.find_bit(qubit).index for qubit in item.qubits]
                qubits = tuple(self.index_of[wire] for wire in wires)
                self._add_gate(item.operation, qubits)
                self.gates.apply(qubits, self.noise.error(item.name, tuple(self.places[w] for w in wires)))
        weights = {factor: self._weights(factor) for factor in dict.fromkeys(plain.factors)}

        readouts = tuple(tuple(self._as_read(term, weights) for term in terms) for terms in plain.readouts)
        slots = self.formulas.table(self.slots, prune=False)
        return replace(
            plain,
            labels=self.qubits,
            moments=self.gates.moments(),
            readouts=readouts,
            slots=slots,
            source=None,
            readings={self.qubits.index(name): self._along_z(q) for q, name in enumerate(plain.qubits)},
        )

    def _along_z(self, qubit: int) -> Reading | None:
        return tuple(self._reading(qubit, np.eye(3)[2]).tolist()) if qubit in self.wire_of else None

    def _as_read(self, term: Term, weights: dict[Factor, list[Terms]]) -> Term:
        first = len(self.slots)
        slots = [terms for factor in term.factors for terms in weights[factor]] or [UNIT]
        if term.slot is not None:  # it goes into the first factor, whose weights are constants
            own = self.plain.slots.terms[term.slot]
            slots[:4] = [scaled(own, terms.get((ONE, ONE), 0.0)) for terms in slots[:4]]
        elif not term.factors:
            return term
        self.slots += slots
        qubits = (self.index_of[self.wire_of[factor.qubit]] for factor in term.factors)
        factors = tuple(Direction(qubit, first + 4 * index) for index, qubit in enumerate(qubits))
        return Term(term.coefficient, factors, None if factors else first)

    def _add_gate(self, gate: Instruction, qubits: tuple[int, ...]) -> None:
        if not gate.is_parameterized():
            self.gates.apply(qubits, SuperOp(gate))
        elif gate.name in ROTATIONS:
            self._add_rotation(qubits, ROTATIONS[gate.name], gate.params[0])
        elif gate.name == "u":  # Qiskit defines all other gates by way of this one.
            theta, phi, lam = gate.params
            for letter, angle in (("Z", lam), ("Y", theta), ("Z", phi)):
                self._add_rotation(qubits, letter, angle)
        else:
            for item in (parts := gate.definition).data:
                self._add_gate(item.operation, tuple(qubits[parts.find_bit(q).index] for q in item.qubits))

    def _add_rotation(self, qubits: tuple[int, ...], paulis: str, angle: Any) -> None:
        """One rotation for each variable of a merged angle, so that parameters keep their roles."""
        variables = sorted(getattr(angle, "parameters", ()), key=str)
        offset = float(angle.bind(dict.fromkeys(variables, 0)) if variables else angle)
        fixed = rotation_matrix(paulis[::-1], offset)
        self.gates.apply(qubits, SuperOp(np.kron(fixed.conj(), fixed)))
        for variable in variables:
            if terms := self.variables.get(variable.name):
                self.gates.append(Rotation(qubits, paulis, len(self.slots)))
                self.slots.append(scaled(terms, float(angle.gradient(variable))))

    def _weights(self, factor: Factor) -> list[Terms]:
        """The weights of I, X, Y and Z in what the device reports for a factor, u0 + |u|·(mean of ±1)."""
        if not isinstance(factor, Direction):  # a projector is measured along its letter, whatever its sign
            *identity, (letter, constant, _) = factor.parts
            reading = constant * self._reading(factor.qubit, np.eye(3)["XYZ".index(letter)])
            reading[0] += sum(part.constant for part in identity)
            return [{(ONE, ONE): share} for share in reading.tolist()]
        middle, *axis = (self.plain.slots.terms[slot] for slot in factor.slots)
        if all(terms.keys() <= UNIT.keys() for terms in axis):
            fixed = np.array([terms.get((ONE, ONE), 0.0) for terms in axis])
            axis, shares = [UNIT], np.linalg.norm(fixed) * self._reading(factor.qubit, fixed)[:, None]
        else:
            shares = self._affine_reading(factor.qubit)
            axis.append(self._length(axis) if shares[:, -1].any() else {})
        return [
            _combination([own, *row], [middle, *axis]) for own, row in zip([1, 0, 0, 0], shares, strict=True)
        ]

    def _length(self, axis: list[Terms]) -> Terms:
        """|u|, as a slot's terms."""
        parts = (sympy.Add(*(c * self.formulas.factor(p) for (p, _), c in terms.items())) for terms in axis)
        return self.formulas.listed(sympy.sqrt(sum(part**2 for part in parts) + _FLAT_AT_ZERO))

    def _affine_reading(self, qubit: int) -> Array:
        """The matrix (4, 4) that takes any unit axis, with a 1 after it, to its reading."""
        probes = np.column_stack([_PROBES, np.ones(len(_PROBES))])
        readings = np.array([self._reading(qubit, axis) for axis in _PROBES])
        matrix = np.linalg.lstsq(probes, readings)[0]
        if np.abs(probes @ matrix - readings).max() > 100 * ROUNDING:
            raise ValueError(
                f"a device's twin cannot train a general readout's axis on {self.plain.qubits[qubit]}, where "
                "the one-qubit errors bend it, as relaxation and depolarizing do not. Fix the readout first, "
                "with net.bind(net.groups['readout'], params), or use one of Pauli terms such as 'z_sum'"
            )
        return np.where(np.abs(matrix) > ROUNDING, matrix, 0).T

    def _reading(self, qubit: int, axis: Array) -> Array:
        turn = self.transpiled.turn
        if qubit in self.transpiled.turned:
            angles = Setting((Direction(qubit, 0),), ()).turns(np.append(0, axis))[0]
            turn = turn.assign_parameters(angles)
        else:
            turn = turn.copy_empty_like()
        return self.noise.reading(turn, self.places[self.wire_of[qubit]])


def _combination(shares: Iterable[float], slots: Iterable[Terms]) -> Terms:
    pairs = zip(shares, slots, strict=True)
    return summed((key, share * c) for share, terms in pairs for key, c in terms.items())


def _with_groups_of(plain: Program, noisy: Program) -> Program:
    """Give back the roles that transpiling took, by dropping a gate or writing it with one-qubit rotations.

    Each such angle is repeated in a rotation about z at the very start, where it is only a global phase.
    """
    lost = np.flatnonzero(np.any([plain.groups[role] != mask for role, mask in noisy.groups.items()], axis=0))
    angles = plain.slots.slots_with(lost)
    phases, slots = [], list(noisy.slots.terms)
    for rotation in plain.rotations:
        if angles[rotation.slot]:
            qubits = tuple(noisy.qubits.index(plain.qubits[qubit]) for qubit in rotation.qubits[:2])
            phases.append((Rotation(qubits, "Z" * len(qubits), len(slots)),))
            slots.append(plain.slots.terms[rotation.slot])
    table = noisy.slots.with_terms(slots)
    return replace(noisy, moments=(*phases, *noisy.moments), slots=table)
