"""A file as grids of text cells: one for each way to split a text file, or for each sheet of a workbook."""

import csv
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial
from itertools import islice
from typing import Any

from derive.errors import DataError
from derive.files import decoded

SEPARATORS = "\t;,| "
HEAD_ROWS = 100  # the header is looked for among these
MAX_CELL = 2_000_000
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_SHEET_CELLS = 50_000_000
WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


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
    if content.startswith(WORKBOOK_MARKS):
        return _sheets(content, source)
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


def _sheets(content: bytes, source: str) -> list[Grid]:
    from zipfile import BadZipFile, ZipFile

    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        parts = ZipFile(io.BytesIO(content)).infolist() if content.startswith(b"PK") else []
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise DataError(f"{source} unpacks to more than {MAX_UNPACKED_BYTES // 10**9} GB; save the data as CSV")
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        if any(sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_SHEET_CELLS for sheet in sheets.values()):
            raise DataError(f"a sheet of {source} spans more than {MAX_SHEET_CELLS:,} cells; save the data as CSV")
        cells = {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()}
    except (CalamineError, BadZipFile) as error:
        raise DataError(f"cannot read {source} as a workbook ({error}); save it as xlsx or CSV") from None
    if not (filled := {name: rows for name, rows in cells.items() if rows}):
        raise DataError(f"{source} is empty")
    return [Grid(f"{source}#{name}", partial(_as_text, rows)) for name, rows in filled.items()]


def _as_text(rows: list[list[Any]]) -> Iterator[list[str]]:
    return ([cell if type(cell) is str else text_of(cell) for cell in row] for row in rows)


class Stored(str):
    """The text of a number that was stored as a number, so that its point is a decimal point."""


def text_of(value: Any) -> str:
    if isinstance(value, (float, Decimal)):
        return "" if value != value else Stored(str(value).removesuffix(".0"))
    return "" if value is None else str(value)
