"""Reading and writing large tables and model files."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

from cqnn import QNN, load, save
from cqnn._support.validation import Array
from cqnn.cli.tables import Table, csv_blocks, read_table

from .timing import seconds, table

ROWS, SPREADSHEET_ROWS, COLUMNS = 1_000_000, 20_000, 11


def read(path: Path) -> tuple[Table, Array]:
    data = read_table(str(path), ["x0"])
    return data, np.column_stack([data.numbers(position) for position in range(COLUMNS)])


def tables(folder: Path) -> Iterator[list[object]]:
    values = np.random.default_rng(0).normal(size=(ROWS, COLUMNS)).round(8)
    frame = pd.DataFrame(values).add_prefix("x")
    pyarrow.csv.write_csv(pyarrow.table(frame), folder / "plain.csv")
    commas = (folder / "plain.csv").read_bytes().translate(bytes.maketrans(b",.", b";,"))
    (folder / "decimal-commas.csv").write_bytes(commas)
    frame.to_parquet(folder / "table.parquet")
    frame[:SPREADSHEET_ROWS].to_excel(folder / "table.xlsx", index=False)
    for path in sorted(folder.iterdir()):
        data, numbers = read(path)
        np.testing.assert_array_equal(numbers, values[: SPREADSHEET_ROWS if path.suffix == ".xlsx" else ROWS])
        write = partial(b"".join, csv_blocks(data, {"prediction": numbers.sum(1)}))
        yield [
            path.name,
            f"{len(numbers):,}",
            path.stat().st_size / 1e6,
            seconds(partial(read, path)),
            seconds(write),
        ]


def models(path: Path) -> Iterator[list[object]]:
    for net in (QNN(8, 4, 2), QNN(20, 8, 100), QNN(100, 200, 2, "none")):
        params, X = net.random_params(seed=0), np.ones((2, net.n_inputs))
        save(net, path, params)
        np.testing.assert_array_equal(load(path).predict(X), net.predict(params, X))
        times = (1e3 * seconds(call) for call in (partial(save, net, path, params), partial(load, path)))
        yield [net.architecture.label, f"{net.n_params:,}", path.stat().st_size / 1e3, *times]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        table(
            f"Tables of {COLUMNS} columns",
            ["File", "Rows", "MB", "Read (s)", "Write as CSV (s)"],
            tables(Path(name)),
        )
        table(
            "Model files",
            ["Network", "Parameters", "kB", "Save (ms)", "Load (ms)"],
            models(Path(name) / "model.json"),
        )
