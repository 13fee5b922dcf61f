"""A local stand-in for IBM's service, beneath qiskit-ibm-runtime's own backend, Sampler and job classes."""

import json
from dataclasses import dataclass
from types import SimpleNamespace

from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import Executor, IBMBackend, IBMRuntimeError, RuntimeJobNotFound, RuntimeJobV2
from qiskit_ibm_runtime.fake_provider import FakeBelemV2
from qiskit_ibm_runtime.quantum_program.params_converters import QUANTUM_PROGRAM_PARAMS_CONVERTERS

TOKEN = "stand-in-secret-token"


class Crash(BaseException):
    """The client's process dies."""


@dataclass
class Submission:
    program: object
    options: dict
    status: str
    instance: str
    usage: float | None = None
    """The seconds billed, or None while they are pending."""
    damage: object = None
    """Either "empty", "garbled", or a function that changes the decoded results."""


class Device(IBMBackend):
    def properties(self, *_, **__):
        self._properties = self.service.snapshot.properties()
        return self._properties


class Service:
    """Runs what the client sent on a noiseless simulator.

    `fates` has one entry for each coming submission: a status for its job, "refused", "lost reply" for an
    error once the job is accepted, or "crash" to die at that point. Later submissions complete. With a
    `clock`, it takes five jobs a minute.
    """

    is_local = False

    def __init__(self, fates=(), snapshot=None, usage=None, clock=None):
        self.fates, self.snapshot = list(fates), snapshot or FakeBelemV2()
        self.submissions, self.token, self.reachable = {}, TOKEN, True
        self.usage, self.clock, self.arrivals = usage, clock, []
        self.log_in("crn:first")

    def log_in(self, instance):
        """From now on, only this instance's jobs can be seen."""
        self.instance = instance
        self.backend = Device(self.snapshot.configuration(), self, self, instance=instance)

    def _run(self, program_id, inputs, options, **_):
        if self.clock:
            if sum(self.clock() - arrival < 60 for arrival in self.arrivals) >= 5:
                raise IBMRuntimeError("Failed to run program: '429 Client Error: Too Many Requests for url'")
            self.arrivals.append(self.clock())
        fate = self.fates.pop(0) if self.fates else "Completed"
        if fate == "refused":
            raise IBMRuntimeError("Failed to run program: '403 Client Error: Forbidden for url'")
        converter = QUANTUM_PROGRAM_PARAMS_CONVERTERS[inputs["schema_version"]]
        program, _ = converter.decoder(converter.model.model_validate(inputs))
        job_id, status = (
            f"job{len(self.submissions)}",
            "Completed" if fate in ("crash", "lost reply") else fate,
        )
        self.submissions[job_id] = Submission(program, options, status, self.instance, self.usage)
        if fate == "crash":
            raise Crash
        if fate == "lost reply":
            raise IBMRuntimeError("Failed to run program: '504 Server Error: Gateway Timeout for url'")
        return self.job(job_id)

    def job(self, job_id):
        if not self.reachable:
            raise IBMRuntimeError("Failed to retrieve job: 503 Service Unavailable")
        if job_id not in self._visible():
            raise RuntimeJobNotFound(f"Job not found: {job_id}")
        decoder = SimpleNamespace(is_applicable=lambda _: True, decode=self._simulate)
        return RuntimeJobV2(self.backend, self, job_id, "executor", self, result_decoder=decoder)

    def jobs(self, job_tags, instance=None):
        return [self.job(i) for i, s in self._visible().items() if {*job_tags} <= {*s.options["job_tags"]}]

    def _visible(self):
        return {job_id: s for job_id, s in self.submissions.items() if s.instance == self.instance}

    def job_get(self, job_id):
        if (status := self.submissions[job_id].status) == "Ran too long":
            return {"state": {"status": "Cancelled", "reason": "RAN TOO LONG", "reason_code": 1305}}
        return {"state": {"status": status, "reason": "the fridge warmed up"}}

    def job_metadata(self, job_id):
        seconds = self.submissions[job_id].usage
        status = "pending" if seconds is None else "complete"
        return {"usage": {"status": status, "qpu_charge_time_seconds": seconds}}

    def job_results(self, job_id):
        return "" if self.submissions[job_id].damage == "empty" else job_id

    def _simulate(self, job_id):
        submission = self.submissions[job_id]
        if submission.damage == "garbled":
            json.loads("<html>Bad gateway</html>")
        options = {"simulator": {"seed_simulator": int(job_id.removeprefix("job"))}}
        results = Executor(AerSimulator(), options).run(submission.program).result()
        return submission.damage(results) if submission.damage else results
