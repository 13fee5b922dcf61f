"""The record of submitted jobs, from which a rerun collects what has been paid for."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from ..._support.files import write_atomically
from ..._support.validation import Array
from ...program import Channel, Direction, Fixed, Gate, Program, Rotation
from ..shift import SlotRows


class RecordError(ValueError):
    """A call's record stands in its way, and the user must choose. Nothing was submitted."""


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
    instance: str | None = None
    """The part of the user's account that was asked to run it."""


@dataclass
class Record:
    """The jobs of one call of an engine, as one JSON file."""

    format: Literal[1]
    backend: str
    jobs: list[Entry] = field(default_factory=list)
    failed: list[Entry] = field(default_factory=list)
    """Jobs that gave no result. They may still be on a bill."""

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
            write_atomically(path, json.dumps(self, default=vars) + "\n")

    def is_finished(self, n_rows: int) -> bool:
        return not self.gaps(n_rows) and all(entry.moments is not None for entry in self.jobs)

    def gaps(self, n_rows: int) -> list[range]:
        """The stretches of rows that no job covers."""
        edges = [0, *sorted(edge for entry in self.jobs for edge in (entry.start, entry.stop)), n_rows]
        return [gap for gap in map(range, edges[::2], edges[1::2]) if gap]


def takes(folder: Path, name: str) -> tuple[Path, Path]:
    """The file of a call's latest measurement, which may not exist yet, and the file for a further one."""
    later = (folder / f"{name}-take{number}.json" for number in count(2))
    paths = [folder / f"{name}.json", *takewhile(Path.exists, later)]
    return paths[-1], folder / f"{name}-take{len(paths) + 1}.json"


def content(path: Path | None) -> bytes | None:
    return path.read_bytes() if path and path.exists() else None


@contextmanager
def held(path: Path | None, expected: bytes | None) -> Iterator[None]:
    """The sole right to write a record, which must still have the `expected` content."""
    if path is None:
        yield
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    busy = RecordError(f"another process is making the same call, in {path}; rerun when it has ended")
    try:
        lock = FileLock(path.with_suffix(".lock")).acquire(blocking=False)
    except Timeout:
        raise busy from None
    with lock:
        try:
            if content(path) != expected:
                raise busy
            yield
        finally:
            path.with_suffix(".lock").unlink(missing_ok=True)


def call_key(program: Program, rows: SlotRows, *options: str | int) -> str:
    """A name for the work that a call asks for. It is part of the format.

    It leaves out the transpiled circuit and the choice of qubits, which change with every calibration.
    """
    gates = [*map(_gate_key, program.gates)]
    slots = _digest(rows[block] for block in rows.blocks())
    readouts = [[term[:2] if term.slot is None else term for term in terms] for terms in program.readouts]
    text = json.dumps([options, gates, readouts, rows.shape, slots, *_tiny_weights(program, rows)])
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _digest(blocks: Iterable[Array]) -> str:
    """Rounded, since the last bits can differ between machines. Adding zero makes −0 and 0 alike."""
    digest = hashlib.sha256()
    for block in blocks:
        digest.update((np.round(block, 7) + 0.0).astype("<f8", copy=False).data)
    return digest.hexdigest()


def _gate_key(gate: Gate) -> Any:
    match gate:
        case Rotation():
            return gate
        case Fixed():
            return gate.qubits, _digest([gate.matrix.ravel().view(float)])
        case Channel():
            raise ValueError("a device needs a network without noise; got one with a channel")


def _tiny_weights(program: Program, rows: SlotRows) -> list[str]:
    """The readout factors that rounding would blur."""
    slots = [[*factor.slots] for factor in program.factors if isinstance(factor, Direction)]
    slots += [[term.slot] * 4 for terms in program.readouts for term in terms if term.slot is not None]
    weights = rows.points[:, np.array(slots, int)].reshape(-1, 4)
    sizes = np.abs(weights).max(axis=1)
    return [f"{weight + 0.0:.6e}" for weight in weights[(sizes > 0) & (sizes < 1e-3)].ravel()]
