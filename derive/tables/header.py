"""Nothing is sniffed: the caller names its columns, and the header is the first row in which they appear."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from derive.errors import DataError
from derive.tables.grids import Grid
from derive.tables.numbers import is_missing, looks_numeric

Spellings = Sequence[str]  # of one column's name
REMARK = re.compile(r"\s*(\([^()]*\)|\[[^\[\]]*\]|[*:])$")  # as in "x (cm)" or "x[i]"
DAMAGED = re.compile(
    r"""(?!\d{4}\D\d\d\D\d\d$) \W?\d\S*(\ \S{1,3})?  # 12x or 12 cm, but no date
    | (\S+\ )?\W?\d+[.,]\d+(\ \S+)?  # about 1.5
    | [-+]?(inf|infinity|∞) | \#[a-z/0]+[!?]  # #DIV/0!""",
    re.IGNORECASE | re.VERBOSE,
)
MOST_SHOWN = 12


@dataclass(frozen=True)
class Header:
    grid: Grid
    row: int  # counted from 1; the data start below it
    names: list[str]


def folded(name: str) -> str:
    if not name.isascii():
        name = "".join(c for c in unicodedata.normalize("NFKC", name) if unicodedata.category(c) != "Cf")
    return re.sub(r"[\s_\-]+", "", name.casefold()).lstrip("#")


LIKENESSES: tuple[Callable[[str], str], ...] = (str, folded, lambda name: folded(REMARK.sub("", name)))


def places_of(spellings: Spellings, names: Sequence[str]) -> list[int]:
    """The columns that match best: exactly, or else apart from case and spacing, or else apart from a unit."""
    tries = ((spelling, like) for spelling in spellings for like in LIKENESSES)
    found = ([at for at, name in enumerate(names) if name and like(name) == like(it)] for it, like in tries)
    return next(filter(None, found), [])


def named_header(grids: list[Grid], wanted: Sequence[Spellings]) -> Header | None:
    found = [header for grid in grids if (header := _first_with(grid, wanted))]
    if len(found) > 1 and not found[0].grid.separator:
        sheets = " and ".join(header.grid.source for header in found)
        raise DataError(f"several sheets have these columns; name one of {sheets}")
    # Splitting at spaces is the last resort, since it finds names in a title too.
    return min(found, key=lambda each: (each.grid.separator == " ", -len(each.names), each.row), default=None)


def _first_with(grid: Grid, wanted: Sequence[Spellings]) -> Header | None:
    for number, row in enumerate(grid.head, 1):
        if all(places_of(spellings, row) for spellings in wanted) and _spans(row, grid, number):
            return Header(grid, number, row)
    return None


def _spans(row: list[str], grid: Grid, number: int) -> bool:
    """Spaces separate cells only if the next row has as many of them."""
    below = next(filter(any, grid.head[number:]), [])
    return grid.separator != " " or len(row) == len(below) > 1


def likely_header(grids: list[Grid]) -> Header:
    """With no name to go by: the first of the fullest rows of text."""
    rows = [
        Header(grid, number, row)
        for grid in grids
        if grid.separator != " "
        for number, row in enumerate(grid.head, 1)
        if not any(map(looks_numeric, row))
    ]
    return max(rows, key=lambda each: sum(map(bool, each.names)), default=Header(grids[0], 0, []))


def bare_column(grids: list[Grid], decimal: str | None) -> Header | None:
    """A lone column of numbers, under any heading or none."""
    if len(grids) > 1 and not grids[0].separator:
        return None
    for grid in grids[:3][::-1]:
        if header := _lone(grid):
            break
    else:
        return None
    cells = [cell for row in grid.head[header.row :] for cell in row if cell]
    heading = "".join(header.names)
    if grid.separator in ("\t", ";") and not decimal and all(re.fullmatch(r"-?\d+,\d+", cell) for cell in cells):
        if "," in heading:
            return None
        if not heading:
            raise DataError(
                f"{grid.source} has no header, so '{cells[0]}' could be two cells or one number; "
                "add a header, or pass --decimal , if it is one number"
            )
    return header


def _lone(grid: Grid) -> Header | None:
    start = next((at for at, row in enumerate(grid.head) if any(map(_could_be_data, row))), None)
    if start is None:
        return None
    places = {at for row in grid.head[start:] for at, cell in enumerate(row) if cell}
    if len(places) > 1 or any(_holds_cells(cell) for row in grid.head[start:] for cell in row):
        return None
    above = next(filter(any, reversed(grid.head[:start])), [])
    place = places.pop()
    return Header(grid, start, [*[""] * place, above[place] if place < len(above) else ""])


def _holds_cells(cell: str) -> bool:
    return any(separator in cell for separator in "\t;,") and not looks_numeric(cell)


def _could_be_data(cell: str) -> bool:
    """A damaged first value must not pass for a heading."""
    return bool(cell) and (is_missing(cell) or looks_numeric(cell) or DAMAGED.fullmatch(cell) is not None)


def no_such_column(source: str, wanted: Sequence[Spellings], names: Sequence[str], hint: str = "") -> DataError:
    lacking = [spellings[0] for spellings in wanted if not places_of(spellings, names)] or [wanted[0][0]]
    shown = [name[:40] for name in names if name]
    listing = ", ".join(shown[:MOST_SHOWN]) + (", ..." if len(shown) > MOST_SHOWN else "")
    has = f"its columns are {listing}" if shown else "it has no header row"
    return DataError(f"{source} has no column '{lacking[0]}'; {has}{hint.format(name=lacking[0])}")
