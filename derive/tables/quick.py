"""A long text file, read quickly. Every error comes from the careful reader, on the rows that it is given.

Where those cannot stand for the whole file, this declines.
"""

from collections.abc import Callable, Sequence

import numpy as np

from derive.errors import DataError
from derive.tables.header import Header
from derive.tables.numbers import decimal_mark, looks_numeric
from derive.tables.scan import DeclinedError, Scan
from derive.tables.table import Table
from derive.tables.totals import TOTAL, last_stands_apart, summary_labels


def quick_table(
    header: Header, numeric: Sequence[int], textual: Sequence[int], decimal: str | None, sift: Callable[[Table], Table]
) -> Table | None:
    """Only the columns at these places get their values. `sift` deals with the totals rows."""
    try:
        scan = Scan(header, numeric, textual, decimal)
        return None if _totals_are_in_doubt(scan) else scan.joined(sift(scan.rest))
    except DeclinedError:
        return None


def _totals_are_in_doubt(scan: Scan) -> bool:
    """A word such as 'mean' counts only if it stands once, and an unlabelled sum shows only in a whole column."""
    if labels := summary_labels(scan.rest):
        content = scan.header.grid.content
        return any(not TOTAL.fullmatch(label) and content.count(label.encode()) != 1 for label in labels)
    return last_stands_apart(scan.foot) and _may_end_in_a_sum(scan.header, scan.foot)


def _may_end_in_a_sum(header: Header, foot: Table) -> bool:
    columns = {at: cells for at in range(len(foot.names)) if looks_numeric((cells := foot.texts(at))[-1])}
    if any(not cells[-1].isdigit() and not decimal_mark(cells) for cells in columns.values()):
        return True
    if not columns:
        return False
    scan = Scan(header, list(columns), [], None)
    try:
        table = scan.joined(scan.rest)
    except DataError:  # in a column that the model may not use
        return True
    sums = ((np.nansum(table.columns[at][:-1]), table.columns[at][-1]) for at in columns)
    return any(last != 0 and abs(total - last) <= 1e-6 * abs(last) for total, last in sums)
