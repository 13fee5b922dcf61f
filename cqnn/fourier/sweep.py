"""The operator sweep as Fourier analysis runs it: each encoding splits an operator into three branches."""

from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from .. import _fourier
from .._support.memory import TooLargeError
from .._support.validation import Array
from ..program import Program, Readout
from ..program.slots import ONE
from ..transfer.bonds import Weight
from ..transfer.order import cone_of, schedule
from ..transfer.sweep import Sweep
from .frequencies import Frequencies
from .limits import check_series
from .relations import leftovers

ROTATION_WEIGHTS = 12
"""Each rotation has (1, cos, sin, −sin) for each of three branches. They come first among the weights."""


class BranchingSweep(Sweep):
    @cached_property
    def splits(self) -> NDArray[np.bool_]:
        """Whether each rotation is an encoding."""
        return np.array([step.encoding >= 0 for step in self.steps if step.rotation >= 0], bool)

    @property
    def first_constant(self) -> int:
        return ROTATION_WEIGHTS * len(self.angles)

    def terms(self, weight: Weight) -> dict[int, float]:
        """An angle without its inputs, or a constant, as {factor or ONE: coefficient}."""
        if weight.slot is None:
            return {ONE: weight.constant}
        terms = self.program.slots.terms[weight.slot]
        return {param: weight.constant * c for (param, feature), c in terms.items() if feature == ONE}

    @cached_property
    def generic_frequencies(self) -> Frequencies:
        return Frequencies.generic(self.program.slots, self.encodings)

    def slopes_at(self, params: Array) -> Array:
        """The encodings' frequencies, (G, n)."""
        table = self.program.slots
        return table.affine(params)[1][self.encodings, : table.n_inputs]

    def frequencies_at(self, params: Array) -> tuple[Frequencies, Array]:
        """The encodings' frequencies, exactly and as slopes."""
        table, slopes = self.program.slots, self.slopes_at(params)
        constants = np.abs(table.coefficient[(table.param == ONE) & (table.feature != ONE)])
        return Frequencies.at(slopes, set(constants.tolist())), slopes

    @cached_property
    def native(self) -> _fourier.Sweep:
        operation, first_weight, rotation, encoding = np.array([step[:-1] for step in self.steps]).T
        first_weight = np.where(rotation < 0, self.first_constant + first_weight, ROTATION_WEIGHTS * rotation)
        return _fourier.Sweep(
            [op[:-1] for op in self.operations],
            np.column_stack([operation, first_weight, encoding]),
            [step.scale for step in self.steps],
        )


@lru_cache(maxsize=8)
def sweep_of(program: Program) -> BranchingSweep:
    """Refuses a program with no finite series, or with too many qubits in hand at once."""
    check_series(program)
    readouts = [*map(_without_leftovers, program.readouts)]
    try:
        return BranchingSweep(program, readouts, schedule(cone_of(program, readouts)))
    except TooLargeError as error:
        raise TooLargeError(f"{error}. Use fourier.bound, fourier.count_peaks or fourier.peaks") from None


def _without_leftovers(readout: Readout) -> Readout:
    zeros = leftovers(term.coefficient for term in readout)
    return tuple(term for term in readout if term.coefficient not in zeros)
