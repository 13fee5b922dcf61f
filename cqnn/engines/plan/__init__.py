"""From a `Program` to the `Plan` that the kernel runs. docs/architecture.md explains the steps."""

import math
from contextlib import suppress

from ..._support.memory import TooLargeError
from ...program import Program
from ...program.jets import VALUE
from ...program.outcomes import measured_qubits
from ...program.pauli import PauliString
from ...program.slots import ONE
from .amplitudes import MAX_PROJECTED_QUBITS, MAX_STATE_QUBITS, WholeState
from .assembly import Choice as Choice
from .assembly import assembled, register_cost
from .clusters import Cluster, Split
from .cones import by_cone
from .expansion import Expansion
from .parts import LoneQubit
from .parts import Plan as Plan
from .parts import Register as Register
from .registers import MAX_BITS, lay_out
from .registers import Target as Target
from .sweeps import Sweeps
from .values import Numbering, slot

_FEW_BITS = 5  # nothing else beats a state this small, unless it has Taylor coefficients


def make_plan(program: Program, target: Target) -> Plan:
    return _by_readouts(program, target)[0].plan


def choices(program: Program, target: Target) -> list[Choice]:
    """The CPU's ways to run the program, cheapest first. Probabilities may also be read off the state."""
    is_plain = not (program.is_noisy or program.operators or program.absolute)
    measured = measured_qubits(program) if is_plain and program.n_qubits <= MAX_STATE_QUBITS else None
    if measured is None:
        return _by_readouts(program, target)
    found = WholeState(measured)(program, target)
    if len(measured) <= MAX_PROJECTED_QUBITS:
        with suppress(TooLargeError):
            found += _by_readouts(program, target)
    return sorted(found, key=lambda choice: choice.cycles)


def _by_readouts(program: Program, target: Target) -> list[Choice]:
    """The ways to measure the readouts, cheapest first, but for those that were given up as dearer.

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
        found.append(Choice.of("bloch" if method == "state" and not plan.registers else method, plan, target))
        if method == "state":
            bits = max((register.bits for register in plan.registers), default=0)
            if bits <= _FEW_BITS and not program.operators:
                break
            max_qubits = bits - 2
    if not found:
        raise TooLargeError(
            f"this network is too large to simulate: {'; and '.join(reasons)}. Use fewer qubits or layers, "
            "or entangle neighbours in an open chain and not in a ring"
        )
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
    registers, costs = [], []
    for cluster in clusters:
        registers.append(lay_out(cluster, target, numbering, expansion))
        costs.append(register_cost(registers[-1]))
        # The cones that are left have at least as many rotations as the last few.
        left = 0 if cone_qubits is None else min(costs[-8:]) * (len(clusters) - len(costs))
        if sum(costs) + left > budget:
            raise TooLargeError("states would cost more")
    numbering.polynomials += inner
    plan = assembled(program, target, numbering, outputs, signs, n_lone=len(lone))
    wide = any(register.wide for register in registers)
    return plan._replace(registers=registers, lone_qubits=lone, wide=wide, cost=plan.cost + sum(costs))


def _by_sweeps(program: Program, target: Target, budget: float) -> Plan:
    sweeps = Sweeps(program, numbering := Numbering(), budget)
    plan = assembled(program, target, numbering, sweeps.outputs, sweeps.signs, n_lone=0)
    return plan._replace(sweeps=sweeps.sweeps, tables=sweeps.tables(), cost=plan.cost + sweeps.cost)


def _lone_qubit(cluster: Cluster, numbering: Numbering) -> LoneQubit:
    qubit = cluster.qubits
    paulis = [PauliString(qubit, 0), PauliString(qubit, qubit, 1), PauliString(0, qubit)]
    rotations = []
    for axis, angle, quarters in cluster.rotations:
        rotations.append((axis, angle))
        if quarters:
            rotations.append((axis, {(ONE, ONE): -quarters * math.pi / 2}))
    angles = [slot(angle, sign=1 - (axis.phase & 2)) for axis, angle in rotations]
    vector = [cluster.paulis[pauli] for pauli in paulis]
    numbering.sines += angles
    numbering.measured += vector
    axes = [0 if not z else 1 if x else 2 for (x, z, _), _ in rotations]
    return LoneQubit(axes, (angles or vector)[0], vector[0])
