"""A program's state as a product of smaller ones."""

from collections.abc import Sequence
from dataclasses import replace

from .._support.lazy import scipy
from .._support.memo import weakly_cached
from . import Channel, Fixed, Gate, Program, Rotation
from .builder import SlotBuilder
from .slots import Terms

_FEW_QUBITS = 5  # for so few, one state is quicker than several


def independent_parts(program: Program) -> list[Program]:
    """Programs on qubits that no gate connects. Each has all the parameters and inputs."""
    return _parts(program) or [program]


@weakly_cached
def _parts(program: Program) -> list[Program]:
    links = [(gate.qubits[0], qubit) for gate in program.gates for qubit in gate.qubits]
    ends = [first for first, _ in links], [other for _, other in links]
    graph = scipy.sparse.coo_array(([True] * len(links), ends), shape=(program.n_qubits,) * 2)
    count, labels = scipy.sparse.csgraph.connected_components(graph, directed=False)
    groups: list[list[int]] = []
    for label in range(count):
        qubits = (labels == label).nonzero()[0].tolist()
        if groups and len(groups[-1]) + len(qubits) <= _FEW_QUBITS:
            qubits += groups.pop()
        groups.append(sorted(qubits))
    return [circuit_on(program, group) for group in groups] if len(groups) > 1 else []


def circuit_on(program: Program, qubits: Sequence[int]) -> Program:
    """The gates on these qubits, which none connects to others, with no source and nothing to measure."""
    table, place = program.slots, {qubit: index for index, qubit in enumerate(qubits)}
    slots: list[Terms] = []

    def moved(gate: Gate) -> Gate:
        own = tuple(place[qubit] for qubit in gate.qubits)
        match gate:
            case Rotation():
                slots.append(table.terms[gate.slot])
                return Rotation(own, gate.paulis, len(slots) - 1)
            case Fixed() | Channel():
                return replace(gate, qubits=own)

    return replace(
        program,
        labels=tuple(program.labels[qubit] for qubit in qubits),
        moments=tuple(tuple(moved(g) for g in gates if g.qubits[0] in place) for gates in program.moments),
        readouts=((),),
        slots=SlotBuilder(table.n_inputs).extend(table).table(slots),
        absolute=False,
        source=None,
    )
