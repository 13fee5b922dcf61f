"""Where jobs run: on IBM's service, or on a local simulation of a device."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import qiskit_ibm_runtime as runtime
from qiskit.exceptions import QiskitError
from qiskit.primitives import BitArray
from qiskit.providers import BackendV2
from qiskit.transpiler import Target
from qiskit_ibm_runtime import fake_provider

from ...validation import extra_module
from .jobs import MAX_SECONDS, Job, Pub
from .mitigation import Shots

# Copies do not interact, so a simulator takes a few at a time: its work grows exponentially with the qubits.
_SIMULATED_QUBITS = 5
_SIMULATED_EXECUTIONS = 1_000_000  # Aer holds each shot as a string
# Beyond these sizes, a matrix product state is quicker than Aer's own choice of method.
_ENTANGLED_QUBITS, _UNENTANGLED_QUBITS = 20, 11


class DeviceError(OSError):
    """The service or a job failed, or the wait for a job ran out."""


@contextmanager
def _reported(action: str) -> Iterator[None]:
    try:
        yield
    except QiskitError as error:
        raise DeviceError(f"cannot {action}: {error.message or type(error).__name__}") from error


class Runner(ABC):
    """Takes jobs, and later gives their shots."""

    @abstractmethod
    def submit(self, job: Job, tag: str) -> str:
        """Returns the job's id."""

    @abstractmethod
    def find(self, job_id: str | None, tag: str) -> str | None:
        """The id of an earlier job, unless it failed or is unknown."""

    @abstractmethod
    def collect(self, job_id: str, timeout: float) -> Shots:
        """Wait for a job's shots."""


class Service(Runner):
    """IBM's service, through the account that the backend came from."""

    def __init__(self, backend: BackendV2) -> None:
        self.backend = backend

    def submit(self, job: Job, tag: str) -> str:
        # The limit stops a job that runs far past its estimate. A tight one would waste what it had used.
        limit = min(max(300, round(3 * job.seconds)), MAX_SECONDS)
        options = {"max_execution_time": limit, "environment": {"job_tags": ["cqnn", tag]}}
        with _reported("submit a job"):
            pubs = [pub.bound() for pub in job.pubs(range(job.copies))]
            return str(runtime.Sampler(self.backend, options=options).run(pubs, shots=job.shots).job_id())

    def find(self, job_id: str | None, tag: str) -> str | None:
        service = self.backend.service
        with _reported("look up a recorded job"):
            try:
                jobs = service.jobs(job_tags=[tag]) if job_id is None else [service.job(job_id)]
            except runtime.RuntimeJobNotFound:
                return None
            return next((job.job_id() for job in jobs if job.status() not in ("ERROR", "CANCELLED")), None)

    def collect(self, job_id: str, timeout: float) -> Shots:
        with _reported(f"collect job {job_id}"):
            return [result.data for result in self.backend.service.job(job_id).result(timeout=timeout)]


class Simulation(Runner):
    """qiskit-ibm-runtime's local mode. A job runs when it is collected, and does not outlive the process."""

    def __init__(self, backend: BackendV2, rng: np.random.Generator) -> None:
        aer = extra_module("qiskit_aer", "ibm")
        # Simulating another provider's device would pass for a run on it.
        foreign = backend.provider is not None and not isinstance(backend, aer.AerSimulator)
        if foreign or backend.target.num_qubits is None:
            raise TypeError(f"backend must be an IBM device, a fake one or an AerSimulator; got {backend!r}")
        self.backend, self._rng = backend, rng
        self._waiting: dict[str, Job] = {}

    def submit(self, job: Job, tag: str) -> str:
        self._waiting[tag] = job
        return tag

    def find(self, job_id: str | None, tag: str) -> str | None:
        return tag if tag in self._waiting else None

    def collect(self, job_id: str, timeout: float) -> Shots:
        job = self._waiting.pop(job_id)
        layouts = job.template.layouts
        together = max(1, _SIMULATED_QUBITS // len(layouts[0]))
        entangled, parts = job.template.amplified[0].num_nonlocal_gates() > 0, []
        with _reported(f"simulate {self.backend.name}"):
            for first in range(0, job.copies, together):
                copies = range(job.copies)[first : first + together]
                simulator = self._simulator({qubit for copy in copies for qubit in layouts[copy]}, entangled)
                parts.append([self._sample(simulator, pub, job.shots) for pub in job.pubs(copies)])
        return [
            {name: bits for part in pub for name, bits in part.items()} for pub in zip(*parts, strict=True)
        ]

    def _sample(self, simulator: BackendV2, pub: Pub, shots: int) -> dict[str, BitArray]:
        """Each piece gets its own seed: within one job, equal circuits would get equal noise."""
        step, pieces = max(1, _SIMULATED_EXECUTIONS // shots), []
        for start in range(0, len(pub.values), step):
            options = {"simulator": {"seed_simulator": int(self._rng.integers(2**31))}}
            job = runtime.Sampler(simulator, options).run(
                [pub.bound(slice(start, start + step))], shots=shots
            )
            pieces.append(job.result()[0].data)
        return {name: BitArray.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}

    def _simulator(self, qubits: set[int], entangled: bool) -> BackendV2:
        from qiskit_aer import AerSimulator

        if isinstance(self.backend, AerSimulator):
            return self.backend
        limit = _ENTANGLED_QUBITS if entangled else _UNENTANGLED_QUBITS
        method = "automatic" if len(qubits) <= limit else "matrix_product_state"
        return AerSimulator(method=method, noise_model=noise_on(qubits, self.backend.target))


def noise_on(qubits: set[int], target: Target) -> Any:
    """Aer's noise model for some of a device's qubits. That of a whole large device takes many seconds."""
    from qiskit_aer.noise import NoiseModel, device

    part = Target(num_qubits=target.num_qubits, qubit_properties=target.qubit_properties)
    for name, places in target.items():
        if kept := {place: value for place, value in places.items() if place and qubits.issuperset(place)}:
            part.add_instruction(target.operation_from_name(name), kept, name=name)
    model = NoiseModel(basis_gates=list(part.operation_names))
    for place, error in device.basic_device_readout_errors(target=part):
        model.add_readout_error(error, place)
    for name, place, error in device.basic_device_gate_errors(target=part):
        model.add_quantum_error(error, name, place)
    return model


def resolve(backend: Any) -> BackendV2:
    """The backend that the `backend=` argument stands for. Only a name such as "ibm_fez" uses the network."""
    if isinstance(backend, BackendV2):
        return backend
    if not isinstance(backend, str):
        raise TypeError(f"backend must be a Qiskit backend or the name of one; got {backend!r}")
    if backend.startswith("ibm_"):
        with _reported(f"open {backend} with the account in Qiskit's store"):
            return runtime.QiskitRuntimeService().backend(backend)
    if backend == "aer_simulator":
        return extra_module("qiskit_aer", "ibm").AerSimulator()
    for name, fake in vars(fake_provider).items():
        if hasattr(fake, "backend_name") and backend in (name, fake.backend_name):
            return fake()
    raise ValueError(
        "backend must name a device such as 'ibm_fez', a fake one such as 'fake_belem' or 'fake_fez', or "
        f"'aer_simulator'; got {backend!r}"
    )
