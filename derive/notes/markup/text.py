"""Unicode for a terminal."""

import textwrap
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import sympy as sp

from derive.algebra.notation import Boxed
from derive.algebra.printing.text import TextPrinter
from derive.notes.document import Inline
from derive.notes.lines.text import columns, set_text
from derive.notes.markup import Line, Markup

MARGIN = "    "
TIE = "\0"  # a space at which prose is not wrapped


class Spelling(Markup):
    @cached_property
    def printer(self) -> TextPrinter:
        return TextPrinter(self.notation.order, self.notation.names, self.notation.log)

    def words(self, text: str) -> str:
        return text

    def inline(self, formula: sp.Basic) -> str:
        text = self.printer.show(formula)
        return text.replace(" ", TIE) if len(text) < self.width / 2 else text

    def prose(self, parts: Iterable[Inline]) -> str:
        width = int(self.width) + len(MARGIN)
        text = textwrap.fill(super().prose(parts), width, break_long_words=False, break_on_hyphens=False)
        return text.replace(TIE, " ")

    def display(self, formula: sp.Basic) -> Line:
        rows = set_text(self.printer.show(formula), int(self.width) - 4)
        if isinstance(formula, Boxed):
            width = max(map(columns, rows))
            rows = [f"┌─{'─' * width}─┐", *(f"│ {_padded(row, width)} │" for row in rows), f"└─{'─' * width}─┘"]
        return _indented(rows)

    def table(self, rows: list[Any]) -> Line:
        cells = [list(map(self.printer.show, row)) for row in rows]
        widths = [max(map(columns, column)) for column in zip(*cells, strict=True)]
        return _indented("   ".join(map(_padded, row, widths)).rstrip() for row in cells)


def _indented(rows: Iterable[str]) -> Line:
    return Line("\n".join(MARGIN + row for row in rows))


def _padded(text: str, width: int) -> str:
    return text + " " * (width - columns(text))
