"""Rows that sum up the others. Taken as data, they would spoil the estimate without any sign of it."""

import re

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
    columns = [table.texts(place) for place in range(len(table.names))]
    found = {at: f"it is labelled '{cells[at]}'" for cells in columns for at in _labelled(cells)}
    if found or not _last_stands_apart(table, columns):
        return found
    is_sum = any(_is_sum(cells, mark) for cells in columns for mark in ".,")
    return {len(table.rows) - 1: "it holds the sum of the rows above"} if is_sum else {}


def _labelled(cells: list[str]) -> list[int]:
    """A word such as 'average' may be a category, so it counts only if it stands once, at the top or the foot."""
    ends = {0, *range(max(0, len(cells) - LAST_ROWS), len(cells))}
    found = [at for at in ends if SUMMARY.fullmatch(cells[at]) and cells.count(cells[at]) == 1]
    if "total" in "\n".join(cells).lower():
        found += [at for at, cell in enumerate(cells) if len(cell) < 80 and TOTAL.fullmatch(cell)]
    return found


def _last_stands_apart(table: Table, columns: list[list[str]]) -> bool:
    """By the only gap in the table, or by an empty cell in a column that is otherwise full."""
    gaps = np.flatnonzero(np.diff(table.rows) > 1).tolist()
    return gaps == [len(table.rows) - 2] or any(not cells[-1] and all(cells[:-1]) for cells in columns)


def _is_sum(cells: list[str], mark: str) -> bool:
    if not (last := number(cells[-1], mark)):
        return False
    values = [value for cell in cells[:-1] if (value := number(cell, mark))]
    return len(values) >= FEWEST_SUMMED and abs(sum(values) - last) <= 1e-9 * abs(last)
