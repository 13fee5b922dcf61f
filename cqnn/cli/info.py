"""Show the version, the kernel in use and the number of threads."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> None:
    from .. import __version__
    from .._support import kernels, threads

    print(f"cqnn {__version__}")
    print(f"kernel: {kernels.chosen()} (available: {', '.join(kernels.available())}; override: CQNN_KERNEL)")
    print(f"threads: {threads.get_threads()} (limit: CQNN_NUM_THREADS)")
