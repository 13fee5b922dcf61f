"""The numbers that the kernel keeps for each sample."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ...slots import Terms


@dataclass(eq=False, slots=True)
class Value:
    """A slot (with `terms`), a polynomial in other values (with `products`), or else a measurement."""

    terms: Terms = field(default_factory=dict)
    products: Sequence[tuple[float, Sequence["Value"]]] = ()
    index: int = -1
    """Its place in the kernel's array, once the plan is complete."""


def slot(terms: Terms, sign: int = 1) -> Value:
    """A slot that takes its operator's sign, so that the kernel needs none."""
    return Value(terms if sign > 0 else {key: -coefficient for key, coefficient in terms.items()})


def number(values: Iterable[Value]) -> None:
    for index, value in enumerate(values):
        value.index = index
