"""The arguments that `fit` and `predict` share."""

import argparse
from collections.abc import Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .tables import Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a CSV, TSV, xlsx or Parquet file; - for standard input")
    group = parser.add_argument_group("where DATA is ambiguous")
    group.add_argument("--sheet", metavar="NAME", help="the spreadsheet's sheet")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    group.add_argument("--date-format", metavar="FORMAT", help="how dates are written, such as %%d/%%m/%%Y")
    group.add_argument("--encoding", type=encoding, help="if not Unicode or Windows-1252, such as cp1251")


def encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError as error:
        raise argparse.ArgumentTypeError(error) from None
    return name


def table_from(args: argparse.Namespace, wanted: Collection[str]) -> "Table":
    from .tables import ReadOptions, read_table

    return read_table(
        args.data, wanted, ReadOptions(args.sheet, args.encoding, args.decimal, args.date_format)
    )
