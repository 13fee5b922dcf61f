"""Data re-uploading quantum neural networks."""

import ast
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path

__version__ = "0.3.0"

# Python that starts in a clone finds the unbuilt source ahead of the package that `pip install .` built.
_FOLDERS = [*__path__, *(str(Path(entry, __name__)) for entry in sys.path)]
if not (_BUILT := next((folder for folder in _FOLDERS if PathFinder.find_spec("_native", [folder])), None)):
    raise ImportError(
        f"cqnn is not built for this Python; run `pip install .` in {Path(__file__).parents[1]}"
    )
__path__[:] = [_BUILT]

# Public names load on first use, because importing Cirq takes seconds. A submodule's home is None.
_STUB = ast.parse(Path(_BUILT, "__init__.pyi").read_bytes()).body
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
