"""The paper's layered networks, and variations on them, as Cirq circuits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import cirq
import numpy as np
import sympy

from ._support.validation import Array, finite_array, integer, option
from .compiler import compile_circuit, readouts
from .program import MAX_ANGLE_TERMS, MAX_GATES, MAX_QUBITS, Program, check_size

Entangler = Callable[[Sequence[cirq.LineQubit]], cirq.OP_TREE]

E2 = cirq.PauliStringPhasorGate(cirq.DensePauliString("XY"), exponent_neg=-0.25, exponent_pos=0.25)
"""(I + i·X⊗Y)/√2, the paper's Eq. 9."""


def _ring(qubits: Sequence[cirq.LineQubit]) -> Iterator[tuple[cirq.LineQubit, cirq.LineQubit]]:
    return pairwise([*qubits, qubits[0]] if len(qubits) > 2 else qubits)


def _xy_coupling(qubits: Sequence[cirq.LineQubit]) -> Iterator[cirq.Operation]:
    """exp(i·γ·X⊗Y) along the chain, which is E2 at γ = π/4."""
    for a, b in pairwise(qubits):
        turn = sympy.Symbol(f"gamma_{a.x}") / sympy.pi
        gate = cirq.PauliStringPhasorGate(E2.dense_pauli_string, exponent_neg=-turn, exponent_pos=turn)
        yield gate.on(a, b)


ENTANGLERS: dict[str, Entangler] = {
    "e2": lambda qubits: [E2.on(*pair) for pair in pairwise(qubits)],
    "cz_ring": lambda qubits: [cirq.CZ(*pair) for pair in _ring(qubits)],
    "cnot_ring": lambda qubits: [cirq.CNOT(*pair) for pair in _ring(qubits)],
    "xy": _xy_coupling,
}
FREQUENCIES = ("trainable", "unit", "ternary")


@dataclass(frozen=True)
class Architecture:
    """How a layered network was asked for, as plain values. Whatever has no name is "custom"."""

    n_layers: int
    n_qubits: int
    n_inputs: int
    entangle: str = "all"
    encoding: str = "x"
    readout: str = "z_sum"
    entangler: str = "e2"
    frequencies: str = "trainable"

    def __post_init__(self) -> None:
        for name in ("n_layers", "n_qubits", "n_inputs"):
            object.__setattr__(self, name, integer(name, getattr(self, name)))
        option("entangle", self.entangle, ("none", "last", "all"))
        option("encoding", self.encoding, ("x", "y"))
        rotations = self.n_layers * self.n_qubits
        for what, size, limit in (
            ("qubits", self.n_qubits, MAX_QUBITS),
            ("gates", rotations * (3 if self.entangle == "all" else 2), MAX_GATES),
            ("parameters", rotations * (self.n_inputs + 2), MAX_ANGLE_TERMS),
        ):
            if size > limit:
                raise ValueError(
                    f"n_layers, n_qubits and n_inputs may ask for {limit:,} {what}; got {size:,}"
                )

    @property
    def label(self) -> str:
        """The paper's name, such as A1(8,4)."""
        kind = {"none": "A0", "all": "A1", "last": "A-last"}[self.entangle]
        return f"{kind}({self.n_layers},{self.n_qubits})"


def layered_program(
    shape: Architecture, readout: readouts.Observables, entangler: str | Entangler, absolute: bool
) -> Program:
    """Build and compile the circuit, with every frequency trainable."""
    qubits = cirq.LineQubit.range(shape.n_qubits)
    observables = readouts.listed(readout, "readout", qubits)
    _check_on(qubits, "readout", readouts.qubits_of(observables))
    if isinstance(entangler, cirq.Gate):
        raise TypeError(f"entangler must be a name or a function of the qubits; got the gate {entangler}")
    build = entangler if callable(entangler) else ENTANGLERS[option("entangler", entangler, ENTANGLERS)]
    coupling = cirq.Circuit() if shape.entangle == "none" else _coupling(build, qubits)
    check_size(sum(map(len, coupling)) * (shape.n_layers if shape.entangle == "all" else 1))
    coupling_names = list(
        dict.fromkeys(n for op in coupling.all_operations() for n in sorted(cirq.parameter_names(op)))
    )

    inputs = [sympy.Symbol(f"x{index}") for index in range(shape.n_inputs)]
    moments: list[cirq.Moment] = []
    params: list[sympy.Symbol] = []
    coupling_params: list[sympy.Symbol] = []
    for layer in range(shape.n_layers):
        columns = [_rotations(f"{layer}_{qubit.x}", inputs, shape.encoding, params) for qubit in qubits]
        moments += [
            cirq.Moment.from_ops(*map(cirq.Gate.on, row, qubits)) for row in zip(*columns, strict=True)
        ]
        if shape.entangle == "all" or layer == shape.n_layers - 1:
            renaming = {name: sympy.Symbol(f"{name}_layer{layer}") for name in coupling_names}
            coupling_params += renaming.values()
            moments += cirq.resolve_parameters(coupling, renaming, recursive=False) if renaming else coupling
    circuit = cirq.Circuit.from_moments(*moments)
    taken = {symbol.name for symbol in inputs + params}
    weights = [name for name in readouts.symbols_of(observables) if name not in taken]
    program = compile_circuit(
        circuit,
        observables if isinstance(readout, list | tuple) else observables[0],
        inputs,
        params,
        absolute=absolute,
        last_params=[*weights, *coupling_params],
        keep_source=callable(entangler),
    )
    # The gates give tidier angles than the unevaluated ones above.
    return replace(program, source=None) if program.source and program.is_as_written else program


def _rotations(
    place: str, inputs: Sequence[sympy.Symbol], encoding: str, params: list[sympy.Symbol]
) -> tuple[cirq.Gate, cirq.Gate]:
    """One qubit's two gates in one layer. Their symbols are appended to `params`."""
    omega = [sympy.Symbol(f"omega_{place}_{index}") for index in range(len(inputs))]
    beta, alpha = sympy.Symbol(f"beta_{place}"), sympy.Symbol(f"alpha_{place}")
    params += [*omega, beta, alpha]
    # Left unevaluated, since sympy's sorting of terms would take most of the time.
    products = (sympy.Mul(w, x, evaluate=False) for w, x in zip(omega, inputs, strict=True))
    data = sympy.Mul(2, sympy.Add(*products, beta, evaluate=False), evaluate=False)
    trained = sympy.Mul(2, alpha, evaluate=False)
    return (cirq.ry(trained), cirq.rx(data)) if encoding == "x" else (cirq.ry(data), cirq.rx(trained))


def _coupling(build: Entangler, qubits: Sequence[cirq.LineQubit]) -> cirq.Circuit:
    operations = build(qubits)
    try:
        coupling = cirq.Circuit(operations)
    except TypeError:
        raise TypeError(f"entangler must return Cirq operations; got {operations!r}") from None
    _check_on(qubits, "entangler", coupling.all_qubits())
    return coupling


def _check_on(qubits: Sequence[cirq.LineQubit], argument: str, used: Any) -> None:
    if strays := set(used) - set(qubits):
        raise ValueError(f"{argument} must act on cirq.LineQubit.range({len(qubits)}); got {min(strays)!r}")


def fixed_frequencies(shape: Architecture, frequencies: Any) -> Array:
    """Every ω, flat and in the parameters' order. The usual Rx(x) is ω = 1/2."""
    size = (shape.n_layers, shape.n_qubits, shape.n_inputs)
    named = isinstance(frequencies, str)
    omega = _preset(shape, frequencies).reshape(size) if named else finite_array("frequencies", frequencies)
    if omega.shape == size[:2]:
        omega = omega[..., None]
    if omega.ndim and (
        omega.ndim != 3 or any(got not in (1, want) for got, want in zip(omega.shape, size, strict=True))
    ):
        raise ValueError(
            f"frequencies must be a number, or have shape {size} or {size[:2]}; got {omega.shape}"
        )
    return np.broadcast_to(omega, size).ravel()


def _preset(shape: Architecture, name: str) -> Array:
    """ω for each gate and input. The gates take the inputs in turn, since a sum would merge them."""
    n_gates, n_inputs = shape.n_layers * shape.n_qubits, shape.n_inputs
    if n_gates < n_inputs:
        raise ValueError(
            f"frequencies={name!r} gives each input gates of its own, so n_layers × n_qubits must be at "
            f"least {n_inputs}; got {n_gates}"
        )
    if name == "ternary" and n_gates > 34 * n_inputs:
        raise ValueError(
            "frequencies='ternary' allows 34 encoding gates for each input, as higher powers of 3 are not "
            f"exact in float64; got {n_gates} for {n_inputs}"
        )
    turn, taken = np.divmod(np.arange(n_gates), n_inputs)
    omega = np.zeros((n_gates, n_inputs))
    omega[np.arange(n_gates), taken] = 0.5 * 3.0**turn if name == "ternary" else 0.5
    return omega
