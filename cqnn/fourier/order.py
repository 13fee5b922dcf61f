"""The order in which to take a readout back through the gates."""

from collections.abc import Iterator
from typing import NamedTuple

from ..program import Gate, Program


class Cone(NamedTuple):
    """Gates, latest first, after which nothing more acts on `qubit`."""

    gates: list[Gate]
    qubit: int


def cones(program: Program) -> Iterator[Cone]:
    """The gates that can affect a readout, ordered to finish with one qubit after another.

    A finished qubit is dropped, so a chain of many qubits and few layers is swept with only a few in hand.
    """
    read = {factor.qubit for readout in program.readouts for term in readout for factor in term.factors}
    gates: list[Gate] = []
    later: list[list[int]] = []  # for each gate, those that follow it directly
    earliest: dict[int, int] = {}
    coupled: dict[int, int] = {}
    for gate in reversed(program.gates):
        if read.isdisjoint(gate.qubits) and earliest.keys().isdisjoint(gate.qubits):
            continue
        later.append([earliest[qubit] for qubit in gate.qubits if qubit in earliest])
        for qubit in gate.qubits:
            earliest[qubit] = len(gates)
            if len(gate.qubits) > 1:
                coupled[qubit] = len(gates)
        gates.append(gate)

    taken = [False] * len(gates)
    for qubit in sorted(read | earliest.keys(), key=lambda qubit: (coupled.get(qubit, -1), qubit)):
        cone, pending = [], [earliest[qubit]] if qubit in earliest else []
        while pending:
            if not taken[index := pending.pop()]:
                taken[index] = True
                cone.append(index)
                pending += later[index]
        yield Cone([gates[index] for index in sorted(cone)], qubit)
