"""A long, regular text file through NumPy's parser. At any surprise this declines, and the careful reading decides."""

import io
from collections.abc import Collection

import numpy as np

from derive.errors import DataError
from derive.tables.grids import split_by
from derive.tables.header import Header
from derive.tables.numbers import decimal_mark
from derive.tables.table import Table, table_under
from derive.tables.totals import summary_rows

SHORTEST = 50_000  # characters
EDGE = 5_000  # characters at each end, which are read carefully


def quick_table(
    header: Header, numeric: Collection[int], textual: Collection[int], decimal: str | None
) -> Table | None:
    """Only the columns at these places get their values."""
    grid = header.grid
    if len(grid.text) < SHORTEST or grid.separator == " ":
        return None
    *above, body = grid.text.split("\n", header.row)
    if any(line.count('"') % 2 for line in above):
        return None
    content = body.encode().rstrip(b"\n")
    if b"total" in content.lower() or b"#" in content:
        return None
    try:
        mark = _mark_at_edges(header, body, numeric, decimal)
        if mark is None or mark == grid.separator or (mark == "," and b"." in content):
            return None
        values = _parsed(content.replace(b",", b".") if mark == "," else content, header, numeric, textual)
    except (DataError, ValueError):
        return None
    columns = [values[name] for name in values.dtype.names]
    if len(values) != content.count(b"\n") + 1 or not all(np.isfinite(columns[place]).all() for place in numeric):
        return None
    if mark == "," and any("." in "".join(columns[place]) for place in textual):
        return None
    return Table(grid.source, header.names, columns, np.arange(len(values)) + header.row + 1, grid.separator)


def _mark_at_edges(header: Header, body: str, numeric: Collection[int], decimal: str | None) -> str | None:
    """The decimal mark; None if the first and last rows leave it in doubt, or hold a summary."""
    edges = body[: body.find("\n", EDGE)] + body[body.rfind("\n", 0, -EDGE) :]
    table = table_under(Header(split_by(header.grid.separator, edges, ""), 0, header.names))
    mark = decimal or decimal_mark(cell for place in numeric for cell in table.texts(place))
    return None if summary_rows(table) else mark or ("," if table.separator == ";" else ".")


def _parsed(content: bytes, header: Header, numeric: Collection[int], textual: Collection[int]) -> np.ndarray:
    kinds = ["f8" if at in numeric else "O" if at in textual else "U1" for at in range(len(header.names))]
    return np.loadtxt(
        io.TextIOWrapper(io.BytesIO(content), "utf-8"),
        [(f"c{at}", kind) for at, kind in enumerate(kinds)],
        delimiter=header.grid.separator,
        quotechar='"',
        comments=None,
        ndmin=1,
    )
