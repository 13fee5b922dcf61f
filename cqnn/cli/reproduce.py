"""Make the paper's tables and figures, and a report on its claims."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parts = "table1, table2, fig1 to fig7, readouts, wide or noise"
    add("names", nargs="*", metavar="NAME", help=f"{parts} (default: all)")
    add("--out", required=True, metavar="DIR", help="where to write; a rerun resumes there")
    add("--quick", action="store_true", help="a smoke run, with far fewer and shorter fits")
    add("--seed", type=int, default=0, metavar="N", help="for teachers and starts (default: 0)")
    add(
        "--engine",
        choices=("native", "cuda"),
        default="native",
        help="cuda leaves out wide and noise (default: native)",
    )
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--workers", type=int, metavar="N", help="local processes (default: one per core)")
    place.add_argument("--scheduler", metavar="ADDRESS", help="train on the Dask cluster with this scheduler")


def run(args: argparse.Namespace) -> None:
    from ..paper import reproduce

    options = {name: getattr(args, name) for name in ("quick", "seed", "engine", "workers", "scheduler")}
    print(reproduce(args.out, args.names, **options))
