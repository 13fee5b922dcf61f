"""The engine: plan the jobs, keep to the budget, submit, record and collect."""

import logging
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from math import ceil, inf
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Self
from weakref import WeakKeyDictionary

import numpy as np
from qiskit_ibm_runtime import IBMBackend

from ... import measurement
from ..._support import validation as check
from ..._support.files import PathLike
from ..._support.fingerprints import fingerprint
from ..._support.seeds import generator
from ..._support.validation import Array
from ...program import Program
from ..base import Estimate
from ..shift import ForwardEngine, SlotRows
from . import backends
from .backends import DeviceError
from .circuits import MITIGATIONS, Transpiled, register_name
from .history import History
from .jobs import Job, JobPlan, split, time_limits
from .mitigation import Shots, estimates
from .record import Entry, Record, RecordError, call_key, content, held, takes
from .rehearsal import first_request
from .runners import Service, Simulation

DEVICE_BUDGET = 60.0
DEVICE_RECORD = "cqnn-jobs"
_IF_RECORDED = ("stop", "reuse", "remeasure")
_USUAL_DELAY = 250e-6
_GIVING_UP = "To give up on a job and pay for its rows again, delete its entry there."

_log = logging.getLogger("cqnn")


class BudgetError(ValueError):
    """A call would take more QPU time than the engine has left. Nothing was submitted."""


class _Call(NamedTuple):
    transpiled: Transpiled
    rows: SlotRows
    path: Path | None
    found: bytes | None
    """What the file held when the call was prepared."""
    record: Record
    new_jobs: list[Job]


class IBMEngine(ForwardEngine):
    """Runs a network on an IBM device, or on a local simulation of one. Derivatives use parameter shift.

    Parameters
    ----------
    backend
        A Qiskit backend, real or fake, or a name: "ibm_fez", "fake_belem" or "aer_simulator".
    shots
        How often each circuit is measured.
    seed
        For local simulations. Each call draws new samples, and equal seeds give equal sequences.
    mitigation
        "readout" undoes each qubit's readout errors, "zne" also extrapolates to zero two-qubit gate noise,
        and "none" gives the raw means.
    copies
        The most copies of the network to run side by side. By default, all that fit on good qubits.
    budget
        The QPU seconds that all calls of this engine may use together: by default 60 on a device and
        unlimited on a simulation. `spent` holds the time billed, or its estimate until the bill is known.
    record
        The folder where jobs are recorded: by default "cqnn-jobs" for a device and none for a simulation.
        A new engine that is asked the same as a recorded one collects its unfinished jobs.
    recorded
        What to do about a call that the folder holds as finished: "stop" with a `RecordError`, "reuse" its
        values, or "remeasure" and keep both. By default a device stops and a simulation reuses.
    timeout
        The seconds that a call waits for a device. Its jobs carry on, and a rerun collects them.

    Examples
    --------
    >>> import cqnn
    >>> net = cqnn.QNN(n_layers=2, n_qubits=2)
    >>> params = net.random_params(seed=0)
    >>> engine = cqnn.IBMEngine("fake_belem", shots=100, seed=0)
    >>> engine.plan(net.predict, params, [[0.1]]).jobs
    1
    >>> net.predict(params, [[0.1]], engine).shape
    (1,)
    """

    def __init__(
        self,
        backend: Any,
        shots: int = 4096,
        seed: Any = None,
        *,
        mitigation: str = "readout",
        copies: int | None = None,
        budget: float | None = None,
        record: PathLike | None = None,
        recorded: str | None = None,
        timeout: float | None = None,
    ) -> None:
        self.shots = check.integer("shots", shots)
        self.mitigation = check.option("mitigation", mitigation, MITIGATIONS)
        self.copies = None if copies is None else check.integer("copies", copies)
        self.timeout = _seconds("timeout", timeout, inf)
        if not isinstance(record, str | os.PathLike | None):
            raise TypeError(f"record must be the name of a folder; got {record!r}")
        self._seeded, self._seed = seed is not None, int(generator(seed).integers(2**63))

        self.backend = backends.resolve(backend)
        self.is_real = real = isinstance(self.backend, IBMBackend)
        self.budget = _seconds("budget", budget, DEVICE_BUDGET if real else inf)
        self.spent = 0.0
        folder = DEVICE_RECORD if real and record is None else record
        self.record = None if folder is None else Path(folder).absolute()
        usual = "stop" if real else "reuse"
        self.recorded = usual if recorded is None else check.option("recorded", recorded, _IF_RECORDED)
        self._runner = Service(self.backend) if real else Simulation(self.backend)
        self._transpiled: WeakKeyDictionary[Program, dict[str, Transpiled]] = WeakKeyDictionary()
        self._history = History()
        self._task: tuple[int, ...] = ()
        self._unconfirmed: dict[str, float] = {}  # estimates by tag, until a job is known to have arrived
        self._unbilled: dict[str, float] = {}  # estimates by job id, until the bill replaces them

    def plan(self, method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> JobPlan:
        """What `method(*args, **kwargs, engine=self)` would submit now, without submitting anything.

        For example `plan(net.predict, params, X)`, `plan(net.loss_and_grad, params, X, y)` or
        `plan(regressor.predict, X)`. For a whole fit, it is the plan of the first evaluation.

        Returns
        -------
        JobPlan
            The numbers of `jobs`, `executions` and `copies`, and the estimated `qpu_seconds`.
        """
        if not callable(method):
            raise TypeError(f"method must be one that takes engine=, such as net.predict; got {method!r}")
        if (request := first_request(partial(method, *args, **kwargs))) is None:
            return JobPlan()
        program, rows = request
        key = self._key(program, rows) if self.record and self.record.exists() else None
        return JobPlan.of(self._prepared(program, rows, key).new_jobs if program.factors else [])

    def settings(self) -> dict[str, Any]:
        """All that decides this engine's results. A device goes by its name, and a simulation by content.

        Returns
        -------
        dict
            Plain values by name.
        """
        options = {"shots": self.shots, "mitigation": self.mitigation, "copies": self.copies}
        if self.is_real:
            return options | {"device": self.backend.name}
        parts = {name: fingerprint(part) for name, part in backends.simulated_content(self.backend).items()}
        return options | parts | {"seed": self._seed if self._seeded else None}

    @contextmanager
    def task(self, number: int) -> Iterator[None]:
        """Calls within have records and simulated shots of their own, whatever other tasks came before.

        Returns
        -------
        context manager
        """
        outer = self._task, self._history
        self._task, self._history = (number,), self._history if self.is_real else History()
        try:
            yield
        finally:
            self._task, self._history = outer

    def expectations(self, program: Program, slots: Array) -> Estimate:
        return self.measure(program, SlotRows(program, slots))

    def measure(self, program: Program, rows: SlotRows) -> Estimate:
        """All rows as one call, so that the budget is checked before any of them is paid for."""
        program.require_noiseless("a device")
        moments = np.zeros((len(rows), 2, len(program.readouts)))
        if program.factors:
            key = self._key(program, rows)
            if self.record:
                self._history.begin(key)
            call = self._prepared(program, rows, key)
            reused = call.record.is_finished(len(rows))
            if reused and call.path:
                self._check_reuse(key, call.path)
            else:
                self._check_budget(call.new_jobs)
                with held(call.path, call.found):
                    self._submit(call, int(fingerprint([self._seed, key, self._history.repeats(key)]), 16))
                    self._collect(call)
            self._history.finish(key, call.path if len(rows.moving) else None, reused)
            for entry in call.record.jobs:
                moments[entry.start : entry.stop] = entry.moments
        for block in rows.blocks():
            moments[block, 0] += measurement.constants(program, rows[block])
        return Estimate(moments[:, 0], np.sqrt(moments[:, 1]))

    def _key(self, program: Program, rows: SlotRows) -> str:
        """A simulation's key also seeds its shots. Its settings go into the record's name instead."""
        options = (self.backend.name, self.shots, self.mitigation) if self.is_real else ()
        return call_key(program, rows, *options, *self._task)

    def _prepared(self, program: Program, rows: SlotRows, key: str | None) -> _Call:
        """The recorded jobs that still count, and jobs for the rest."""
        known = self._transpiled.setdefault(program, {})
        if self.mitigation not in known:
            known[self.mitigation] = Transpiled(program, self.backend.target, self.mitigation)
        transpiled, shape = known[self.mitigation], (len(rows), len(program.readouts))

        path = self._path(self.record, key, shape) if self.record and key else None
        found, record = content(path), Record.read(path, self.backend.name, shape)
        for entry in [entry for entry in record.jobs if entry.moments is None]:
            try:
                job_id = self._runner.find(entry)
            except DeviceError as error:
                advice = f"Nothing was submitted, and {path} is as it was. {_GIVING_UP}"
                raise DeviceError(f"{str(error).rstrip('.')}. {advice}") from error
            if job_id is None:
                record.jobs.remove(entry)
                record.failed.append(entry)
            else:
                entry.job_id = job_id
                self._charge(entry)

        delay = getattr(self.backend, "default_rep_delay", None) or _USUAL_DELAY
        gaps = record.gaps(len(rows))
        jobs = [job for gap in gaps for job in split(transpiled, rows, gap, self.shots, self.copies, delay)]
        return _Call(transpiled, rows, path, found, record, jobs)

    def _path(self, folder: Path, key: str, shape: tuple[int, int]) -> Path:
        """The call's latest record, or a new one if that is finished and is to be measured again."""
        name = key if self.is_real else fingerprint([key, self.settings()])
        latest, further = takes(folder, f"{name}-{self._history.repeats(key)}")
        if self._choice(key, latest) != "remeasure":
            return latest
        return further if Record.read(latest, self.backend.name, shape).is_finished(shape[0]) else latest

    def _choice(self, key: str, path: Path) -> str:
        """What to do if this record is finished."""
        chosen = check.option("recorded", self.recorded, _IF_RECORDED)
        return "reuse" if self._history.retraces(key, path) else chosen

    def _check_reuse(self, key: str, path: Path) -> None:
        written = datetime.fromtimestamp(path.stat().st_mtime).strftime("%Y-%m-%d %H:%M")
        if self._choice(key, path) != "reuse":
            raise RecordError(
                f"{path} holds a finished measurement of this call, last written {written}; nothing was "
                'submitted. To reuse it, as when resuming a fit, give the engine recorded="reuse" '
                '(--recorded reuse). To measure again, give it recorded="remeasure" (--recorded remeasure)'
            )
        _log.warning("cqnn: reusing the measurement of %s in %s", written, path)

    def _check_budget(self, jobs: list[Job]) -> None:
        self._read_bills()
        plan, left = JobPlan.of(jobs), self.budget - self.spent
        if jobs and plan.qpu_seconds > left:
            raise BudgetError(
                f"this needs {plan}, but {max(left, 0):,.0f} s of the budget are left; nothing was "
                f"submitted. A budget of {ceil(self.spent + plan.qpu_seconds)} allows it"
            )

    def _submit(self, call: _Call, seed: int) -> None:
        limits = time_limits(call.new_jobs, self.budget - self.spent)
        for job, limit in zip(call.new_jobs, limits, strict=True):
            entry = Entry(job.rows.start, job.rows.stop, uuid.uuid4().hex, instance=self._runner.instance)
            call.record.jobs.append(entry)
            call.record.write(call.path)
            self._unconfirmed[entry.tag] = job.seconds
            entry.job_id = self._runner.submit(job, entry.tag, limit, seed)
            self._charge(entry)
            call.record.write(call.path)

    def _charge(self, entry: Entry) -> None:
        """Count the estimate for a job of this engine's, once."""
        if entry.job_id and (seconds := self._unconfirmed.pop(entry.tag, 0.0)):
            self.spent += seconds
            if self.is_real:
                self._unbilled[entry.job_id] = seconds

    def _read_bills(self) -> None:
        for job_id in list(self._unbilled):
            if (seconds := self._runner.billed(job_id)) is not None:
                self.spent += seconds - self._unbilled.pop(job_id)

    def _collect(self, call: _Call) -> None:
        """Keep the results of every job that has them, and only then report those that do not."""
        deadline, failures = time.monotonic() + self.timeout, []
        for entry in call.record.jobs:
            if entry.job_id and entry.moments is None:
                try:
                    shots = self._runner.collect(entry.job_id, max(0.0, deadline - time.monotonic()))
                    _check_fit(shots, call.transpiled, entry)
                except DeviceError as error:
                    failures.append(error)
                    continue
                slots = call.rows[entry.start : entry.stop]
                entry.moments = estimates(call.transpiled, slots, shots).tolist()
                call.record.write(call.path)
        self._read_bills()
        if failures:
            advice = (
                f" A rerun collects the jobs in {call.path} and submits only what is missing. {_GIVING_UP}"
            )
            raise DeviceError(
                f"{len(failures)} of {len(call.record.jobs)} jobs gave no result: "
                f"{str(failures[0]).rstrip('.')}.{advice if call.path else ''}"
            ) from failures[0]

    def __deepcopy__(self, memo: Any) -> Self:
        """The engine itself, since a copy could spend the budget a second time."""
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("an IBMEngine cannot be pickled, since a backend holds its account's credentials")

    def __repr__(self) -> str:
        return f"<IBMEngine on {self.backend.name}: {self.shots} shots, mitigation {self.mitigation!r}>"


def _check_fit(shots: Shots, transpiled: Transpiled, entry: Entry) -> None:
    """A job's results must have each of its circuits, copies, rows and bits."""
    copies = max((len(list(data)) for data in shots), default=0)
    runs = ceil((entry.stop - entry.start) / max(copies, 1)) * len(transpiled.settings)
    wanted = [
        {register_name(copy): ((size,), len(transpiled.measured)) for copy in range(max(copies, 1))}
        for size in [runs] * len(transpiled.amplified) + [1] * len(transpiled.calibrations)
    ]
    got = [
        {name: (bits.shape, bits.num_bits) for name, bits in data.items() if bits.num_shots} for data in shots
    ]
    if got != wanted:
        raise DeviceError(f"the results of job {entry.job_id} do not fit the circuits that it was given")


def _seconds(name: str, value: Any, default: float) -> float:
    if value is None:
        return default
    seconds = inf if isinstance(value, float) and value == inf else check.number(name, value)
    if seconds < 0:
        raise ValueError(f"{name} must be at least 0 seconds; got {value}")
    return seconds
