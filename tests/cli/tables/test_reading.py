from datetime import date, datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cqnn.cli.tables import ReadOptions, formats, read_table

CLEAN = "größe m²,price\n0.5,1250.75\n-71.25,980\n3e-05,2.5\n"
SIZES, PRICES = [0.5, -71.25, 3e-5], [1250.75, 980, 2.5]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=("price",), **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(str(path), wanted, ReadOptions(**options))

    return read


def column(table, name):
    return table.numbers(*table.positions([name])).tolist()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        EUROPEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,\n  \n"),
        CLEAN.replace("1250.75", '"1,250.75"').replace("-71", "−71"),
        CLEAN.replace("price", " PRICE ").replace("größe m²", '"Größe\nm²"'),
        CLEAN.replace("größe m²", "gro\u0308ße_m²"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        EUROPEAN.replace(";", "\t"),
        EUROPEAN.replace("1250", "1.250"),
        EUROPEAN.replace("1250", "1\u202f250"),
        EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
        "# " + CLEAN,
        "sep=;\n" + EUROPEAN,
        "Flats, houses, and sheds; 2024\nprice\n\n" + CLEAN,
        "Target,price,in euros\n\n" + CLEAN,
        "Flats, houses, and sheds;\nSource;the town, 2024\n;\n" + EUROPEAN,
    ],
)
def test_files_as_people_save_them(read, content):
    table = read(content)
    assert (column(table, "größe m²"), column(table, "price")) == (SIZES, PRICES)


def test_every_digit_is_read(read):
    values = (np.random.default_rng(0).normal(size=500) * np.logspace(-300, 300, 500)).tolist()
    assert column(read("\n".join(["price", *map(repr, values)])), "price") == values


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("price\n1,5\n2,25\n", {}, [1.5, 2.25]),
        ("price\n1.234\n", {}, [1.234]),
        ("x;price\n1;1,234\n", {}, [1.234]),
        ("x;price\n1;1.234\n", {"decimal": ","}, [1234]),
        ("x;price\n1;1.234\n", {"decimal": "."}, [1.234]),
        ("x;price\n1;1.234\n2;1.234,5\n", {}, [1234, 1234.5]),
        ("x,price\n1,TRUE\n2,false\n", {}, [1, 0]),
        ("цена,price\n1,2\n".encode("cp1251"), {"encoding": "cp1251"}, [2]),
    ],
)
def test_number_forms(read, content, options, expected):
    assert column(read(content, **options), "price") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\nx,price\n1,2\n\n3,\n", "column 'price', row 6: the cell is empty"),
        ('price\n1\n\n""\n', "column 'price', row 4: the cell is empty"),
        ("x,price\n1,2\n3\n", "column 'price', row 3: the cell is empty"),
        ("x,price\n1,2\n3,n/a\n", "column 'price', row 3: 'n/a' is not a finite number"),
        ("x,price\n1,1e999\n", "row 2: '1e999' is not a finite"),
        ("x,price\n1,nan\n", "row 2: 'nan' is not a finite"),
        ("x,price\n1,0x10\n", "row 2: '0x10' is not a finite"),
        ("x,price\n1,true\n2,maybe\n", "row 3: 'maybe' is not a finite"),
        ("x,price\n1,1_0\n", "row 2: '1_0' is not a finite"),
        ("x,price\n1,2\nx,price\n3,4\n", "row 3: 'price' is not a finite"),
        ("x;price\n1,5;2,5\n3,5;4.5\n", "row 3: '4.5' is not a finite number with a decimal comma"),
        ("x;price\n1;1.234\n", "row 2: '1.234' could have decimals or thousands"),
        ("x;price\n0,5;0,25\n1;1.234\n", "row 3: '1.234' could have decimals or thousands"),
        ('x,price\n1,"1,234"\n', "row 2: '1,234' could have decimals or thousands"),
        ("x,price\n1,2\n\nx,price,more\n3,4,5\n", "row 4 has 3 cells"),
        ("x,price\n1,2\n1,5,2,5\n", "row 3 has 4 cells"),
        ('x,price\n1,2\n"3,4\n5,6\n', "row 3 has a stray quotation mark"),
        ("x;cost\n1,5;2,5\n", "no column 'price'; the columns are 'x', 'cost'"),
        ("Price,PRICE\n1,2\n", "2 columns are called 'price'"),
        ("x,price\n\n", "no rows of data"),
        ("", "no text"),
        (b"PK\x03\x04\x00\x00", "no text"),
        ("price" + "," * 20_000 + "\n1\n", "16,384 columns"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_nothing_is_misread(read, content, message):
    with pytest.raises(ValueError, match=message):
        column(read(content), "price")


def test_letter_case_tells_columns_apart_when_it_must(read):
    assert read("t,T\n1,2\n", ["T"]).positions(["T", "t"]) == [1, 0]
    with pytest.raises(ValueError, match="'t' cannot be used twice"):
        read("t,y\n1,2\n", ["T"]).positions(["T", "t"])


def test_rows_are_numbered_across_blocks(read, monkeypatch):
    monkeypatch.setattr(formats, "_ROWS_AT_ONCE", 3)
    text = "x,price\n" + "".join(f"{k},{k}\n\n" for k in range(20))
    assert column(read(text), "price") == [*range(20)]
    with pytest.raises(ValueError, match="row 42"):
        column(read(text + "1,?"), "price")


def test_size_limit(read, monkeypatch):
    monkeypatch.setattr(formats, "MAX_FILE_BYTES", 10)
    with pytest.raises(ValueError, match="is larger"):
        read(CLEAN)


def days(*moment):
    return (datetime(*moment) - datetime(1970, 1, 1)).total_seconds() / 86400


@pytest.mark.parametrize(
    ("cells", "date_format", "expected"),
    [
        ("2024-02-01|1959-03-13", None, [days(2024, 2, 1), days(1959, 3, 13)]),
        ("2024-02|2024-03", None, [days(2024, 2, 1), days(2024, 3, 1)]),
        ("2024-02-01T07:00+01:00|2024-02-01 12:00:00Z", None, [days(2024, 2, 1, 6), days(2024, 2, 1, 12)]),
        ("01.02.2024|01.03.2024", None, [days(2024, 2, 1), days(2024, 3, 1)]),
        ("1/2/2024|13/3/2024", None, [days(2024, 2, 1), days(2024, 3, 13)]),
        ("2/1/2024 6:00 PM|3/13/2024 6:00 AM", None, [days(2024, 2, 1, 18), days(2024, 3, 13, 6)]),
        ("1 Feb 2024|13 May 2024", None, [days(2024, 2, 1), days(2024, 5, 13)]),
        ("20240201|20240301", "%Y%m%d", [days(2024, 2, 1), days(2024, 3, 1)]),
        ("01/02/24|01/03/24", "%d/%m/%y", [days(2024, 2, 1), days(2024, 3, 1)]),
    ],
)
def test_dates(read, cells, date_format, expected):
    table = read("day,price\n" + cells.replace("|", ",1\n") + ",2024\n", date_format=date_format)
    assert (table.holds_dates(0), table.holds_dates(1)) == (True, False)
    assert table.days(0).tolist() == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("01/01/2024|01/02/2024", "row 3: '01/02/2024' could have the day or the month first"),
        ("13/01/2024|01/13/2024", "row 3: '01/13/2024' is not a date"),
        ("2024-01-01|2024-02-30", "row 3: '2024-02-30' is not a date"),
        ("2024-01-01|now", "row 3: 'now' is not a date"),
        ("2024-01-01|", "row 3: the cell is empty"),
        ("45306|45325", "row 2: '45306' is not a date"),
    ],
)
def test_doubtful_dates(read, cells, message):
    with pytest.raises(ValueError, match=f"column 'day', {message}"):
        read("day,price\n" + cells.replace("|", ",1\n") + ",2\n").days(0)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return str(path)


def test_spreadsheet(tmp_path):
    rows = [
        [],
        [None, "Prices"],
        [None, "day", "Price", "note"],
        [None, date(2024, 2, 1), 1.234, 1],
        [],
        [None, datetime(2024, 2, 1, 6), "2,5", "#DIV/0!"],
    ]
    table = read_table(workbook(tmp_path / "a.xlsx", About=[["Read me"]], Data=rows), ["price"])
    assert table.names == ["day", "Price", "note"]
    assert table.days(0).tolist() == [days(2024, 2, 1), days(2024, 2, 1, 6)]
    assert column(table, "price") == [1.234, 2.5]
    with pytest.raises(ValueError, match="column 'note', row 6: '#DIV/0!'"):
        table.numbers(2)


def test_two_sheets_with_the_columns_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Old=[["price"], [1]], New=[["price"], [2]])
    with pytest.raises(ValueError, match="'Old' and 'New' both"):
        read_table(path, ["price"])
    with pytest.raises(ValueError, match="--sheet must be one of"):
        read_table(path, ["price"], ReadOptions(sheet="Next"))
    assert column(read_table(path, ["price"], ReadOptions(sheet="New")), "price") == [2]


def test_parquet(tmp_path):
    index = pd.DatetimeIndex(["2024-02-01 01:00", "2024-02-01 07:00"], tz="Etc/GMT-1", name="day")
    columns = {"price": [0.1, 2], "sold": [True, False], "rooms": pd.array([1, None]), "tags": [[1], [2, 3]]}
    pd.DataFrame(columns, index).to_parquet(tmp_path / "a.parquet")
    table = read_table(str(tmp_path / "a.parquet"), ["price"])
    assert table.holds_dates(0)
    assert table.days(0).tolist() == [days(2024, 2, 1), days(2024, 2, 1, 6)]
    assert (column(table, "price"), column(table, "sold")) == ([0.1, 2], [1, 0])
    with pytest.raises(ValueError, match="column 'rooms', row 2: the cell is empty"):
        column(table, "rooms")
    pd.DataFrame(columns)[:0].to_parquet(tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="no rows of data"):
        read_table(str(tmp_path / "a.parquet"), ["price"])


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    (tmp_path / name).write_text(CLEAN, "utf-8")
    with pytest.raises(ValueError, match=f"cannot read .*{name}"):
        read_table(str(tmp_path / name), ["price"])


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("title", [[], ["A title", ""]])
@pytest.mark.parametrize("gap", [[], [""], [" , ,"], ["  "], ["7"]])
def test_a_quoted_cell_does_not_change_how_the_others_are_read(tmp_path, newline, title, gap):
    tables = []
    for cell in ("é", '"é"'):
        lines = [*title, "a,b,", " 1, NA ,", *gap, f"2,{cell},", "3,,", *gap]
        (path := tmp_path / "table.csv").write_bytes(newline.join(lines).encode())
        tables.append(read_table(str(path), ["a", "b"]))
    assert tables[0].names == tables[1].names == ["a", "b"]
    pd.testing.assert_frame_equal(tables[0].cells, tables[1].cells)
    assert tables[0].cells.loc[len(title) + len(gap) + 3].tolist() == ["2", "é"]
