"""From a `Program` to the `Plan` that the kernel runs. docs/architecture.md explains the steps."""

from ...program import Program
from ...program.pauli import PauliString
from .clusters import Cluster, Split
from .parts import LoneQubit
from .parts import Plan as Plan
from .parts import Register as Register
from .parts import SlotTerms as SlotTerms
from .registers import Target as Target
from .registers import lay_out
from .values import Numbering, Value, slot


def make_plan(program: Program, target: Target) -> Plan:
    split = Split(program)
    numbering = Numbering(weights=split.weights)
    lone = [_lone_qubit(cluster, numbering) for cluster in split.clusters if cluster.qubits.bit_count() == 1]
    registers = [
        lay_out(cluster, target, numbering) for cluster in split.clusters if cluster.qubits.bit_count() > 1
    ]
    numbering.polynomials += split.factors + split.outputs
    n_values = numbering.number()
    table = SlotTerms.of(
        [value.terms for value in numbering.slots], program.n_params, program.slots.n_features
    )
    lengths = [len(operands) for value in numbering.polynomials for _, operands in value.products]
    scalar_cost = 100.0 + 20 * table.n_slots + 3 * len(table.terms) + 6 * sum(lengths)
    n_angles = len(numbering.tangents) + len(numbering.sines)
    always = n_angles, table.n_slots + 3 * len(lone)
    return Plan(
        table,
        registers,
        lone,
        polynomials=[value.products for value in numbering.polynomials],
        sources=[_sources(output, always) for output in split.outputs],
        n_tangents=len(numbering.tangents),
        n_angles=n_angles,
        n_values=n_values,
        n_outputs=len(split.outputs),
        longest_product=max(lengths, default=0),
        absolute=program.absolute,
        wide=any(register.wide for register in registers),
        cost=scalar_cost + sum(map(_cost, registers)),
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
    """The run that every output has, and the later values that this one is made of, as runs."""
    runs = [always]
    for number in sorted({value.number for value in output.operands()}):
        begin, end = runs[-1]
        if number == end:
            runs[-1] = begin, end + 1
        elif number > end:
            runs.append((number, number + 1))
    return runs


def _cost(register: Register) -> int:
    stages = [
        sweep for measurement in register.measurements for sweep in (*measurement.factors, measurement.paulis)
    ]
    words = sum(len(stage.ops) << stage.tile_bits + len(stage.outer) for sweep in stages for stage in sweep)
    words += sum(
        one.size << one.bits + len(stage.outer) for stage in register.rotations for one in stage.passes
    )
    return 3 * words
