"""Running one circuit at one input, for many parameter sets."""

from dataclasses import replace

import numpy as np

from .._support.validation import Array
from ..engines.native import NativeEngine
from ..engines.states import compiled_states
from ..program import Program, Readout
from ..program.pauli import Matrix
from ..program.products import circuit_on
from ..program.slots import ONE, SlotTable

_NO_PARAMS = np.empty((1, 0))


class Runner:
    """A program's gates, with `readouts` that have no slots. Each method takes params (R, P).

    The kernel's lanes hold rows of X and not parameter sets, so it runs with the angles as its inputs.
    """

    def __init__(
        self, program: Program, row: Array, readouts: tuple[Readout, ...] = ((),), absolute: bool = False
    ) -> None:
        circuit = circuit_on(program, range(program.n_qubits))
        self._table, self._row, self._engine = circuit.slots, row, NativeEngine()
        self._moving = np.flatnonzero(self._table.has_params | self._table.has_inputs)
        slots = [*self._table.terms]
        for index, slot in enumerate(self._moving):
            slots[slot] = {(ONE, index): 1.0}
        self._program = replace(
            circuit,
            readouts=readouts,
            readout_axis=True,
            absolute=absolute,
            slots=SlotTable.from_terms(slots, len(self._moving)),
            param_names=(),
            input_names=tuple(f"angle{slot}" for slot in self._moving),
        )

    def states(self, params: Array) -> Matrix:
        """(R, 2**Q), each up to a phase."""
        return np.asarray(compiled_states(self._engine, self._program, _NO_PARAMS, self._angles(params))[0])

    def outputs(self, params: Array) -> Array:
        """(R, m)."""
        return np.asarray(self._engine.predict(self._program, _NO_PARAMS, self._angles(params))[0])

    def jacobian(self, params: Array) -> Array:
        """(R, m, P)."""
        d_slots = np.zeros((len(params), 1, len(self._program.readouts), self._table.n_slots))
        d_slots[:, 0][..., self._moving] = self._engine.input_gradient(
            self._program, _NO_PARAMS, self._angles(params)
        )[0]
        with np.errstate(invalid="ignore"):  # the slopes in x, which are not wanted, may not exist
            return self._table.chain_rule(params, self._row, d_slots)[0][:, 0]

    def _angles(self, params: Array) -> Array:
        return np.ascontiguousarray(self._table.values(params, self._row)[:, 0, self._moving])
