"""Builds the C++ extensions. CQNN_CXXFLAGS adds flags, such as -Werror or -fsanitize=address."""

import os
import shlex
from glob import glob

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import setup

EXTRA_FLAGS = shlex.split(os.environ.get("CQNN_CXXFLAGS", ""))


def extension(name: str, folder: str) -> Pybind11Extension:
    return Pybind11Extension(
        f"cqnn.{name}",
        sorted(glob(f"csrc/{folder}/*.cpp")),
        depends=sorted(glob("csrc/**/*.h", recursive=True)),
        cxx_std=20,
        extra_compile_args=["-O3", "-Wall", "-Wextra", "-ffp-contract=fast", "-pthread", *EXTRA_FLAGS],
        extra_link_args=["-pthread", *EXTRA_FLAGS],
    )


with ParallelCompile():
    setup(ext_modules=[extension("_native", "kernel"), extension("_fourier", "fourier")])
