"""Add a saved model's predictions to a table, and write it as CSV."""

import argparse
from pathlib import Path

from . import engine_options, table_options
from .outputs import check_output, write_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from `cqnn fit` or `cqnn.save`")
    table_options.add_arguments(parser)
    parser.add_argument("--out", metavar="FILE", help="the CSV file to write (default: standard output)")
    parser.add_argument("--std", action="store_true", help="add the regressor's uncertainty, as a std column")
    parser.add_argument(
        "--input",
        action="append",
        metavar="COLUMN",
        help="the column for the model's next input, if the names differ; repeat for each input",
    )
    engine_options.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    import numpy as np
    import pandas as pd

    from ..model import as_model
    from ..storage import load_with_columns
    from ..storage.models import columns_of
    from .tables import BINARY_FORMATS, csv_blocks

    check_output("--out", args.out, "table of predictions", args.data, args.model)
    if args.out and Path(args.out).suffix.lower() in BINARY_FORMATS:
        raise ValueError(f"--out is written as CSV, so it should end in .csv; got {args.out}")
    source, stored = load_with_columns(args.model)
    model = as_model(source)
    columns = stored or columns_of(model)
    if args.std and source is model:
        raise ValueError(f"--std needs a fitted regressor; {args.model} holds only a network's parameters")
    wanted = args.input or columns.inputs
    if len(wanted) != len(columns.inputs):
        raise ValueError(f"--input must be given once for each of {columns.inputs}; got {wanted}")

    table = table_options.table_from(args, wanted)
    X = np.empty((len(table.cells), len(wanted)))
    for index, position in enumerate(table.positions(wanted)):
        read = table.days if columns.inputs[index] in columns.dates else table.numbers
        X[:, index] = read(position)

    estimate = model.estimate(X, engine_options.engine_from(args))
    results = {"prediction": estimate.values}
    if args.std:
        rows = pd.DataFrame(X, columns=columns.inputs) if hasattr(source, "feature_names_in_") else X
        results["std"] = source.predict(rows, return_std=True)[1]
    if args.shots or args.backend:
        results["stderr"] = estimate.stderr
    suffixes = [f"_{name}" for name in columns.targets] if len(columns.targets) > 1 else [""]
    added = {
        name + suffix: column
        for name, values in results.items()
        for suffix, column in zip(suffixes, values.reshape(len(X), -1).T, strict=True)
    }
    write_output(args.out, csv_blocks(table, added))
