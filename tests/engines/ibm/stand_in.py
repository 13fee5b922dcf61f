"""A local stand-in for IBM's service, beneath qiskit-ibm-runtime's own backend, Sampler and job classes."""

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


class Device(IBMBackend):
    def properties(self, *_, **__):
        self._properties = self.service.snapshot.properties()
        return self._properties


class Service:
    """Runs what the client sent on a noiseless simulator.

    `fates` has one entry for each coming submission: a status for its job, "refused", or "crash" to die once
    the job is accepted and before its id is returned. Later submissions complete.
    """

    is_local = False

    def __init__(self, fates=(), snapshot=None):
        self.fates, self.snapshot = list(fates), snapshot or FakeBelemV2()
        self.submissions, self.token, self.reachable = {}, TOKEN, True
        self.backend = Device(self.snapshot.configuration(), self, self)

    def _run(self, program_id, inputs, options, **_):
        fate = self.fates.pop(0) if self.fates else "Completed"
        if fate == "refused":
            raise IBMRuntimeError("Failed to run program: 429 Too Many Requests")
        converter = QUANTUM_PROGRAM_PARAMS_CONVERTERS[inputs["schema_version"]]
        program, _ = converter.decoder(converter.model.model_validate(inputs))
        job_id = f"job{len(self.submissions)}"
        self.submissions[job_id] = Submission(program, options, "Completed" if fate == "crash" else fate)
        if fate == "crash":
            raise Crash
        return self.job(job_id)

    def job(self, job_id):
        if not self.reachable:
            raise IBMRuntimeError("Failed to retrieve job: 503 Service Unavailable")
        if job_id not in self.submissions:
            raise RuntimeJobNotFound(f"Job not found: {job_id}")
        decoder = SimpleNamespace(is_applicable=lambda _: True, decode=self._simulate)
        return RuntimeJobV2(self.backend, self, job_id, "executor", self, result_decoder=decoder)

    def jobs(self, job_tags):
        return [self.job(i) for i, s in self.submissions.items() if {*job_tags} <= {*s.options["job_tags"]}]

    def job_get(self, job_id):
        return {"state": {"status": self.submissions[job_id].status, "reason": "the fridge warmed up"}}

    def job_results(self, job_id):
        return job_id

    def _simulate(self, job_id):
        options = {"simulator": {"seed_simulator": int(job_id.removeprefix("job"))}}
        return Executor(AerSimulator(), options).run(self.submissions[job_id].program).result()
