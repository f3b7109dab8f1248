"""Rows that sum up the others. Taken as data, they would spoil the estimate without any sign of it."""

import re
from collections.abc import Iterator
from operator import countOf

import numpy as np

from derive.tables.numbers import number
from derive.tables.table import Table

TOTAL = re.compile(r"(?:(?:[\w.]+ ){0,3}(?:sub-?)?total[se]?|totals?\b.{0,30})\W*", re.IGNORECASE)
SUMMARY = re.compile(
    r"(?:sum|summe|suma|somme|gesamt\w*|totaal|overall|all|mean|average|avg|median|mittelwert|durchschnitt|moyenne"
    r"|promedio|count|std\.? ?(?:dev)?|stdev|standard deviation|variance|σ)(?: ?\(.*\))?\W*",
    re.IGNORECASE,
)
LAST_ROWS = 8
FEWEST_SUMMED = 4


def summary_rows(table: Table) -> dict[int, str]:
    """place among the rows -> what gives it away"""
    found = {at: f"it is labelled '{label}'" for column in table.columns for at, label in _labelled(column.tolist())}
    if found or not _last_stands_apart(table):
        return found
    is_sum = any(_is_sum(table.texts(place), mark) for place in range(len(table.names)) for mark in ".,")
    return {len(table.rows) - 1: "it holds the sum of the rows above"} if is_sum else {}


def _labelled(cells: list[str]) -> Iterator[tuple[int, str]]:
    """A word such as 'average' may be a category, so it counts only if it stands once, at the top or the foot."""
    for at in {0, *range(max(0, len(cells) - LAST_ROWS), len(cells))}:
        if SUMMARY.fullmatch(label := cells[at].strip()) and countOf(map(str.strip, cells), label) == 1:
            yield at, label
    if "total" in "".join(cells).lower():
        labels = enumerate(map(str.strip, cells))
        yield from ((at, label) for at, label in labels if len(label) < 80 and TOTAL.fullmatch(label))


def _last_stands_apart(table: Table) -> bool:
    """By the only gap in the table, or by an empty cell in a column that is otherwise full."""
    gaps = np.flatnonzero(np.diff(table.rows) > 1).tolist()
    ending_empty = (column for column in table.columns if not column[-1].strip())
    return gaps == [len(table.rows) - 2] or any(all(map(str.strip, column[:-1])) for column in ending_empty)


def _is_sum(cells: list[str], mark: str) -> bool:
    if not (last := number(cells[-1], mark)):
        return False
    values = [value for cell in cells[:-1] if (value := number(cell, mark))]
    return len(values) >= FEWEST_SUMMED and abs(sum(values) - last) <= 1e-9 * abs(last)
