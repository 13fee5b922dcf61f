"""Telling whether two Python objects hold the same content, in any process."""

import copyreg
import dis
import hashlib
import io
import site
import sys
import sysconfig
import threading
from collections.abc import Iterator, MappingView
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import cirq
import numpy as np

_LIBRARIES = [
    Path(__file__).parents[1],
    *map(Path, [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]),
]
_PLUMBING = (
    io.IOBase,
    type(threading.Lock()),
    type(threading.RLock()),
    WeakKeyDictionary,
    WeakValueDictionary,
)
_CIRCUIT_PARTS = (cirq.Qid, cirq.Gate, cirq.Operation, cirq.Moment, cirq.AbstractCircuit)


def fingerprint(value: Any) -> str:
    """A hash of all that a value holds.

    An object counts with its class and the state that pickle would save. The user's own classes and functions
    count with their code and the variables that it reads, and those of an installed library with their names.
    """
    return _digest(value, ()).hex()[:32]


def _digest(value: Any, holders: tuple[int, ...]) -> bytes:
    """`holders` identifies the objects that the value lies within."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bytes):
        content = b"bytes" + value
    elif value is None or type(value) in (bool, int, float, complex, str):
        content = ascii(value).encode()
    elif id(value) in holders:
        content = b"holder %d" % holders[::-1].index(id(value))
    else:
        kind, parts = _parts(value)
        digests = [_digest(part, (*holders, id(value))) for part in parts]
        content = kind.encode() + b"".join(sorted(digests) if kind in ("set", "dict") else digests)
    return hashlib.sha256(content).digest()


def _parts(value: Any) -> tuple[str, Any]:
    """The kind of a value, and the values that it is made of."""
    match value:
        case list() | tuple() if type(value) in (list, tuple):
            return "list", value
        case MappingView():
            return "list", value
        case set() | frozenset():
            return "set", value
        case dict() | MappingProxyType() if type(value) in (dict, MappingProxyType):
            return "dict", value.items()
        case np.ndarray() if type(value) is np.ndarray:
            entries = value.tolist() if value.dtype.hasobject else value.tobytes()
            return "array", (value.dtype.str, value.shape, entries)
        case ModuleType() if _is_installed(value):
            return "installed", [value.__name__]
        case ModuleType():
            return "dict", [pair for pair in vars(value).items() if not pair[0].startswith("__")]
        case type() if _is_installed(sys.modules.get(value.__module__)):
            return "installed", (_home(value.__module__), value.__qualname__)
        case type():
            return "class", (value.__bases__, _members(value))
        case FunctionType():
            return "function", _function_parts(value)
        case CodeType():
            return "code", (value.co_code, value.co_consts, value.co_names, value.co_varnames)
        case MethodType():
            return "method", (value.__func__, value.__self__)
        case staticmethod() | classmethod():
            return "method", (type(value), value.__func__)
        case property():
            return "property", [value.fget]
        case cached_property():
            return "property", [value.func]
        case _:
            return "object", _object_parts(value)


def _object_parts(value: Any) -> Any:
    kind = type(value)
    if isinstance(value, _PLUMBING):
        return [kind]
    # Cirq's gates and qubits fill caches as they are used, and their JSON forms leave those out.
    in_cirq = isinstance(value, _CIRCUIT_PARTS) and kind.__module__.startswith("cirq.")
    if in_cirq and hasattr(value, "_json_dict_"):
        return kind, value._json_dict_()
    try:
        reduce = copyreg.dispatch_table.get(kind)
        recipe = reduce(value) if reduce else value.__reduce_ex__(4)
    except TypeError:
        raise TypeError(
            f"a {kind.__qualname__} cannot be compared with a stored one, since its content is hidden; "
            "leave it out in the __getstate__ of the object that holds it"
        ) from None
    if isinstance(recipe, str):  # a built-in function, or one behind a cache
        return getattr(value, "__module__", None), recipe, getattr(value, "__wrapped__", None)
    build, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
    if isinstance(state, dict):
        state = {name: part for name, part in state.items() if not _is_cache(kind, str(name))} or None
    return build, arguments, state, [*(items or ())], [*(pairs or ())]


def _is_cache(kind: type, name: str) -> bool:
    of_cirq = name.startswith("_method_cache_") or name in ("_hash", "_canonical_exponent_cached")
    return of_cirq or isinstance(getattr(kind, name, None), cached_property)


def _members(kind: type) -> dict[str, Any]:
    """A class's methods and constants, without Python's own notes on it."""
    return {
        name: member
        for name, member in vars(kind).items()
        if not name.startswith(("__", "_abc_")) or isinstance(member, FunctionType)
        if name not in getattr(kind, "__slots__", ()) and name not in getattr(kind, "_fields", ())
    }


def _function_parts(function: FunctionType) -> Any:
    code = function.__code__
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    if _is_installed(sys.modules.get(function.__globals__.get("__name__", ""))):
        return _home(function.__globals__["__name__"]), code.co_qualname, enclosed
    read = {name: function.__globals__[name] for name in _globals_read(code) & function.__globals__.keys()}
    names = {name for part in _nested(code) for name in part.co_names}
    used = [_used(value, names) for value in enclosed], {name: _used(read[name], names) for name in read}
    return code, function.__defaults__, function.__kwdefaults__, vars(function), used


def _used(value: Any, names: set[str]) -> Any:
    """Of a module of the user's own, only the attributes that some code names."""
    if not isinstance(value, ModuleType) or _is_installed(value):
        return value
    return {name: _used(getattr(value, name), names - {name}) for name in names & vars(value).keys()}


def _globals_read(code: CodeType) -> set[str]:
    steps = (step for part in _nested(code) for step in dis.get_instructions(part))
    return {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _home(module: str) -> str:
    """cqnn's own modules may move between releases."""
    return "cqnn" if module.startswith("cqnn.") else module


def _is_installed(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return False
    if (file := getattr(module, "__file__", None)) is None:
        return module.__name__.partition(".")[0] in sys.stdlib_module_names
    return any(map(Path(file).is_relative_to, _LIBRARIES))
