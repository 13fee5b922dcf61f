"""Data re-uploading quantum neural networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

# Public names load on first use, because importing Cirq takes seconds.
_HOMES = {
    "CudaEngine": "engines.cuda",
    "Estimate": "engines.base",
    "FitResult": "training",
    "IBMEngine": "engines.ibm",
    "MeasuredQasm": "export",
    "Model": "model",
    "NativeEngine": "engines.native",
    "QNN": "network",
    "QNNRegressor": "regressor",
    "QsimEngine": "engines.qsim",
    "fit": "training",
    "get_threads": "_support.threads",
    "load": "storage",
    "qasm_inputs": "export",
    "save": "storage",
    "set_threads": "_support.threads",
    "to_measured_qasm": "export",
    "to_qasm": "export",
}
_SUBMODULES = ("fourier", "plots", "studies", "training")
_ADAPTERS = ("jax", "torch")  # not in __all__, since they need extras

__all__ = [*_HOMES, *_SUBMODULES]

if TYPE_CHECKING:
    from . import fourier as fourier
    from . import plots as plots
    from . import studies as studies
    from . import training as training
    from ._support.threads import get_threads as get_threads
    from ._support.threads import set_threads as set_threads
    from .engines.base import Estimate as Estimate
    from .engines.cuda import CudaEngine as CudaEngine
    from .engines.ibm import IBMEngine as IBMEngine
    from .engines.native import NativeEngine as NativeEngine
    from .engines.qsim.engine import QsimEngine as QsimEngine
    from .export import MeasuredQasm as MeasuredQasm
    from .export import qasm_inputs as qasm_inputs
    from .export import to_measured_qasm as to_measured_qasm
    from .export import to_qasm as to_qasm
    from .model import Model as Model
    from .network import QNN as QNN
    from .regressor import QNNRegressor as QNNRegressor
    from .storage import load as load
    from .storage import save as save
    from .training import FitResult as FitResult
    from .training import fit as fit


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES or name in _ADAPTERS:
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'cqnn' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
