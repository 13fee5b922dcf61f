"""From a Cirq circuit to a `Program`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import cirq
import numpy as np
import sympy
from numpy.typing import NDArray

from . import readouts
from .angles import AngleReader
from .program import MAX_GATES, MAX_MATRIX_QUBITS, Fixed, Gate, Program, Rotation
from .slots import ONE, SlotTable, Terms
from .validation import flag

Symbols = Sequence[sympy.Symbol | str]

_AXES: dict[type, str] = {cirq.Rx: "X", cirq.Ry: "Y", cirq.Rz: "Z"}

# Each power gate G**t is a product of commuting rotations, by share × πt, about these Pauli strings.
_POWERS: dict[type, dict[str, float]] = {
    cirq.XPowGate: {"X": 1},
    cirq.YPowGate: {"Y": 1},
    cirq.ZPowGate: {"Z": 1},
    cirq.XXPowGate: {"XX": 1},
    cirq.YYPowGate: {"YY": 1},
    cirq.ZZPowGate: {"ZZ": 1},
    cirq.CZPowGate: {"ZI": 0.5, "IZ": 0.5, "ZZ": -0.5},
    cirq.CXPowGate: {"ZI": 0.5, "IX": 0.5, "ZX": -0.5},
    cirq.ISwapPowGate: {"XX": -0.5, "YY": -0.5},
    cirq.SwapPowGate: {"XX": 0.5, "YY": 0.5, "ZZ": 0.5},
}

_DECOMPOSE_ABOVE_QUBITS = 3
_UNITARITY_TOLERANCE = 1e-7  # a matrix typed with eight digits, or kept in single precision, will do


def compile_circuit(
    circuit: cirq.AbstractCircuit,
    observable: readouts.Observables,
    inputs: Symbols,
    params: Symbols,
    *,
    absolute: bool = False,
    last_params: Symbols = (),
) -> Program:
    """Compile a circuit. Its parameters are `params`, then the readouts' weights, then `last_params`."""
    if not isinstance(circuit, cirq.AbstractCircuit):
        raise TypeError(f"circuit must be a cirq.Circuit; got {type(circuit).__name__}")
    observables = readouts.listed(observable, "observable")
    read = {qubit for o in observables if isinstance(o, cirq.PauliSum) for qubit in o.qubits}
    qubits = tuple(sorted(circuit.all_qubits() | read))
    if not qubits:
        raise ValueError("circuit must act on at least one qubit; got an empty circuit")
    first_names, weight_names = _names("params", params), readouts.weight_names(observables, len(qubits))
    param_names = (*first_names, *weight_names, *_names("params", last_params))
    input_names = _names("inputs", inputs)
    for name, uses in Counter(param_names + input_names).most_common(1):
        if uses > 1:
            raise ValueError(
                f"inputs, params and readout weights must have distinct names; got {name!r} twice"
            )

    lowering = _Lowering(qubits, AngleReader(param_names, input_names))
    moments = tuple(lowering.moment(moment, index) for index, moment in enumerate(circuit))
    weights: list[Terms] = [{(len(first_names) + index, ONE): 1.0} for index in range(len(weight_names))]
    return Program(
        qubits=qubits,
        moments=moments,
        readouts=readouts.compiled(observables, lowering.index_of, first_slot=len(lowering.angles)),
        slots=SlotTable.from_terms(lowering.angles + weights, len(input_names), lowering.reader.nonlinear),
        param_names=param_names,
        input_names=input_names,
        absolute=flag("absolute", absolute),
        readout_axis=isinstance(observable, list | tuple),
    )


def _names(argument: str, symbols: Symbols) -> tuple[str, ...]:
    if isinstance(symbols, set | frozenset):
        raise TypeError(f"{argument} must be a list of sympy symbols, in order; got a set")
    flat = np.ravel(np.array(symbols, dtype=object))
    for symbol in flat:
        if not isinstance(symbol, sympy.Symbol | str):
            raise TypeError(f"{argument} must be a list of sympy symbols; got {symbol!r}")
    return tuple(symbol if isinstance(symbol, str) else symbol.name for symbol in flat)


class _Lowering:
    """Turns operations into rotations and fixed gates, and collects the rotations' angles."""

    def __init__(self, qubits: Sequence[cirq.Qid], reader: AngleReader) -> None:
        self.index_of = {qubit: index for index, qubit in enumerate(qubits)}
        self.reader = reader
        self.angles: list[Terms] = []
        self._n_gates = 0

    def moment(self, moment: cirq.Moment, index: int) -> tuple[Gate, ...]:
        gates: list[Gate] = []
        for operation in moment:
            try:
                gates += self._gates(operation.untagged)
            except ValueError as error:
                raise ValueError(f"cannot compile {operation} in moment {index}: {error}") from None
        return tuple(gates)

    def _gates(self, operation: cirq.Operation) -> Iterator[Gate]:
        self._count(1)
        if any(qubit.dimension != 2 for qubit in operation.qubits):
            raise ValueError("it must act on qubits, not qudits")
        qubits, gate = tuple(self.index_of[qubit] for qubit in operation.qubits), operation.gate
        if isinstance(gate, cirq.GlobalPhaseGate):
            return
        if gate is not None and (form := _as_rotations(gate)):
            yield from self._rotations(qubits, *form)
            return
        if isinstance(operation, cirq.CircuitOperation) and isinstance(operation.repetitions, int):
            self._count(abs(operation.repetitions), commit=False)
        fixed = gate is not None and not cirq.is_parameterized(gate) and cirq.has_unitary(gate)
        small = fixed and len(qubits) <= _DECOMPOSE_ABOVE_QUBITS
        parts = None if small else cirq.decompose_once(operation, None)
        if parts is not None and all(qubit in operation.qubits for part in parts for qubit in part.qubits):
            for part in parts:
                yield from self._gates(part.untagged)
        elif gate is None or not fixed:
            raise ValueError(f"{gate or operation} is not a rotation or a fixed unitary, nor made of them")
        elif len(qubits) > MAX_MATRIX_QUBITS:
            raise ValueError(f"a matrix may act on at most {MAX_MATRIX_QUBITS} qubits; got {len(qubits)}")
        elif qubits:
            yield Fixed(qubits, _unitary(gate), gate)

    def _rotations(self, qubits: tuple[int, ...], shares: dict[str, float], angle: Any) -> Iterator[Rotation]:
        terms = self.reader.read(angle)
        for paulis, share in shares.items():
            acted = tuple(qubit for qubit, letter in zip(qubits, paulis, strict=True) if letter != "I")
            if acted:
                self.angles.append({key: share * coefficient for key, coefficient in terms.items()})
                yield Rotation(acted, paulis.replace("I", ""), len(self.angles) - 1)

    def _count(self, gates: int, commit: bool = True) -> None:
        if self._n_gates + gates > MAX_GATES:
            raise ValueError(f"a circuit may have at most {MAX_GATES:,} gates")
        self._n_gates += gates if commit else 0


def _as_rotations(gate: cirq.Gate) -> tuple[dict[str, float], Any] | None:
    """The gate's Pauli strings, each with its share of one angle in radians."""
    if type(gate) in _AXES:
        # The JSON form has the angle as it was given; `exponent` has been divided by π.
        return {_AXES[type(gate)]: 1}, gate._json_dict_()["rads"]  # type: ignore[attr-defined]
    if isinstance(gate, cirq.PauliStringPhasorGate):
        paulis = "".join("IXYZ"[code] for code in gate.dense_pauli_string.pauli_mask)
        return {paulis: 1}, _radians(gate.exponent_neg - gate.exponent_pos)
    if isinstance(gate, cirq.EigenGate) and cirq.is_parameterized(gate):
        for kind, shares in _POWERS.items():
            if isinstance(gate, kind):
                return shares, _radians(gate.exponent)
    return None


def _radians(half_turns: Any) -> Any:
    return half_turns * (sympy.pi if isinstance(half_turns, sympy.Basic) else np.pi)


def _unitary(gate: cirq.Gate) -> NDArray[np.complex128]:
    matrix = np.asarray(cirq.unitary(gate), dtype=np.complex128)
    return _nearest_unitary(matrix.tobytes(), len(matrix))


@lru_cache(maxsize=64)
def _nearest_unitary(entries: bytes, size: int) -> NDArray[np.complex128]:
    """Adjoint differentiation undoes gates, so a matrix that was rounded is made exactly unitary."""
    matrix = np.frombuffer(entries, np.complex128).reshape(size, size)
    error = np.abs(matrix @ matrix.conj().T - np.eye(size)).max()
    if not error <= _UNITARITY_TOLERANCE * size:
        raise ValueError(f"its matrix must be unitary; got one that is off by {error:.1e}")
    if error < 1e-14 * size:
        return matrix
    left, _, right = np.linalg.svd(matrix)
    return np.asarray(left @ right)
