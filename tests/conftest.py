"""Settings that save the tests' time, and change no result."""

import gc
import os

from threadpoolctl import threadpool_limits

os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # what JAX compiles here runs only a few times
os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # Aer's idle threads would spin


def pytest_collection():
    """With PyTorch, JAX and Qiskit imported, each search of all objects for cycles takes about a second."""
    gc.set_threshold(50_000, 20)


def pytest_collection_finish():
    gc.freeze()
    threadpool_limits(1, "blas")  # its idle threads spin, on the cores of the other workers
