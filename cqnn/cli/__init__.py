"""The `cqnn` command.

Each subcommand is a module with a docstring, `add_arguments(parser)` and `run(args)`. It imports the rest of
cqnn inside `run`, so that `cqnn --help` is quick.
"""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from .. import __version__

COMMANDS = [
    "info",
]


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. A failure is one line on standard error and a non-zero status."""
    parser = argparse.ArgumentParser(prog="cqnn", description="Data re-uploading quantum neural networks.")
    parser.add_argument("--version", action="version", version=f"cqnn {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        command = import_module(f".{name}", __name__)
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        subparser.set_defaults(run=command.run)
        command.add_arguments(subparser)
    args = parser.parse_args(argv)
    try:
        args.run(args)
    except (ValueError, TypeError, OSError, MemoryError, ModuleNotFoundError) as error:
        print("cqnn: error:", " ".join(str(error).split()), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
