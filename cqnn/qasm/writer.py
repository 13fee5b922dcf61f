"""OpenQASM 2 and 3 text. Every name in it is made here, so nothing that a user named becomes code."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from .._support.lazy import cirq
from ..program import MAX_QUBITS, Program
from .gates import Instruction, instructions

Angle = float | str
"""A number, or an expression of the input variables."""


def wires(program: Program) -> Sequence[int]:
    """Each qubit's index in the register: i for LineQubit(i), and for other kinds their place in order."""
    places = (
        q if isinstance(q, int) else q.x if isinstance(q, cirq.LineQubit) else -1 for q in program.labels
    )
    line = [place for place in places if 0 <= place < MAX_QUBITS]
    return line if len(line) == program.n_qubits else range(program.n_qubits)


def program_instructions(program: Program, angles: Sequence[Angle | list[str]]) -> Iterator[Instruction]:
    """Every gate of the program, for one angle per slot."""
    program.require_noiseless("QASM")
    return (instruction for gate in program.gates for instruction in instructions(gate, angles))


def turn_instructions(qubit: int, turn: Sequence[Angle]) -> list[Instruction]:
    """The rz and the ry that put an axis on z, so that measuring reads along that axis."""
    return [
        Instruction(name, (qubit,), angle) for name, angle in zip(("rz", "ry"), turn, strict=True) if angle
    ]


def write(
    version: int,
    wire_of: Sequence[int],
    body: Iterable[Instruction],
    *,
    inputs: Mapping[str, str] | None = None,
    measured: Sequence[int] = (),
) -> str:
    """A whole file. Qubit k is q[wire_of[k]], and qubit `measured[i]` is read into bit c[i].

    `inputs`, which only version 3 has, maps each variable to a remark on it.
    """
    n_qubits = wire_of[-1] + 1
    if version == 2:
        lines = ["OPENQASM 2.0;", 'include "qelib1.inc";', f"qreg q[{n_qubits}];"]
        register, measure = "creg c[{}];", "measure q[{qubit}] -> c[{bit}];"
    else:
        declarations = (_declaration(name, remark) for name, remark in (inputs or {}).items())
        lines = ["OPENQASM 3.0;", 'include "stdgates.inc";', *declarations, f"qubit[{n_qubits}] q;"]
        register, measure = "bit[{}] c;", "c[{bit}] = measure q[{qubit}];"
    if measured:
        lines.append(register.format(len(measured)))
    for name, qubits, angle in body:
        operands = ", ".join([f"q[{wire_of[qubit]}]" for qubit in qubits])
        argument = "" if angle is None else f"({angle if isinstance(angle, str) else literal(angle)})"
        lines.append(f"{name}{argument} {operands};")
    lines += [measure.format(qubit=wire_of[qubit], bit=bit) for bit, qubit in enumerate(measured)]
    return "\n".join(lines) + "\n"


def _declaration(name: str, remark: str) -> str:
    return f"input float[64] {name};" + (f" // {' '.join(remark.split())}" if remark else "")


def literal(number: float) -> str:
    """The shortest text that reads back exactly, with the decimal point that OpenQASM 2 demands."""
    text = repr(float(number))
    return text if "." in text else text.replace("e", ".0e")


def numbered(stem: str, count: int) -> list[str]:
    """Names padded with zeros, since Qiskit orders parameters alphabetically: x10 would precede x2."""
    return [f"{stem}{index:0{len(str(count - 1))}}" for index in range(count)]
