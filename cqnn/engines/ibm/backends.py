"""Qiskit's backends: finding one by name, its noise, and its failures."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import qiskit_ibm_runtime as runtime
from qiskit.circuit import Gate
from qiskit.exceptions import QiskitError
from qiskit.providers import BackendV2
from qiskit.transpiler import Target
from qiskit_ibm_runtime import fake_provider

from ..._support.fingerprints import fingerprint
from ..._support.validation import extra_module


class DeviceError(OSError):
    """The service or a job failed, or the wait for a job ran out."""


@contextmanager
def reported(action: str) -> Iterator[None]:
    """Any failure within becomes a `DeviceError`."""
    try:
        yield
    except DeviceError:
        raise
    except QiskitError as error:
        raise DeviceError(f"cannot {action}: {error.message or type(error).__name__}") from error
    except Exception as error:  # The client passes on whatever its parsers make of a damaged reply.
        raise DeviceError(f"cannot {action}: {type(error).__name__}: {error!s:.200}") from error


def check_simulable(backend: BackendV2) -> None:
    """Simulating another provider's device would pass for a run on it."""
    known = runtime.IBMBackend | extra_module("qiskit_aer", "ibm").AerSimulator
    foreign = not isinstance(backend, known) and backend.provider is not None
    if foreign or backend.target.num_qubits is None:
        raise TypeError(f"backend must be an IBM device, a fake one or an AerSimulator; got {backend!r}")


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


def simulated_content(backend: BackendV2) -> dict[str, Any]:
    """All that decides a simulation's shots: the target's gates and calibration, and Aer's options."""
    target, options = backend.target, dict(backend.options.items())
    if (noise := options.get("noise_model")) is not None:
        # Aer gives each error a random id.
        errors = {fingerprint(error | {"id": None}) for error in noise.to_dict()["errors"]}
        options["noise_model"] = errors, set(noise.basis_gates)
    gates = {
        name: (
            _fixed_angles(target.operation_from_name(name)),
            {place: known and (known.duration, known.error) for place, known in places.items()},
        )
        for name, places in target.items()
    }
    qubits = [qubit and (qubit.t1, qubit.t2, qubit.frequency) for qubit in target.qubit_properties or ()]
    return {"target": (target.num_qubits, target.dt, qubits, gates), "options": options}


def _fixed_angles(operation: Any) -> list[float]:
    angles = operation.params if isinstance(operation, Gate) else []
    return [angle for angle in angles if isinstance(angle, float)]


def resolve(backend: Any) -> BackendV2:
    """The backend that the `backend=` argument stands for. Only a name such as "ibm_fez" uses the network."""
    if isinstance(backend, BackendV2):
        return backend
    if not isinstance(backend, str):
        raise TypeError(f"backend must be a Qiskit backend or the name of one; got {backend!r}")
    if backend.startswith("ibm_"):
        with reported(f"open {backend} with the account in Qiskit's store"):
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
