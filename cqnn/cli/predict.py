"""Add a saved model's predictions to a table, and write it as CSV."""

import argparse
from pathlib import Path

from . import engine_options, table_options
from .outputs import check_output, report, write_output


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
    import pandas as pd

    from ..model import as_model
    from ..storage import load_with_columns
    from ..storage.models import columns_of
    from . import dataset
    from .tables import BINARY_FORMATS, csv_blocks

    check_output("--out", args.out, "table of predictions", args.data, args.model)
    if args.out and Path(args.out).suffix.lower() in BINARY_FORMATS:
        raise ValueError(f"--out is written as CSV, so it should end in .csv; got {args.out}")
    source, stored = load_with_columns(args.model)
    model = as_model(source)
    columns = stored or columns_of(model)
    if args.std and source is model:
        raise ValueError(f"--std needs a fitted regressor; {args.model} holds only a network's parameters")
    names = [*dict.fromkeys(dataset.source_names(columns))]
    if len(wanted := args.input or names) != len(names):
        raise ValueError(f"--input must be given once for each of {names}; got {wanted}")

    table = table_options.table_from(args, wanted)
    inputs = dataset.for_prediction(table, wanted, columns)
    rows = inputs.dropna()
    strays = dataset.outside(rows, columns)
    if len(empty := inputs.index.difference(rows.index)):
        report(
            "warning", f"rows with no prediction, for a gap or an unknown category {dataset.listed(empty)}"
        )
    if len(beyond := rows.index[strays.any(axis=1)]):
        where = ", ".join(strays.columns[strays.any()])
        report("warning", f"rows outside the training range of {where} {dataset.listed(beyond)}")

    X = rows.to_numpy(float)
    estimate = model.estimate(X, engine_options.engine_from(args))
    results = {"prediction": estimate.values}
    if args.std:
        named = rows if hasattr(source, "feature_names_in_") else X
        results["std"] = source.predict(named, return_std=True)[1] if len(X) else estimate.stderr
    if args.shots or args.backend:
        results["stderr"] = estimate.stderr
    suffixes = [f"_{name}" for name in columns.targets] if len(columns.targets) > 1 else [""]
    added = {
        name + suffix: pd.Series(column, rows.index).reindex(inputs.index)
        for name, values in results.items()
        for suffix, column in zip(suffixes, values.reshape(len(X), len(suffixes)).T, strict=True)
    }
    write_output(args.out, csv_blocks(table, added))
