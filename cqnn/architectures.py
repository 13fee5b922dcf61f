"""The paper's layered networks, and variations on them. Only what users give in Cirq's terms needs Cirq."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from ._support.collector import collector_paused
from ._support.lazy import cirq, sympy
from ._support.validation import Array, finite_array, integer, option
from .compiler import readouts, recompiled
from .compiler.angles import AngleReader
from .compiler.channels import without_final_measurements
from .program import MAX_ANGLE_TERMS, MAX_GATES, MAX_QUBITS, Program, check_names, check_size
from .program.gates import NAMED_MATRICES, Fixed, Gate, Rotation, shifted
from .program.slots import ONE, SlotTable, Terms

Entangler: TypeAlias = "Callable[[Sequence[cirq.LineQubit]], cirq.OP_TREE]"

ENTANGLERS = ("e2", "cz_ring", "cnot_ring", "xy")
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


@collector_paused()
def layered_program(
    shape: Architecture, readout: readouts.Observables, entangler: str | Entangler, absolute: bool
) -> Program:
    """The network, with every frequency trainable."""
    qubits: Sequence[Any] = range(shape.n_qubits)
    if not readouts.are_names(readout):
        qubits = cirq.LineQubit.range(shape.n_qubits)
    observables = readouts.listed(readout, "readout", qubits)
    _check_on(qubits, "readout", readouts.qubits_of(observables))
    couplings = _couplings(shape, entangler)
    check_size(sum(len(coupling.gates) for coupling in couplings))

    inputs = [f"x{index}" for index in range(shape.n_inputs)]
    params = _rotation_params(shape)
    n_rotation_params, taken = len(params), {*inputs, *params}
    params += readouts.weight_names(observables, shape.n_qubits)
    params += [name for name in readouts.symbols_of(observables) if name not in taken]
    coupling_params = []
    for layer, coupling in enumerate(couplings):
        coupling_params.append(range(len(params), len(params) + coupling.n_params))
        params += [f"{name}_layer{layer}" for name in coupling.param_names]
    check_names(params + inputs)

    reader = AngleReader(params, inputs)
    moments: list[tuple[Gate, ...]] = []
    slots: list[Terms] = []
    for layer, coupling in enumerate(couplings):
        for axis, angles in zip("YX", _angles(shape, layer), strict=True):
            moments.append(tuple(Rotation((q,), axis, len(slots) + q) for q in range(shape.n_qubits)))
            slots += angles
        moments += (tuple(shifted(gate, 0, len(slots)) for gate in moment) for moment in coupling.moments)
        slots += reader.adopted(coupling.slots, coupling_params[layer])
    program = Program(
        labels=tuple(range(shape.n_qubits)),
        moments=tuple(moments),
        readouts=readouts.compiled(observables, qubits, reader, n_rotation_params, slots),
        slots=reader.table(slots),
        param_names=tuple(params),
        input_names=tuple(inputs),
        absolute=absolute,
        readout_axis=isinstance(readout, list | tuple),
    )
    if all(coupling.is_as_written for coupling in couplings):
        return program
    return _with_source(program, couplings)


def _rotation_params(shape: Architecture) -> list[str]:
    """Layer by layer and qubit by qubit: an ω for each input, β and α."""
    roles = [*(("omega", f"_{index}") for index in range(shape.n_inputs)), ("beta", ""), ("alpha", "")]
    places = [f"_{layer}_{qubit}" for layer in range(shape.n_layers) for qubit in range(shape.n_qubits)]
    return [role + place + suffix for place in places for role, suffix in roles]


def _angles(shape: Architecture, layer: int) -> tuple[list[Terms], list[Terms]]:
    """The angles of a layer's Ry and Rx gates. The encoding has 2(ω·x + β), and the other 2α."""
    n, width = shape.n_inputs, shape.n_inputs + 2
    firsts = range(layer * shape.n_qubits * width, (layer + 1) * shape.n_qubits * width, width)
    features = [*enumerate([*range(n), ONE])]
    data: list[Terms] = [{(first + at, feature): 2.0 for at, feature in features} for first in firsts]
    trained: list[Terms] = [{(first + n + 1, ONE): 2.0} for first in firsts]
    return (trained, data) if shape.encoding == "x" else (data, trained)


def _couplings(shape: Architecture, entangler: str | Entangler) -> list[Program]:
    """What ends each layer, as a program whose parameters are the entangler's symbols."""
    if not callable(entangler):
        option("entangler", entangler, ENTANGLERS)
    elif isinstance(entangler, cirq.Gate):
        raise TypeError(f"entangler must be a name or a function of the qubits; got the gate {entangler}")
    nothing = _coupling(shape.n_qubits)
    if shape.entangle == "none":
        return [nothing] * shape.n_layers
    if callable(entangler):
        inner, last = _own_coupling(entangler, shape.n_qubits)
    else:
        inner = last = _named_coupling(entangler, shape.n_qubits)
    return [inner if shape.entangle == "all" else nothing] * (shape.n_layers - 1) + [last]


def _coupling(
    n_qubits: int, gates: Sequence[Gate] = (), angles: Sequence[Terms] = (), params: Sequence[str] = ()
) -> Program:
    moments, table = tuple((gate,) for gate in gates), SlotTable.from_terms(angles, 0)
    return Program(tuple(range(n_qubits)), moments, ((),), table, tuple(params), ())


def _named_coupling(name: str, n_qubits: int) -> Program:
    """A ring of gates, or exp(i·γ·X⊗Y) along the chain. At γ = π/4 that is E2, the paper's Eq. 9."""
    chain = [*pairwise(range(n_qubits))]
    if gate := {"cz_ring": "CZ", "cnot_ring": "CX"}.get(name):
        ring = [*chain, (n_qubits - 1, 0)] if n_qubits > 2 else chain
        return _coupling(n_qubits, [Fixed(pair, NAMED_MATRICES[gate], gate) for pair in ring])
    rotations = [Rotation(pair, "XY", slot) for slot, pair in enumerate(chain)]
    if name == "e2":
        return _coupling(n_qubits, rotations, [{(ONE, ONE): -np.pi / 2}] * len(chain))
    gammas = [f"gamma_{qubit}" for qubit, _ in chain]
    return _coupling(n_qubits, rotations, [{(qubit, ONE): -2.0} for qubit, _ in chain], gammas)


def _own_coupling(entangler: Entangler, n_qubits: int) -> tuple[Program, Program]:
    """The user's entangler inside the circuit, and at its end, where final measurements are dropped."""
    operations = entangler(qubits := cirq.LineQubit.range(n_qubits))
    try:
        circuit = cirq.Circuit(operations)
    except TypeError:
        raise TypeError(f"entangler must return Cirq operations; got {operations!r}") from None
    _check_on(qubits, "entangler", circuit.all_qubits())
    names = (
        name for operation in circuit.all_operations() for name in sorted(cirq.parameter_names(operation))
    )
    blank = _coupling(n_qubits, params=[*dict.fromkeys(names)])
    inner, final = recompiled(blank, circuit), [*without_final_measurements(circuit).values()]
    return inner, inner if final == circuit.moments else recompiled(blank, cirq.Circuit.from_moments(*final))


def _with_source(program: Program, couplings: Sequence[Program]) -> Program:
    """Each layer's two moments of rotations, and then the entangler as its user wrote it."""
    from .program.source import Source, resolved  # it loads Cirq

    angles = program.slots.expressions(program.param_symbols, program.input_symbols)
    moments: list[cirq.Moment] = []
    for layer, coupling in enumerate(couplings):
        moments += program.cirq_moments(program.moments[len(moments) : len(moments) + 2], angles)
        renaming = {name: sympy.Symbol(f"{name}_layer{layer}") for name in coupling.param_names}
        moments += resolved(coupling.source_circuit(), renaming)
    return replace(program, source=Source(cirq.FrozenCircuit.from_moments(*moments)))


def _check_on(qubits: Sequence[Any], argument: str, used: Any) -> None:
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
