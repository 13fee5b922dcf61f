"""Cirq's gates and tags as plain data, and back. Only the listed classes are ever built."""

from collections.abc import Mapping, Sequence
from numbers import Complex, Integral, Real
from typing import Any

import cirq
import numpy as np
import sympy

from .._support.validation import require
from ..program import MAX_CHANNEL_QUBITS, MAX_QUBITS
from ..program.gates import phasor
from ..program.source import resolved
from . import expressions, schema

_NAMES = """
    Rx Ry Rz XPowGate YPowGate ZPowGate HPowGate XXPowGate YYPowGate ZZPowGate MSGate SwapPowGate ISwapPowGate
    CXPowGate CYPowGate CZPowGate CCXPowGate CCYPowGate CCZPowGate CSwapGate FSimGate PhasedFSimGate
    PhasedXPowGate PhasedXZGate PhasedISwapPowGate PauliInteractionGate PauliStringPhasorGate DensePauliString
    DiagonalGate TwoQubitDiagonalGate ThreeQubitDiagonalGate MatrixGate IdentityGate GlobalPhaseGate WaitGate
    ControlledGate ParallelGate PhaseGradientGate QuantumFourierTransformGate QubitPermutationGate
    UniformSuperpositionGate CliffordGate SingleQubitCliffordGate
    AmplitudeDampingChannel GeneralizedAmplitudeDampingChannel PhaseDampingChannel BitFlipChannel
    PhaseFlipChannel DepolarizingChannel AsymmetricDepolarizingChannel KrausChannel MixedUnitaryChannel
    RandomGateChannel ResetChannel StatePreparationChannel MeasurementGate PauliMeasurementGate
    Duration ProductOfSums SumOfProducts MeasurementKey VirtualTag RoutingSwapTag
"""
_CLASSES: dict[str, Any] = {name: getattr(cirq, name) for name in _NAMES.split()}
_CLASSES |= {name: type(getattr(cirq, name)) for name in "XYZ"}
_NAME_OF = {kind: name for name, kind in _CLASSES.items()}
_TEXT_FIELDS = ("key", "name", "path", "error_probabilities")  # elsewhere, Cirq takes text for a symbol
_COUNT_FIELDS = {"n_qubits": MAX_CHANNEL_QUBITS} | dict.fromkeys(
    ["n", "num_qubits", "num_copies"], MAX_QUBITS
)
_TAGS = (bool, int, float, str, cirq.VirtualTag, cirq.RoutingSwapTag)
_MAX_DEPTH = 32


def to_record(gate: cirq.Gate, symbol_index: Mapping[str, int]) -> schema.Gate:
    """The gate's class and fields. A ValueError says that it is made of something that is not listed."""
    return schema.Gate(*_object(gate, symbol_index))


def from_record(record: schema.Gate, symbols: Sequence[sympy.Symbol]) -> cirq.Gate:
    gate: cirq.Gate = _built(record.name, record.fields, symbols, _MAX_DEPTH)
    require(isinstance(gate, cirq.Gate), f"{record.name} is not a gate")
    return gate


def comes_back(gate: cirq.Gate, record: schema.Gate, symbols: Sequence[sympy.Symbol]) -> bool:
    """Whether Cirq rebuilds this gate from its fields. Only the symbols' assumptions may be lost."""
    try:
        rebuilt = from_record(record, symbols)
        plain = {name: sympy.Symbol(name) for name in cirq.parameter_names(gate)}
        return bool(rebuilt == gate or resolved(rebuilt, plain) == resolved(gate, plain))
    except (ValueError, TypeError):
        return False


def tag_records(tags: Sequence[Any]) -> list[Any]:
    return [_record(tag, {}) if type(tag) in _TAGS else text_of(tag, type(tag).__name__) for tag in tags]


def tags_from(records: list[Any]) -> tuple[Any, ...]:
    return tuple(_value(record, (), _MAX_DEPTH, text=True) for record in records)


def text_of(value: Any, default: str) -> str:
    """Python's own description holds a memory address, which would change from run to run."""
    return default if str(value) == object.__repr__(value) else str(value)


def _object(value: Any, symbol_index: Mapping[str, int]) -> tuple[str, dict[str, Any]]:
    require(type(value) in _NAME_OF, f"{type(value).__name__} is not a listed class")
    fields = value._json_dict_()
    if isinstance(value, cirq.PauliInteractionGate):  # Cirq's JSON form leaves it out
        fields["exponent"] = value.exponent
    return _NAME_OF[type(value)], {key: _record(part, symbol_index) for key, part in fields.items()}


def _record(value: Any, symbol_index: Mapping[str, int]) -> Any:
    match value:
        case np.ndarray() if value.dtype.kind in "fc":
            return ["array", [*value.shape], value.real.ravel().tolist(), value.imag.ravel().tolist()]
        case np.ndarray() | np.generic():
            return _record(value.tolist(), symbol_index)
        case None | bool() | str():
            return value
        case sympy.Basic():
            require({s.name for s in value.free_symbols} <= symbol_index.keys(), "a symbol is not listed")
            return ["expression", expressions.to_tree(value, lambda symbol: symbol_index[symbol.name])]
        case Integral():
            return int(value)
        case Real():
            return float(value)
        case Complex():
            return ["complex", float(value.real), float(value.imag)]
        case list() | tuple():
            return ["list", *(_record(part, symbol_index) for part in value)]
        case dict():
            return ["dict", {str(key): _record(part, symbol_index) for key, part in value.items()}]
        case _:
            return ["object", *_object(value, symbol_index)]


def _built(name: str, fields: dict[str, Any], symbols: Sequence[sympy.Symbol], depth: int) -> Any:
    require(name in _CLASSES, f"a gate must be of a listed class; got {name!r:.40}")
    arguments = {key: _value(part, symbols, depth - 1, key in _TEXT_FIELDS) for key, part in fields.items()}
    for key in arguments.keys() & _COUNT_FIELDS:
        require(arguments[key] <= _COUNT_FIELDS[key], f"{key} must be at most {_COUNT_FIELDS[key]}")
    kind = phasor if name == "PauliStringPhasorGate" else _CLASSES[name]
    return getattr(kind, "_from_json_dict_", kind)(**arguments)


def _value(record: Any, symbols: Sequence[sympy.Symbol], depth: int, text: bool) -> Any:
    require(depth > 0, f"a gate may be nested {_MAX_DEPTH} deep")
    match record:
        case None | bool() | int() | float():
            return record
        case str() if text:
            return record
        case ["dict", dict(entries)] if text:
            return {key: _value(part, symbols, depth - 1, text=False) for key, part in entries.items()}
        case ["expression", tree]:
            return expressions.with_symbols(tree, symbols)
        case ["array", list(shape), list(real), list(imag)]:
            return (np.array(real, float) + 1j * np.array(imag, float)).reshape(shape)
        case ["complex", real, imag]:
            return complex(real, imag)
        case ["list", *parts]:
            return tuple(_value(part, symbols, depth - 1, text) for part in parts)
        case ["object", str(name), dict(fields)]:
            return _built(name, fields, symbols, depth)
        case _:
            raise ValueError(f"a gate's field must be a number or a listed kind of value; got {record!r:.80}")
