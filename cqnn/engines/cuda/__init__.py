"""The CUDA engine, which compiles a kernel for each plan at run time."""

from .engine import CudaEngine as CudaEngine
