"""Reading and writing large tables and model files."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

import cqnn
from cqnn.tables import Table, csv_blocks, read_table

ROWS, SPREADSHEET_ROWS, COLUMNS = 1_000_000, 20_000, 11


def timed(action: Callable[[], Any]) -> tuple[Any, str]:
    start = time.perf_counter()
    return action(), f"{time.perf_counter() - start:.2g} s"


def read(path: Path) -> tuple[Table, Any]:
    table = read_table(str(path), ["x0"])
    return table, np.column_stack([table.numbers(position) for position in range(COLUMNS)])


def write(table: Table, predictions: Any) -> bytes:
    return b"".join(csv_blocks(table, {"prediction": predictions}))


def tables(folder: Path) -> None:
    values = np.random.default_rng(0).normal(size=(ROWS, COLUMNS)).round(8)
    frame = pd.DataFrame(values).add_prefix("x")
    pyarrow.csv.write_csv(pyarrow.table(frame), folder / "plain.csv")
    commas = (folder / "plain.csv").read_bytes().translate(bytes.maketrans(b",.", b";,"))
    (folder / "decimal-commas.csv").write_bytes(commas)
    frame.to_parquet(folder / "table.parquet")
    frame[:SPREADSHEET_ROWS].to_excel(folder / "table.xlsx", index=False)
    print(f"| Table of {COLUMNS} columns | Rows | MB | Read | Write as CSV |\n|---|---|---|---|---|")
    for path in sorted(folder.iterdir()):
        (table, numbers), reading = timed(partial(read, path))
        np.testing.assert_array_equal(numbers, values[: SPREADSHEET_ROWS if path.suffix == ".xlsx" else ROWS])
        _, writing = timed(partial(write, table, numbers.sum(1)))
        print(f"| {path.name} | {len(numbers):,} | {path.stat().st_size / 1e6:.0f} | {reading} | {writing} |")


def models(path: Path) -> None:
    print("\n| Network | Parameters | kB | Save | Load |\n|---|---|---|---|---|")
    save, load = cqnn.save, cqnn.load
    for net in (cqnn.QNN(8, 4, 2), cqnn.QNN(20, 8, 100), cqnn.QNN(100, 200, 2, "none")):
        params, X = net.random_params(seed=0), np.ones((2, net.n_inputs))
        _, saving = timed(partial(save, net, path, params))
        model, loading = timed(partial(load, path))
        np.testing.assert_array_equal(model.predict(X), net.predict(params, X))
        print(f"| `{net}` | {net.n_params:,} | {path.stat().st_size / 1e3:,.0f} | {saving} | {loading} |")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        tables(Path(folder))
        models(Path(folder) / "model.json")


if __name__ == "__main__":
    main()
