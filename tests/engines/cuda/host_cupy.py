"""A stand-in for CuPy that runs kernels on the host.

Like CuPy's, its arrays refuse to mix with NumPy's or to turn into them unasked.
"""

import ctypes
import os
import re
import subprocess
import tempfile
from functools import cache
from math import prod
from pathlib import Path
from types import SimpleNamespace

import numpy as np

LAUNCHER = """
extern "C" bool launch(int kind, unsigned blocks, unsigned threads, unsigned shared, int cooperative,
                       long long* sizes, double** pointers) {
  static long long* n;
  static double** p;
  cqnn::kKind = cqnn::Job::Kind(kind), n = sizes, p = pointers;
  return run_grid(blocks, threads, shared, cooperative, [] {
    cqnn::run(n[0], n[1], n[2], n[3], p[0], p[1], p[2], p[3], p[4], p[5], p[6], (unsigned*)p[7]);
  });
}
"""
KIND = re.compile(r"constexpr Job::Kind kKind = Job::Kind\((\d)\);")
CARD = SimpleNamespace(
    id=0,
    attributes={"MaxSharedMemoryPerBlockOptin": 48 * 1024, "MultiProcessorCount": 5},
    mem_info=(2**30, 2**31),
)
cuda = SimpleNamespace(is_available=lambda: True, Device=lambda: CARD)
# All that may be done with these arrays. A test checks that CuPy has each.
FUNCTIONS = {
    *("clip", "concatenate", "empty_like", "flatnonzero", "linalg.solve", "ones_like", "triu", "where"),
    *("zeros_like", "all"),
}
UFUNCS = {
    *("absolute", "add", "bitwise_and", "bitwise_or", "cos", "divide", "equal", "expit", "greater"),
    *("greater_equal", "invert", "isfinite", "less", "less_equal", "logaddexp", "matmul", "maximum"),
    *("minimum", "multiply", "negative", "power", "sin", "sqrt", "subtract", "exp", "log"),
}
ATTRIBUTES = {
    *("T", "all", "astype", "copy", "dtype", "item", "mT", "max", "mean", "min", "ndim", "reshape"),
    *("shape", "size", "sum"),
}
uploaded = []
"""The size of each array that has been copied to the device."""
downloaded = []
"""Likewise from it."""
launched = []
"""The number of parameter sets in each launch."""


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
        if name not in ATTRIBUTES:
            raise AttributeError(name)
        found = getattr(self._host, name)
        return (
            (lambda *arguments, **options: _called(found, arguments, options))
            if callable(found)
            else _wrapped(found)
        )

    def __getitem__(self, index):
        # CuPy copies a NumPy index to the device.
        return _wrapped(self._host[index if isinstance(index, np.ndarray) else _unwrapped(index)])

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
        downloaded.append(self._host.size)
        return self._host.copy()


def asarray(array, order="K"):
    if isinstance(array, ndarray):
        return ndarray(np.asarray(array._host, order=order))
    uploaded.append(np.size(array))
    return ndarray(np.array(array, order=order))


def empty(shape):
    if 8 * prod(shape) > CARD.mem_info[0]:
        raise MemoryError
    return ndarray(np.full(shape, np.nan))


def zeros(shape, dtype=float):
    return ndarray(np.zeros(shape, dtype))


def _compile(*arguments, source=None):
    flags = [*os.environ.get("CQNN_CXXFLAGS", "").split(), "-O0", "-std=c++20", "-w", "-fPIC"]
    command = ["g++", *flags, *arguments]
    # A sanitizer that is preloaded here must not run in the compiler too.
    environment = os.environ | {"LD_PRELOAD": ""}
    subprocess.run(command, input=source, text=True, check=True, env=environment, cwd=Path(__file__).parent)


@cache
def _threads():
    """The object file of host.cpp."""
    file = tempfile.NamedTemporaryFile(suffix=".o")  # noqa: SIM115
    _compile("-c", "host.cpp", "-o", file.name)
    return file


@cache
def _library(source):
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/kernel.so"
        text = f'#include "host.h"\n{source}{LAUNCHER}'
        _compile("-shared", "-o", path, _threads().name, "-x", "c++", "-", source=text)
        return ctypes.CDLL(path)


class RawKernel:
    """The kind of job becomes a variable, so that all kinds with derivatives share one compilation."""

    def __init__(self, code, name, options, enable_cooperative_groups):
        self.kind, self.cooperative = int(KIND.search(code)[1]), enable_cooperative_groups
        code = code.replace("kKind != Job::kPredict", "true" if self.kind else "false")
        self.code = KIND.sub("Job::Kind kKind;", code)

    def __call__(self, grid, block, arguments, shared_mem):
        shared_limit, n_processors = CARD.attributes.values()
        assert 0 < grid[0] <= (n_processors if self.cooperative else 2**31 - 1)
        assert shared_mem <= self.max_dynamic_shared_size_bytes <= shared_limit
        arrays = [array if array is None else array._host for array in arguments[4:]]
        for array, dtype in zip(arrays, [np.float64] * 7 + [np.uint32], strict=True):
            assert array is None or (array.flags.c_contiguous and array.dtype == dtype)
        sizes = (ctypes.c_longlong * 4)(*arguments[:4])
        pointers = (ctypes.c_void_p * 8)(*(array if array is None else array.ctypes.data for array in arrays))
        launched.append(arguments[0])
        launch = _library(self.code).launch
        launch.restype = ctypes.c_bool
        finished = launch(self.kind, *grid, *block, shared_mem, self.cooperative, sizes, pointers)
        assert finished, "threads diverged"
