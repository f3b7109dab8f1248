"""`derive check` and `derive grade`, as a marker runs them."""

import csv
import datetime
import json
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from derive.cli import main
from derive.sheets import read_sheet

COIN, NORMAL = "x[i] ~ Bernoulli(theta)", "x[i] ~ Normal(mu, sigma^2)"
SHEET = f"""
[[problem]]
model = "x[i] ~ Exponential(lambda)"
points = 2
[[problem]]
model = "{NORMAL}"
points = 4
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("work").mkdir()


def hand_in(files):
    for name, content in files.items():
        Path("work", name).write_bytes(content if isinstance(content, bytes) else content.encode())


def graded(*arguments):
    assert main(["grade", *arguments, "-o", "grades.csv"]) == 0
    with open("grades.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ([COIN, "xbar"], 0),
        ([COIN, "-xbar"], 1),
        ([COIN, "0.67", "--set", "x=1,0,1"], 0),
        ([NORMAL, "mu = xbar"], 1),
        ([NORMAL, "mu = xbar", "--ask", "mu"], 0),
        ([f"{COIN}; theta ~ Beta(2, 2)", "xbar"], 1),
        ([f"{COIN}; theta ~ Beta(2, 2)", "xbar", "--mle"], 0),
        ([COIN, r"\frac{1}{"], 2),
        ([COIN, "absent.tex"], 2),
        ([COIN, "xbar", "--ask", "phi"], 2),
    ],
)
def test_exit_status(arguments, status):
    assert main(["check", *arguments]) == status


def test_check_reads_files_and_prints_json(capsys):
    Path("data.csv").write_text("x\n1\n0\n1\n1\n")
    Path("answer.md").write_text("So\n$$\\hat\\theta = 4/3$$\n")
    assert main(["check", COIN, "answer.md", "--data", "data.csv", "--json"]) == 1
    result = json.loads(capsys.readouterr().out)
    assert (result["mistake"], result["line"], result["counterexample"]["truth"]) == ("reciprocal", 2, 0.75)


def test_a_bad_file_does_not_stop_the_rest(capsys):
    good = "μ̂ = x̄\r\nσ̂² = Σ(xᵢ − x̄)²/n"
    hand_in({"s01.txt": good.encode("utf-16"), "s02.md": "mu = xbar, sigma^2 = s^2", "s03.pdf": b"%PDF", "s04.txt": ""})
    hand_in({"s05.tex": r"\hat\mu = \frac{", "s06.txt": b"x" * 3_000_000, ".DS_Store": b"\0"})
    rows = graded(NORMAL, "work", "--points", "4", "--gradescope", "results")
    assert [row["score"] for row in rows] == ["4", "2", "", "0", "", ""]
    assert rows[1]["mistake"] == "unbiased"
    summary = capsys.readouterr().out
    assert "incorrect: unbiased" in summary
    assert all(student in summary.partition("by hand")[2] for student in ("s03", "s05", "s06"))
    assert json.loads(Path("results/s02/results.json").read_text())["tests"][0]["score"] == 2
    assert "score" not in json.loads(Path("results/s05/results.json").read_text())["tests"][0]


def test_no_cell_runs_in_a_spreadsheet():
    Path("answers.csv").write_text('student,answer\n"=1+1",xbar\n@s02,"theta = 1 ;=cmd|x +"\ns03,"\n=SUM(A1) +"\n')
    rows = graded(COIN, "answers.csv")
    assert [row["student"] for row in rows] == ["'=1+1", "'@s02", "s03"]
    assert not any(
        line.strip().startswith(tuple("=+-@"))
        for row in rows
        for cell in row.values()
        for line in cell.replace(";", "\n").split("\n")
    )


def test_the_table_of_answers_is_not_overwritten():
    Path("answers.csv").write_text("student,answer\ns01,xbar\n")
    assert main(["grade", COIN, "answers.csv", "-o", "answers.csv"]) == 2
    assert Path("answers.csv").read_text() == "student,answer\ns01,xbar\n"


def test_two_different_answers_of_one_student_go_to_a_person():
    Path("answers.csv").write_text("student,answer\ns01,xbar\nS01,1/xbar\n")
    assert [(row["verdict"], row["score"]) for row in graded(COIN, "answers.csv")] == [("unreadable", "")]


def test_a_sheet_is_marked_against_each_students_numbers():
    Path("sheet.toml").write_text(SHEET)
    Path("class.csv").write_text("student\ns01\ns02\ns03\n")
    waits, heights = (np.array(problem.inputs(7, "s01")["x"]) for problem in read_sheet("sheet.toml").problems)
    work = f"# Problem 1\nlambda = {1 / waits.mean():.4f}\n\\section*{{Problem 2}}\nmu = {heights.mean():.4f}"
    hand_in({"s01.md": work, "s02.md": work})
    rows = graded("sheet.toml", "work", "--students", "class.csv", "--seed", "7")
    assert [row["score"] for row in rows] == ["2", "2", "0", "0", "0", "0"]
    assert [row["line"] for row in rows[2:4]] == ["2", "4"]
    assert rows[-1]["verdict"] == "absent"
    assert main(["grade", "sheet.toml", "work", "--seed", "7"]) == 2  # not marked against numbers that nobody had


def test_an_answer_that_a_spreadsheet_spoiled_goes_to_a_person():
    book = openpyxl.Workbook()
    answers = ["xbar", "#NAME?", "=3/4", datetime.date(2024, 3, 4), None]
    for row in [("student", "answer"), *enumerate(answers)]:
        book.active.append(row)
    book.save("answers.xlsx")
    rows = graded(COIN, "answers.xlsx")
    assert [row["verdict"] for row in rows] == ["correct", "unreadable", "unreadable", "unreadable", "absent"]
    assert "row 4: the formula was never calculated" in rows[2]["feedback"]


@pytest.mark.parametrize(("listed", "signed", "total"), [("1001", "1001.0", 47), ("1001.0", "1001", 25)])
def test_an_id_stored_as_a_decimal_is_the_same_student(listed, signed, total):
    Path("sheet.toml").write_text('[[problem]]\nmodel = "x[i] ~ Poisson(rate)"')
    Path("class.csv").write_text(f"student\n{listed}\n")
    Path("answers.csv").write_text(f"student,answer\n{signed},{total}/8\n")
    rows = graded("sheet.toml", "answers.csv", "--students", "class.csv")
    assert [(row["student"], row["verdict"]) for row in rows] == [(listed, "correct")]


def test_data_take_the_flags_for_tables():
    Path("waits.csv").write_text("id;Wait;Age\n1;1,500;30\n2;;40\n3;2,500;50\n")
    flags = ["--data", "waits.csv", "--column", "x=Wait", "--decimal", ",", "--drop-missing"]
    assert main(["check", "x[i] ~ Exponential(lambda)", "0.5", *flags]) == 0
    assert main(["check", "x[i] ~ Exponential(lambda)", "0.5", *flags[2:]]) == 2
    hand_in({"s01.txt": "0.5", "s02.txt": "2"})
    assert [row["verdict"] for row in graded("x[i] ~ Exponential(lambda)", "work", *flags)] == ["correct", "incorrect"]


def test_labels_add_a_category_that_was_not_seen():
    Path("votes.csv").write_text("x\na\nb\nb\nb\n")
    question = ["check", "x[i] ~ Categorical(theta)", "theta = (0.25, 0.75, 0)", "--data", "votes.csv", "--labels"]
    assert (main([*question, "x=a,b,c"]), main([*question, "seen"])) == (0, 1)
