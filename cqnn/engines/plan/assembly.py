"""Putting a plan together from its values and registers, with its cost."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from ...program import Program
from .parts import Plan, Register, SlotTerms, Stage
from .registers import Target
from .tape import Tape, fits_the_tape
from .values import Numbering, Value

FEWEST_WIDE_BITS = 10  # a smaller state gains nothing from spreading a lone sample over the lanes
_CYCLES_TO_START_A_SHEAR = 200

SignedOp = tuple[int, int, bool]


class Reading(NamedTuple):
    """What the jobs need that read a register's state itself, as in csrc/kernel/kernel.h.

    The state's real and imaginary parts alternate. Part i is the first entry of high[i // len(low)] ·
    low[i % len(low)] · register, for ops (flip, phase, whether negated).
    """

    low: Sequence[SignedOp] = ()
    high: Sequence[SignedOp] = ()
    n_squares: int = 0
    """Each output adds the squares of this many parts, or with 0 is one part itself."""
    moving: Sequence[int] = ()
    """The angles that have tangent states."""


class Choice(NamedTuple):
    method: str
    plan: Plan
    cycles: float
    """The estimate for one sample's gradient."""
    reading: Reading

    @classmethod
    def of(cls, method: str, plan: Plan, target: Target, reading: Reading | None = None) -> Self:
        return cls(method, plan, plan.cost / (1 if plan.wide else 2**target.lane_bits), reading or Reading())


def assembled(
    program: Program,
    target: Target,
    numbering: Numbering,
    outputs: list[Value],
    signs: list[Value],
    n_lone: int,
) -> Plan:
    """A plan with the values and their cost, and as yet nothing that measures them."""
    numbering.polynomials += outputs
    slots, tape = program.slots_and_rates, Tape(program.slots_and_rates)
    n_params, n_features = program.n_params, slots.n_features
    if target.hosted or not fits_the_tape(slots):
        n_params, n_features = n_params + len(slots.factors), n_features + len(slots.mixed)
    elif not slots.is_linear_in_params:
        for value in numbering.slots:
            value.terms = tape.rewritten(value.terms)
        numbering.arguments = [argument for _, arguments in tape.calls for argument in arguments]
    n_values = numbering.number()
    table = SlotTerms.of([value.terms for value in numbering.slots], n_params, n_features, tape.calls)
    lengths = [len(operands) for value in numbering.polynomials for _, operands in value.products]
    scalar_cost = 100.0 + 20 * table.n_slots + 3 * len(table.terms) + 6 * sum(lengths) + 20 * table.n_nodes
    n_angles = len(numbering.tangents) + len(numbering.sines)
    always = n_angles, table.n_slots + 3 * n_lone
    return Plan(
        table,
        registers=[],
        lone_qubits=[],
        sweeps=[],
        tables=[],
        polynomials=[value.products for value in numbering.polynomials],
        sources=[_sources(output, always) for output in outputs],
        signs=signs,
        shifts=[angle.quarters / 2 for angle in numbering.tangents],
        n_tangents=len(numbering.tangents),
        n_angles=n_angles,
        n_values=n_values,
        n_outputs=len(outputs),
        longest_product=max(lengths, default=0),
        wide=False,
        cost=scalar_cost,
    )


def _sources(output: Value, always: tuple[int, int]) -> list[tuple[int, int]]:
    """The run that every output has, and the later values that this one is made of, as runs, last first."""
    runs = [always]
    for number in sorted(value.number for value in output.operands()):
        begin, end = runs[-1]
        if number == end:
            runs[-1] = begin, end + 1
        elif number > end:
            runs.append((number, number + 1))
    return runs[::-1]


def register_cost(register: Register) -> float:
    stages = [
        sweep for measurement in register.measurements for sweep in (*measurement.factors, measurement.paulis)
    ]
    stages += [shear.generators for shear in register.shears]
    words = sum(len(stage.ops) << stage.tile_bits + len(stage.outer) for sweep in stages for stage in sweep)
    words += register.n_coefficients * sum(
        len(one.flips) << one.bits + len(stage.outer) for stage in register.rotations for one in stage.passes
    )
    cycles = words * (3.2 if register.wide else 2.2)  # a wide state is also moved to and from its tiles
    return cycles + _CYCLES_TO_START_A_SHEAR * len(register.shears)


def by_pass(register: Register) -> Register:
    """The register with a stage for each pass, so that a tangent state can begin at any."""
    if register.wide:
        return register
    stages: list[Stage] = []
    for stage in register.rotations:
        start = 0
        for one in stage.passes:
            first, ops = Value(number=stage.first.number + start), stage.ops[start : start + len(one.flips)]
            stages.append(stage._replace(bits=one.bits, first=first, ops=ops, passes=[one]))
            start += len(one.flips)
    return register._replace(rotations=stages)
