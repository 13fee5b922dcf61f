"""Plans for second derivatives from tangent states, which csrc/kernel/curvature.h explains.

All qubits share one register, so that an output is linear in the strings that it measures.
"""

from collections.abc import Callable

from ..._support.memory import TooLargeError
from ...program import Program
from ...program.pauli import PauliString
from ...program.slots import ONE
from .assembly import FEWEST_WIDE_BITS, Choice, Reading, assembled, by_pass, register_cost
from .clusters import Cluster, Split
from .frame import without_cliffords
from .registers import Target, lay_out
from .values import Numbering, Value

_MAX_NARROW_BYTES = 2**25  # for a word of samples' tangent states, beyond which they wait for memory

_Parts = tuple[Cluster, Numbering, list[Value], list[Value]]
"""A cluster, the values so far, the inner polynomials and the outputs."""


def fisher_choices(program: Program, target: Target) -> list[Choice]:
    """The ways to run `JobKind.FISHER`."""

    def parts() -> _Parts:
        cluster = Cluster(2**program.n_qubits - 1, without_cliffords(program)[0])
        for qubit in range(program.n_qubits):  # between them, these see every rotation
            cluster.paulis[PauliString(1 << qubit, 0)], cluster.paulis[PauliString(0, 1 << qubit)] = (
                Value(),
                Value(),
            )
        return cluster, Numbering(), [], [Value(products=[(1.0, [cluster.paulis[PauliString(0, 0, 1)]])])]

    return _choices(program, target, parts, signed=False)


def hessian_choices(program: Program, target: Target) -> list[Choice]:
    """The ways to run `JobKind.HESSIAN`, which takes a readout's weights for constants."""

    def parts() -> _Parts:
        split = Split(program, together=True)
        if not split.clusters or split.clusters[0].chains:
            raise TooLargeError("tangent states need readouts that are sums of a few strings")
        return split.clusters[0], Numbering(weights=split.weights), split.factors, split.outputs

    return _choices(program, target, parts, signed=program.absolute)


def _choices(program: Program, target: Target, parts: Callable[[], _Parts], signed: bool) -> list[Choice]:
    def choice(wide: bool) -> Choice:
        cluster, numbering, inner, outputs = parts()
        register = lay_out(cluster, target._replace(max_narrow_bits=0) if wide else target, numbering, None)
        numbering.polynomials += inner
        plan = assembled(program, target, numbering, outputs, outputs * signed, n_lone=0)
        cost = plan.cost + register_cost(register)
        plan = plan._replace(registers=[by_pass(register)], wide=register.wide, cost=cost)
        moving = [angle.number for angle in numbering.tangents if any(p != ONE for p, _ in angle.terms)]
        return Choice.of("state", plan, target, Reading(moving=moving))

    first = choice(False)
    bits = first.plan.registers[0].bits
    is_large = len(first.reading.moving) * 8 << bits + target.lane_bits > _MAX_NARROW_BYTES
    return [choice(True) if is_large and not first.plan.wide and bits >= FEWEST_WIDE_BITS else first]
