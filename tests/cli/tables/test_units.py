import pytest

from cqnn.cli.tables import read_table


@pytest.fixture
def column(tmp_path):
    def column(cells, separator=","):
        lines = [f"n{separator}value", *(f'{row}{separator}"{cell}"' for row, cell in enumerate(cells))]
        (path := tmp_path / "table.csv").write_text("\n".join(lines), "utf-8")
        table = read_table(str(path), ["value"])
        return table.values(1, table.kind(1)).tolist()

    return column


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["$1,234", "$5", "12"], ",", [1234, 5, 12]),
        (["-$1,234.50", "$-2", "($3.25)", "$ 4"], ",", [-1234.5, -2, -3.25, 4]),
        (["1.234,50 €", "-7,00\u00a0€"], ";", [1234.5, -7]),
        (["EUR 12.5", "n/a", "EUR 3"], "\t", [12.5, 3]),
        (["12.3%", "-0.7 %", "100%"], ",", [0.123, -0.007, 1]),
        (["12,3 %", "7 %"], ";", [0.123, 0.07]),
        (["1st", "2nd", "1ST"], ",", ["1st", "2nd", "1st"]),
    ],
)
def test_currencies_and_percentages(column, cells, separator, expected):
    assert column(cells, separator) == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["$1", "€2"], r"row 3: '€2' is not in \$"),
        (["12%", "0.5"], "row 3: '0.5' is not in %"),
        (["1€50", "2 €"], "row 2: '1€50' is not a finite number"),
        (["€1,234", "€5"], "decimals or thousands"),
        (["01-02-2024", "03-04-2024"], "--date-format %d-%m-%Y or --date-format %m-%d-%Y"),
        (["31/01/24", "31/01/24"], "--date-format can describe them"),
    ],
)
def test_doubtful_cells_are_refused(column, cells, message):
    with pytest.raises(ValueError, match=message):
        column(cells)
