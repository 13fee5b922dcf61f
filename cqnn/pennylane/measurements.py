"""PennyLane's measurements, from a network's readouts or from its state."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pennylane as qml
from pennylane.devices import qubit, qubit_mixed
from pennylane.measurements import ClassicalShadowMP, ExpectationMP, ProbabilityMP, ShadowExpvalMP, VarianceMP

from ..compiler.importers.pennylane.observables import Terms, observable_of, outcomes, products, terms
from ..compiler.importers.pennylane.values import Unsupported, known
from .circuits import Circuit
from .states import density_matrix, is_reduced_better, state_vector

_FEW_WIRES = 6  # on more, probabilities that need no gradient are quicker from the state


class _Request(NamedTuple):
    readouts: Sequence[Terms]
    finish: Callable[[Any], Any]
    """From their expectations ([K,] m) to the measurement's result."""


def exact_results(circuit: Circuit, measurements: Sequence[Any]) -> list[Any]:
    """All the measurements that are made of readouts share one call of the kernel."""
    requests = [_request(circuit, measurement) for measurement in measurements]
    readouts = [readout for request in filter(None, requests) for readout in request.readouts]
    values: Any = circuit.expectations(readouts) if readouts else None
    results, start = [], 0
    for measurement, request in zip(measurements, requests, strict=True):
        if request is None:
            simulator, state, (mapped,) = _state_for(circuit, [measurement])
            results.append(simulator.measure(mapped, state, is_state_batched=circuit.is_broadcast))
        else:
            results.append(request.finish(values[..., start : start + len(request.readouts)]))
            start += len(request.readouts)
    return results


def sampled_results(circuit: Circuit, measurements: Sequence[Any], shots: Any, rng: Any) -> Any:
    if circuit.is_broadcast and any(isinstance(m, ClassicalShadowMP | ShadowExpvalMP) for m in measurements):
        raise Unsupported("classical shadows cannot be broadcast. Call the QNode once for each row")
    simulator, state, mapped = _state_for(circuit, measurements)
    return simulator.measure_with_samples(mapped, state, shots, circuit.is_broadcast, rng=rng)


def _state_for(circuit: Circuit, measurements: Sequence[Any]) -> tuple[Any, Any, list[Any]]:
    """PennyLane's module that measures a state, the state with an axis for each bit, and the measurements."""
    wires = qml.wires.Wires.all_wires([measurement.wires for measurement in measurements]).labels
    if is_reduced_better(circuit, len(wires)):
        simulator, state, n_axes = qubit_mixed, density_matrix(circuit, wires), 2 * len(wires)
    else:
        simulator, state, wires, n_axes = qubit, state_vector(circuit), circuit.wires, len(circuit.wires)
    index_of = {wire: index for index, wire in enumerate(wires)}
    state = state.reshape((*state.shape[: circuit.is_broadcast], *(2,) * n_axes))
    return simulator, state, [measurement.map_wires(index_of) for measurement in measurements]


def _request(circuit: Circuit, measurement: Any) -> _Request | None:
    """None if the measurement is better made, or can only be made, on a state."""
    try:
        match measurement:
            case ExpectationMP():
                return _expectation(observable_of(measurement))
            case VarianceMP():
                return _variance(observable_of(measurement))
            case ProbabilityMP() if (
                len(measurement.wires) <= _FEW_WIRES or circuit.is_noisy or not circuit.numbers
            ):
                return _Request(products(outcomes(measurement)), _not_negative)
    except Unsupported:
        pass
    return None


def _expectation(observable: Any) -> _Request:
    """One readout, or one for each term if the framework must follow their weights."""
    parts = terms(observable)
    numbers: list[Any] = [weight if type(weight) is float else known(weight) for _, weight in parts]
    if all(number is not None for number in numbers):
        readout = tuple((factors, float(n.real)) for (factors, _), n in zip(parts, numbers, strict=True))
        return _Request([readout], lambda values: values[..., 0][()])
    weights = qml.math.real(qml.math.stack([weight for _, weight in parts]))
    return _Request([((factors, 1.0),) for factors, _ in parts], lambda values: (values * weights).sum(-1))


def _variance(observable: Any) -> _Request:
    is_projector = isinstance(observable, qml.Projector)
    mean = _expectation(observable)
    square = mean if is_projector else _expectation(qml.prod(observable, observable))
    split = len(mean.readouts)
    return _Request(
        [*mean.readouts, *square.readouts],
        lambda values: _not_negative(
            square.finish(values[..., split:]) - mean.finish(values[..., :split]) ** 2
        ),
    )


def _not_negative(values: Any) -> Any:
    """Rounding may leave a zero just below 0, where it has no logarithm or root. Derivatives are kept."""
    return values - qml.math.detach(values * (values < 0))
