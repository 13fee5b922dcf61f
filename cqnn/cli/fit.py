"""Fit a regressor to a table, report its held-out error and save it."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cqnn

from . import table_options
from .outputs import PLOT_FORMATS, check_output, check_plot, panels

if TYPE_CHECKING:
    import pandas as pd

    from ..storage import Columns
    from .tables import Table

MIN_HELD_OUT = 2
SHOWN_OUTLIERS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    table_options.add_arguments(parser)
    names: dict[str, Any] = {"metavar": "COLUMN", "action": "append"}
    add("--target", required=True, help="the column to predict; repeat for several", **names)
    add("--out", required=True, metavar="MODEL", help="the model file to write")
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--input", help="use only this input; repeat for several (default: all)", **names)
    chosen.add_argument("--ignore", help="leave this column out; repeat for several", **names)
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
    X, y, columns = _dataset(table_options.table_from(args, args.target + (args.input or [])), args)

    from ..storage import save_with_columns

    shown = [name + " (date)" * (name in columns.dates) for name in columns.inputs]
    print(f"{len(X):,} rows. Target: {', '.join(columns.targets)}. Inputs: {', '.join(shown)}.", flush=True)
    regressor = cqnn.QNNRegressor(
        args.layers, args.qubits, robust=not args.keep_outliers, random_state=args.seed, engine=args.engine
    )
    if args.holdout:
        print(_held_out_report(regressor, X, y, columns, args), flush=True)
    save_with_columns(regressor.fit(X, y.squeeze("columns")), args.out, None, columns)
    if outliers := X.index[regressor.outliers_].tolist():
        rows = ", ".join(map(str, outliers[:SHOWN_OUTLIERS])) + ", ..." * (len(outliers) > SHOWN_OUTLIERS)
        print(f"Rows left out as gross outliers ({len(outliers):,}): {rows}. --keep-outliers uses them.")
    net = regressor.model_.net
    print(
        f"Saved a fit to the whole table as {args.out} (qubits: {net.n_qubits}, parameters: {net.n_params})."
    )
    if args.plot:
        _plot(regressor, X, y, columns, args.plot)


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


def _dataset(table: Table, args: argparse.Namespace) -> tuple[pd.DataFrame, pd.DataFrame, Columns]:
    import pandas as pd

    named = table.positions(args.target + (args.input or args.ignore or []))
    targets, others = named[: len(args.target)], named[len(args.target) :]
    inputs = others if args.input else sorted(set(range(len(table.names))) - set(named))
    if not args.input and len(inputs) > 1 and inputs[0] == 0 and table.numbers_its_rows():
        print(f"Left out {table.names[inputs.pop(0)]}, which has no name and only numbers the rows.")
    if not inputs:
        raise ValueError(f"{args.data} has no column to use as an input")
    names = [table.names[position] for position in inputs]
    table.positions(names)  # predict must be able to tell them apart
    X, dates = {}, []
    for name, position in zip(names, inputs, strict=True):
        if table.holds_dates(position):
            dates.append(name)
            X[name] = table.days(position)
        else:
            advice = (
                f"; for dates add --date-format, or leave the column out with --ignore {shlex.quote(name)}"
            )
            X[name] = table.numbers(position, advice)
    y = {table.names[position]: table.numbers(position) for position in targets}

    from ..storage import Columns

    rows = table.cells.index
    return pd.DataFrame(X, rows), pd.DataFrame(y, rows), Columns(names, dates, list(y))


def _held_out_report(
    regressor: Any, X: pd.DataFrame, y: pd.DataFrame, columns: Columns, args: argparse.Namespace
) -> str:
    import numpy as np
    from sklearn.base import clone
    from sklearn.linear_model import RidgeCV
    from sklearn.metrics import r2_score, root_mean_squared_error
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    n_test = round(args.holdout * len(X))
    if min(n_test, len(X) - n_test) < MIN_HELD_OUT:
        return "There are too few rows to measure a held-out error."
    if not args.forecast:
        order, which = np.random.default_rng(args.seed).permutation(len(X)), "chosen at random"
    elif columns.dates:
        order, which = np.argsort(X[columns.dates[0]].to_numpy(), kind="stable"), "the latest"
    else:
        order, which = np.arange(len(X)), "the last"
    train, test = np.sort(order[:-n_test]), order[-n_test:]
    baseline = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-6, 4, 21), alpha_per_target=True))
    lines = [f"Held-out error on {n_test:,} rows, {which}:", f"  {'':16}{'RMSE':>12}{'R²':>10}"]
    for label, estimator in {"cqnn": clone(regressor), "linear baseline": baseline}.items():
        estimator.fit(X.iloc[train], y.iloc[train].squeeze("columns"))
        predictions = estimator.predict(X.iloc[test]).reshape(n_test, -1)
        for (name, truth), predicted in zip(y.iloc[test].items(), predictions.T, strict=True):
            error, r2 = root_mean_squared_error(truth, predicted), r2_score(truth, predicted)
            lines.append(f"  {label:16}{error:12.4g}{r2:10.4f}" + f"  {name}" * (y.shape[1] > 1))
    return "\n".join(lines)


def _plot(regressor: Any, X: pd.DataFrame, y: pd.DataFrame, columns: Columns, path: str) -> None:
    input_name = columns.inputs[0]
    with panels(path, len(columns.targets)) as axes:
        for output, (name, ax) in enumerate(zip(columns.targets, axes, strict=True)):
            cqnn.plots.fit(regressor, X, y, output=output, input_name=input_name, target_name=name, ax=ax)
            if columns.dates == [input_name] == columns.inputs:
                ax.xaxis_date()  # Matplotlib counts days from 1970 too
                ax.figure.autofmt_xdate()
