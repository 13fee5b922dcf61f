"""What PennyLane asks of a device."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.devices.default_qubit import accepted_analytic_measurement, accepted_sample_measurement
from pennylane.devices.modifiers import simulator_tracking, single_tape_support

from ..compiler.importers.pennylane.tapes import prepared
from ..compiler.importers.pennylane.values import Unsupported
from .circuits import Circuit
from .measurements import exact_results, sampled_results

_EXACT_GRADIENTS = ("best", "backprop", "adjoint", "device")


class FallbackWarning(UserWarning):
    """A tape has something that a network cannot hold, so one of PennyLane's simulators runs it."""


@simulator_tracking
@single_tape_support
class Device(qml.devices.Device):  # type: ignore[misc]
    """Runs QNodes on the native engine, with exact gradients in autograd, PyTorch and JAX.

    Parameters
    ----------
    wires
        Their number or their labels. Left out, they are those that each circuit uses.
    shots
        As on any device. PennyLane prefers `qml.set_shots` on the QNode.
    seed
        For samples: anything that NumPy's `default_rng` takes, or "global" to draw it from `np.random`.

    Examples
    --------
    >>> import pennylane as qml
    >>> @qml.qnode(qml.device("cqnn", wires=1))
    ... def circuit(x):
    ...     qml.RX(x, wires=0)
    ...     return qml.expval(qml.Z(0))
    >>> print(circuit(1.0).round(4))
    0.5403
    """

    name = "cqnn"

    def __init__(self, wires: Any = None, shots: Any = None, seed: Any = "global") -> None:
        super().__init__(wires=wires, shots=shots)
        is_global = isinstance(seed, str) and seed == "global"
        seed = np.random.randint(2**31) if is_global else seed
        self._rng = np.random.default_rng(np.asarray(seed) if hasattr(seed, "__array__") else seed)

    def supports_derivatives(self, execution_config: Any = None, circuit: Any = None) -> bool:
        """Whether results come with exact gradients. With shots, PennyLane shifts parameters instead."""
        method = "best" if execution_config is None else execution_config.gradient_method
        return method in _EXACT_GRADIENTS and not (circuit is not None and circuit.shots)

    supports_vjp = supports_derivatives

    def setup_execution_config(self, config: Any = None, circuit: Any = None) -> Any:
        """To PennyLane every exact method is "backprop", so that angles arrive still in their framework."""
        config = config or qml.devices.ExecutionConfig()
        if config.gradient_method not in _EXACT_GRADIENTS:
            return config
        return replace(
            config, gradient_method="backprop", use_device_gradient=True, use_device_jacobian_product=False
        )

    def preprocess_transforms(self, execution_config: Any = None) -> Any:
        """Only a check. Templates stay whole, as decomposing them would take longer than running them."""
        pipeline = qml.CompilePipeline()
        pipeline.add_transform(
            qml.devices.preprocess.validate_measurements,
            analytic_measurements=accepted_analytic_measurement,
            sample_measurements=accepted_sample_measurement,
            name=self.name,
        )
        return pipeline

    def execute(self, circuits: Any, execution_config: Any = None) -> Any:
        """Each tape's results."""
        with qml.QueuingManager.stop_recording():
            return tuple(self._results(tape, execution_config) for tape in circuits)

    def _results(self, given: Any, config: Any) -> Any:
        try:
            tape, wires = prepared(given, self.wires)
            circuit = Circuit.of(tape, wires)
            if not tape.shots:
                return _unwrapped(exact_results(circuit, tape.measurements))
            results = sampled_results(circuit, tape.measurements, tape.shots, self._rng)
            return (
                tuple(map(_unwrapped, results)) if tape.shots.has_partitioned_shots else _unwrapped(results)
            )
        except Unsupported as error:
            return self._fall_back(given, config or qml.devices.ExecutionConfig(), str(error))

    def _fall_back(self, tape: Any, config: Any, reason: str) -> Any:
        is_noisy = any(
            isinstance(op, qml.operation.Channel | qml.QubitDensityMatrix) for op in tape.operations
        )
        other = qml.device("default.mixed" if is_noisy else "default.qubit", wires=self.wires, seed=self._rng)
        config = other.setup_execution_config(config, tape)
        tapes, finish = other.preprocess_transforms(config)([tape])
        warnings.warn(
            f"{other.name} runs this circuit, at its own speed: {reason}", FallbackWarning, stacklevel=2
        )
        return finish(other.execute(tapes, config))[0]


def _unwrapped(results: Any) -> Any:
    return results[0] if len(results) == 1 else tuple(results)
