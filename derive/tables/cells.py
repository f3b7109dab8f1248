"""Cells are text. These kinds remember what a workbook or a frame knew about them."""

import re
from decimal import Decimal
from typing import Any

UNCALCULATED, UNREADABLE = "#UNCALCULATED!", "#UNREADABLE!"
FAULTS = {
    UNCALCULATED: "the formula was never calculated; open the workbook in a spreadsheet program, and save it",
    UNREADABLE: "values of this type cannot be read; store them as numbers or text",
}
SPREADSHEET_ERROR = re.compile(r"#(?:[A-Z/0_]+!|NAME\?|N/A)")


class Stored(str):
    """The text of a number that was stored as a number, so that its point is a decimal point."""


class Merged(str):
    """An empty cell that is merged with one above it."""

    above: str


def text_of(value: Any) -> str:
    if isinstance(value, (float, Decimal)):
        return "" if value != value else Stored(str(value).removesuffix(".0"))
    return "" if value is None else str(value)


def fault_of(cell: str) -> str | None:
    """Why the cell holds no value, though it was meant to."""
    if not SPREADSHEET_ERROR.fullmatch(cell):
        return None
    return FAULTS.get(cell, f"the cell holds the error {cell}")
