"""Where jobs run: on IBM's service, or on a local simulation of a device."""

import re
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

import numpy as np
import qiskit_ibm_runtime as runtime
from qiskit.exceptions import QiskitError
from qiskit.primitives import BitArray
from qiskit.providers import BackendV2

from ..._support.memory import blocks
from .backends import DeviceError, check_simulable, noise_on, reported
from .jobs import Job, Pub
from .mitigation import Shots
from .record import Entry

# IBM takes five jobs a minute from a user. Its client does not try again, and keeps only the reply's text.
_TOO_MANY_REQUESTS = re.compile("429 Client Error|Too Many Requests")
_PAUSES = (5, 10, 20, 30, 60, 60, 60)
# Copies do not interact, so a simulator takes a few at a time: its work grows exponentially with the qubits.
_SIMULATED_QUBITS = 5
_SIMULATED_EXECUTIONS = 1_000_000  # Aer holds each shot as a string
# Beyond these sizes, a matrix product state is quicker than Aer's own choice of method.
_ENTANGLED_QUBITS, _UNENTANGLED_QUBITS = 20, 11


class Runner(ABC):
    """Takes jobs, and later gives their shots."""

    instance: str | None = None
    """The part of the user's account that the jobs belong to."""

    @abstractmethod
    def submit(self, job: Job, tag: str, max_seconds: int, seed: int) -> str:
        """Returns the job's id. The limit is for a device, and the seed for a simulation."""

    @abstractmethod
    def find(self, entry: Entry) -> str | None:
        """The id of a recorded job. None only if it is certain that the job failed or never arrived."""

    @abstractmethod
    def collect(self, job_id: str, timeout: float) -> Shots:
        """Wait for a job's shots."""

    def billed(self, job_id: str) -> float | None:
        """The QPU seconds that a job cost, once they are known."""
        return None


class Service(Runner):
    """IBM's service, through the account that the backend came from."""

    def __init__(self, backend: BackendV2) -> None:
        self.backend = backend
        self.instance = backend._instance  # The service submits under this one, whichever is active.

    def submit(self, job: Job, tag: str, max_seconds: int, seed: int) -> str:
        options = {"max_execution_time": max_seconds, "environment": {"job_tags": ["cqnn", tag]}}
        pubs, pauses = [pub.bound() for pub in job.pubs(range(job.copies))], list(_PAUSES)
        with reported("submit a job"):
            while True:
                try:
                    return str(runtime.Sampler(self.backend, options).run(pubs, shots=job.shots).job_id())
                except QiskitError as error:
                    # After any other error the job may have arrived, so only its tag can tell.
                    if not pauses or not _TOO_MANY_REQUESTS.search(error.message):
                        raise
                time.sleep(pauses.pop(0))

    def find(self, entry: Entry) -> str | None:
        with reported("look up a recorded job"):
            jobs = self._candidates(entry)
            return next((job.job_id() for job in jobs if job.status() not in ("ERROR", "CANCELLED")), None)

    def _candidates(self, entry: Entry) -> list[Any]:
        if entry.job_id is not None:
            # The client also says "not found" when it could not ask one of the account's other instances.
            with suppress(runtime.RuntimeJobNotFound):
                return [self.backend.service.job(entry.job_id)]
        elif entry.instance in (None, self.instance):
            where = {"instance": self.instance} if self.instance else {}
            return list(self.backend.service.jobs(job_tags=[entry.tag], **where))
        raise DeviceError(
            f"cannot find job {entry.job_id or entry.tag}, which may have been paid for under "
            f"{entry.instance or 'an instance that was not recorded'}; this backend is under "
            f"{self.instance or 'the default one'}. Rerun under the job's instance, or later if the "
            "service is down"
        )

    def collect(self, job_id: str, timeout: float) -> Shots:
        with reported(f"collect job {job_id}"):
            try:
                results = self.backend.service.job(job_id).result(timeout=timeout)
            except runtime.RuntimeJobMaxTimeoutError as error:
                raise DeviceError(f"job {job_id} ran past its time limit; raise the budget") from error
            if results is None:
                raise DeviceError(f"job {job_id} has finished, but its results came back empty")
            return [result.data for result in results]

    def billed(self, job_id: str) -> float | None:
        with suppress(DeviceError), reported(f"read the usage of job {job_id}"):
            job = self.backend.service.job(job_id)
            if job.metrics()["usage"]["status"] != "pending":  # Until then, the usage reads 0.
                return float(job.usage())
        return None


class Simulation(Runner):
    """qiskit-ibm-runtime's local mode. A job runs when it is collected, and does not outlive the process."""

    def __init__(self, backend: BackendV2) -> None:
        check_simulable(backend)
        self.backend = backend
        self._waiting: dict[str, tuple[Job, int]] = {}

    def submit(self, job: Job, tag: str, max_seconds: int, seed: int) -> str:
        self._waiting[tag] = job, seed
        return tag

    def find(self, entry: Entry) -> str | None:
        return entry.tag if entry.tag in self._waiting else None

    def collect(self, job_id: str, timeout: float) -> Shots:
        job, seed = self._waiting.pop(job_id)
        rng = np.random.default_rng([seed, job.rows.start])
        layouts = job.transpiled.layouts
        entangled, parts = job.transpiled.amplified[0].num_nonlocal_gates() > 0, []
        with reported(f"simulate {self.backend.name}"):
            for together in blocks(job.copies, _SIMULATED_QUBITS // len(layouts[0])):
                copies = range(job.copies)[together]
                simulator = self._simulator({qubit for copy in copies for qubit in layouts[copy]}, entangled)
                parts.append([self._sample(simulator, pub, job.shots, rng) for pub in job.pubs(copies)])
        return [
            {name: bits for part in pub for name, bits in part.items()} for pub in zip(*parts, strict=True)
        ]

    def _sample(
        self, simulator: BackendV2, pub: Pub, shots: int, rng: np.random.Generator
    ) -> dict[str, BitArray]:
        """Each piece gets its own seed: within one job, equal circuits would get equal noise."""
        pieces = []
        for rows in blocks(len(pub.values), _SIMULATED_EXECUTIONS // shots):
            options = {"simulator": {"seed_simulator": int(rng.integers(2**31))}}
            job = runtime.Sampler(simulator, options).run([pub.bound(rows)], shots=shots)
            pieces.append(job.result()[0].data)
        return {name: BitArray.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}

    def _simulator(self, qubits: set[int], entangled: bool) -> BackendV2:
        from qiskit_aer import AerSimulator

        if isinstance(self.backend, AerSimulator):
            return self.backend
        limit = _ENTANGLED_QUBITS if entangled else _UNENTANGLED_QUBITS
        method = "automatic" if len(qubits) <= limit else "matrix_product_state"
        return AerSimulator(method=method, noise_model=noise_on(qubits, self.backend.target))
