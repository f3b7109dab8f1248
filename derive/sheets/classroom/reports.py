"""The table of grades, the summary for the marker, and Gradescope's results."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Sequence

from derive.sheets.classroom.marks import Mark

COLUMNS = ("student", "problem", "score", "points", "verdict", "mistake", "line", "feedback", "read_as")
MAX_CELL = 5000


def grades_csv(marks: Sequence[Mark], hint: bool) -> str:
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(COLUMNS)
    for mark in marks:
        result, score = mark.result, "" if mark.score is None else f"{mark.score:g}"
        details = (result.mistake, result.line, result.read_as) if result else ("", "", "")
        cells = (mark.student, mark.problem.name, score, f"{mark.problem.points:g}", mark.verdict, *details[:2])
        writer.writerow(map(_inert, (*cells, mark.feedback(hint), details[2])))
    return table.getvalue()


def _inert(cell: object) -> str:
    """A spreadsheet runs a cell that starts like a formula, and some part cells at a semicolon or a line end too."""
    text = "" if cell is None else printable(str(cell))[:MAX_CELL]
    return re.sub(r"(^|[;\n])(?=[ \"]*[-=+@])", r"\1'", text)


def printable(text: str) -> str:
    return "".join(character if character.isprintable() or character == "\n" else " " for character in text)


def summary(marks: Sequence[Mark]) -> str:
    problems = list({mark.problem.name: mark.problem for mark in marks}.values())
    lines = []
    for problem in problems:
        own = [mark for mark in marks if mark.problem is problem]
        scores = [mark.score for mark in own if mark.score is not None]
        mean = f", mean score {sum(scores) / len(scores):.3g} of {problem.points:g}" if scores else ""
        lines.append(
            f"{f'Problem {problem.name}: ' * (len(problems) > 1)}{len(own)} student{'s' * (len(own) > 1)}{mean}"
        )
        lines += [f"{count:6}  {outcome}" for outcome, count in Counter(map(_outcome, own)).most_common()]
    if unread := [mark for mark in marks if mark.score is None]:
        lines.append("To be marked by hand:")
        for mark in unread:
            where = f", problem {mark.problem.name}" if len(problems) > 1 else ""
            lines.append(printable(f"  {mark.student}{where}: {mark.feedback(False).splitlines()[0]}"))
    return "\n".join(lines)


def _outcome(mark: Mark) -> str:
    if mark.result is None or mark.verdict == "unreadable":
        return mark.verdict
    if mark.verdict == "correct":
        return "correct but incomplete" if mark.result.missing else "correct"
    return f"incorrect: {mark.result.mistake or 'other'}"


def gradescope_json(marks: Sequence[Mark], hint: bool) -> str:
    """One student's results. Unreadable work has no score, and says that it waits for a person."""
    tests = []
    for mark in marks:
        note = "This could not be read, and is left for a person to mark.\n" if mark.score is None else ""
        test = {"name": f"Problem {mark.problem.name}", "output": note + mark.feedback(hint), "output_format": "text"}
        tests.append(test | ({} if mark.score is None else {"score": mark.score, "max_score": mark.problem.points}))
    return json.dumps({"score": sum(mark.score or 0 for mark in marks), "tests": tests}, indent=2) + "\n"
