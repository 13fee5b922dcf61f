"""The engine: plan the jobs, keep to the budget, submit, record and collect."""

import logging
import os
import time
import uuid
from collections import Counter
from collections.abc import Callable
from math import ceil, inf
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Self
from weakref import WeakKeyDictionary

import numpy as np
from qiskit_ibm_runtime import IBMBackend

from ... import measurement
from ... import validation as check
from ...files import PathLike
from ...program import Program
from ...validation import Array
from ..base import Estimate
from ..shift import ForwardEngine
from . import backends
from .backends import DeviceError
from .circuits import MITIGATIONS, Template
from .jobs import Job, JobPlan, split
from .mitigation import estimates
from .record import Entry, Record, call_key

DEVICE_BUDGET = 60.0
DEVICE_RECORD = "cqnn-jobs"
_USUAL_DELAY = 250e-6

_log = logging.getLogger("cqnn")


class BudgetError(ValueError):
    """A call would take more QPU time than the engine has left. Nothing was submitted."""


class _Call(NamedTuple):
    template: Template
    slots: Array
    key: str
    path: Path | None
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
        unlimited on a simulation. `spent` holds the estimate so far.
    record
        The folder where jobs are recorded: by default "cqnn-jobs" for a device and none for a simulation.
        A new engine that is asked the same as a recorded one collects those jobs instead of paying again.
    timeout
        The seconds that a call waits for a device. Its jobs carry on, and a rerun collects them.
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
        timeout: float | None = None,
    ) -> None:
        self.shots = check.integer("shots", shots)
        self.mitigation = check.option("mitigation", mitigation, MITIGATIONS)
        self.copies = None if copies is None else check.integer("copies", copies)
        self.timeout = _seconds("timeout", timeout, inf)
        if not isinstance(record, str | os.PathLike | None):
            raise TypeError(f"record must be the name of a folder; got {record!r}")
        rng = measurement.generator(seed)

        self.backend = backends.resolve(backend)
        real = isinstance(self.backend, IBMBackend)
        self.budget = _seconds("budget", budget, DEVICE_BUDGET if real else inf)
        self.spent = 0.0
        folder = DEVICE_RECORD if real and record is None else record
        self.record = None if folder is None else Path(folder).absolute()
        self._runner = backends.Service(self.backend) if real else backends.Simulation(self.backend, rng)
        self._templates: WeakKeyDictionary[Program, dict[str, Template]] = WeakKeyDictionary()
        self._repeats: Counter[str] = Counter()
        self._unfinished: str | None = None

    def plan(self, method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> JobPlan:
        """What `method(*args, **kwargs, engine=self)` would submit now, without submitting anything.

        For example `plan(net.predict, params, X)`, `plan(net.loss_and_grad, params, X, y)` or
        `plan(regressor.predict, X)`. For a whole fit, it is the plan of the first evaluation.
        """
        if not callable(method):
            raise TypeError(f"method must be one that takes engine=, such as net.predict; got {method!r}")
        try:
            method(*args, **kwargs, engine=_Rehearsal())
        except _Request as request:
            if call := self._prepared(*request.args):
                return JobPlan.of(call.new_jobs)
        return JobPlan()

    def expectations(self, program: Program, slots: Array) -> Estimate:
        moments = np.zeros((len(slots), 2, len(program.readouts)))
        if call := self._prepared(program, slots):
            self._repeats, self._unfinished = self._repeats_before(call.key), call.key
            self._submit(call)
            self._collect(call)
            self._repeats[call.key] += 1
            self._unfinished = None
            for entry in call.record.jobs:
                moments[entry.start : entry.stop] = entry.moments
        return Estimate(measurement.constants(program) + moments[:, 0], np.sqrt(moments[:, 1]))

    def _prepared(self, program: Program, slots: Array) -> _Call | None:
        """The recorded jobs that still count, and jobs for the rest. None if nothing needs measuring."""
        if not any(term.factors for readout in program.readouts for term in readout):
            return None
        templates = self._templates.setdefault(program, {})
        if self.mitigation not in templates:
            templates[self.mitigation] = Template(program, self.backend.target, self.mitigation)
        template = templates[self.mitigation]

        key = call_key(program, slots, self.backend.name, self.shots, self.mitigation)
        path = self.record and self.record / f"{key}-{self._repeats_before(key)[key]}.json"
        record = Record.read(path, self.backend.name, (len(slots), template.n_readouts))
        for entry in record.jobs:
            if entry.moments is None:
                entry.job_id = self._runner.find(entry.job_id, entry.tag)
        record.jobs = [entry for entry in record.jobs if entry.job_id]

        delay = getattr(self.backend, "default_rep_delay", None) or _USUAL_DELAY
        gaps = record.gaps(len(slots))
        jobs = [job for gap in gaps for job in split(template, slots, gap, self.shots, self.copies, delay)]
        return _Call(template, slots, key, path, record, jobs)

    def _repeats_before(self, key: str) -> Counter[str]:
        """How often each call has been made. Asking again measures again, in a record of its own.

        After a failure, any call but the failed one starts the count afresh. So a fit that is run again
        retraces the steps that it has paid for.
        """
        return self._repeats if self._unfinished in (None, key) else Counter()

    def _submit(self, call: _Call) -> None:
        plan, left = JobPlan.of(call.new_jobs), self.budget - self.spent
        if call.new_jobs and plan.qpu_seconds > left:
            raise BudgetError(
                f"this needs {plan}, but {left:,.0f} s of the budget are left; nothing was submitted. "
                f"A budget of {ceil(self.spent + plan.qpu_seconds)} allows it"
            )
        if call.record.jobs:
            _log.warning("cqnn: using the jobs recorded in %s; delete it to measure again", call.path)
        for job in call.new_jobs:
            call.record.jobs.append(entry := Entry(job.rows.start, job.rows.stop, uuid.uuid4().hex))
            call.record.write(call.path)
            entry.job_id = self._runner.submit(job, entry.tag)
            self.spent += job.seconds
            call.record.write(call.path)

    def _collect(self, call: _Call) -> None:
        """Keep the results of every job that has them, and only then report those that do not."""
        deadline, failures = time.monotonic() + self.timeout, []
        for entry in call.record.jobs:
            if entry.job_id and entry.moments is None:
                try:
                    shots = self._runner.collect(entry.job_id, max(0.0, deadline - time.monotonic()))
                except DeviceError as error:
                    failures.append(error)
                    continue
                entry.moments = estimates(call.template, call.slots[entry.start : entry.stop], shots).tolist()
                call.record.write(call.path)
        if failures:
            advice = f" A rerun collects the jobs in {call.path} and submits only what is missing."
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


class _Request(Exception):
    """Carries the program and the slots that an engine was asked to run."""


class _Rehearsal(ForwardEngine):
    def expectations(self, program: Program, slots: Array) -> Estimate:
        raise _Request(program, slots)


def _seconds(name: str, value: Any, default: float) -> float:
    if value is None:
        return default
    seconds = inf if isinstance(value, float) and value == inf else check.number(name, value)
    if seconds < 0:
        raise ValueError(f"{name} must be at least 0 seconds; got {value}")
    return seconds
