"""Fit a regressor to a table, report its held-out error and save it."""

from __future__ import annotations

import argparse
import shlex
import warnings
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

MIN_HELD_OUT = 2
_ROUNDING = 1e-3  # of the target's spread: two errors this close are a tie


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    table_options.add_arguments(parser)
    names: dict[str, Any] = {"metavar": "COLUMN", "action": "append"}
    add("--target", required=True, help="the column to predict; repeat for several", **names)
    add("--out", required=True, metavar="MODEL", help="the model file to write")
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
    X, y, columns = data = _dataset(table_options.table_from(args, args.target + (args.input or [])), args)

    import pandas as pd
    from sklearn.base import clone

    from ..storage import save_with_columns
    from .dataset import listed, source_names

    shown = ", ".join(_shown(name, columns) for name in dict.fromkeys(source_names(columns)))
    print(f"{len(X):,} rows. Target: {', '.join(columns.targets)}. Inputs: {shown}.", flush=True)
    regressor = cqnn.QNNRegressor(
        args.layers, args.qubits, robust=not args.keep_outliers, random_state=args.seed, engine=args.engine
    )
    warnings.filterwarnings("ignore", "Set aside")  # the rows are listed below, by their numbers in the file
    plotted = regressor
    if (held_out := _held_out(data, args)) is not None:
        _compare(plotted := clone(regressor), data, held_out)
    save_with_columns(regressor.fit(X, y.squeeze("columns")), args.out, None, columns)
    if len(outliers := X.index[regressor.outliers_]):
        print(f"Rows left out as gross outliers {listed(outliers)}. --keep-outliers uses them.")
    shares = pd.Series(regressor.feature_importances_).groupby(source_names(columns)).sum()
    if len(shares) > 1:
        print(
            "Inputs that matter most:", ", ".join(f"{name} {s:.0%}" for name, s in shares.nlargest(5).items())
        )
    net = regressor.model_.net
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
    if strays := set(categories) - set(inputs):
        raise ValueError(f"--category must name an input; got {table.names[min(strays)]!r}")
    data = dataset.for_training(table, inputs, targets, categories, args.skip_incomplete)
    if len(skipped := table.cells.index.difference(data.X.index)):
        print(f"Rows skipped for a gap {dataset.listed(skipped)}.")
    for name in dataset.running_numbers(data.X, data.columns):
        report(
            "warning",
            f"{name} counts the rows. If it is only an ID, leave it out with --ignore {shlex.quote(name)}",
        )
    return data


def _shown(name: str, columns: Columns) -> str:
    if name in columns.categories:
        return f"{name} ({len(columns.categories[name])} categories)"
    return name + " (date)" * (name in columns.dates)


def _held_out(data: Dataset, args: argparse.Namespace) -> NDArray[np.bool_] | None:
    """Which rows to hold out, if any."""
    import numpy as np

    n_rows, dates = len(data.X), data.columns.dates
    n_test = round(args.holdout * n_rows)
    if min(n_test, n_rows - n_test) < MIN_HELD_OUT:
        if args.holdout:
            print("There are too few rows to measure a held-out error.")
        return None
    if not args.forecast:
        order, which = np.random.default_rng(args.seed).permutation(n_rows), "chosen at random"
    elif dates:
        order, which = np.argsort(data.X[dates[0]].to_numpy(), kind="stable"), "the latest"
    else:
        order, which = np.arange(n_rows), "the last"
    print(f"Held-out error on {n_test:,} rows, {which}:", flush=True)
    return np.isin(np.arange(n_rows), order[-n_test:])


def _compare(regressor: Any, data: Dataset, held_out: NDArray[np.bool_]) -> None:
    """Fit the regressor and a linear baseline to the other rows, and report their errors on these."""
    from sklearn.linear_model import RidgeCV
    from sklearn.metrics import r2_score, root_mean_squared_error
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    baseline = make_pipeline(
        StandardScaler(), RidgeCV([10 ** (k / 2) for k in range(-12, 9)], alpha_per_target=True)
    )
    (X, y, _), errors = data, {}
    print(f"  {'':16}{'RMSE':>12}{'R²':>10}")
    for label, estimator in {"cqnn": regressor, "linear baseline": baseline}.items():
        estimator.fit(X[~held_out], y[~held_out].squeeze("columns"))
        predictions = estimator.predict(X[held_out]).reshape(held_out.sum(), -1)
        for (name, truth), predicted in zip(y[held_out].items(), predictions.T, strict=True):
            errors[label, name] = error = root_mean_squared_error(truth, predicted)
            print(
                f"  {label:16}{error:12.4g}{r2_score(truth, predicted):10.4f}"
                + f"  {name}" * (y.shape[1] > 1),
                flush=True,
            )
    for name, truth in y.items():
        if errors["cqnn", name] > errors["linear baseline", name] + _ROUNDING * truth.std():
            report("warning", f"the linear baseline predicts {name} better on the held-out rows")


def _plot(regressor: Any, data: Dataset, held_out: NDArray[np.bool_] | None, path: str) -> None:
    X, y, columns = data
    with panels(path, len(columns.targets)) as axes:
        for output, (name, ax) in enumerate(zip(columns.targets, axes, strict=True)):
            labels = {"input_name": columns.inputs[0], "target_name": name}
            cqnn.plots.fit(regressor, X, y, held_out=held_out, output=output, ax=ax, **labels)
            if len(columns.inputs) == 1 and columns.dates:
                ax.xaxis_date()  # Matplotlib counts days from 1970 too
                ax.figure.autofmt_xdate()
