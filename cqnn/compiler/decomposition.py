"""An operation's parts, checked against its own unitary, since Cirq lets the two disagree."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice
from typing import Any

import cirq
import numpy as np
from numpy.typing import NDArray

from .gate_forms import plain_power

State = NDArray[np.complex128]
Parts = list[cirq.Operation]

# The tests check these decompositions, global phase included, so that compiling need not.
SOUND = frozenset(
    {
        *(cirq.HPowGate, cirq.CYPowGate, cirq.CCXPowGate, cirq.CCYPowGate, cirq.CCZPowGate),
        *(cirq.PhasedXPowGate, cirq.PhasedXZGate, cirq.PhasedISwapPowGate, cirq.PauliInteractionGate),
        *(cirq.FSimGate, cirq.PhasedFSimGate, cirq.PhaseGradientGate, cirq.QuantumFourierTransformGate),
        *(cirq.ParallelGate, cirq.QubitPermutationGate, cirq.DensePauliString, cirq.IdentityGate),
        cirq.CircuitOperation,
    }
)
_MAX_MATRIX_QUBITS, _MAX_STATE_QUBITS = 12, 20
_TOLERANCE = 1e-6  # a matrix kept in single precision will do

# Symbols take values from each range in turn, until enough of those have suited the gate.
_RANGES = [(0, 1), (-8, 0), (0, 8), (-4, 4), (-1, 0), (0, 0.1), (1, 2), (0, 100), (-100, 0), (0, 1e4)]
_CHECKS, _ATTEMPTS = 4, 200


class Decomposer:
    """Decomposes one circuit's operations."""

    def __init__(self) -> None:
        self._passed: set[tuple[type, bool]] = set()

    def parts(self, operation: cirq.Operation, *, controlled: bool = False) -> Parts | None:
        """Operations on the same qubits with the same effect, or None if the operation names none.

        A global phase counts only under a control. If the parts are wrong, a fixed gate has none, so that its
        matrix is used, and a gate with symbols is refused.
        """
        if isinstance(operation.gate, cirq.ControlledGate):
            gate, count = operation.gate, operation.gate.num_controls()
            target = gate.sub_gate.on(*operation.qubits[count:])
            return self._controlled(target, operation.qubits[:count], gate.control_values)
        if operation.gate is None and isinstance(operation, cirq.ControlledOperation):
            return self._controlled(operation.sub_operation, operation.controls, operation.control_values)

        parts = _stated_parts(operation)
        kind = type(_subject(operation))
        widest = _MAX_STATE_QUBITS if hasattr(kind, "_apply_unitary_") else _MAX_MATRIX_QUBITS
        if (
            parts is None
            or _is_sound(_subject(operation))
            or (kind, controlled) in self._passed
            or len(operation.qubits) > widest
        ):
            return parts
        has_own = hasattr(kind, "_unitary_") or hasattr(kind, "_apply_unitary_")
        if not cirq.is_parameterized(operation):
            return parts if not has_own or _agree(operation, parts, {}, controlled) is not False else None
        _check(operation, parts, controlled)
        if not has_own:  # its parts define it, and they are the same with numbers as with symbols
            self._passed.add((kind, controlled))
        return parts

    def _controlled(self, target: cirq.Operation, controls: Sequence[cirq.Qid], values: Any) -> Parts | None:
        parts = self.parts(target.untagged, controlled=True)
        return parts and [part.controlled_by(*controls, control_values=values) for part in parts]


def _subject(operation: cirq.Operation) -> Any:
    return operation if operation.gate is None else operation.gate


def _is_sound(subject: Any) -> bool:
    # Cirq drops this gate's global shift when it resolves the symbols, but keeps it in the parts.
    if isinstance(subject, cirq.PhasedISwapPowGate) and subject.global_shift:
        return False
    return type(subject) in SOUND


def _stated_parts(operation: cirq.Operation) -> Parts | None:
    """The operation's decomposition, if it has one that needs no other qubits."""
    if (power := plain_power(operation.gate)) is not None:
        return [power.on(*operation.qubits)]
    parts = cirq.decompose_once(operation, None)
    inside = parts is not None and set(operation.qubits).issuperset(q for part in parts for q in part.qubits)
    return parts if inside else None


def _check(operation: cirq.Operation, parts: Parts, controlled: bool) -> None:
    """Refuse parts that are wrong at any of a few values of the symbols."""
    checks = 0
    for values in symbol_values(operation, islice(cycle(_RANGES), _ATTEMPTS)):
        agree = _agree(operation, parts, values, controlled)
        if agree is False:
            where = ", ".join(f"{name} = {value:.3g}" for name, value in values.items())
            raise ValueError(f"its decomposition must match its unitary; they differ at {where:.200}")
        checks += agree is True
        if checks == _CHECKS:
            return


def symbol_values(part: Any, ranges: Iterable[tuple[float, float]]) -> Iterator[dict[str, float]]:
    """For each range, values from it for the symbols of a circuit or an operation."""
    names, rng = sorted(cirq.parameter_names(part)), np.random.default_rng(0)
    for low, high in ranges:
        yield dict(zip(names, rng.uniform(low, high, len(names)).tolist(), strict=True))


def _agree(operation: cirq.Operation, parts: Parts, values: dict[str, float], phase: bool) -> bool | None:
    """Whether the operation and its parts do the same to a random state. None if that cannot be told."""
    qubits = operation.qubits
    state = np.exp(2j * np.pi * np.random.default_rng(0).random((2,) * len(qubits)))

    def after(operations: Parts, stretch: float = 1.0) -> State:
        resolver = cirq.ParamResolver({name: value * stretch for name, value in values.items()})
        return _applied([cirq.resolve_parameters(each, resolver) for each in operations], qubits, state)

    try:
        with np.errstate(all="ignore"):
            own, made = after([operation]), after(parts)
            if not all(abs(np.mean(np.abs(each) ** 2) - 1) < 1e-3 for each in (own, made)):
                return None
            # Where angles are huge, their rounding alone moves the state.
            return _same(own, made, phase) or (
                False if _same(own, after([operation], 1 + 1e-12), phase) else None
            )
    except Exception:  # a user's gate may object in any way to values outside its range
        return None


def _same(left: State, right: State, phase: bool) -> bool:
    turn = 1 if phase else np.exp(1j * np.angle(np.vdot(right, left)))
    return bool(np.abs(left - turn * right).max() <= _TOLERANCE)


def _applied(operations: Parts, qubits: Sequence[cirq.Qid], state: State) -> State:
    """The state after operations without symbols. A gate's own unitary counts before its parts."""
    for operation in map(_without_identities, operations):
        axes = [qubits.index(qubit) for qubit in operation.qubits]
        args = cirq.ApplyUnitaryArgs(np.array(state), np.empty_like(state), axes)
        narrow = len(axes) <= _MAX_MATRIX_QUBITS
        result = cirq.apply_unitary(operation, args, None, allow_decompose=False) if narrow else None
        state = cirq.apply_unitary(operation, args) if result is None else result
    return state


def _without_identities(operation: cirq.Operation) -> cirq.Operation:
    """Cirq would read a phasor's I letters as Z."""
    if not isinstance(gate := operation.gate, cirq.PauliStringPhasorGate):
        return operation
    string = gate.dense_pauli_string.on(*operation.qubits)
    if not string:
        return cirq.global_phase_operation(1j ** (2 * gate.exponent_pos))
    return cirq.PauliStringPhasor(string, exponent_neg=gate.exponent_neg, exponent_pos=gate.exponent_pos)
