"""Holds JAX to AVX2 on a processor with AVX-512. For Linux, with `nm` from binutils."""

import ctypes
import os
import subprocess
from importlib import import_module
from pathlib import Path

UP_TO_FMA3 = 0x7F  # of the flags in ynnpack/base/arch.h


def hold_jax() -> None:
    """Call before JAX first computes.

    XLA's flag covers only the code that XLA generates. Its matrix products and sums run in YNNPACK, which has
    no setting, so the word in which that keeps the processor's features is masked in this process.
    """
    os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_cpu_max_isa=AVX2"
    os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    import_module("jax")  # which loads the library
    mappings = Path("/proc/self/maps").read_text().splitlines()
    first = next(line for line in mappings if line.endswith("/libjax_common.so"))
    start, library = int(first.partition("-")[0], 16), first.split(maxsplit=5)[5]
    symbols = subprocess.check_output(["nm", "--no-sort", "--defined-only", library], text=True).splitlines()
    offsets = {line.split()[2]: int(line.split()[0], 16) for line in symbols if "arch_flags" in line}
    features = ctypes.CFUNCTYPE(ctypes.c_uint64)(start + offsets["_ZN3ynn24get_supported_arch_flagsEv"])
    kept = ctypes.c_uint64.from_address(start + offsets["_ZZN3ynn24get_supported_arch_flagsEvE5flags"])
    kept.value = features() & UP_TO_FMA3
