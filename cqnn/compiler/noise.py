"""Putting a Cirq noise model on a circuit that still has symbols.

Cirq's simulators show a model the circuit with numbers for its angles. One noisy circuit with symbols must
stand for all of those, so it is compared with the model's own answers at several angles.
"""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from typing import Any

import cirq
import numpy as np
import sympy

from .._support.collector import collector_paused
from ..program import MAX_CHANNEL_QUBITS, Program
from ..program.source import resolved
from . import recompiled
from .decomposition import symbol_values

_Values = Mapping[str, float]
_Placement = Callable[[cirq.Circuit, cirq.NoiseModel], cirq.Circuit]

_BLIND_TO_ANGLES = (cirq.devices.ThermalNoiseModel, type(cirq.NO_NOISE))
_NAMED_EXPONENTS = (0.0, 1.0, 0.5, -0.5, 0.25)  # where a power equals a gate that a model may look for
_RANGES = ((0.0, 1.0), (-1.0, 0.0), (-100.0, 100.0))


class AngleDependentNoise(ValueError):
    """No one circuit with symbols has the model's noise at every angle."""


def noise_model(noise: Any) -> cirq.NoiseModel:
    try:
        return cirq.NoiseModel.from_noise_model_like(noise)
    except (TypeError, ValueError):
        raise TypeError(f"noise must be a cirq.NoiseModel or a one-qubit channel; got {noise!r}") from None


@collector_paused()
def with_noise(program: Program, model: cirq.NoiseModel) -> Program:
    """The program of its source circuit under a noise model."""
    circuit = program.source_circuit()
    if type(model) is cirq.ConstantQubitNoiseModel:
        return recompiled(program, _with_constant_noise(circuit, model))
    if _is_blind_to_angles(model) or not cirq.is_parameterized(circuit):
        return recompiled(program, circuit.with_noise(model))
    try:
        noisy = _checked(cirq.Circuit.with_noise, circuit, model)
        noisy = _checked(_on_numbers, circuit, model) if noisy is None else noisy
    except Exception:  # a model that reads an angle may object to a symbol in any way
        _on_numbers(circuit, model)  # unless it objects to the circuit itself
        noisy = None
    if noisy is None:
        raise AngleDependentNoise(
            f"noise must not depend on the angle of a gate with symbols, nor change from call to call, but "
            f"{type(model).__name__} does. It may add rotations whose angles are linear in the gate's"
        )
    return recompiled(program, noisy)


def _with_constant_noise(circuit: cirq.Circuit, model: cirq.NoiseModel) -> cirq.Circuit:
    """`circuit.with_noise(model)`, whose moments of noise are here one object, made and compiled once."""
    pair: Any = model.noisy_moment(marker := cirq.Moment(), sorted(circuit.all_qubits()))
    moments: list[cirq.Moment] = []
    for moment in circuit:
        moments += (
            [moment] if model.is_virtual_moment(moment) else (moment if m is marker else m for m in pair)
        )
    return cirq.Circuit.from_moments(*moments, tags=circuit.tags)


def _is_blind_to_angles(model: cirq.NoiseModel) -> bool:
    """Cirq's own models need no checks, unless they are keyed on one gate instead of a class."""
    if type(model) is cirq.devices.InsertionNoiseModel:
        return all(isinstance(key.gate_type, type) for key in model.ops_added)
    return type(model) in _BLIND_TO_ANGLES or type(model).__module__.startswith("cirq.contrib.noise_models")


def _on_numbers(circuit: cirq.Circuit, model: cirq.NoiseModel) -> cirq.Circuit:
    """The noise at some angles, around the gates with their symbols, for a model that passes over symbols."""
    numeric = _numeric(circuit, next(symbol_values(circuit, [(0.1, 0.9)])))
    pairs = zip(numeric.all_operations(), circuit.all_operations(), strict=True)
    originals = {id(number.untagged): own.untagged for number, own in pairs if number is not own}

    def original(operation: cirq.Operation) -> cirq.Operation:
        own = originals.get(id(operation.untagged))
        return operation if own is None else own.with_tags(*operation.tags)

    return _mapped(numeric.with_noise(model), original)


def _checked(place: _Placement, circuit: cirq.Circuit, model: cirq.NoiseModel) -> cirq.Circuit | None:
    """The noisy circuit, if it is right at random values of the symbols and at the named exponents."""
    noisy, freed = place(circuit, model), _with_free_exponents(circuit)
    trials = (circuit, noisy, _RANGES), (freed, place(freed, model), [(t, t) for t in _NAMED_EXPONENTS])
    for plain, placed, ranges in trials:
        for values in symbol_values(plain, ranges):
            if not _agree(placed, values, _numeric(plain, values).with_noise(model)):
                return None
    return noisy


def _with_free_exponents(circuit: cirq.Circuit) -> cirq.Circuit:
    """The moments that have symbols, with a new symbol for each power's whole exponent."""
    names = (f"exponent {index}" for index in count())

    def freed(operation: cirq.Operation) -> cirq.Operation:
        gate = operation.gate
        if not isinstance(gate, cirq.EigenGate) or not cirq.is_parameterized(gate.exponent):
            return operation
        return gate._with_exponent(sympy.Symbol(next(names))).on(*operation.qubits).with_tags(*operation.tags)

    return _mapped(cirq.Circuit(filter(cirq.is_parameterized, circuit), tags=circuit.tags), freed)


def _mapped(circuit: cirq.Circuit, change: Callable[[cirq.Operation], cirq.Operation]) -> cirq.Circuit:
    moments = (cirq.Moment.from_ops(*map(change, moment), tags=moment.tags) for moment in circuit)
    return cirq.Circuit(moments, tags=circuit.tags)


def _numeric(circuit: cirq.Circuit, values: _Values) -> cirq.Circuit:
    return _mapped(circuit, partial(_at, values=values))


def _at(operation: cirq.Operation, values: _Values) -> cirq.Operation:
    """Where it has no gate, as for acos(2), it keeps its symbols."""
    try:
        return resolved(operation, values)
    except (ValueError, TypeError, ArithmeticError):
        return operation


def _agree(placed: cirq.Circuit, values: _Values, expected: cirq.Circuit) -> bool:
    ours, theirs = [*placed.all_operations()], [*expected.all_operations()]
    if [op.qubits for op in ours] != [op.qubits for op in theirs]:
        return False
    # Most models put one gate on many qubits, which is then compared once.
    pairs = {
        (_identity(own), _identity(other)): (own, other) for own, other in zip(ours, theirs, strict=True)
    }
    return all(_same(_at(own, values).untagged, other.untagged) for own, other in pairs.values())


def _identity(operation: cirq.Operation) -> int:
    inner = operation.untagged
    return id(inner.gate if type(inner) is cirq.GateOperation else inner)


def _same(left: cirq.Operation, right: cirq.Operation) -> bool:
    """Users' gates often have no `==`, and that of a `KrausChannel` passes five digits."""
    if not isinstance(left.gate, cirq.KrausChannel) and left == right:
        return True
    if len(left.qubits) > MAX_CHANNEL_QUBITS or (operators := cirq.kraus(left, None)) is None:
        return _all_same(cirq.decompose_once(left, None), cirq.decompose_once(right, None))
    others = cirq.kraus(right, ())
    return np.shape(operators) == np.shape(others) and np.abs(np.subtract(operators, others)).max() < 1e-12


def _all_same(left: list[cirq.Operation] | None, right: list[cirq.Operation] | None) -> bool:
    if left is None or right is None or [op.qubits for op in left] != [op.qubits for op in right]:
        return False
    return all(map(_same, left, right))
