"""Write a saved model's circuit as OpenQASM."""

import argparse

import cqnn

from .outputs import check_output, write_output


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
    from ..storage import load_with_columns

    kind = "measured export" if args.measured else "circuit in OpenQASM"
    check_output("--out", args.out, kind, args.model)
    model, version = (
        load_with_columns(args.model, regressor=False)[0],
        args.version or (3 if args.x is None else 2),
    )
    if args.measured:
        text = cqnn.to_measured_qasm(model, x=args.x, version=version).to_json()
    else:
        text = cqnn.to_qasm(model, x=args.x, version=version)
    write_output(args.out, [text.encode()])
