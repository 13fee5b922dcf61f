"""From OpenQASM to the arguments of `from_cirq`. Registers follow one another on `cirq.LineQubit`s."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

from qiskit import qasm2
from qiskit.circuit import Gate

from ...._support.files import read_limited
from ....program import MAX_GATES, check_size
from ..qiskit import Translation, assembled, line
from ..qiskit import translated as translated_qiskit
from ..qiskit.instructions import STANDARD

MAX_FILE_BYTES = 2**27

_STANDARD_INCLUDES = ("qelib1.inc", "stdgates.inc")
_VERSION_2_GATES = {
    name: qasm2.CustomInstruction(name, len(gate.params), gate.num_qubits, gate.base_class, builtin=True)
    for name, gate in STANDARD.items()
    if isinstance(gate, Gate) and gate.num_qubits
} | {gate.name: gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS}
_COMMENT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|//[^\n]*|/\*.*?\*/""", re.DOTALL)
_INCLUDE = re.compile(r"""\binclude\s*["']([^"'\n]*)["']\s*;""")
_DEFINITION = re.compile(r"\b(?:gate|def)\s+(\w+)[^{};]*\{([^{}]*)")
_VERSION = re.compile(r"\bOPENQASM\s+(\d+)[\d.]*\s*;")
_ONLY_IN_VERSION_3 = re.compile(r"stdgates\.inc|(^|;)\s*(qubit|bit|input)\b|\$\d")


def translated(text: str | bytes | PathLike[str], observable: Any, inputs: Any, params: Any) -> Translation:
    rule = "text must be OpenQASM, or a pathlib.Path to a file of it"
    if isinstance(text, PathLike):
        source = _with_includes(Path(text), Path(text).resolve().parent, set())
    elif isinstance(text, str | bytes):
        source = _INCLUDE.sub(_standard_include, _without_comments(text))
    else:
        raise TypeError(f"{rule}; got {type(text).__name__}")
    if ";" not in source:
        raise ValueError(f"{rule}; got {source.strip()!r:.80}")
    _check_definitions(source)
    stated = _VERSION.search(source)
    version = int(stated[1]) if stated else 3 if _ONLY_IN_VERSION_3.search(source) else 2
    if version == 2:
        return translated_qiskit(_version_2(source), observable, inputs, params)
    if version != 3:
        raise ValueError(f"text must be OpenQASM 2 or 3; got version {version}")
    from .statements import Reader  # its parser is slow to import

    reader = Reader(source)
    return assembled(reader.steps, line(reader.n_qubits), reader.inputs, observable, inputs, params)


def _without_comments(content: str | bytes) -> str:
    """The text, with each line where it was."""
    if isinstance(content, bytes):
        from bs4 import UnicodeDammit

        content = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    text = re.sub(r"\r\n?", "\n", content.removeprefix("\ufeff").replace("\xa0", " "))
    return _COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)


def _standard_include(found: re.Match[str]) -> str:
    if found[1] not in _STANDARD_INCLUDES:
        raise ValueError(
            f"text cannot include {found[1]!r}. Paste that file in, or pass a pathlib.Path, whose file may "
            "include others in its own folder"
        )
    return found[0]


def _with_includes(path: Path, folder: Path, seen: set[Path]) -> str:
    def included(found: re.Match[str]) -> str:
        if found[1] in _STANDARD_INCLUDES:
            return found[0]
        other = (folder / found[1]).resolve()
        if not other.is_relative_to(folder) or not other.is_file():
            raise ValueError(f"{path} can include only files in its own folder; got {found[1]!r}")
        return "" if other in seen else " ".join(_with_includes(other, folder, seen).splitlines())

    seen.add(path.resolve())
    with path.open("rb") as stream:
        content = read_limited(stream, MAX_FILE_BYTES, "an OpenQASM file")
    return _INCLUDE.sub(included, _without_comments(content))


def _check_definitions(source: str) -> None:
    """A few lines of gates that each use the last twice would take years to write out."""
    sizes: dict[str, int] = {}
    for name, body in _DEFINITION.findall(source):
        sizes[name] = 1 + sum(sizes.get(word, 0) for word in re.findall(r"\w+", body))
        check_size(sizes[name])


def _version_2(source: str) -> Any:
    """Files use more of Qiskit's gates than qelib1.inc has, unless they define those names themselves."""
    sizes = re.findall(r"\b([qc])reg\s+\w+\s*\[\s*(\d{1,100})", source)
    line(sum(int(size) for kind, size in sizes if kind == "q"))
    if sum(int(size) for kind, size in sizes if kind == "c") > MAX_GATES:
        raise ValueError(f"a circuit may have at most {MAX_GATES:,} classical bits")
    own = set(re.findall(r"\b(?:gate|qreg|creg)\s+(\w+)", source))
    known = [gate for name, gate in _VERSION_2_GATES.items() if name not in own]
    before, *after = _INCLUDE.split(source)[::2]  # Qiskit takes the standard include only once
    source = "".join([before, 'include "qelib1.inc";', *after]) if after else before
    try:
        return qasm2.loads(
            source, include_path=(), custom_instructions=known, custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL
        )
    except (qasm2.QASM2ParseError, RecursionError) as error:
        reason = re.sub(r"^<input>:(\d+),\d+", r"line \1", getattr(error, "message", str(error)))
        raise ValueError(f"cannot read the OpenQASM 2: {reason}") from None
