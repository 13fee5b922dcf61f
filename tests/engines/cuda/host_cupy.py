"""A stand-in for CuPy that runs kernels on the host.

Like CuPy's, its arrays refuse to mix with NumPy's or to turn into them unasked.
"""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

LAUNCHER = """
extern "C" bool launch(unsigned blocks, unsigned threads, long long a, long long b, long long c, double** p) {
  return run_grid(blocks, threads, [=] { cqnn::run(a, b, c, p[0], p[1], p[2], p[3], p[4], p[5], p[6]); });
}
"""
CARD = SimpleNamespace(id=0, attributes={"MaxSharedMemoryPerBlockOptin": 48 * 1024}, mem_info=(2**30, 2**31))
cuda = SimpleNamespace(is_available=lambda: True, Device=lambda: CARD)
# The NumPy functions that may be given these arrays. A test checks that CuPy has each.
FUNCTIONS = {
    "clip",
    "count_nonzero",
    "flatnonzero",
    "linalg.solve",
    "ones_like",
    "triu",
    "where",
    "zeros_like",
    "all",
}
UFUNCS = {
    "absolute",
    "add",
    "bitwise_and",
    "bitwise_or",
    "divide",
    "equal",
    "expit",
    "greater",
    "greater_equal",
    "invert",
    "isfinite",
    "less",
    "less_equal",
    "logaddexp",
    "matmul",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "power",
    "sqrt",
    "subtract",
}
uploaded = []
"""The size of each array that has been copied to the device."""


def _wrapped(value):
    return ndarray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _unwrapped(value):
    if isinstance(value, np.ndarray) and value.ndim:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrapped, value))
    return value._host if isinstance(value, ndarray) else value


def _called(function, arguments, options):
    return _wrapped(
        function(*_unwrapped(arguments), **{name: _unwrapped(value) for name, value in options.items()})
    )


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    __module__ = "cupy"

    def __init__(self, host):
        self._host = host

    def __array__(self, *arguments, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __array_ufunc__(self, ufunc, method, *arguments, **options):
        assert ufunc.__name__ in UFUNCS
        return _called(getattr(ufunc, method), arguments, options)

    def __array_function__(self, function, types, arguments, options):
        assert f"{function.__module__}.{function.__name__}".removeprefix("numpy.") in FUNCTIONS
        return _called(function, arguments, options)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._host, name)
        return (
            (lambda *arguments, **options: _called(found, arguments, options))
            if callable(found)
            else _wrapped(found)
        )

    def __getitem__(self, index):
        return _wrapped(self._host[_unwrapped(index)])

    def __setitem__(self, index, value):
        self._host[_unwrapped(index)] = _unwrapped(value)

    def __len__(self):
        return len(self._host)

    def __bool__(self):
        return bool(self._host)

    def __float__(self):
        return float(self._host)

    def __index__(self):
        return self._host.__index__()

    def get(self):
        return self._host.copy()


def asarray(array):
    if isinstance(array, ndarray):
        return array
    uploaded.append(np.size(array))
    return ndarray(np.array(array))


def ascontiguousarray(array):
    return ndarray(np.ascontiguousarray(array._host))


def empty(shape):
    return ndarray(np.full(shape, np.nan))


def isnan(array):
    return ndarray(np.isnan(array._host))


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


@cache
def _library(source):
    with tempfile.TemporaryDirectory() as folder:
        header, path = Path(__file__).with_name("host.h"), f"{folder}/kernel.so"
        command = [
            "g++",
            "-std=c++20",
            "-w",
            "-shared",
            "-fPIC",
            "-include",
            header,
            "-x",
            "c++",
            "-",
            "-o",
            path,
        ]
        subprocess.run(command, input=source + LAUNCHER, text=True, check=True)
        return ctypes.CDLL(path)


class RawKernel:
    def __init__(self, code, name, options):
        self.launch = _library(code).launch
        self.launch.restype = ctypes.c_bool

    def __call__(self, grid, block, arguments, shared_mem):
        assert 0 < grid[0] < 2**31
        assert (
            shared_mem
            <= self.max_dynamic_shared_size_bytes
            <= CARD.attributes["MaxSharedMemoryPerBlockOptin"]
        )
        arrays = [array if array is None else array._host for array in arguments[3:]]
        assert all(
            array.flags.c_contiguous and array.dtype == np.float64 for array in arrays if array is not None
        )
        pointers = (ctypes.c_void_p * 7)(*(array if array is None else array.ctypes.data for array in arrays))
        assert self.launch(*grid, *block, *map(ctypes.c_longlong, arguments[:3]), pointers), (
            "threads diverged"
        )
