"""Which gates a readout is taken back through, and in what order."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from .._support.memo import weakly_cached
from ..program import Channel, Direction, Fixed, Program, Readout, Rotation
from ..program.pauli import Wires
from . import matrices
from .matrices import ANY


class Noise(NamedTuple):
    """Channels in a row, as the entries of one table from `matrices.on_strings`."""

    qubits: tuple[int, ...]
    table: bytes


Crossed = Rotation | Fixed | Noise
"""What a sweep takes a readout through."""


@weakly_cached
def _merged(program: Program) -> Wires[Crossed]:
    """The gates, with each qubit's consecutive one-qubit channels as one."""
    gates: list[Crossed] = []
    open_at: dict[int, int] = {}
    noise_of = cache(lambda kraus, qubits: Noise(qubits, matrices.on_strings(kraus, len(qubits)).tobytes()))
    joined = cache(_joined)
    for gate in program.gates:
        crossed = noise_of(gate.kraus.tobytes(), gate.qubits) if isinstance(gate, Channel) else gate
        if not isinstance(crossed, Noise) or len(gate.qubits) > 1:
            for qubit in gate.qubits:
                open_at.pop(qubit, None)
        elif (index := open_at.setdefault(gate.qubits[0], len(gates))) < len(gates):
            earlier = gates[index]
            assert isinstance(earlier, Noise)
            gates[index] = Noise(gate.qubits, joined(earlier.table, crossed.table))
            continue
        gates.append(crossed)
    return Wires(gates)


def _joined(earlier: bytes, later: bytes) -> bytes:
    return (np.frombuffer(later).reshape(4, 4) @ np.frombuffer(earlier).reshape(4, 4)).tobytes()


def _axes(gate: Crossed) -> str:
    """For each of its qubits, the letter that the gate commutes with, or ANY."""
    match gate:
        case Rotation():
            return gate.paulis
        case Fixed():
            return matrices.axes(gate.matrix.tobytes(), len(gate.qubits))
        case Noise():
            return ANY * len(gate.qubits)


def cone_of(program: Program, readouts: Sequence[Readout]) -> list[Crossed]:
    """The gates that can affect the readouts. A ring of CZ gates spreads them by only one qubit."""
    letters: dict[int, str] = {}  # what an operator can have on each qubit, beside I

    def meet(qubits: Iterable[int], others: Iterable[str]) -> None:
        for qubit, letter in zip(qubits, others, strict=True):
            letters[qubit] = letter if letters.get(qubit, letter) == letter else ANY

    def acts(gate: Crossed) -> bool:
        axes = _axes(gate)
        if isinstance(gate, Noise):
            if not matrices.keeps_letters(gate.table, "".join(letters.get(q, "I") for q in gate.qubits)):
                meet(gate.qubits, axes)
            return any(qubit in letters for qubit in gate.qubits)
        if all(
            q not in letters or letters[q] == axis != ANY for q, axis in zip(gate.qubits, axes, strict=True)
        ):
            return False
        meet(gate.qubits, axes)
        return True

    factors = [factor for readout in readouts for term in readout for factor in term.factors]
    meet((f.qubit for f in factors), (ANY if isinstance(f, Direction) else f.letter for f in factors))
    return _merged(program).light_cone([*letters], acts)


def schedule(cone: list[Crossed]) -> list[Crossed]:
    """The light cone's gates, each after all that follow it in the circuit and do not commute with it.

    The cost grows fourfold with each qubit in hand, so a wide and shallow circuit is swept from one side to
    the other. A deep one goes layer by layer, because then its steps repeat.
    """
    gates = cone[::-1]
    later: list[list[int]] = []  # for each gate, those that it must wait for
    rank: list[tuple[int, int]] = []  # a one-qubit gate comes as soon as it can
    # On each qubit, the earliest gates that commute there, their axis, and the gates after those.
    blocks: dict[int, tuple[list[int], str, list[int]]] = defaultdict(lambda: ([], ANY, []))
    coupled: dict[int, int] = {}
    for index, gate in enumerate(gates):
        qubits = gate.qubits
        later.append([])
        rank.append((index, -1) if len(qubits) > 1 else (coupled.get(qubits[0], -1), qubits[0]))
        for qubit, axis in zip(qubits, _axes(gate), strict=True):
            if axis == ANY or axis != blocks[qubit][1]:
                blocks[qubit] = [], axis, blocks[qubit][0]
            blocks[qubit][0].append(index)
            later[-1] += blocks[qubit][2]
            if len(qubits) > 1:
                coupled[qubit] = index
    layered = sorted(range(len(gates)), key=rank.__getitem__)

    def swept(qubits: Iterable[int]) -> list[int]:
        turn = [-1] * len(gates)  # for each gate, the first qubit that cannot be finished without it
        for place, qubit in enumerate(qubits):
            pending = blocks[qubit][0].copy()
            while pending:
                if turn[index := pending.pop()] < 0:
                    turn[index] = place
                    pending += later[index]
        return sorted(layered, key=turn.__getitem__)

    def orders() -> Iterator[list[int]]:
        yield layered
        yield swept(sorted(blocks, key=lambda qubit: (coupled.get(qubit, -1), qubit)))
        if len(blocks) > 4:  # a wide circuit's gates may be listed in any order
            yield from (swept(sorted(blocks, reverse=down)) for down in (True, False))

    candidates = ([gates[index] for index in order] for order in orders())
    return min(candidates, key=lambda ordered: max(widths(ordered), default=0))


def last_uses(gates: Sequence[Crossed]) -> dict[int, int]:
    """For each qubit, in the order of first use, the index of its last gate."""
    return {qubit: index for index, gate in enumerate(gates) for qubit in gate.qubits}


def widths(gates: Sequence[Crossed]) -> list[int]:
    """The number of qubits in hand at each gate."""
    changes = [0] * (len(gates) + 1)
    for index in last_uses(gates).values():
        changes[index + 1] -= 1
    for index in last_uses(gates[::-1]).values():
        changes[len(gates) - 1 - index] += 1
    return list(accumulate(changes[:-1]))
