"""`derive grade`."""

import argparse
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from derive.cli.arguments import Commands, derivation_of
from derive.cli.check import add_question, ask_of, inputs_of
from derive.errors import DeriveError
from derive.files import write_whole

if TYPE_CHECKING:
    from derive.sheets.classroom.marks import Assignment, Mark


def add(commands: Commands) -> None:
    parser = commands.add_parser("grade", help="mark a whole class")
    add = parser.add_argument
    add("model", metavar="MODEL|SHEET", help="the text of a model, a file that holds it, or a TOML problem sheet")
    add(
        "submissions",
        type=Path,
        help="a folder of .tex, .md and .txt files, or a table with student and answer columns",
    )
    add("-o", "--output", type=Path, metavar="FILE", help="the CSV file of grades; the default is standard output")
    add("--mle", action="store_true", help="ignore the priors; the default is MAP if there are any")
    add_question(parser)
    add("--points", type=float, help="for a model: what a right answer scores (default 1)")
    add("--students", metavar="FILE", help="the class list; for a sheet, as it was given to derive sheet")
    add("--seed", type=int, help="as it was given to derive sheet")
    add(
        "--gradescope",
        type=Path,
        metavar="PATH",
        help="a .json file for one student, or a folder for STUDENT/results.json",
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from derive.sheets.classroom.marks import by_student
    from derive.sheets.classroom.reports import grades_csv, gradescope_json, summary
    from derive.sheets.classroom.submissions import read_submissions

    assignment = _assignment(options)
    found = read_submissions(options.submissions, options.encoding)
    submissions = [each for each in found if not _is_earlier_output(each.files, options)]
    groups = by_student(submissions, list(assignment.students or ()))
    results = _result_files(options.gradescope, list(groups))
    marks: dict[str, list[Mark]] = {}
    for student, handed_in in groups.items():
        marks[student] = list(assignment.marks(student, handed_in))
        _show_progress(len(marks), len(groups))
    every = [mark for own in marks.values() for mark in own]
    inputs = [options.model, options.data, options.students, *{file for each in submissions for file in each.files}]
    table = grades_csv(every, options.hint)
    if options.output:
        write_whole(options.output, "\ufeff" + table, inputs)  # the mark tells spreadsheets that it is UTF-8
    else:
        print(table, end="")
    for student, path in results.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, gradescope_json(marks[student], options.hint), inputs)
    print(summary(every), file=sys.stdout if options.output else sys.stderr)


def _assignment(options: argparse.Namespace) -> "Assignment":
    from derive.sheets import Problem, is_sheet, read_class, read_sheet
    from derive.sheets.classroom.marks import Assignment

    students = read_class(options.students, options.encoding) if options.students else None
    if not is_sheet(options.model):
        derivation, points = derivation_of(options), 1 if options.points is None else options.points
        if not 0 < points < float("inf"):
            raise DeriveError("--points must be a positive number")
        given = inputs_of(options, derivation)
        return Assignment([Problem("1", derivation, points, ask=ask_of(options), size=0, given=given)], 0, students)
    for flag in ("ask", "data", "set", "column", "labels", "mle", "points"):
        if getattr(options, flag):
            raise DeriveError(f"a sheet sets its own questions, so it takes no --{flag}")
    sheet = read_sheet(options.model, options.encoding)
    return Assignment(sheet.problems, sheet.seed if options.seed is None else options.seed, students)


def _is_earlier_output(files: tuple[Path, ...], options: argparse.Namespace) -> bool:
    """Grades that an earlier run left in the folder of submissions."""
    is_table = len(files) == 1 and files[0].suffix.lower() == ".csv" and options.submissions.is_dir()
    return is_table and options.output is not None and files[0].resolve() == options.output.resolve()


def _result_files(path: Path | None, students: list[str]) -> dict[str, Path]:
    if path is None:
        return {}
    if path.suffix == ".json":
        if len(students) > 1:
            raise DeriveError(f"{path} holds one student's results, and there are {len(students)}; name a folder")
        return dict.fromkeys(students, path)
    files = {student: path / re.sub(r"[^\w@.+-]|^\.", "_", student)[:100] / "results.json" for student in students}
    if len(set(files.values())) < len(files):
        raise DeriveError(f"two students would share a folder under {path}; change one of the names")
    return files


def _show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        print(f"\rMarked {done} of {total}", end=("\n" if done == total else ""), file=sys.stderr, flush=True)
    elif done == total or done % 200 == 0:
        print(f"Marked {done} of {total}", file=sys.stderr)
