"""The `cqnn` command.

Each subcommand is a module with a docstring, `add_arguments(parser)` and `run(args)`. So that `cqnn --help`
is quick, it uses public names as `cqnn.name`, which load on first use, and imports the rest inside `run`.
"""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from .. import __version__
from .outputs import report

COMMANDS = ["demo", "fit", "predict", "count", "spectrum", "export", "reproduce", "info"]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        report("error", f"{message} (see {self.prog} --help)")
        self.exit(2)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. A failure is one line on standard error and a non-zero status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack letters such as ω
    args = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: report("warning", str(message))
            args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `cqnn predict ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        report("error", _described(error))
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="cqnn", description="Data re-uploading quantum neural networks.")
    parser.add_argument("--version", action="version", version=f"cqnn {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        command = import_module(f".{name}", __name__)
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        subparser.set_defaults(run=command.run)
        command.add_arguments(subparser)
    return parser


def _described(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error}"
