"""A file as grids of text cells: one for each way to split a text file, or for each sheet of a workbook."""

import csv
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

from derive.errors import DataError
from derive.files import decoded

SEPARATORS = "\t;,| "
HEAD_ROWS = 100  # the header is looked for among these
MAX_CELL = 2_000_000


@dataclass(frozen=True)
class Grid:
    source: str  # for messages
    rows: Callable[[], Iterator[list[str]]]
    separator: str = ""  # none in a workbook
    content: bytes = b""  # of a text file, in UTF-8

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
    content = content.rstrip(b"\x1a")
    if not content or content.isspace():
        raise DataError(f"{source} is empty")
    return [split_by(separator, content, source) for separator in SEPARATORS]


def split_by(separator: str, content: bytes, source: str) -> Grid:
    return Grid(source, partial(_records, content, separator, source), separator, content)


def _records(content: bytes, separator: str, source: str) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    line = ""

    def lines() -> Iterator[str]:
        nonlocal line
        for line in io.TextIOWrapper(io.BytesIO(content), "utf-8"):  # it makes every end of a line \n
            yield line.strip(" \n") + "\n" if separator == " " else line
        line = ""

    number = 0
    try:
        for number, row in enumerate(csv.reader(lines(), delimiter=separator, skipinitialspace=True), 1):
            if not line:  # the reader ran off the end inside a cell, and has swallowed the rows below it
                raise DataError(f"{source}, row {number}: a quotation mark opens a cell and is never closed")
            yield ["NA"] if line == '""\n' and row == [""] else row  # how a lone column marks an empty cell
    except csv.Error as error:
        raise DataError(f"{source}, row {number + 1}: {error}") from None
