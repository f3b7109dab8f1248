import io
import re
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import derive
from derive.tables import Reading, read_datasets, read_inputs, read_rows

ONE = derive.mle("x[i] ~ Normal(mu, sigma^2)")
LINE = derive.mle("y[i] ~ Normal(a + b*x[i], 1)")
X, Y = [1234.5, -2.25, 3.0], [1, 0, 7]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def lists(inputs):
    return {name: np.asarray(values).tolist() for name, values in inputs.items()}


@pytest.mark.parametrize(
    "content",
    [
        "x,y\n1234.5,1\n-2.25,0\n3,7\n",
        "x\ty\r\n1234.5\t1\r\n-2.25\t0\r\n3\t7",
        "x,y\r1234.5,1\r-2.25,0\r3,7\r",
        "sep=;\nX ; Y\n1.234,5 ; 1\n−2,25 ; 0\n3 ; 7\n",
        '"x","y"\n"1,234.5",1\n-2.25,0\n3,7\n',
        'x,y\n"1234,5",1\n"-2,25",0\n3,7\n',
        "Survey of x, by year\n\n,id,x (cm),y\n,1,1234.5,1\n\n,2,-2.25,0\n,,,\n,3,3,7\n",
        "x,y\n1234.5,TRUE\nx,y\n-2.25,false\n3,7\n",
        "  x   y\n1234.5  1\n -2.25  0\n 3e0  7\n",
        "\ufeffx,y\n1234.5,1\n-2.25,0\n3,7\n",
        "x\ty\n1234,5\t1\n-2,25\t0\n3\t7\n".encode("utf-16"),
        "café,x,y\nné,1234.5,1\nà,-2.25,0\nç,3,7\n".encode("cp1252"),
        "x,y,quality\n1234.5,1,average\n-2.25,0,good\n3,7,average\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(saved, content):
    assert lists(read_inputs(LINE, saved(content))) == {"x": X, "y": Y}


@pytest.mark.parametrize(
    "content",
    [
        "1234.5\n-2.25\n3\n",
        "Height\n1234.5\n-2.25\n3\n",
        "x\n1234,5\n-2,25\n3\n",
        "1234,5\n-2,25\n3\n",
        "Class of 2024\n\nHeight,\n1234.5,\n-2.25,\n3,\n",
    ],
)
def test_one_bare_column(saved, content):
    assert lists(read_inputs(ONE, saved(content))) == {"x": X}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,x\n1,2\n2,\n", "row 3, column 'x': the value is missing"),
        ('x\n1\n""\n2\n', "row 3, column 'x': the value is missing"),
        ("NA\n1\n2\n", "row 1, column 'x': the value is missing"),
        ("#DIV/0!\n1\n2\n", "row 1, column 'x': the cell holds the error #DIV/0!"),
        ("x\n1\n\n2 cm\n", "row 4, column 'x': '2 cm' is not a number"),
        ("x\n1_000\n", "is not a number"),
        ("x\ninf\n", "is not a number"),
        ("id;x\n1;1,5\n2;2.25\n", "row 3.*with ',' as the decimal mark"),
        ("x\n1,234\n987\n", "'1,234' could be 1234 .* or 1.234"),
        ("id;x\n1;1.234\n2;987\n", "'1.234' could be"),
        ("1,25\n2,5\n", "could be two cells or one number"),
        ("id,x\n1,2,5\n", "row 2: 3 cells, but the header has 2"),
        ("id,x\n1,2\n2,3\nTotal,5\n", "row 4 looks like a totals row"),
        ("id,x\n1,2\n2,3\nMean:,2.5\n", "row 4 looks like a totals row"),
        ("id,x\n1,2\n2,3\n3,1\n4,4\n,10\n", "row 6 looks like a totals row: it holds the sum"),
        ('x,note\n1,"open\n2,b\n', "row 2: a quotation mark"),
        ("x,x\n1,2\n", "several columns 'x'"),
        ("a,b\n1,2\n3,4\n", "no column 'x'; its columns are a, b.*--column x="),
        ("x\n", "no rows"),
        ("", "is empty"),
        (b"PK\x03\x04 broken", "as a workbook"),
    ],
)
def test_what_is_wrong_or_in_doubt_is_named(saved, content, message):
    with pytest.raises(derive.DataError, match=message):
        read_inputs(ONE, saved(content))


@pytest.mark.parametrize(
    "content", ["x\tz\n1.234\t0,5\n987\t1\n", "x;z\n1,234;0.5\n987;1\n", "x,z\n'1,234',0.5\n987,1\n"]
)
def test_other_columns_show_the_decimal_mark(saved, content):
    assert lists(read_inputs(ONE, saved(content.replace("'", '"')))) == {"x": [1234, 987]}


def test_doubts_are_settled_on_request(saved):
    path = saved("id\tx\n1\t1,234\n2\t\n3\t5\nTotal\t6,234\n")
    [dataset] = read_datasets(ONE, path, Reading(decimal=",", drop_missing=True, totals="drop")).values()
    assert (lists(dataset.inputs), dataset.dropped, dataset.rows["x"].tolist()) == ({"x": [1.234, 5]}, 1, [2, 4])


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"quoting": 1}, {"sep": "\t"}])
def test_a_long_file_is_read_exactly_and_checked_throughout(saved, options):
    frame = pd.DataFrame({"g": ["a, b", "c"] * 2500, "x": np.random.default_rng(0).normal(size=5000)})
    text = frame.to_csv(index=False, **options)
    groups = read_datasets(ONE, saved(text), Reading(by=["g"]))
    assert list(groups) == [("a, b",), ("c",)]
    assert groups["c",].inputs["x"].tolist() == frame.x[1::2].tolist()
    lines, separator = text.splitlines(), options.get("sep", ",")
    for at, cells in [(2500, ["c", ""]), (2500, ["Subtotal", "1"]), (2500, ["c", "1", "2"]), (5001, ["Mean", "1"])]:
        with pytest.raises(derive.DataError, match=f"row {at + 1}"):
            read_inputs(ONE, saved("\n".join([*lines[:at], separator.join(cells), *lines[at:]])))


def test_blank_rows_and_gaps_in_a_long_file_keep_the_rows_numbered(saved):
    cells = ["" if row % 30_000 == 0 else "a,NA" if row == 70_001 else f"a,{row}" for row in range(2, 100_000)]
    [dataset] = read_datasets(ONE, saved("\n".join(["g,x", *cells, "", ""])), Reading(drop_missing=True)).values()
    assert (len(dataset.rows["x"]), dataset.dropped) == (len(cells) - 4, 1)
    assert (dataset.rows["x"] == dataset.inputs["x"]).all()


def test_an_unlabelled_sum_under_a_long_file(saved):
    with pytest.raises(derive.DataError, match="holds the sum"):
        read_inputs(ONE, saved("id,x\n" + "1234,2\n" * 9000 + ",18000\n"))
    assert len(read_inputs(ONE, saved("id,x\n" + "1234,2\n" * 9000 + ",18001\n"))["x"]) == 9001


def test_workbooks(tmp_path):
    path, frame = tmp_path / "book.xlsx", pd.DataFrame({"X": [1.234, 2.5], "y": [1, 2]})
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["notes"]}).to_excel(book, sheet_name="Read me", index=False)
        frame.to_excel(book, sheet_name="May", index=False, startrow=2, startcol=1)
        frame[["X"]].mul(2).to_excel(book, sheet_name="June", index=False)
    assert lists(read_inputs(LINE, path)) == {"x": [1.234, 2.5], "y": [1, 2]}
    assert lists(read_inputs(ONE, f"{path}#june")) == {"x": [2.468, 5]}
    with pytest.raises(derive.DataError, match="several sheets"):
        read_inputs(ONE, path)


def workbook(path, rows, merged=(), replacing=(b"", b"")):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(content := io.BytesIO())
    with zipfile.ZipFile(content) as saved, zipfile.ZipFile(path, "w") as changed:
        for name in saved.namelist():
            changed.writestr(name, re.sub(*replacing, saved.read(name)))
    return path


@pytest.mark.parametrize(
    ("cell", "result", "message"),
    [
        ("#DIV/0!", b"", "the cell holds the error #DIV/0!"),
        ("#N/A", b"", "the value is missing"),
        ("=A2*2", b"", "the formula was never calculated"),
        ("=A2*2", b"0", "the formula was never calculated"),
    ],
)
def test_a_cell_without_a_value_is_not_a_blank_row(tmp_path, cell, result, message):
    path = workbook(
        tmp_path / "a.xlsx", [["x"], [1], [2], [cell]], replacing=(rb"<v ?/>|<v></v>", b"<v>%s</v>" % result)
    )
    with pytest.raises(derive.DataError, match=f"row 4, column 'x': {message}"):
        read_inputs(ONE, path)


def test_errors_count_only_where_they_are_used_and_formulas_give_their_results(tmp_path):
    rows = [["x", "g"], [1, "a"], ["=A2*2", "#REF!"]]
    path = workbook(tmp_path / "a.xlsx", rows, replacing=(rb"<v ?/>|<v></v>", b"<v>2</v>"))
    assert lists(read_inputs(ONE, path)) == {"x": [1, 2]}
    with pytest.raises(derive.DataError, match="row 3, column 'g': the cell holds the error #REF!"):
        read_datasets(ONE, path, Reading(by=["g"]))


def test_a_merged_label_or_covariate_holds_for_its_rows_but_a_measurement_does_not(tmp_path):
    rows = [["g", "x", "y"], ["a", 5, 1], [None, None, 2], ["b", 6, 3]]
    path = workbook(tmp_path / "a.xlsx", rows, ["A2:A3", "B2:B3"])
    groups = {key: lists(it.inputs) for key, it in read_datasets(LINE, path, Reading(by=["g"])).items()}
    assert groups == {("a",): {"x": [5, 5], "y": [1, 2]}, ("b",): {"x": [6], "y": [3]}}
    with pytest.raises(derive.DataError, match="row 3, column 'x'"):
        read_inputs(ONE, path)


@pytest.mark.parametrize("name", [None, "site"])
def test_a_pandas_index_is_no_covariate(tmp_path, name):
    pd.DataFrame({"age": X, "y": Y}, pd.Index([7, 3, 4], name=name)).to_parquet(path := tmp_path / "a.parquet")
    regression = derive.mle("y[i] ~ Normal(dot(w, x[i]), 1)")
    assert read_inputs(regression, path)["x"].tolist() == [[value] for value in X]
    if name:
        assert list(read_datasets(regression, path, Reading(by=[name]))) == [(3,), (4,), (7,)]


def test_a_parquet_column_of_any_type_may_go_unused(tmp_path):
    odd = {"t": pa.array([1, 2, 3], pa.time64("ns")), "l": [[1], [], None], "s": [{"a": 1}] * 3, "b": [b"\xff"] * 3}
    odd |= {"d": pa.array([2**31 - 1] * 3, pa.date32()), "z": pa.array([1] * 3, pa.timestamp("ns", "Europe/Oslo"))}
    parquet.write_table(pa.table({"x": X, **odd}), path := tmp_path / "a.parquet")
    assert lists(read_inputs(ONE, path)) == {"x": X}
    with pytest.raises(derive.DataError, match="column 't'"):
        read_inputs(ONE, path, {"x": "t"})


def test_only_parquet_needs_arrow(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert len(read_inputs(ONE, saved("x\n" + "1.5\n" * 50_000))["x"]) == 50_000
    with pytest.raises(derive.DataError, match="pip install pyarrow"):
        read_inputs(ONE, saved(b"PAR1 PAR1"))


def test_parquet_and_standard_input(tmp_path, monkeypatch):
    groups = pl.Series(["a", None, "b"], dtype=pl.Categorical)
    pl.DataFrame({"x": X, "y": [1, None, 7], "g": groups}).write_parquet(path := tmp_path / "data[1].parquet")
    assert lists(read_inputs(ONE, path)) == {"x": X}
    with pytest.raises(derive.DataError, match="row 1, column 'y'"):
        read_inputs(LINE, path)
    with pytest.raises(derive.DataError, match="row 1, column 'g'"):
        read_datasets(ONE, path, Reading(by=["g"]))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x\n1\n2\n")))
    assert lists(read_inputs(ONE, "-")) == {"x": [1, 2]}


def test_samples_may_differ_in_length_and_known_values_may_be_columns(saved):
    two = derive.mle("x[i] ~ Normal(mu, s^2); y[j] ~ Normal(mu, 1); known s")
    assert lists(read_inputs(two, saved("x,y,s\n1,4,2\n2,,2\n3,,\n"))) == {"x": [1, 2, 3], "y": [4], "s": 2}
    with pytest.raises(derive.DataError, match=r"row 3, column 's'.*s\[i\]"):
        read_inputs(two, saved("x,y,s\n1,4,2\n2,5,3\n"))


def test_rows_of_text(saved):
    path = saved('Marks\n\nName;Answer\n007;"a; b\nc"\n\ns02; 1,5 \n')
    rows = read_rows(path, [("student", "name"), "answer"], ["problem"])
    assert rows == [{"student": "007", "answer": "a; b\nc"}, {"student": "s02", "answer": "1,5"}]
    assert [row.number for row in rows] == [4, 6]
    with pytest.raises(derive.DataError, match="no column 'problem'; its columns are Name, Answer"):
        read_rows(path, ["answer", "problem"])
