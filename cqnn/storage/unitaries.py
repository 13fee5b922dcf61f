"""Fixed gates as matrices. Cirq's common gates keep their names too."""

from __future__ import annotations

from collections.abc import Callable
from math import isqrt
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from .._support.lazy import cirq
from .._support.validation import require
from ..program import MAX_MATRIX_QUBITS, Fixed
from ..program.gates import NAMED_MATRICES
from . import schema

_POWER = ("exponent", "global_shift")
_POWER_GATES = ("X", "Y", "Z", "H", "XX", "YY", "ZZ", "CX", "CZ", "CCX", "CCZ", "Swap", "ISwap")
_KEYWORDS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_POWER_GATES, _POWER),
    "I": (),
    "CSwap": (),
    "FSim": ("theta", "phi"),
    "PhasedX": ("phase_exponent", *_POWER),
    "PhasedXZ": ("x_exponent", "z_exponent", "axis_phase_exponent"),
}
TOLERANCE = 1e-10


def to_record(fixed: Fixed) -> schema.Unitary:
    """The matrix, with the name and arguments that give the same Cirq gate, if there are any."""
    entries = fixed.matrix.real.ravel().tolist(), fixed.matrix.imag.ravel().tolist()
    if isinstance(fixed.written, str):
        return schema.Unitary(*entries, fixed.written, [1.0, 0.0])
    for name, keywords in _KEYWORDS.items():
        if all(isinstance(getattr(fixed.gate, keyword, None), Real) for keyword in keywords):
            arguments = [float(getattr(fixed.gate, keyword)) for keyword in keywords]
            gate = _named(name, arguments)
            if gate == fixed.gate and _close(cirq.unitary(gate), fixed.matrix):
                return schema.Unitary(*entries, name, arguments)
    return schema.Unitary(*entries, None, [])


def from_record(record: schema.Unitary) -> tuple[NDArray[np.complex128], cirq.Gate | str]:
    """The matrix, checked, and its gate as `Fixed` holds it."""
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
        gate: cirq.Gate | str
        if record.gate in NAMED_MATRICES and record.arguments == [1, 0]:
            gate, own = record.gate, NAMED_MATRICES[record.gate]
        else:
            gate = cirq.MatrixGate(matrix) if record.gate is None else _named(record.gate, record.arguments)
            own = cirq.unitary(gate)
        require(_close(own, matrix), "a gate's name must agree with its matrix")
    return matrix, gate


def keeps_its_class(fixed: Fixed) -> bool:
    record = to_record(fixed)
    kind = cirq.MatrixGate if record.gate is None else type(_named(record.gate, record.arguments))
    return type(fixed.gate) is kind


def _named(name: str, arguments: list[float]) -> cirq.Gate:
    require(name in _KEYWORDS, f"a gate's name must be one of {', '.join(_KEYWORDS)}; got {name!r:.40}")
    keywords = _KEYWORDS[name]
    require(len(arguments) == len(keywords), f"the gate {name} takes {len(keywords)} arguments")
    if name in ("X", "Y", "Z") and arguments == [1, 0]:
        return cirq.Pauli.by_index("XYZ".index(name))  # a class of its own, which noise may be keyed on
    if name == "I":
        return cirq.I
    build: Callable[..., cirq.Gate] = getattr(
        cirq, f"{name}PowGate" if "exponent" in keywords else f"{name}Gate"
    )
    return build(**dict(zip(keywords, arguments, strict=True)))


def _close(left: NDArray[np.inexact], right: NDArray[np.inexact]) -> bool:
    return left.shape == right.shape and bool(np.abs(left - right).max() <= TOLERANCE)
