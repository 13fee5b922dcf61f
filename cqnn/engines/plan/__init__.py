"""From a `Program` to the `Plan` that the kernel runs. docs/architecture.md explains the steps."""

import math
from typing import NamedTuple

from ..._support.memory import TooLargeError
from ...program import Program
from ...program.jets import VALUE
from ...program.pauli import PauliString
from .clusters import Cluster, Split
from .cones import by_cone
from .expansion import Expansion
from .parts import LoneQubit, SlotTerms
from .parts import Plan as Plan
from .parts import Register as Register
from .registers import MAX_BITS, lay_out
from .registers import Target as Target
from .sweeps import Sweeps
from .tape import Tape, fits_the_tape
from .values import Numbering, Value, slot

_FEW_BITS = 5  # nothing else beats a state this small, unless it has Taylor coefficients
_CYCLES_TO_START_A_SHEAR = 200


class Choice(NamedTuple):
    method: str
    plan: Plan
    cycles: float
    """The estimate for one sample's gradient."""


def make_plan(program: Program, target: Target) -> Plan:
    return choices(program, target)[0].plan


def choices(program: Program, target: Target) -> list[Choice]:
    """The ways to run the program, cheapest first, but for those that were given up as dearer.

    If there is none, the error has the reason for each.
    """
    found: list[Choice] = []
    reasons, max_qubits = [], MAX_BITS - 1
    for method in ("sweep",) if program.is_noisy and "sweep" in target.methods else target.methods:
        budget = min((choice.cycles for choice in found), default=math.inf) * 2**target.lane_bits
        try:
            if method == "sweep":
                plan = _by_sweeps(program, target, budget)
            else:  # a cone is no use if it is as wide as the state, or if its amplitudes alone cost more
                limit = min(max_qubits, math.log2(budget)) if method == "cones" else None
                plan = _by_states(program, target, limit, budget)
        except TooLargeError as error:
            reasons.append(str(error))
            continue
        cycles = plan.cost / (1 if plan.wide else 2**target.lane_bits)
        found.append(Choice("bloch" if method == "state" and not plan.registers else method, plan, cycles))
        if method == "state":
            bits = max((register.bits for register in plan.registers), default=0)
            if bits <= _FEW_BITS and not program.operators:
                break
            max_qubits = bits - 2
    if not found:
        raise TooLargeError(f"this network is too large to simulate: {'; and '.join(reasons)}")
    return sorted(found, key=lambda choice: choice.cycles)


def _by_states(program: Program, target: Target, cone_qubits: float | None, budget: float) -> Plan:
    """A Bloch vector for each lone qubit, and a state vector for each other cluster or each of its cones."""
    split, numbering, expansion = Split(program), Numbering(), None
    clusters, outputs, signs, lone = split.clusters, split.outputs, split.outputs * program.absolute, []
    if program.operators:
        expansion = Expansion(program, clusters, numbering)
        outputs = [*map(expansion.output, outputs, program.operators)]
        signs = [expansion.output(output, VALUE) for output in signs]
        inner, numbering.polynomials = numbering.polynomials + signs, []
    else:
        inner, numbering.weights = split.factors, split.weights
        lone = [_lone_qubit(cluster, numbering) for cluster in clusters if cluster.qubits.bit_count() == 1]
        clusters = [cluster for cluster in clusters if cluster.qubits.bit_count() > 1]
    if cone_qubits is not None:
        clusters = [part for cluster in clusters for part in by_cone(cluster, int(cone_qubits))]
    registers, cost = [], 0.0
    for cluster in clusters:
        registers.append(lay_out(cluster, target, numbering, expansion))
        if (cost := cost + _cost(registers[-1])) > budget:
            raise TooLargeError("states would cost more")
    numbering.polynomials += inner
    plan = _assembled(program, target, numbering, outputs, signs, n_lone=len(lone))
    wide = any(register.wide for register in registers)
    return plan._replace(registers=registers, lone_qubits=lone, wide=wide, cost=plan.cost + cost)


def _by_sweeps(program: Program, target: Target, budget: float) -> Plan:
    sweeps = Sweeps(program, numbering := Numbering(), budget)
    plan = _assembled(program, target, numbering, sweeps.outputs, sweeps.signs, n_lone=0)
    return plan._replace(sweeps=sweeps.sweeps, tables=sweeps.tables(), cost=plan.cost + sweeps.cost)


def _assembled(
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
        n_tangents=len(numbering.tangents),
        n_angles=n_angles,
        n_values=n_values,
        n_outputs=len(outputs),
        longest_product=max(lengths, default=0),
        wide=False,
        cost=scalar_cost,
    )


def _lone_qubit(cluster: Cluster, numbering: Numbering) -> LoneQubit:
    qubit = cluster.qubits
    paulis = [PauliString(qubit, 0), PauliString(qubit, qubit, 1), PauliString(0, qubit)]
    angles = [slot(angle, sign=1 - (axis.phase & 2)) for axis, angle in cluster.rotations]
    vector = [cluster.paulis[pauli] for pauli in paulis]
    numbering.sines += angles
    numbering.measured += vector
    return LoneQubit(
        [paulis.index(axis.on(qubit)) for axis, _ in cluster.rotations], (angles or vector)[0], vector[0]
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


def _cost(register: Register) -> int:
    stages = [
        sweep for measurement in register.measurements for sweep in (*measurement.factors, measurement.paulis)
    ]
    stages += [shear.generators for shear in register.shears]
    words = sum(len(stage.ops) << stage.tile_bits + len(stage.outer) for sweep in stages for stage in sweep)
    words += register.n_coefficients * sum(
        one.size << one.bits + len(stage.outer) for stage in register.rotations for one in stage.passes
    )
    cycles = words * (5 if register.wide else 3)  # a wide state waits for memory
    return cycles + _CYCLES_TO_START_A_SHEAR * len(register.shears)
