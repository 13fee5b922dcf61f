"""Which second derivatives of an output can differ from zero, and which rows of them can be found at once.

Two parameters meet only if one term of a readout sees both. Rows with no column in common share a colour, and
their sum gives each of them (Curtis, Powell and Reid's method). So a local readout needs few, at any width.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._support.memo import weakly_cached
from ..program import Program, Rotation, Term
from ..program.readouts import weight_slots
from ..transfer.order import cone_of


class Sparsity(NamedTuple):
    meets: NDArray[np.bool_]
    """(P, P)."""
    colours: NDArray[np.intp]
    """(P,)."""


def dense(n_params: int) -> Sparsity:
    return Sparsity(np.broadcast_to(True, (n_params, n_params)), np.arange(n_params))


@weakly_cached
def sparsity_of(program: Program) -> Sparsity:
    if program.tangents:  # whose parameters are in no slot
        return dense(program.n_params)
    alike: dict[tuple[int, ...], list[Term]] = defaultdict(list)
    for readout in program.readouts:
        for term in readout:
            alike[tuple(factor.qubit for factor in term.factors)].append(term)
    table, meets = program.slots, np.zeros((program.n_params,) * 2, bool)
    for terms in map(tuple, alike.values()):
        slots = [gate.slot for gate in cone_of(program, [terms]) if isinstance(gate, Rotation)]
        seen = table.params_in(np.isin(table.slot, slots + weight_slots([terms])))
        if 2 * len(seen) > program.n_params:  # each of these needs a colour of its own
            return dense(program.n_params)
        meets[np.ix_(seen, seen)] = True
    return Sparsity(meets, _colours(meets))


def _colours(meets: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Each row takes the first colour that has none of its columns yet."""
    taken, colours = [0] * len(meets), np.zeros(len(meets), np.intp)
    for index, row in enumerate(np.packbits(meets, axis=1)):
        columns = int.from_bytes(row.tobytes())
        colour = colours[index] = next(c for c, used in enumerate(taken) if not used & columns)
        taken[colour] |= columns
    return colours
