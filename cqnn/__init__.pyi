# The public names. Type checkers read this file, and so does __init__.py.
from . import fourier as fourier
from . import jax as jax
from . import metrics as metrics
from . import plots as plots
from . import studies as studies
from . import torch as torch
from . import training as training
from ._support.threads import get_threads as get_threads
from ._support.threads import set_threads as set_threads
from .compiler.observable import Observable as Observable
from .engines.base import Estimate as Estimate
from .engines.cuda import CudaEngine as CudaEngine
from .engines.ibm import IBMEngine as IBMEngine
from .engines.native import NativeEngine as NativeEngine
from .engines.qsim import QsimEngine as QsimEngine
from .equations import Solution as Solution
from .equations import solve as solve
from .export.circuits import qasm_inputs as qasm_inputs
from .export.circuits import to_qasm as to_qasm
from .export.measured import MeasuredQasm as MeasuredQasm
from .export.measured import to_measured_qasm as to_measured_qasm
from .model import Model as Model
from .network import QNN as QNN
from .regressor import QNNClassifier as QNNClassifier
from .regressor import QNNRegressor as QNNRegressor
from .storage import load as load
from .storage import save as save
from .training import FitResult as FitResult
from .training import fit as fit

__version__: str
