"""PennyLane's operations as steps, which keep a circuit's structure apart from its angles."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import cirq
import numpy as np
import pennylane as qml

from ....program import MAX_CHANNEL_QUBITS, MAX_MATRIX_QUBITS
from .observables import terms
from .preparation import replacing_channel, state_rotations
from .values import Unsupported, constant, known, require_constant

FIXED: dict[type, cirq.Gate] = {
    qml.X: cirq.X,
    qml.Y: cirq.Y,
    qml.Z: cirq.Z,
    qml.H: cirq.H,
    qml.S: cirq.S,
    qml.T: cirq.T,
    qml.SX: cirq.X**0.5,
    qml.CNOT: cirq.CNOT,
    qml.CZ: cirq.CZ,
    qml.SWAP: cirq.SWAP,
    qml.ISWAP: cirq.ISWAP,
    qml.Toffoli: cirq.TOFFOLI,
    qml.CCZ: cirq.CCZ,
    qml.CSWAP: cirq.CSWAP,
}
WORDS = {qml.RX: "X", qml.RY: "Y", qml.RZ: "Z", qml.IsingXX: "XX", qml.IsingYY: "YY", qml.IsingZZ: "ZZ"}

# These are decomposed only when a circuit is compiled, so that running it again costs one step for each.
# The numbers count the axes that each argument has when it is not broadcast.
_WHOLE: dict[type, tuple[int, ...]] = {
    **dict.fromkeys([*WORDS, qml.PauliRot, qml.MultiRZ, qml.PhaseShift, qml.GlobalPhase], (0,)),
    **dict.fromkeys([qml.IsingXY, qml.SingleExcitation, qml.DoubleExcitation], (0,)),
    **dict.fromkeys([qml.Rot, qml.U3], (0, 0, 0)),
    **dict.fromkeys([qml.AngleEmbedding, qml.IQPEmbedding], (1,)),
    qml.BasicEntanglerLayers: (2,),
    qml.StronglyEntanglingLayers: (3,),
    qml.QAOAEmbedding: (1, 2),
    qml.SimplifiedTwoDesign: (1, 3),
}
_MATRICES = (qml.QubitUnitary, qml.SpecialUnitary, qml.DiagonalQubitUnitary)
_BY_GENERATOR = (qml.ops.Evolution, qml.DoubleExcitationPlus, qml.DoubleExcitationMinus)
_DECOMPOSE_ABOVE_WIRES = 3

Controls = tuple[tuple[Hashable, int], ...]


class Step(NamedTuple):
    """An operation without its angles. Equal steps give equal circuits."""

    kind: Any
    """A PennyLane class, or "matrix", "channel" or "rotations"."""
    wires: tuple[Hashable, ...]
    options: Any = ()
    """A class's hyperparameters, the bytes of a matrix or of Kraus operators, or Pauli words."""
    controls: Controls = ()
    is_inverse: bool = False

    @property
    def ndims(self) -> tuple[int, ...]:
        """The axes that each of its arrays of angles has when it is not broadcast."""
        return (1,) if self.kind == "rotations" else _WHOLE.get(self.kind, ())


Steps = Iterator[tuple[Step, Sequence[Any]]]


def steps(operations: Iterable[Any], controls: Controls = ()) -> Steps:
    """Each step with its angles, which stay in their framework."""
    for op in operations:
        kind = type(op)
        if kind in FIXED:
            yield Step(kind, op.wires.labels, (), controls), ()
        elif kind in _WHOLE and _is_plain(options := tuple(op.hyperparameters.items())):
            yield Step(kind, op.wires.labels, options, controls), op.data
        elif isinstance(op, qml.ops.Controlled):
            own = zip(op.control_wires, map(int, op.control_values), strict=True)
            yield from steps([op.base], (*controls, *own))
        elif isinstance(op, qml.ops.Adjoint):
            yield from inverse(steps([op.base], controls))
        elif kind is not qml.Identity:
            yield from _uncommon_steps(op, controls)


def inverse(found: Steps) -> Steps:
    return ((step._replace(is_inverse=not step.is_inverse), angles) for step, angles in reversed([*found]))


def _is_plain(value: Any) -> bool:
    """Whether it can tell two steps apart. A function cannot, as it may hold angles of its own."""
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return isinstance(value, str | int | type | qml.wires.Wires)


def _uncommon_steps(op: Any, controls: Controls) -> Steps:
    wires = op.wires.labels
    if isinstance(op, qml.StatePrep):
        words, angles = state_rotations(constant(op, op.data[0]))
        yield Step("rotations", wires, words, controls), (angles,)
    elif isinstance(op, qml.BasisState):  # X is Rx(π) and a phase, so one circuit serves all bits
        bits = op.data[0] if (numbers := known(op.data[0], float)) is None else numbers
        yield Step(qml.AngleEmbedding, wires, (("rotation", qml.RX),), controls), (np.pi * bits,)
        yield Step(qml.GlobalPhase, (), (), controls), (-np.pi / 2 * bits.sum(-1),)
    elif isinstance(op, qml.operation.Channel):
        _require_one_matrix(op)
        kraus = np.array([constant(op, matrix) for matrix in op.kraus_matrices()])
        yield Step("channel", wires, kraus.tobytes(), controls), ()
    elif isinstance(op, qml.QubitDensityMatrix) and len(wires) <= MAX_CHANNEL_QUBITS:
        yield Step("channel", wires, replacing_channel(constant(op, op.data[0])).tobytes(), controls), ()
    elif isinstance(op, _BY_GENERATOR) and (generator := _commuting_generator(op)):
        for word, weight in generator:
            options = (("pauli_word", "".join(word.values())),)
            angle = -2 * qml.math.real(weight) * op.data[0]
            yield Step(qml.PauliRot, tuple(word), options, controls), (angle,)
    elif isinstance(op, qml.Projector):
        raise Unsupported("postselection is not a gate or a channel. Measure the outcome at the end instead")
    elif not _is_better_as_matrix(op) and op.has_decomposition:
        yield from steps(op.decomposition(), controls)
    elif op.has_matrix and len(wires) <= MAX_MATRIX_QUBITS:
        _require_one_matrix(op)
        yield Step("matrix", wires, _unitary(op).tobytes(), controls), ()
    else:
        raise Unsupported(
            f"{op.name} has no decomposition, nor a matrix on at most {MAX_MATRIX_QUBITS} qubits. Write it "
            "with PennyLane's standard gates"
        )


def _commuting_generator(op: Any) -> list[tuple[Any, Any]]:
    """For exp(i·angle·G), the Pauli words of G and their weights, or none unless they commute."""
    generator = qml.s_prod(-1, op.base) if isinstance(op, qml.ops.Evolution) else op.generator()
    parts = [(qml.pauli.PauliWord(dict(factors)), weight) for factors, weight in terms(generator)]
    are_paulis = all(letter in "XYZ" for word, _ in parts for letter in word.values())
    return parts if are_paulis and all(a.commutes_with(b) for a, _ in parts for b, _ in parts) else []


def _is_better_as_matrix(op: Any) -> bool:
    if isinstance(op, _MATRICES):
        return len(op.wires) <= MAX_MATRIX_QUBITS
    return bool(not op.data and op.has_matrix and len(op.wires) <= _DECOMPOSE_ABOVE_WIRES)


def _require_one_matrix(op: Any) -> None:
    require_constant(op)
    if op.batch_size:
        raise Unsupported(f"{op.name} is a matrix, so it cannot be broadcast. Write it with rotations")


def _unitary(op: Any) -> Any:
    matrix = constant(op, op.matrix())
    if not np.allclose(matrix @ matrix.conj().T, np.eye(len(matrix)), rtol=0, atol=1e-7 * len(matrix)):
        raise Unsupported(f"{op.name} is not unitary. Write it as a unitary or a channel")
    return matrix
