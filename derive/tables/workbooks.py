"""The sheets of a workbook as grids."""

import io
import re
import zlib
from collections.abc import Iterator
from functools import partial
from posixpath import join, normpath
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
)

from derive.errors import DataError
from derive.tables.cells import UNCALCULATED, Merged, text_of
from derive.tables.grids import Grid

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_SHEET_CELLS = 50_000_000
BOOK, RELATIONS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
Place = tuple[int, int]  # row and column, from 0


def sheets_of(content: bytes, source: str) -> list[Grid]:
    try:
        formulas = _uncalculated(ZipFile(io.BytesIO(content)), source) if content.startswith(b"PK") else {}
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        sheets = {name: _rows(book, name, formulas.get(name, []), source) for name in names}
    except (CalamineError, BadZipFile, ElementTree.ParseError, zlib.error) as error:
        raise DataError(f"cannot read {source} as a workbook ({error}); save it as xlsx or CSV") from None
    if not any(sheets.values()):
        raise DataError(f"{source} is empty")
    return [Grid(f"{source}#{name}", partial(iter, rows)) for name, rows in sheets.items() if rows]


def _rows(book: CalamineWorkbook, name: str, uncalculated: list[Place], source: str) -> list[list[str]]:
    sheet, merged = _with_merged_ranges(book, name)
    places = [*uncalculated, sheet.end] if sheet.end else uncalculated
    height, width = (1 + max((place[axis] for place in places), default=-1) for axis in (0, 1))
    if height * width > MAX_SHEET_CELLS:
        raise DataError(f"a sheet of {source} spans more than {MAX_SHEET_CELLS:,} cells; save the data as CSV")
    rows = [[""] * width for _ in range(height)]
    values: list[list] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for row, cells in zip(rows, values, strict=False):
        row[: len(cells)] = map(_text, cells)
    for at, column in uncalculated:
        rows[at][column] = UNCALCULATED
    for (top, column), (bottom, _) in merged:
        if top < height and column < width:
            cell = Merged()
            cell.above = rows[top][column]
            for row in rows[top + 1 : bottom + 1]:
                row[column] = cell
    return rows


def _text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    return cell.strip() if isinstance(cell, str) else text_of(cell)


def _with_merged_ranges(book: CalamineWorkbook, name: str) -> tuple[CalamineSheet, list[tuple[Place, Place]]]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        return sheet, sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in an ods file
        return book.get_sheet_by_name(name, load_merged_cells=False), []


def _uncalculated(archive: ZipFile, source: str) -> dict[str, list[Place]]:
    """For each sheet of an xlsx file, the formulas that have no result. Calamine takes them for empty cells."""
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise DataError(f"{source} unpacks to more than {MAX_UNPACKED_BYTES // 10**9} GB; save the data as CSV")
    if not {BOOK, RELATIONS} <= set(archive.namelist()):
        return {}
    book, relations = (ElementTree.fromstring(archive.read(name)) for name in (BOOK, RELATIONS))
    parts = {each.get("Id"): normpath(join("/xl", each.get("Target", "")))[1:] for each in relations}
    # A program that cannot calculate may store 0 for every result, and ask for a calculation on opening.
    is_stale = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
    found = {}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        part = next((parts.get(value) for key, value in sheet.items() if key.endswith("}id")), None)
        if part in archive.namelist() and FORMULA.search(xml := archive.read(part)):
            found[sheet.get("name", "")] = list(_without_result(xml, is_stale))
    return found


def _without_result(xml: bytes, is_stale: bool) -> Iterator[Place]:
    """A row or a cell that does not state its place follows the one before it."""
    number = 0
    for _, row in ElementTree.iterparse(io.BytesIO(xml)):
        if not row.tag.endswith("}row"):
            continue
        number, column = int(row.get("r", number + 1)), 0
        for cell in row.iterfind("{*}c"):
            column = _column_number(cell.get("r", "")) or column + 1
            result = cell.findtext("{*}v")
            is_empty_text = result == "" and cell.get("t") == "str"
            is_lacking = (not result and not is_empty_text) or (is_stale and result == "0")
            if is_lacking and cell.find("{*}f") is not None:
                yield number - 1, column - 1
        row.clear()


def _column_number(reference: str) -> int:
    """AB7 -> 28"""
    letters = reference.upper().rstrip("0123456789")
    return sum((ord(letter) - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))
