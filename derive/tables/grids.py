"""A file as grids of text cells: one for each way to split a text file, or for each sheet of a workbook."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice

from derive.errors import DataError
from derive.files import decoded

SEPARATORS = "\t;,| "
LONE_GAP = [""]  # the line "", which is how a lone column marks an empty cell
HEAD_ROWS = 100  # the header is looked for among these
ONLY_SPACES = re.compile(rb"\n +(?=\n|$)")
MAX_CELL = 2_000_000


@dataclass(frozen=True)
class Grid:
    source: str  # for messages
    rows: Callable[[], Iterator[list[str]]]
    separator: str = ""  # none in a workbook

    @cached_property
    def head(self) -> list[list[str]]:
        """The first rows, as far as they can be read in this way."""
        head: list[list[str]] = []
        try:
            head.extend([cell.strip() for cell in row] for row in islice(self.rows(), HEAD_ROWS))
        except DataError:
            return head
        return head


def grids_of(content: bytes, source: str, encoding: str | None) -> list[Grid]:
    if not content.isascii() or b"\0" in content:  # plain ASCII is UTF-8 already, and a long file is dear to copy
        content = decoded(content, source, encoding).encode()
    content = content.rstrip(b"\x1a").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    content = ONLY_SPACES.sub(b"\n", content)
    if not content or content.isspace():
        raise DataError(f"{source} is empty")
    return [Grid(source, partial(_records, content, separator, source), separator) for separator in SEPARATORS]


def _records(content: bytes, separator: str, source: str) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    lines: Iterable[str] = io.TextIOWrapper(io.BytesIO(content), "utf-8")
    if separator == " ":
        lines = (line.strip(" \n") + "\n" for line in lines)
    has_ended, number = False, 0

    def end() -> Iterator[str]:
        nonlocal has_ended
        has_ended = True
        yield from ()

    try:
        for number, row in enumerate(csv.reader(chain(lines, end()), delimiter=separator, skipinitialspace=True), 1):
            if has_ended:  # the reader ran off the end inside a cell, and has swallowed the rows below it
                raise DataError(f"{source}, row {number}: a quotation mark opens a cell and is never closed")
            yield ["NA"] if row == LONE_GAP else row
    except csv.Error as error:
        raise DataError(f"{source}, row {number + 1}: {error}") from None
