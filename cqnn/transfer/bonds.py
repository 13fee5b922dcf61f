"""Readouts, handed over one qubit at a time, so that a product of Q factors never becomes 4^Q strings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..program.readouts import Factor, Part, Readout
from .matrices import LETTERS


class Weight(NamedTuple):
    """A constant, times a slot's value if there is one."""

    constant: float
    slot: int | None = None


class Link(NamedTuple):
    """An operator on bond `source` gains a letter on the new qubit and a weight, and goes to bond `to`."""

    to: int
    source: int
    letter: int
    weight: Weight


def links(readouts: Sequence[Readout], qubits: Sequence[int]) -> Iterator[tuple[int, list[Link]]]:
    """The number of bonds and the links to them: first from the number 1, and then for each qubit in turn.

    A bond stands for what is still to come of some terms. Bond r is for those of readout r that are
    complete, and the next for all that have not begun.
    """
    rank = {qubit: index for index, qubit in enumerate(qubits)}
    # A label is a readout's index, or stands for a factor and the label of what comes after that.
    labels: dict[tuple[Factor, int], int] = {}
    waiting = len(readouts)
    starts = defaultdict(list)
    constants = []
    for index, readout in enumerate(readouts):
        for coefficient, factors, slot in readout:
            label, weight = index, Weight(coefficient, slot)
            ordered = sorted(factors, key=lambda factor: rank[factor.qubit])
            for factor in reversed(ordered[1:]):
                label = labels.setdefault((factor, label), waiting + 1 + len(labels))
            if ordered:
                starts[ordered[0].qubit].append((ordered[0], label, weight))
            else:
                constants.append(Link(index, 0, 0, weight))
    meanings = {label: meaning for meaning, label in labels.items()}

    bonds = list(range(waiting + bool(starts)))
    yield len(bonds), constants + [Link(waiting, 0, 0, Weight(1.0))] * bool(starts)
    for qubit in qubits:
        moves: list[tuple[int, int, Factor | None, Weight]] = [
            (label, waiting, factor, weight) for factor, label, weight in starts.pop(qubit, ())
        ]
        for bond, label in enumerate(bonds):
            if label in meanings and meanings[label][0].qubit == qubit:
                moves.append((meanings[label][1], bond, meanings[label][0], Weight(1.0)))
            elif label != waiting or starts:
                moves.append((label, bond, None, Weight(1.0)))
        bonds = sorted({label for label, *_ in moves})
        place = {label: bond for bond, label in enumerate(bonds)}
        yield (
            len(bonds),
            [
                Link(place[label], source, LETTERS.index(part.letter), _times(weight, part))
                for label, source, factor, weight in moves
                for part in (factor.parts if factor else [Part("I")])
            ],
        )


def _times(weight: Weight, part: Part) -> Weight:
    """At most one of the two has a slot."""
    return Weight(weight.constant * part.constant, part.slot if weight.slot is None else weight.slot)
