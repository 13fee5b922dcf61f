"""What Fourier analysis refuses: models with no finite series, and requests that are too large."""

from decimal import Decimal
from typing import NamedTuple

from ..program import Program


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
    if (used := table.feature[table.feature >= table.n_inputs]).size:
        expression = table.nonlinear[used.min() - table.n_inputs]
        named = expression.xreplace(
            {s: type(s)(program.input_names[int(s.name[1:])]) for s in expression.free_symbols}
        )
        raise ValueError(
            f"the non-linear input {named} has no finite Fourier series; make it an input of its own, "
            "or use fourier.peaks"
        )


def brief(count: int) -> str:
    """An integer of any size for a message."""
    return f"{count:,}" if count < 10**18 else f"{Decimal(count):.3e}"
