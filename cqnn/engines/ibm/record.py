"""The record of submitted jobs, from which a rerun collects what has been paid for."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self

import msgspec
import numpy as np

from ...files import write_atomically
from ...program import Fixed, Program
from ...validation import Array


@dataclass
class Entry:
    """One job, for the rows from `start` up to `stop`."""

    start: int
    stop: int
    tag: str
    """Written before submitting, so that the job can be found even if its id never came back."""
    job_id: str | None = None
    moments: list[list[list[float]]] | None = None
    """Once collected, each row's means and variances."""


@dataclass
class Record:
    """The jobs of one call of an engine, as one JSON file."""

    format: Literal[1]
    backend: str
    jobs: list[Entry] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path | None, backend: str, shape: tuple[int, int]) -> Self:
        """The record at `path` of a call with outputs of this shape, or an empty one if there is none."""
        if path is None or not path.exists():
            return cls(1, backend)
        try:
            record = msgspec.convert(json.loads(path.read_bytes()), cls)
            record._check(*shape)
        except (ValueError, msgspec.ValidationError) as error:
            raise ValueError(f"{path} must be a job record in format 1; {error}") from None
        return record

    def _check(self, n_rows: int, n_readouts: int) -> None:
        covered = 0
        for entry in sorted(self.jobs, key=lambda entry: entry.start):
            shape = (entry.stop - entry.start, 2, n_readouts)
            in_place = covered <= entry.start < entry.stop <= n_rows
            if not in_place or (entry.moments is not None and np.shape(entry.moments) != shape):
                raise ValueError(f"job {entry.job_id} does not match the rows and readouts of its call")
            covered = entry.stop

    def write(self, path: Path | None) -> None:
        if path is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, json.dumps(asdict(self)) + "\n")

    def gaps(self, n_rows: int) -> list[range]:
        """The stretches of rows that no job covers."""
        edges = [0, *sorted(edge for entry in self.jobs for edge in (entry.start, entry.stop)), n_rows]
        return [gap for gap in map(range, edges[::2], edges[1::2]) if gap]


def call_key(program: Program, slots: Array, *options: str | int) -> str:
    """A name for the work that a call asks for. It is part of the format.

    It leaves out the transpiled circuit and the choice of qubits, which change with every calibration.
    """
    gates = [
        [g.qubits, _digest(g.matrix.ravel().view(float))] if isinstance(g, Fixed) else g
        for g in program.gates
    ]
    text = json.dumps([options, gates, program.readouts, slots.shape, _digest(slots)])
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _digest(values: Array) -> str:
    """Rounded, since the last bits can differ between machines. Adding zero makes −0 and 0 alike."""
    return hashlib.sha256((np.round(values, 7) + 0.0).astype("<f8").tobytes()).hexdigest()
