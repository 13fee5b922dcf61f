"""Data re-uploading quantum neural networks."""

import ast
from importlib import import_module
from pathlib import Path

__version__ = "0.3.0"

# Public names load on first use, because importing Cirq takes seconds. A submodule's home is None.
_STUB = ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
_HOMES = {
    alias.name: line.module for line in _STUB if isinstance(line, ast.ImportFrom) for alias in line.names
}

__all__ = sorted(_HOMES.keys() - {"jax", "torch"})  # those two need extras


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'cqnn' has no attribute {name!r}")
    module = import_module(f".{_HOMES[name] or name}", __name__)
    globals()[name] = getattr(module, name) if _HOMES[name] else module
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
