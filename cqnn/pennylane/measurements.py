"""PennyLane's measurements, from a network's readouts or from its state."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import pennylane as qml
from pennylane.devices import qubit, qubit_mixed
from pennylane.measurements import ClassicalShadowMP, ExpectationMP, ProbabilityMP, ShadowExpvalMP, VarianceMP

from ..compiler.importers.pennylane.observables import Terms, observable_of, outcomes, products, terms
from ..compiler.importers.pennylane.values import Unsupported, known
from .circuits import Circuit
from .states import MAX_NOISY_OUTCOME_WIRES, density_matrix, is_reduced_better, state_vector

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
    has_shadows = any(isinstance(m, ClassicalShadowMP | ShadowExpvalMP) for m in measurements)
    if has_shadows and circuit.is_broadcast:
        raise Unsupported("classical shadows cannot be broadcast. Call the QNode once for each row")
    is_diagonal = not has_shadows and all(m.obs is None or _has_only_z(m.obs) for m in measurements)
    simulator, state, mapped = _state_for(circuit, measurements, is_diagonal)
    return simulator.measure_with_samples(mapped, state, shots, circuit.is_broadcast, rng=rng)


def _has_only_z(observable: Any) -> bool:
    sentence = observable.pauli_rep
    return sentence is not None and all(letter == "Z" for word in sentence for letter in word.values())


def _state_for(
    circuit: Circuit, measurements: Sequence[Any], is_diagonal: bool = False
) -> tuple[Any, Any, list[Any]]:
    """PennyLane's module that measures a state, the state with an axis for each bit, and the measurements."""
    wires = qml.wires.Wires.all_wires([measurement.wires for measurement in measurements]).labels
    if is_diagonal and _are_projectors_better(circuit, len(wires)):
        # Any state with the same probabilities gives the same samples.
        probabilities = circuit.expectations(products(outcomes(qml.probs(wires))))
        simulator, state = qubit, _not_negative(probabilities) ** 0.5
    elif is_reduced_better(circuit, len(wires)):
        simulator, state = qubit_mixed, density_matrix(circuit, wires)
    else:
        simulator, state, wires = qubit, state_vector(circuit), circuit.wires
    bits = (2,) * len(wires) * (1 if simulator is qubit else 2)
    index_of = {wire: index for index, wire in enumerate(wires)}
    mapped = [measurement.map_wires(index_of) for measurement in measurements]
    return simulator, state.reshape((*state.shape[: circuit.is_broadcast], *bits)), mapped


def _request(circuit: Circuit, measurement: Any) -> _Request | None:
    """None if the measurement is better made, or can only be made, on a state."""
    with suppress(Unsupported):
        match measurement:
            case ExpectationMP():
                return _expectation(observable_of(measurement))
            case VarianceMP():
                return _variance(observable_of(measurement))
            case ProbabilityMP() if _are_projectors_better(circuit, len(measurement.wires)):
                return _Request(products(outcomes(measurement)), _not_negative)
    return None


def _are_projectors_better(circuit: Circuit, n_wires: int) -> bool:
    if circuit.is_noisy:
        return n_wires <= MAX_NOISY_OUTCOME_WIRES
    return n_wires <= _FEW_WIRES or circuit.numbers is None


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
