"""Write a model's Fourier terms as CSV, largest first."""

import argparse
import io
import re
import sys
from typing import Any

import cqnn

from . import network_options
from .outputs import check_output, check_plot, panels, write_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    network_options.add_arguments(parser)
    parser._negative_number_matcher = re.compile(r"-\.?\d")  # before Python 3.14, -1e-6 passes for an option
    add = parser.add_argument
    add("--seed", type=int, default=0, help="for the random parameters of a network that is no MODEL")
    add("--top", type=int, metavar="N", help="only the N largest terms, with a bound on the rest")
    add(
        "--range",
        action="append",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="give the prediction's main tones over this range instead, at any size; repeat for each input",
    )
    add("--out", metavar="FILE", help="the CSV file to write (default: standard output)")
    add("--plot", metavar="FILE", help="also draw them, along the first two inputs, as PNG, SVG or PDF")


def run(args: argparse.Namespace) -> None:
    import numpy as np
    import pandas as pd
    import pyarrow.csv

    from .. import fourier
    from .._support import validation as check
    from ..model import as_model

    check_output("--out", args.out, "table of Fourier terms", args.model)
    check_plot("--plot", args.plot, args.model, args.out)
    top = None if args.top is None else check.integer("--top", args.top)
    source = network_options.source_from(args)
    params = None if args.model else source.random_params(check.integer("--seed", args.seed, 0))
    model = as_model(source, params)
    names = list(model.inputs.names)

    results: list[Any]
    if args.range:
        if len(args.range) != len(names):
            raise ValueError(f"--range must be given once for each of {names}; got {len(args.range)}")
        found = fourier.peaks(model, np.transpose(args.range), max_peaks=top or 10)
        results = found if isinstance(found, list) else [found]
    else:
        try:
            whole = fourier.spectrum(model)
        except fourier.TooLargeError as error:
            raise ValueError(f"{error}, which is --range LOW HIGH here") from None
        results = [whole.largest(top or len(whole))]
    frames = [pd.DataFrame(_real_columns(result.to_frame())) for result in results]
    if len(frames) > 1:
        frames = [frame.assign(readout=index) for index, frame in enumerate(frames)]
    terms = pd.concat(frames)
    for name in names:  # in the input's own unit, and empty where the term does not vary along it
        terms[f"period_{name}"] = 2 * np.pi / terms[f"frequency_{name}"].abs().replace(0, np.nan)
    table, sink = pyarrow.Table.from_pandas(terms, preserve_index=False), io.BytesIO()
    pyarrow.csv.write_csv(table, sink)
    write_output(args.out, [sink.getvalue()])
    if args.plot:
        with panels(args.plot, len(results)) as axes:
            for result, ax in zip(results, axes, strict=True):
                cqnn.plots.spectrum(result, inputs=range(len(names))[:2], ax=ax)
    print(*(result.summary for result in results), sep="\n", file=sys.stderr)


def _real_columns(frame: Any) -> dict[str, Any]:
    columns = {}
    for name, column in frame.items():
        if (values := column.to_numpy()).dtype == complex:
            columns[name.replace("coefficient", "real")] = values.real
            columns[name.replace("coefficient", "imaginary")] = values.imag
        else:
            columns[name] = values
    return columns
