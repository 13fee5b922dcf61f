"""A weight's slope is its term's expectation, so reading the terms apart saves two circuits for each."""

from dataclasses import replace

import numpy as np

from .._support.validation import Array
from ..program import Program


class WeightedTerms:
    """The terms of a program's readouts that have a weight of their own."""

    def __init__(self, program: Program) -> None:
        self._n_readouts = len(program.readouts)
        found = [
            (i, term) for i, terms in enumerate(program.readouts) for term in terms if term.slot is not None
        ]
        self.slots = np.array([term.slot for _, term in found], int)
        self.readouts = np.array([index for index, _ in found], int)
        rest = [tuple(term for term in terms if term.slot is None) for terms in program.readouts]
        readouts = (*rest, *((term,) for _, term in found))
        self.apart = replace(program, readouts=readouts, readout_axis=True, operators=()) if found else None
        """The program with each of those terms as a further readout, if there are any."""

    def summed(self, results: Array, points: Array) -> Array:
        """From results (..., shifts, m + T) at weights of 1, those (..., shifts, m) at points (..., S)."""
        rest, terms = np.split(results, [self._n_readouts], axis=-1)
        weights = points[..., self.slots, None] * np.eye(self._n_readouts)[self.readouts]
        total: Array = rest + terms @ weights
        return total
