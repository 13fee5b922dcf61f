"""The numbers that the kernel keeps for each sample."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...program.slots import Terms


@dataclass(eq=False, slots=True)
class Value:
    """A slot (with `terms`), a polynomial in other values (with `products`), or else a measurement."""

    terms: Terms = field(default_factory=dict)
    products: Sequence[tuple[float, Sequence["Value"]]] = ()
    number: int = -1
    """Its place in the kernel's array, once the plan is complete."""
    quarters: int = 0
    """For a register's angle, the quarter turns that the kernel takes off, without rounding."""

    def __index__(self) -> int:
        return self.number

    def operands(self) -> set["Value"]:
        """The values in its products, and in theirs."""
        found, latest = set[Value](), {self}
        while latest := {one for value in latest for _, own in value.products for one in own} - found:
            found |= latest
        return found


def slot(terms: Terms, sign: int = 1, quarters: int = 0) -> Value:
    """A slot that takes its operator's sign, so that the kernel needs none."""
    signed = terms if sign > 0 else {key: -coefficient for key, coefficient in terms.items()}
    return Value(signed, quarters=sign * quarters)


@dataclass
class Numbering:
    """The values of each kind, in the order that the kernel meets them."""

    tangents: list[Value] = field(default_factory=list)
    sines: list[Value] = field(default_factory=list)
    weights: list[Value] = field(default_factory=list)
    arguments: list[Value] = field(default_factory=list)
    measured: list[Value] = field(default_factory=list)
    polynomials: list[Value] = field(default_factory=list)

    @property
    def slots(self) -> list[Value]:
        return self.tangents + self.sines + self.weights + self.arguments

    def number(self) -> int:
        """Give each value its number, and return how many there are."""
        values = self.slots + self.measured + self.polynomials
        for number, value in enumerate(values):
            value.number = number
        return len(values)
