"""Write a saved model's circuit as OpenQASM."""

import argparse

from .outputs import check_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file from `cqnn fit` or `cqnn.save`")
    add("--x", type=row, metavar="X0,X1,...", help="one input row (default: leave the inputs open)")
    add("--version", type=int, choices=(2, 3), help="of OpenQASM (default: 2 for a row, otherwise 3)")
    add("--measured", action="store_true", help="write JSON with measured circuits and how to read them")
    add("--out", metavar="FILE", help="default: standard output")


def row(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]


def run(args: argparse.Namespace) -> None:
    from .._support.files import write_atomically
    from ..export import to_measured_qasm, to_qasm
    from ..storage import load

    if args.out is not None:
        check_output(
            "--out", args.out, "measured export" if args.measured else "circuit in OpenQASM", args.model
        )
    model, version = load(args.model), args.version or (3 if args.x is None else 2)
    if args.measured:
        text = to_measured_qasm(model, x=args.x, version=version).to_json()
    else:
        text = to_qasm(model, x=args.x, version=version)
    if args.out is None:
        print(text, end="")
    else:
        write_atomically(args.out, text)
