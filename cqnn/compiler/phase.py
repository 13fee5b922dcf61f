"""Compiling a circuit again, this time with its global phase."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cirq
import numpy as np

from .._support.memo import weakly_cached
from ..program import Gate, Program, Rotation
from ..program.slots import ONE, Terms, scaled, summed
from .angles import AngleReader
from .decomposition import Decomposer, Parts
from .gate_forms import Form, rotation_forms
from .lowering import Lowering


@weakly_cached
def with_global_phase(program: Program, start: int = 0, stop: int | None = None) -> Program | None:
    """A program whose gates give the state of the user's own circuit, or of some moments, phase included.

    The phase is a first rotation about z, of which |0⟩ is an eigenstate. The readouts are left out. There is
    no such program if a gate with symbols names parts that have another phase than its own.
    """
    lowering = _PhaseLowering(program.qubits, AngleReader(program.param_names, program.input_names))
    written = program.source_circuit().moments[start:stop]
    try:
        moments = [lowering.moment(moment, index) for index, moment in enumerate(written)]
    except ValueError:  # all else in the circuit has been compiled before
        return None
    angles = [*lowering.angles, summed(term for phase in lowering.phases for term in phase.items())]
    return replace(
        program,
        moments=((Rotation((0,), "Z", len(angles) - 1),), *moments),
        readouts=((),),
        slots=lowering.reader.table(angles),
        source=None,
    )


class _PhaseLowering(Lowering):
    """Also collects the `phases`, each as the angle of a rotation about the identity."""

    def __init__(self, qubits: Sequence[cirq.Qid], reader: AngleReader) -> None:
        super().__init__(qubits, reader)
        self._decomposer = _PhaseDecomposer()
        self.phases: list[Terms] = []

    def _gates(self, operation: cirq.Operation) -> Iterator[Gate]:
        if operation.qubits or operation.gate is None:
            yield from super()._gates(operation)
        elif forms := rotation_forms(operation.gate):
            yield from (rotation for form in forms for rotation in self._rotations((), form))
        else:
            self.phases.append({(ONE, ONE): -2 * float(np.angle(cirq.unitary(operation).item()))})

    def _rotations(self, qubits: tuple[int, ...], form: Form) -> Iterator[Rotation]:
        if share := form.shares.get("I" * len(qubits)):
            self.phases.append(scaled(self.reader.read(form.angle), share))
        return super()._rotations(qubits, form)


class _PhaseDecomposer(Decomposer):
    """Holds every operation's parts to its phase, as a control does."""

    def parts(self, operation: cirq.Operation, *, controlled: bool = False) -> Parts | None:
        return super().parts(operation, controlled=True)
