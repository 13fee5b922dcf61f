"""What Fourier analysis refuses: models with no finite series, and requests that are too large."""

from decimal import Decimal
from typing import NamedTuple

from ..program import Program
from ..program.slots import ONE, formula_index


class Budget(NamedTuple):
    """The memory, and the number of multiplications, that a calculation may take."""

    n_bytes: float
    n_products: float


def check_series(program: Program) -> None:
    """Refuse a program whose output is not a finite sum of exponentials in its inputs."""
    if program.absolute:
        raise ValueError(
            "the absolute value |⟨M⟩| has no finite Fourier series; build the network with absolute=False, "
            "or use fourier.peaks"
        )
    table = program.slots
    if (used := table.feature[(table.feature >= table.n_inputs) | (table.feature < ONE)]).size:
        if used[0] < ONE:
            formula, remedy = table.mixed[formula_index(used[0])], "use fourier.peaks"
        else:
            formula = table.nonlinear[used[0] - table.n_inputs]
            remedy = "make it an input of its own, or use fourier.peaks"
        raise ValueError(
            f"the non-linear input {program.named(formula)} has no finite Fourier series; {remedy}"
        )


def brief(count: int) -> str:
    """An integer of any size for a message."""
    return f"{count:,}" if count < 10**18 else f"{Decimal(count):.3e}"
