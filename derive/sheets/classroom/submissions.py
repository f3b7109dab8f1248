"""What the students handed in: a folder of files or a table, parted by problem."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from derive.errors import DeriveError
from derive.files import read_text

ENDINGS = (".tex", ".md", ".txt")
LITTER = ("Thumbs.db", "desktop.ini", "__MACOSX", "submission_metadata.yml")
DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[ T][\d:]+)?")  # what a spreadsheet makes of 3/4
HEADING = r"[^\w\\\n]*(?:\\(?:(?:sub)*section|paragraph|textbf|item|noindent)\*?\W*)*"
HEADING_WORDS = r"(?:problem|question|exercise|task|q|p(?=\d))\.?\s*~?"


@dataclass(frozen=True)
class Submission:
    student: str
    text: str = ""
    problem: str = ""  # as the table names it
    fault: str = ""  # why it could not be opened
    files: tuple[Path, ...] = ()


def read_submissions(path: Path, encoding: str | None = None) -> list[Submission]:
    """In a folder, each file or sub-folder is one student, named as it is."""
    if path.is_dir():
        found = [_from_files(entry, encoding) for entry in _entries(path)]
    else:
        found = [_from_files(path, encoding)] if path.suffix.lower() in ENDINGS else list(_from_table(path, encoding))
    if not found:
        raise DeriveError(f"{path} holds no submissions")
    return found


def _entries(folder: Path) -> list[Path]:
    return sorted(
        each for each in folder.iterdir() if not each.name.startswith((".", "~$")) and each.name not in LITTER
    )


def _from_files(entry: Path, encoding: str | None) -> Submission:
    student = entry.name if entry.is_dir() else entry.stem
    files: tuple[Path, ...] = (entry,)
    try:
        files = tuple(_entries(entry)) if entry.is_dir() else files
        texts = [
            read_text(file, encoding)
            for file in files
            if file.suffix.lower() in ENDINGS and (file.is_file() or not file.exists())
        ]
    except (DeriveError, OSError) as error:
        return Submission(student, fault=str(error), files=files)
    fault = "" if texts else f"{entry.name} is not a .tex, .md or .txt file, and holds none"
    return Submission(student, "\n".join(texts), fault=fault, files=files)


def _from_table(path: Path, encoding: str | None) -> Iterator[Submission]:
    from derive.tables import fault_of, read_rows

    columns = [("student", "name", "id", "student id", "email"), ("answer", "response", "solution")]
    for row in read_rows(path, columns, [("problem", "question")], encoding):
        student, answer = row["student"], row["answer"]
        if fault := fault_of(student):
            raise DeriveError(f"{path}, row {row.number}: {fault}")
        fault = "the answer was stored as a date" if DATE.fullmatch(answer) else fault_of(answer)
        if fault:
            answer, fault = "", f"{path.name}, row {row.number}: {fault}"
        yield Submission(student or f"row {row.number}", answer, row.get("problem", ""), fault or "", (path,))


def problem_named(text: str, names: Sequence[str]) -> str | None:
    """`2`, `Problem 2` and `Q2` all name the problem 2."""
    bare = re.sub(f"^{HEADING_WORDS}", "", text.strip().casefold())
    return next(
        (name for name in names if name.casefold() in (text.strip().casefold(), bare, bare.removesuffix(".0"))), None
    )


def by_problem(text: str, names: Sequence[str]) -> dict[str, str]:
    """The text under each heading, with the other lines left blank so that line numbers stay those of the file."""
    listed = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    heading = re.compile(rf"{HEADING}{HEADING_WORDS}({listed})(?!\w|\.\d)[}}*:.)\]]*", re.IGNORECASE)
    lines = text.split("\n")
    parts: dict[str, list[str]] = {}
    current = None
    for at, line in enumerate(lines):
        if match := heading.match(line[:200]):
            current, line = problem_named(match[1], names), line[match.end() :]
        if current:
            parts.setdefault(current, [""] * len(lines))[at] = line
    if not parts and len(names) == 1:
        return {names[0]: text}
    return {name: "\n".join(kept).rstrip() for name, kept in parts.items()}
