"""The options that pick a network: a saved model, or one of the paper's by its shape."""

import argparse
from typing import Any

import cqnn

_SHAPE = {
    "n_layers": "--layers",
    "n_qubits": "--qubits",
    "n_inputs": "--inputs",
    **{name: f"--{name}" for name in ("entangle", "encoding", "readout", "entangler", "frequencies")},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL", help="a file from `cqnn fit` or `cqnn.save`")
    add = parser.add_argument_group("a network, in place of MODEL").add_argument
    add("-L", "--layers", dest="n_layers", type=int, metavar="L")
    add("-Q", "--qubits", dest="n_qubits", type=int, metavar="Q")
    add("--inputs", dest="n_inputs", type=int, metavar="N", help="default: 1")
    add("--entangle", help="all (A1, the default), none (A0) or last")
    add("--encoding", help="x (the default) or y")
    add("--readout", help="{x,y,z,general}_{sum,product} (default: z_sum)")
    add("--entangler", help="e2 (the default), cz_ring, cnot_ring or xy")
    add("--frequencies", help="trainable (the default), unit or ternary")


def source_from(args: argparse.Namespace) -> Any:
    """A classifier, a `Model` or a `QNN`."""
    from ..storage import load_with_columns

    shape = {name: value for name in _SHAPE if (value := getattr(args, name)) is not None}
    if args.model is None and not {"n_layers", "n_qubits"} <= shape.keys():
        raise ValueError("give a MODEL file, or both --layers and --qubits")
    if args.model is not None and shape:
        raise ValueError(
            f"{_SHAPE[next(iter(shape))]} must be left out with a MODEL, which has its own network"
        )
    return cqnn.QNN(**shape) if args.model is None else load_with_columns(args.model, regressor=False)[0]
