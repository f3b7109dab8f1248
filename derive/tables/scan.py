"""One pass over a long text file. Arrow reads its plain rows, and the careful reader both ends and any row in doubt."""

from collections.abc import Sequence
from functools import cache, partial, reduce
from operator import and_, or_

import numpy as np
from numpy.typing import NDArray

from derive.errors import DataError
from derive.tables.blocks import after_lines, blocks, line_starts, places_of_word
from derive.tables.grids import HEAD_ROWS, split_by
from derive.tables.header import Header
from derive.tables.numbers import OTHER_MARK, TRUTHS, USUAL_MARKS, decimal_mark, number
from derive.tables.plain import Columns, Meaning, Parser
from derive.tables.table import COMMENTS, EVIDENCE_ROWS, Table, table_of_rows
from derive.tables.totals import LAST_ROWS

EDGE_LINES = HEAD_ROWS + 2 * EVIDENCE_ROWS
BLOCK = 1 << 21  # bytes
SMALLEST = 1 << 14  # bytes; a block that is not plain is cut down to this, and then read carefully


class DeclinedError(Exception):
    pass


def _require(holds: object) -> None:
    if not holds:
        raise DeclinedError


class Scan:
    """`rest` holds the rows that were read carefully, and `foot` the last of them."""

    def __init__(self, header: Header, numeric: Sequence[int], textual: Sequence[int], decimal: str | None):
        self.header, self.numeric = header, numeric
        read = ((place, number(header.names[place], mark)) for place in numeric for mark in ".,")
        self.headings = {(place, value) for place, value in read if value is not None}
        self.codes: dict[int, dict[str, int]] = {place: {} for place in textual}
        self.parts: list[Columns] = []  # a value for every row of the file; those of the rest are filled in last
        self.aside: list[tuple[int, Sequence[str]]] = []
        self.passed = 0  # rows
        self.mark, self.rest, self.foot = self._run(decimal)

    def _run(self, decimal: str | None) -> tuple[str, Table, Table]:
        content = self.header.grid.content
        done = edge = after_lines(content, EDGE_LINES)
        _require(len(content) > 3 * edge)
        self._carefully(content[:edge])
        top = self._rest()
        _require(len(top.rows) >= EVIDENCE_ROWS)
        mark, unsettled = (decimal, []) if decimal else _mark_of(top, self.numeric)
        parser = Parser(len(top.names), top.separator, mark, self._meanings(top))
        for block in blocks(content, edge, len(content) - edge, BLOCK):
            self._read(block, parser)
            done += len(block)
        before_foot = self.passed
        self._carefully(content[done:])
        rest = self._rest()
        foot = rest.only(rest.rows > before_foot)
        _require(len(foot.rows) >= LAST_ROWS)
        _require(not any(OTHER_MARK[mark] in "".join(rest.texts(place)) for place in unsettled))
        return mark, rest, foot

    def _rest(self) -> Table:
        _require(self.aside[-1][0] > self.header.row)
        return table_of_rows(self.header, self.aside)

    def _meanings(self, top: Table) -> dict[int, Meaning | None]:
        truths = [place for place in self.numeric if top.texts(place)[0].lower() in TRUTHS]
        labels = {place: cache(partial(_code, codes, top.names[place])) for place, codes in self.codes.items()}
        return {**dict.fromkeys(self.numeric), **dict.fromkeys(truths, _truth), **labels}

    def _read(self, block: bytes, parser: Parser) -> None:
        if columns := parser(block):
            self._plainly(block, columns)
        elif len(pieces := list(blocks(block, 0, len(block), max(SMALLEST, len(block) // 8)))) > 1:
            for piece in pieces:
                self._read(piece, parser)
        else:
            self._carefully(block)

    def _plainly(self, block: bytes, columns: Columns) -> None:
        is_doubtful, totals = self._doubts(columns), places_of_word(b"total", block)
        if len(totals) or is_doubtful.any():
            if len(starts := line_starts(block)) != len(is_doubtful) + 1:  # a cell has several lines
                self._carefully(block)
                return
            is_doubtful[starts.searchsorted(totals, "right") - 1] = True
            places = np.flatnonzero(is_doubtful)
            lines = map(slice, starts[places].tolist(), starts[places + 1].tolist())
            self._set_aside(places.tolist(), self._split(b"".join(block[line] for line in lines)))
        self.parts.append(columns)
        self.passed += len(is_doubtful)

    def _doubts(self, columns: Columns) -> NDArray[np.bool_]:
        """A row may also be blank, or repeat a header such as 2024."""
        doubts = [*map(np.isinf, columns.values()), reduce(and_, map(np.isnan, columns.values()))]
        return reduce(or_, [*doubts, *(columns[place] == value for place, value in self.headings)])

    def _carefully(self, block: bytes) -> None:
        rows = self._split(block)
        self._set_aside(range(len(rows)), rows)
        self.parts.append(dict.fromkeys([*self.numeric, *self.codes], np.zeros(len(rows))))
        self.passed += len(rows)

    def _split(self, block: bytes) -> list[Sequence[str]]:
        try:
            return list(map(tuple, split_by(self.header.grid.separator, block, "").rows()))
        except DataError:  # perhaps only because the block ends inside a cell
            raise DeclinedError from None

    def _set_aside(self, places: Sequence[int], rows: list[Sequence[str]]) -> None:
        _require(len(places) == len(rows))
        self.aside += zip((self.passed + at + 1 for at in places), rows, strict=True)

    def joined(self, rest: Table) -> Table:
        """The plain rows, with those that are kept of the rest."""
        values = {place: np.concatenate([part[place] for part in self.parts]) for place in self.parts[0]}
        for place in self.numeric:
            values[place][rest.rows - 1] = rest.numbers(place, self.mark)
        for place, codes in self.codes.items():
            values[place][rest.rows - 1] = [codes.setdefault(cell, len(codes)) for cell in rest.texts(place)]
        is_data = np.ones(self.passed + 1, bool)
        is_data[[0, *(at for at, _ in self.aside)]] = False
        is_data[rest.rows] = True
        rows = np.flatnonzero(is_data)
        kept = slice(rows[0] - 1, rows[-1]) if rows[-1] - rows[0] < len(rows) else is_data[1:]
        columns = [
            values[at][kept] if at in values else np.broadcast_to("", len(rows)) for at in range(len(rest.names))
        ]
        words = {place: list(codes) for place, codes in self.codes.items()}
        return Table(rest.source, rest.names, columns, rows, rest.separator, words)


def _mark_of(top: Table, numeric: Sequence[int]) -> tuple[str, list[int]]:
    """The decimal mark, and the columns for which it holds only if they never show the other."""
    own = {place: decimal_mark(top.texts(place)) for place in numeric}
    usual = top.mark_in_use() or USUAL_MARKS[top.separator]
    marks = {mark or usual for mark in own.values()} or {usual}
    _require(len(marks) == 1)
    return marks.pop(), [place for place, mark in own.items() if mark is None]


def _truth(cell: str) -> float:
    return float(TRUTHS.get(cell.lower(), "inf"))


def _code(codes: dict[str, int], heading: str, cell: str) -> float:
    """inf if the row may be no data, or the careful reader would change the cell."""
    cell = cell.strip()
    is_doubtful = cell in ("", heading) or cell.startswith(COMMENTS) or "\r" in cell
    return np.inf if is_doubtful else codes.setdefault(cell, len(codes))
