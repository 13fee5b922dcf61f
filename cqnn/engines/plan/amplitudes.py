"""Plans whose outputs are a state's amplitudes, or the probabilities of measuring some of its qubits.

All qubits share one register. Up to Q more rotations leave a final Clifford gate that only permutes the
amplitudes and turns them by quarters, which the kernel does as it reads them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..._support.memory import TooLargeError
from ...program import Fixed, Program
from ...program.pauli import IDENTITY, PauliString, Span
from ...program.slots import ONE
from ...program.synthesis import global_phase
from . import schedule
from .assembly import Choice, Reading, SignedOp, assembled, by_pass, register_cost
from .bits import Op, real_form
from .frame import Turn, without_cliffords
from .parts import Register
from .phases import PhasedFrame
from .registers import Target, rotation
from .stages import MIN_BITS, Layout
from .values import Numbering, Value, slot

MAX_STATE_QUBITS = 29  # the kernel numbers its outputs with 31 bits
MAX_PROJECTED_QUBITS = 6
"""For more, measuring each outcome's projector is tried only if the state is too large."""
_TANGENTS_PER_GRADIENT = 8  # so many tangent states cost as much as one backward pass
_LOW_BITS = 8  # the fewest that a reading's first table covers


@dataclass(frozen=True)
class WholeState:
    """Plans the probabilities of the `measured` qubits, or with None the parts of every amplitude."""

    measured: tuple[int, ...] | None = None

    def __call__(self, program: Program, target: Target) -> list[Choice]:
        if (n_qubits := program.n_qubits) > MAX_STATE_QUBITS:
            raise TooLargeError(f"a whole state may have at most {MAX_STATE_QUBITS} qubits; got {n_qubits}")
        rotations, _ = without_cliffords(program, frame := PhasedFrame(n_qubits))
        rotations += frame.make_classical()
        if self.measured is None:
            phase = frame.phase + sum(global_phase(g.matrix) for g in program.gates if isinstance(g, Fixed))
            rotations.insert(0, Turn(PauliString(0, 1), {(ONE, ONE): -2 * math.remainder(phase, math.tau)}))
        return [self._choice(program, rotations, frame, target)]

    def _choice(
        self,
        program: Program,
        rotations: Sequence[Turn],
        frame: PhasedFrame,
        target: Target,
    ) -> Choice:
        numbering, bits = Numbering(), max(program.n_qubits + 1, MIN_BITS)
        wide = bits > target.max_narrow_bits
        ops = schedule.narrow_first([rotation(turn) for turn in rotations], bits)
        basis = Span([*(op.flip for op in ops), *(1 << bit for bit in range(bits))])
        layout = Layout(basis, {op.flip for op in ops}, target.lane_bits, wide)
        stages = layout.rotations(ops, numbering.tangents)
        if self.measured is None:  # a tangent loses the sign of its cosine, which the angle itself gives back
            numbering.weights += [slot(tangent.terms) for tangent in numbering.tangents]
        register = Register(layout.bits, wide, 0, stages, [], n_coefficients=1, shears=[])

        plan, n_parts = assembled(program, target, numbering, [], [], n_lone=0), 2 << program.n_qubits
        n_outputs = n_parts if self.measured is None else 1 << len(self.measured)
        order = [*dict.fromkeys([*(self.measured or ()), *range(program.n_qubits)])]
        reading = Reading(*_parts(frame, order, layout.basis))
        if self.measured is not None:
            reading = reading._replace(n_squares=n_parts // n_outputs)
            moving = [angle.number for angle in numbering.tangents if angle.terms.keys() - {(ONE, ONE)}]
            if len(moving) < _TANGENTS_PER_GRADIENT * n_outputs:
                register, reading = by_pass(register), reading._replace(moving=moving)
        cost = plan.cost + register_cost(register) + 10 * n_parts
        plan = plan._replace(registers=[register], n_outputs=n_outputs, wide=wide, cost=cost)
        return Choice.of("state", plan, target, reading)


def _parts(frame: PhasedFrame, order: Sequence[int], basis: Span) -> tuple[list[SignedOp], list[SignedOp]]:
    """With C|0⟩ = |b⟩, the amplitude ⟨y|C|φ⟩ is ⟨0|C†·X^(y ⊕ b)·C|φ⟩, and Im z is Re(−i·z)."""

    def products(first: PauliString, strings: Sequence[PauliString]) -> list[SignedOp]:
        found = [first]
        for string in strings:
            found += [product.times(string) for product in found]
        forms = map(real_form, found)
        return [(*Op(flip, phase, Value()).in_basis(basis)[:2], sign < 0) for flip, phase, sign in forms]

    ones = [qubit for qubit in order if frame.outcome >> qubit & 1]
    by_bit = [PauliString(0, 0, 3), *(frame.image([qubit], "X") for qubit in reversed(order))]
    split = max(_LOW_BITS, len(by_bit) // 2)
    return products(IDENTITY, by_bit[:split]), products(frame.image(ones, "X" * len(ones)), by_bit[split:])
