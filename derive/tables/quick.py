"""A long text file, block by block, with the cells cut out by NumPy.

A block that is irregular is read carefully. At an error or a doubt this declines, and the whole file is read so.
"""

from collections.abc import Collection, Iterator

import numpy as np
import orjson
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from derive.tables.grids import split_by
from derive.tables.header import Header
from derive.tables.numbers import OTHER_MARK, USUAL_MARKS, decimal_mark
from derive.tables.table import Table, table_under
from derive.tables.totals import last_stands_apart, summary_rows

SHORTEST = 50_000  # characters
EDGE = 5_000  # characters at each end, which are read carefully
BLOCK = 1 << 18  # characters at a time, so that they stay in the processor's cache
WIDEST = 64  # bytes in a cell that is used
NEWLINE, QUOTE, SPACE = b'\n" '
NUMERALS = b"0123456789+-eE \n"


class _IrregularError(ValueError):
    pass


Columns = dict[int, NDArray]


def quick_table(
    header: Header, numeric: Collection[int], textual: Collection[int], decimal: str | None
) -> Table | None:
    """Only the columns at these places get their values."""
    grid = header.grid
    if len(grid.text) < SHORTEST or grid.separator == " ":
        return None
    *above, body = grid.text.split("\n", header.row)
    parts, rows, passed = list[Columns](), [], header.row
    try:
        _require(not any(line.count('"') % 2 for line in above))
        mark = _mark_at_edges(header, body, numeric, decimal)
        for block in _blocks(body):
            try:
                columns, numbers, count = _quickly(block.encode(), header, numeric, textual, mark)
            except ValueError:
                columns, numbers, count = _carefully(block, header, numeric, textual, mark)
            parts.append(columns)
            rows.append(numbers + passed)
            passed += count
    except ValueError:
        return None
    numbers = np.concatenate(rows)
    values = {place: np.concatenate([part[place] for part in parts]) for place in parts[0]}
    every = [values.get(place, np.broadcast_to("", len(numbers))) for place in range(len(header.names))]
    return Table(grid.source, header.names, every, numbers, grid.separator)


def _quickly(
    block: bytes, header: Header, numeric: Collection[int], textual: Collection[int], mark: str
) -> tuple[Columns, NDArray, int]:
    """The values, the numbers of their rows, and how many rows the block has."""
    _require(b"#" not in block or b"# " not in block)
    _require((b"l" not in block and b"L" not in block) or b"total" not in block.lower())
    data, starts, ends = _cut(block, header.grid.separator, len(header.names))
    cells = {place: _padded(data, starts[:, place], ends[:, place]) for place in (*numeric, *textual)}
    columns = {place: _numbers(it, mark) if place in numeric else _labels(it) for place, it in cells.items()}
    _require(numeric or all(header.names[place] not in columns[place] for place in textual))
    return columns, np.arange(1, len(ends) + 1), len(ends)


def _carefully(
    block: str, header: Header, numeric: Collection[int], textual: Collection[int], mark: str
) -> tuple[Columns, NDArray, int]:
    grid = split_by(header.grid.separator, block, "")
    table = table_under(Header(grid, 0, header.names))
    _require(not summary_rows(table) and not any(OTHER_MARK[mark] in "".join(table.texts(at)) for at in numeric))
    columns = {place: table.numbers(place, mark) for place in numeric}
    return columns | {place: table.columns[place] for place in textual}, table.rows, sum(1 for _ in grid.rows())


def _require(holds: object) -> None:
    if not holds:
        raise _IrregularError


def _mark_at_edges(header: Header, body: str, numeric: Collection[int], decimal: str | None) -> str:
    """The decimal mark, from the first and last rows; they must hold no summary."""
    edges = body[: body.find("\n", EDGE)] + body[body.rfind("\n", 0, -EDGE) :]
    table = table_under(Header(split_by(header.grid.separator, edges, ""), 0, header.names))
    _require(not summary_rows(table) and not last_stands_apart(table))
    mark = decimal or decimal_mark(cell for place in numeric for cell in table.texts(place))
    return mark or table.mark_in_use() or USUAL_MARKS[table.separator]


def _blocks(body: str) -> Iterator[str]:
    start, last = 0, len(body) - body.endswith("\n")
    while start < last:
        end = body.find("\n", start + BLOCK, last - EDGE)
        end = last if end < 0 else end
        yield f"{body[start:end]}\n"
        start = end + 1


def _cut(block: bytes, separator: str, width: int) -> tuple[NDArray[np.uint8], NDArray, NDArray]:
    """The bytes, and where each cell starts and ends, inside its quotation marks. Every row must be full."""
    data = np.frombuffer(block + bytes(WIDEST + 1), np.uint8)
    is_end = (data == ord(separator)) | (data == NEWLINE)
    if has_quotes := b'"' in block:
        is_quote = data == QUOTE
        is_inside = np.logical_xor.accumulate(is_quote)
        _require(not (is_quote & is_inside)[1:][~(is_end | is_quote)[:-1]].any() and not is_inside[-1])
        is_end &= ~is_inside
    cuts = np.flatnonzero(is_end)
    starts, ends = np.r_[0, cuts[:-1] + 1].reshape(-1, width), cuts.reshape(-1, width)
    _require((data[ends[:, -1]] == NEWLINE).all() and np.count_nonzero(data == NEWLINE) == len(ends))
    quoted = data[starts] == QUOTE if has_quotes else 0
    _require(not has_quotes or (data[ends[quoted] - 1] == QUOTE).all())
    return data, starts + quoted, ends - quoted


def _padded(data: NDArray[np.uint8], starts: NDArray, ends: NDArray) -> NDArray[np.uint8]:
    """A row for each cell, filled up with at least one space."""
    lengths = ends - starts
    _require(lengths.min() > 0 and (width := int(lengths.max()) + 1) <= WIDEST)
    cells = sliding_window_view(data, width).view(f"V{width}")[starts].view(np.uint8)
    is_kept = np.tri(width, k=-1, dtype=np.uint8).view(f"V{width}")[lengths].view(np.uint8)
    return (cells - SPACE) * is_kept + SPACE


def _numbers(cells: NDArray[np.uint8], mark: str) -> NDArray[np.float64]:
    """As a JSON list: that parser rounds correctly, and is several times as fast as NumPy's."""
    cells[:, -1] = NEWLINE
    text = cells.tobytes()
    table = bytearray(b"?" * 256)
    for old, new in zip(NUMERALS + mark.encode(), NUMERALS.replace(b"\n", b",") + b".", strict=True):
        table[old] = new
    text = text.translate(table)[:-1]
    try:
        values = np.fromiter(orjson.loads(b"[%b]" % text), float, len(cells))
    except orjson.JSONDecodeError:  # such as .5 or 007
        values = np.array(text.split(b","), float)
    _require(np.isfinite(values).all())
    return values


def _labels(cells: NDArray[np.uint8]) -> NDArray[np.object_]:
    codes: dict[bytes, int] = {}
    places = [codes.setdefault(cell, len(codes)) for cell in cells.view(f"S{cells.shape[1]}")[:, 0].tolist()]
    return np.array([cell.decode().strip().replace('""', '"') for cell in codes], object)[places]
