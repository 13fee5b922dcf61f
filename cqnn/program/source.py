"""The circuit as its user wrote it, which is what noise models and `net.circuit()` see."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, TypeVar

import cirq
import sympy

_Part = TypeVar("_Part")


@dataclass(frozen=True, eq=False)
class Source:
    """A circuit with one moment for each of its program's, and the values that `bind` gave its symbols."""

    circuit: cirq.FrozenCircuit
    bound: Mapping[str, float] = field(default_factory=dict)

    def at(self, values: Mapping[str, float]) -> cirq.Circuit:
        """The circuit with these values too."""
        return resolved(self.circuit, {**self.bound, **values}).unfreeze()


def resolved(part: _Part, values: Mapping[str, Any]) -> _Part:
    """A circuit or a part of one, with a number or another symbol for each of the named symbols."""
    return cirq.resolve_parameters(part, _ByName(values), recursive=False)


def printable(circuit: cirq.Circuit) -> cirq.Circuit:
    """Cirq cannot draw a global phase with symbols, so each becomes a `SymbolicPhase`."""

    def shown(operation: cirq.Operation) -> cirq.Operation:
        if isinstance(gate := operation.gate, cirq.GlobalPhaseGate) and cirq.is_parameterized(gate):
            return SymbolicPhase(gate).on().with_tags(*operation.tags)
        return operation

    for index, moment in enumerate(circuit):
        if not all(operation.qubits for operation in moment):
            circuit[index] = cirq.Moment(map(shown, moment), tags=moment.tags)
    return circuit


@dataclass(frozen=True)
class SymbolicPhase(cirq.Gate):
    """Stands for Cirq's own gate until its symbols have values."""

    plain: cirq.GlobalPhaseGate

    def _num_qubits_(self) -> int:
        return 0

    def _parameter_names_(self) -> Set[str]:
        return cirq.parameter_names(self.plain)

    def _resolve_parameters_(self, resolver: cirq.ParamResolver, recursive: bool) -> cirq.Gate:
        gate = cirq.resolve_parameters(self.plain, resolver, recursive)
        return SymbolicPhase(gate) if cirq.is_parameterized(gate) else gate

    def _decompose_(self, qubits: Sequence[cirq.Qid]) -> list[cirq.Operation]:
        return [self.plain.on()]

    def __str__(self) -> str:
        return str(self.plain.coefficient)


class _ByName(cirq.ParamResolver):
    """Inside a function, Cirq's own resolver misses a symbol with assumptions, and tries every name."""

    def value_of(self, value: Any, recursive: bool = False) -> Any:
        if not isinstance(value, sympy.Basic):
            return value
        known: Any = self.param_dict
        if isinstance(value, sympy.Symbol):
            return known.get(value.name, value)
        symbols = (symbol for symbol in value.free_symbols if symbol.name in known)
        result = value.xreplace({s: sympy.sympify(known[s.name], strict=True) for s in symbols})
        if not result.is_number:
            return result
        number = complex(result)  # a global phase's coefficient is not real
        return number if number.imag else number.real
