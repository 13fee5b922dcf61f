"""What a program measures."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from .._support.validation import is_ascending, require
from .slots import Terms


class Part(NamedTuple):
    """One summand of a factor: I, X, Y or Z, times a constant, times a slot's value if there is one."""

    letter: str
    constant: float = 1.0
    slot: int | None = None

    def weight(self, slots: Any) -> Any:
        return self.constant if self.slot is None else self.constant * slots[self.slot]


class Pauli(NamedTuple):
    """X, Y or Z on one qubit, as a factor of a readout's term."""

    qubit: int
    letter: str

    @property
    def parts(self) -> Sequence[Part]:
        return [Part(self.letter)]


class Projector(NamedTuple):
    """(I + sign·P)/2 on one qubit, where P is X, Y or Z. So |1⟩⟨1| has the letter Z and the sign −1."""

    qubit: int
    letter: str
    sign: int

    @property
    def parts(self) -> Sequence[Part]:
        return [Part("I", 0.5), Part(self.letter, self.sign / 2)]


class Direction(NamedTuple):
    """u0·I + ux·X + uy·Y + uz·Z on one qubit. The weights are four slots of its own, free of the inputs."""

    qubit: int
    first_slot: int

    @property
    def slots(self) -> range:
        return range(self.first_slot, self.first_slot + 4)

    @property
    def parts(self) -> Sequence[Part]:
        return [Part(letter, 1.0, slot) for letter, slot in zip("IXYZ", self.slots, strict=True)]


Factor = Pauli | Projector | Direction


class Term(NamedTuple):
    """A real coefficient times one-qubit factors on ascending qubits. All or none are `Direction`."""

    coefficient: float
    factors: tuple[Factor, ...]
    slot: int | None = None
    """A weight of its own that multiplies it, free of the inputs. A term of `Direction` factors has none."""

    def weight(self, slots: Any) -> Any:
        """What multiplies the factors, given the value of each slot."""
        return self.coefficient if self.slot is None else self.coefficient * slots[self.slot]

    @property
    def has_directions(self) -> bool:
        return bool(self.factors) and isinstance(self.factors[0], Direction)


Readout = tuple[Term, ...]
"""A sum of terms. Those without `Direction` are distinct and sorted, so equal readouts are written alike."""


Reading = tuple[float, float, float, float]
"""The weights of I, X, Y and Z in what a device reports for Z, with its errors."""


def labelled(qubit: int, label: str) -> Pauli | Projector:
    """The factor for a label: a letter such as "Z", or "+Z" and "-Z" for its two projectors."""
    return Pauli(qubit, label) if len(label) == 1 else Projector(qubit, label[1], int(label[0] + "1"))


def label_of(factor: Pauli | Projector) -> str:
    return factor.letter if isinstance(factor, Pauli) else "+-"[factor.sign < 0] + factor.letter


def weight_slots(readouts: Iterable[Readout]) -> list[int]:
    """The slots that the readouts use."""
    terms = [term for readout in readouts for term in readout]
    own = [term.slot for term in terms if term.slot is not None]
    return own + [
        slot for term in terms for f in term.factors if isinstance(f, Direction) for slot in f.slots
    ]


def moved(
    readouts: Iterable[Readout], slot_of: Callable[[int], int], first_qubit: int = 0
) -> tuple[Readout, ...]:
    """The readouts with their slots renumbered, in order, and their qubits counted from `first_qubit`."""

    def factor(old: Factor) -> Factor:
        if isinstance(old, Direction):
            return Direction(first_qubit + old.qubit, min(map(slot_of, old.slots)))
        return old._replace(qubit=first_qubit + old.qubit)

    def term(old: Term) -> Term:
        slot = None if old.slot is None else slot_of(old.slot)
        return Term(old.coefficient, tuple(map(factor, old.factors)), slot)

    return tuple(tuple(map(term, readout)) for readout in readouts)


def with_own_slots(
    readouts: Iterable[Readout], old_slots: Sequence[Terms], slots: list[Terms]
) -> tuple[Readout, ...]:
    """The readouts with copies of their old slots, which are appended to `slots`."""

    def copied(slot: int) -> int:
        slots.append(old_slots[slot])
        return len(slots) - 1

    return moved(readouts, copied)


def check_readout(readout: Readout, n_qubits: int) -> None:
    for coefficient, factors, slot in readout:
        require(is_ascending([*(f.qubit for f in factors), n_qubits]), "a term's qubits must be in order")
        if any(isinstance(factor, Direction) for factor in factors):
            require(len(set(map(type, factors))) < 2, "a term must not mix Pauli letters and weights")
            require(slot is None, "a term whose factors have weights must not have one of its own")
        require(coefficient, "a term's coefficient must not be zero")
    paulis = (term.factors for term in readout if not term.has_directions)
    require(is_ascending(paulis), "a readout's Pauli terms must be distinct and in order")
