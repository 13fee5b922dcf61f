"""Add a saved model's predictions to a table, and write it as CSV."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import engine_options, table_options
from .outputs import check_output, report, write_output

if TYPE_CHECKING:
    from .._support.validation import Array
    from ..engines import Estimate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from `cqnn fit` or `cqnn.save`")
    table_options.add_arguments(parser)
    parser.add_argument("--out", metavar="FILE", help="the CSV file to write (default: standard output)")
    parser.add_argument("--std", action="store_true", help="add a regressor's uncertainty, as a std column")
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
    source, stored = load_with_columns(args.model, regressor=args.std)
    model = as_model(source)
    columns = stored or columns_of(model)
    if args.std and not hasattr(source, "spreads_"):
        held = "only a network's parameters" if source is model else "a classifier, which gives probabilities"
        raise ValueError(f"--std needs a fitted regressor; {args.model} holds {held}")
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

    X, engine = rows.to_numpy(float), engine_options.engine_from(args)
    estimate, sampled = model.estimate(X, engine), bool(args.shots or args.backend)
    if hasattr(source, "classes_"):
        results = _of_classes(source.classes_, estimate, sampled)
    else:
        results = _named("prediction", columns.targets, estimate.values)
        if args.std:
            from ..regressor.regressor import std_about

            exact = estimate.values if engine == "native" else model.predict(X)
            results |= _named("std", columns.targets, std_about(source, X, exact) if len(X) else exact)
        if sampled:
            results |= _named("stderr", columns.targets, estimate.stderr)
    added = {name: pd.Series(column, rows.index).reindex(inputs.index) for name, column in results.items()}
    write_output(args.out, csv_blocks(table, added))


def _of_classes(classes: Any, logits: Estimate, sampled: bool) -> dict[str, Any]:
    import numpy as np
    import pandas as pd

    from ..regressor.classifier import log_probabilities

    chances = np.exp(log_probabilities(logits.values))
    results = {"prediction": pd.array(classes.astype(str)[chances.argmax(axis=1)], "string")}
    results |= _named("probability", classes, chances)
    if sampled:
        results |= _named("stderr_logit", classes if logits.values.ndim == 2 else [""], logits.stderr)
    return results


def _named(name: str, outputs: Any, values: Array) -> dict[str, Any]:
    """A column for each output, which is part of its name if there are several."""
    names = [f"{name}_{output}" for output in outputs] if len(outputs) > 1 else [name]
    return dict(zip(names, values.reshape(len(values), len(names)).T, strict=True))
