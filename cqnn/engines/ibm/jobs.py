"""Rows of slot values as jobs within IBM's limits, and what those jobs cost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError

from ..._support.validation import Array
from ..shift import SlotRows
from .circuits import Transpiled

# Per job, from IBM's guides "Job limits" and "Maximum execution time".
MAX_EXECUTIONS = 10_000_000
MAX_SECONDS = 3 * 3600
MAX_INSTRUCTIONS = 26_800_000  # control instructions on one qubit
MAX_VALUES = 2_000_000  # about 33 MB of the 50 MB that a job's input may take

_SECONDS_PER_JOB = 2.0
_INSTRUCTIONS_PER_GATE, _INSTRUCTIONS_PER_CIRCUIT = 5, 100  # upper bounds


class Pub(NamedTuple):
    """A circuit, and a row of values for its named parameters each time that it runs."""

    circuit: QuantumCircuit
    names: list[str]
    values: Array

    def bound(self, rows: slice = slice(None)) -> tuple[QuantumCircuit, dict[tuple[str, ...], Array]]:
        """As the Sampler takes it. A bare array would be bound in the alphabetical order of the names."""
        return self.circuit, {tuple(self.names): self.values[rows]}


@dataclass(frozen=True)
class JobPlan:
    """What a call would submit. An execution is one shot of one circuit, however many copies it holds."""

    jobs: int = 0
    executions: int = 0
    qpu_seconds: float = 0.0
    """An estimate, from the device's gate times and its delay between shots."""
    copies: int = 0
    """How many rows run side by side."""

    @classmethod
    def of(cls, jobs: Sequence["Job"]) -> "JobPlan":
        copies = max((job.copies for job in jobs), default=0)
        return cls(len(jobs), sum(job.executions for job in jobs), sum(job.seconds for job in jobs), copies)

    def __str__(self) -> str:
        return (
            f"{self.jobs:,} job{'s' * (self.jobs != 1)}, {self.executions:,} executions, "
            f"about {self.qpu_seconds:,.0f} s of QPU time, with rows {self.copies} at a time"
        )


@dataclass(frozen=True, eq=False)
class Job:
    """Consecutive rows that are submitted together. The k-th of them runs on copy k % copies."""

    transpiled: Transpiled
    rows: range
    source: SlotRows
    copies: int
    shots: int
    executions: int
    seconds: float

    def pubs(self, copies: Sequence[int]) -> list[Pub]:
        """The circuits on some of the copies: one per noise level, then the calibrations."""
        transpiled, runs = self.transpiled, -(-len(self.rows) // self.copies)
        rows = np.arange(runs * self.copies).reshape(runs, -1)[:, copies] % len(self.rows)
        values = transpiled.variables(self.source[self.rows.start : self.rows.stop][rows]).swapaxes(1, 2)
        bound = [(c, values.reshape(runs * len(transpiled.settings), -1)) for c in transpiled.amplified]
        bound += [(c, np.zeros((1, len(copies)))) for c in transpiled.calibrations]
        return [Pub(*transpiled.packed(circuit, copies), table) for circuit, table in bound]


def split(
    transpiled: Transpiled, source: SlotRows, rows: range, shots: int, max_copies: int | None, delay: float
) -> Iterator[Job]:
    """The fewest jobs for some rows. `delay` is the device's pause between shots."""
    copies = len(transpiled.layouts[:max_copies])
    cost = partial(_cost, transpiled, shots=shots, copies=copies, delay=delay)
    # A run is one row on each copy. Columns: executions, seconds, control instructions and values.
    run = len(transpiled.settings) * np.sum([*map(cost, transpiled.amplified)], axis=0)
    base = np.sum([np.array([0, _SECONDS_PER_JOB, 0, 0]), *map(cost, transpiled.calibrations)], axis=0)
    limits = np.array([MAX_EXECUTIONS, MAX_SECONDS, MAX_INSTRUCTIONS, MAX_VALUES])
    max_runs = int(((limits - base)[run > 0] // run[run > 0]).min())
    if max_runs < 1:
        raise ValueError(
            f"shots must let one row fit in a job of {MAX_EXECUTIONS:,} executions and {MAX_SECONDS:,} s; "
            f"got {shots:,}, which needs {(base + run)[0]:,.0f} executions and {(base + run)[1]:,.0f} s"
        )
    for start in range(0, len(rows), max_runs * copies):
        part = rows[start : start + max_runs * copies]
        runs = -(-len(part) // copies)
        executions, seconds, *_ = (base + runs * run).tolist()
        # As few copies as the same number of runs needs, since the later ones are on worse qubits.
        used = -(-len(part) // runs)
        yield Job(transpiled, part, source, used, shots, int(executions), seconds)


def time_limits(jobs: Sequence[Job], allowed: float) -> Iterator[int]:
    """The whole seconds after which the service stops each job: its share of all that are `allowed`."""
    needed = sum(job.seconds for job in jobs)
    for job in jobs:
        # However large the budget, a job that runs far past its estimate has gone wrong.
        most = min(max(300, 3 * job.seconds), MAX_SECONDS)
        limit = max(ceil(job.seconds), int(min(allowed * (job.seconds / needed) + 1e-9, most)))
        allowed, needed = allowed - limit, needed - job.seconds
        yield limit


def _cost(transpiled: Transpiled, circuit: QuantumCircuit, shots: int, copies: int, delay: float) -> Array:
    try:
        duration = transpiled.packed(circuit, [0])[0].estimate_duration(transpiled.target)
    except QiskitError:  # an ideal simulator has no gate times
        duration = 0.0
    instructions = _INSTRUCTIONS_PER_GATE * circuit.depth() + _INSTRUCTIONS_PER_CIRCUIT
    return np.array([shots, shots * (duration + delay), instructions, copies * circuit.num_parameters])
