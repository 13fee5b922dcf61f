"""Fit a regressor or a classifier to a table, report its held-out error and save it."""

from __future__ import annotations

import argparse
import shlex
import warnings
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cqnn

from . import table_options
from .outputs import PLOT_FORMATS, check_output, check_plot, panels, report

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ..storage import Columns
    from .dataset import Dataset
    from .tables import Table

_FEW_VALUES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    table_options.add_arguments(parser)
    names: dict[str, Any] = {"metavar": "COLUMN", "action": "append"}
    add("--target", required=True, help="the column to predict; repeat for several", **names)
    add("--out", required=True, metavar="MODEL", help="the model file to write")
    add("--classify", action="store_true", help="take the target as classes (default: if it is text)")
    add("--balanced", action="store_true", help="predict as if all classes were equally common")
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--input", help="use only this input; repeat for several (default: all)", **names)
    chosen.add_argument("--ignore", help="leave this column out; repeat for several", **names)
    add("--category", help="take this column's numbers as names; repeat for several", **names)
    add("--skip-incomplete", action="store_true", help="leave out rows with a gap")
    add("--seed", type=int, default=0, metavar="N", help="for the split and the fit (default: 0)")
    add("--layers", type=int, metavar="L", help="default: chosen from the data")
    add("--qubits", type=int, metavar="Q", help="default: chosen from the data")
    add(
        "--holdout", type=float, default=0.2, metavar="SHARE", help="rows held out; 0 for none (default: 0.2)"
    )
    add(
        "--forecast", action="store_true", help="hold out the latest dates, or the last rows, not random ones"
    )
    add("--keep-outliers", action="store_true", help="train on gross outliers too")
    add("--engine", choices=("native", "cuda"), default="native", help="default: native")
    add("--plot", metavar="FILE", help=f"draw the fit ({', '.join(PLOT_FORMATS)})")


def run(args: argparse.Namespace) -> None:
    _check(args)
    X, y, columns, classes = data = _dataset(
        table_options.table_from(args, args.target + (args.input or [])), args
    )

    import pandas as pd
    from sklearn.base import clone

    from ..regressor import OutlierWarning
    from ..storage import save_with_columns
    from . import holdout
    from .dataset import listed, source_names

    _describe(data)
    kind, compare = (
        (
            partial(cqnn.QNNClassifier, class_weight="balanced" if args.balanced else None),
            holdout.compare_classes,
        )
        if classes
        else (cqnn.QNNRegressor, holdout.compare_numbers)
    )
    plotted = estimator = kind(
        args.layers, args.qubits, robust=not args.keep_outliers, random_state=args.seed, engine=args.engine
    )
    warnings.simplefilter("ignore", OutlierWarning)  # the rows are listed below, by their numbers in the file
    if (held_out := holdout.rows(data, args.holdout, args.forecast, args.seed)) is not None:
        compare(plotted := clone(estimator), data, held_out)
    save_with_columns(estimator.fit(X, y.squeeze("columns")), args.out, None, columns)
    if len(outliers := X.index[estimator.outliers_]):
        print(f"Rows left out as gross outliers {listed(outliers)}. --keep-outliers uses them.")
    shares = pd.Series(estimator.feature_importances_).groupby(source_names(columns)).sum()
    if len(shares) > 1:
        print(
            "Inputs that matter most:", ", ".join(f"{name} {s:.0%}" for name, s in shares.nlargest(5).items())
        )
    net = estimator.model_.net
    print(
        f"Saved a fit to the whole table as {args.out} (qubits: {net.n_qubits}, parameters: {net.n_params})."
    )
    if args.plot:
        _plot(plotted, data, held_out, args.plot)


def _check(args: argparse.Namespace) -> None:
    from .tables import BINARY_FORMATS

    if not 0 <= args.holdout < 1:
        raise ValueError(f"--holdout must be at least 0 and below 1; got {args.holdout}")
    if not 0 <= args.seed < 2**32:
        raise ValueError(f"--seed must be from 0 to {2**32 - 1}; got {args.seed}")
    for option, size in {"--layers": args.layers, "--qubits": args.qubits}.items():
        if size is not None and size < 1:
            raise ValueError(f"{option} must be at least 1; got {size}")
    check_output("--out", args.out, "cqnn model", args.data)
    if Path(args.out).suffix.lower() in (".csv", ".tsv", *BINARY_FORMATS):
        raise ValueError(f"--out is a model, not a table, so it should end in .json; got {args.out}")
    check_plot("--plot", args.plot, args.data, args.out)


def _dataset(table: Table, args: argparse.Namespace) -> Dataset:
    from . import dataset

    named = table.positions(args.target + (args.input or args.ignore or []))
    targets, others = named[: len(args.target)], named[len(args.target) :]
    inputs = others if args.input else sorted(set(range(len(table.names))) - set(named))
    if not args.input and len(inputs) > 1 and inputs[0] == 0 and table.numbers_its_rows():
        print(f"Left out {table.names[inputs.pop(0)]}, which has no name and only numbers the rows.")
    if not inputs:
        raise ValueError(f"{args.data} has no column to use as an input")
    table.positions([table.names[position] for position in inputs])  # predict must be able to tell them apart
    categories = table.positions(args.category or [])
    if strays := set(categories) - {*inputs, *targets}:
        raise ValueError(f"--category must name an input; got {table.names[min(strays)]!r}")
    categories += targets * args.classify
    data = dataset.for_training(table, inputs, targets, categories, args.skip_incomplete)
    if args.balanced and not data.classes:
        raise ValueError("--balanced needs classes, and the target is numbers; add --classify if they are")
    if len(skipped := table.cells.index.difference(data.X.index)):
        print(f"Rows skipped for a gap {dataset.listed(skipped)}.")
    for name in dataset.running_numbers(data.X, data.columns):
        report(
            "warning",
            f"{name} counts the rows. If it is only an ID, leave it out with --ignore {shlex.quote(name)}",
        )
    return data


def _describe(data: Dataset) -> None:
    from .dataset import source_names

    X, y, columns, classes = data
    shown = ", ".join(_shown(name, columns) for name in dict.fromkeys(source_names(columns)))
    print(f"{len(X):,} rows. Target: {', '.join(columns.targets)}. Inputs: {shown}.", flush=True)
    counts = y.iloc[:, 0].value_counts().sort_index()
    if classes:
        print("Classes:", ", ".join(f"{label} ({count:,})" for label, count in counts.items()), flush=True)
    elif y.shape[1] == 1 and 1 < len(counts) <= min(_FEW_VALUES, len(y) / 4) and not (counts.index % 1).any():
        print(f"The target has only {len(counts)} values. If they stand for classes, use --classify.")


def _shown(name: str, columns: Columns) -> str:
    if name in columns.categories:
        return f"{name} ({len(columns.categories[name])} categories)"
    return name + " (date)" * (name in columns.dates)


def _plot(estimator: Any, data: Dataset, held_out: NDArray[np.bool_] | None, path: str) -> None:
    X, y, columns, classes = data
    with panels(path, len(columns.targets)) as axes:
        for output, (name, ax) in enumerate(zip(columns.targets, axes, strict=True)):
            labels = {"input_name": columns.inputs[0], "target_name": name}
            cqnn.plots.fit(estimator, X, y, held_out=held_out, output=output, ax=ax, **labels)
            if len(columns.inputs) <= 1 + classes and columns.inputs[0] in columns.dates:
                ax.xaxis_date()  # Matplotlib counts days from 1970 too
                ax.figure.autofmt_xdate()
