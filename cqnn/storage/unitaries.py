"""Fixed gates as matrices. Cirq's common gates keep their names too."""

from collections.abc import Callable
from math import isqrt
from numbers import Real

import cirq
import numpy as np
from numpy.typing import NDArray

from .._support.validation import require
from ..program import MAX_MATRIX_QUBITS, Fixed
from . import schema

_POWER = ("exponent", "global_shift")
_POWER_GATES = ("X", "Y", "Z", "H", "XX", "YY", "ZZ", "CX", "CZ", "CCX", "CCZ", "Swap", "ISwap")
_GATES: dict[str, tuple[Callable[..., cirq.Gate], tuple[str, ...]]] = {
    **{name: (getattr(cirq, f"{name}PowGate"), _POWER) for name in _POWER_GATES},
    "I": (lambda: cirq.I, ()),
    "CSwap": (cirq.CSwapGate, ()),
    "FSim": (cirq.FSimGate, ("theta", "phi")),
    "PhasedX": (cirq.PhasedXPowGate, ("phase_exponent", *_POWER)),
    "PhasedXZ": (cirq.PhasedXZGate, ("x_exponent", "z_exponent", "axis_phase_exponent")),
}
TOLERANCE = 1e-10


def to_record(fixed: Fixed) -> schema.Unitary:
    """The matrix, with the name and arguments that give the same Cirq gate, if there are any."""
    entries = fixed.matrix.real.ravel().tolist(), fixed.matrix.imag.ravel().tolist()
    for name, (_, keywords) in _GATES.items():
        if all(isinstance(getattr(fixed.gate, keyword, None), Real) for keyword in keywords):
            arguments = [float(getattr(fixed.gate, keyword)) for keyword in keywords]
            gate = _named(name, arguments)
            if gate == fixed.gate and _close(cirq.unitary(gate), fixed.matrix):
                return schema.Unitary(*entries, name, arguments)
    return schema.Unitary(*entries, None, [])


def from_record(record: schema.Unitary) -> tuple[NDArray[np.complex128], cirq.Gate]:
    """The matrix, checked, and its Cirq gate."""
    size = isqrt(len(record.real))
    require(
        size in (2 << n for n in range(MAX_MATRIX_QUBITS))
        and len(record.real) == len(record.imag) == size**2,
        f"a matrix must be square, on 1 to {MAX_MATRIX_QUBITS} qubits",
    )
    matrix = np.column_stack([record.real, record.imag]).view(np.complex128).reshape(size, size)
    matrix.setflags(write=False)
    with np.errstate(all="ignore"):
        require(_close(matrix @ matrix.conj().T, np.eye(size)), "a matrix must be unitary")
        gate = cirq.MatrixGate(matrix) if record.gate is None else _named(record.gate, record.arguments)
        require(_close(cirq.unitary(gate), matrix), "a gate's name must agree with its matrix")
    return matrix, gate


def keeps_its_class(fixed: Fixed) -> bool:
    record = to_record(fixed)
    kind = cirq.MatrixGate if record.gate is None else type(_named(record.gate, record.arguments))
    return type(fixed.gate) is kind


def _named(name: str, arguments: list[float]) -> cirq.Gate:
    require(name in _GATES, f"a gate's name must be one of {', '.join(_GATES)}; got {name!r:.40}")
    build, keywords = _GATES[name]
    require(len(arguments) == len(keywords), f"the gate {name} takes {len(keywords)} arguments")
    if name in ("X", "Y", "Z") and arguments == [1, 0]:
        return cirq.Pauli.by_index("XYZ".index(name))  # a class of its own, which noise may be keyed on
    return build(**dict(zip(keywords, arguments, strict=True)))


def _close(left: NDArray[np.inexact], right: NDArray[np.inexact]) -> bool:
    return left.shape == right.shape and bool(np.abs(left - right).max() <= TOLERANCE)
