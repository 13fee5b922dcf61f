"""Engines run a `Program`. Users choose one by name or pass an engine object."""

from functools import cache
from importlib import import_module

from .._support.validation import option
from .base import Engine as Engine
from .base import Estimate as Estimate

EngineLike = str | Engine

_CLASSES = {"native": "NativeEngine", "qsim": "QsimEngine", "cuda": "CudaEngine"}


def resolve(engine: EngineLike) -> Engine:
    """The engine that the `engine=` argument stands for."""
    if isinstance(engine, str):
        return _named(engine)
    if not isinstance(engine, Engine):
        raise TypeError(
            f"engine must be one of {', '.join(map(repr, _CLASSES))} or an engine object; got {engine!r}"
        )
    return engine


@cache
def _named(name: str) -> Engine:
    if name.lower().startswith(("fake", "ibm_", "aer")):
        raise ValueError(f"engine must be an object for a device, as in cqnn.IBMEngine({name!r})")
    module = import_module(f".{option('engine', name, _CLASSES)}", __name__)
    engine: Engine = getattr(module, _CLASSES[name])()
    return engine
