"""The order in which to take a readout back through the gates."""

from collections.abc import Sequence
from itertools import accumulate

from ..program import Gate, Program
from ..program.pauli import light_cone


def schedule(program: Program, read: set[int]) -> list[Gate]:
    """The gates that can affect the `read` qubits, each after all that follow it in the circuit.

    The cost grows fourfold with each qubit in hand, so a wide and shallow circuit is swept from one side to
    the other. A deep one goes layer by layer, because then its steps repeat.
    """
    gates: list[Gate] = []
    later: list[list[int]] = []  # for each gate, those that follow it directly
    rank: list[tuple[int, int]] = []  # a one-qubit gate comes as soon as it can
    earliest: dict[int, int] = {}
    coupled: dict[int, int] = {}
    for gate in reversed(light_cone(program.gates, read)):
        qubits = gate.qubits
        later.append([earliest[qubit] for qubit in qubits if qubit in earliest])
        rank.append((len(gates), -1) if len(qubits) > 1 else (coupled.get(qubits[0], -1), qubits[0]))
        for qubit in qubits:
            earliest[qubit] = len(gates)
            if len(qubits) > 1:
                coupled[qubit] = len(gates)
        gates.append(gate)

    sweep = [-1] * len(gates)  # for each gate, the first qubit that cannot be finished without it
    for place, qubit in enumerate(sorted(earliest, key=lambda qubit: (coupled.get(qubit, -1), qubit))):
        pending = [earliest[qubit]]
        while pending:
            if sweep[index := pending.pop()] < 0:
                sweep[index] = place
                pending += later[index]
    layered = sorted(range(len(gates)), key=rank.__getitem__)
    swept = sorted(layered, key=sweep.__getitem__)
    return min(([gates[index] for index in order] for order in (layered, swept)), key=_width)


def last_uses(gates: Sequence[Gate]) -> dict[int, int]:
    """For each qubit, in the order of first use, the index of its last gate."""
    return {qubit: index for index, gate in enumerate(gates) for qubit in gate.qubits}


def _width(gates: Sequence[Gate]) -> int:
    changes = [0] * (len(gates) + 1)
    for index in last_uses(gates).values():
        changes[index + 1] -= 1
    for index in last_uses(gates[::-1]).values():
        changes[len(gates) - 1 - index] += 1
    return max(accumulate(changes))
