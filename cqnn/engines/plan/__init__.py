"""From a `Program` to the `Plan` that the kernel runs. docs/architecture.md explains the steps."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from ...program import Program
from ...slots import SlotTable
from .clusters import Cluster, Split
from .frame import PauliString
from .registers import Register, lay_out
from .registers import Target as Target
from .schedule import Stage
from .values import Value, number, slot


class LoneQubit(NamedTuple):
    """An unentangled qubit, simulated as a Bloch vector."""

    axes: list[int]
    """0, 1 or 2 for each rotation about x, y or z."""
    angles: list[Value]
    vector: list[Value]


class Plan(NamedTuple):
    """A sample's values are numbered in this order, and those of one stage or qubit are consecutive.

    First come the slots of `table`: the registers' angles, the lone qubits' angles, and the readouts'
    weights. Then come the measured expectations, and last the `polynomials`, which end with the outputs.
    """

    table: SlotTable
    registers: list[Register]
    lone_qubits: list[LoneQubit]
    polynomials: list[Value]


def make_plan(program: Program, target: Target) -> Plan:
    split = Split(program)
    lone = [_lone_qubit(cluster) for cluster in split.clusters if cluster.qubits.bit_count() == 1]
    entangled = [cluster for cluster in split.clusters if cluster.qubits.bit_count() > 1]
    registers = [lay_out(cluster, target) for cluster in entangled]
    measurements = [measurement for register in registers for measurement in register.measurements]
    slots = [
        *_values(register.rotations for register in registers),
        *(angle for qubit in lone for angle in qubit.angles),
        *_values(factor for measurement in measurements for factor in measurement.factors),
        *split.weights,
    ]
    measured = [*_values(m.paulis for m in measurements), *(value for q in lone for value in q.vector)]
    number(slots + measured)
    # What no register measures is zero, which is an empty polynomial.
    zeros = [value for cluster in entangled for value in cluster.paulis.values() if value.index < 0]
    polynomials = zeros + split.factors + split.outputs
    number(slots + measured + polynomials)
    table = SlotTable.from_terms([value.terms for value in slots], program.n_inputs, program.slots.nonlinear)
    return Plan(table, registers, lone, polynomials)


def _values(sweeps: Iterable[list[Stage]]) -> list[Value]:
    return [op.value for stage in chain.from_iterable(sweeps) for op in stage.ops]


def _lone_qubit(cluster: Cluster) -> LoneQubit:
    qubit = cluster.qubits
    paulis = [PauliString(qubit, 0), PauliString(qubit, qubit, 1), PauliString(0, qubit)]
    return LoneQubit(
        axes=[paulis.index(axis.on(qubit)) for axis, _ in cluster.rotations],
        angles=[slot(angle, sign=1 - (axis.phase & 2)) for axis, angle in cluster.rotations],
        vector=[cluster.paulis[pauli] for pauli in paulis],
    )
