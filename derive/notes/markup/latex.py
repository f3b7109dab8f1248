"""LaTeX. The other typeset formats start from its formulas."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import sympy as sp

from derive.algebra.printing.escape import SPECIALS, latex_text
from derive.algebra.printing.latex import LatexPrinter
from derive.notes.document import Inline
from derive.notes.lines.atoms import width_of
from derive.notes.lines.latex import set_latex
from derive.notes.lines.measure import latex_atoms
from derive.notes.markup import Line, Markup, tidied

NUMBER_WIDTH = 3.0
LETTER_WIDTH = 0.46
TALLEST = 36
INLINE_SHARE = 0.8  # of the line: the widest formula that is left for TeX to break
GRID = re.compile(r"\\begin\{(cases|pmatrix)\}.*?\\end\{\1\}")


def _airy(grid: re.Match[str]) -> str:
    """TeX lets rows with fractions touch."""
    return grid[0].replace(r" \\ ", r" \\[0.9ex] ") if r"\frac" in grid[0] else grid[0]


class Spelling(Markup):
    @cached_property
    def printer(self) -> LatexPrinter:
        return LatexPrinter(self.notation.order, self.notation.names, self.notation.log)

    def words(self, text: str) -> str:
        return latex_text(text).replace("--", "-{}-").replace("--", "-{}-").replace("`", r"\textasciigrave{}")

    def formula(self, source: str, displayed: bool) -> str:
        """A LaTeX formula in this language."""
        return GRID.sub(_airy, source) if displayed else f"${source}$"

    def inline(self, formula: sp.Basic) -> str:
        return self.formula(self.printer.show(formula), displayed=False)

    def prose(self, parts: Iterable[Inline]) -> str:
        """A formula that is too long for running text is set apart, with the punctuation that follows it."""
        items, text = [*tidied(parts), ""], ""
        for at, part in enumerate(items):
            if isinstance(part, str):
                text += self.words(part) if part else ""
            elif self.stands_apart(part):
                source = self.printer.show(part)
                if isinstance(after := items[at + 1], str) and after.startswith(tuple(".,;:")):
                    source, items[at + 1] = source + after[0], after[1:]
                text += self.set_apart(source)
            else:
                text += self.inline(part)
        return text

    def stands_apart(self, part: sp.Basic) -> bool:
        return len(self.printer.show(part)) > self.width and self.length(part) > INLINE_SHARE * self.width

    def set_apart(self, source: str) -> str:
        line = self.line(source, self.width)
        return rf"\[ \fitted{{{line.text}}} \]" if line.too_wide else rf"\[ {line.text} \]"

    def display(self, formula: sp.Basic) -> Line:
        return self.line(self.printer.show(formula), self.width - NUMBER_WIDTH * bool(self.notation.label))

    def line(self, source: str, width: float) -> Line:
        broken = set_latex(source, width)
        return Line(
            self.formula(broken.source, displayed=True), broken.height, broken.width > width or broken.height > TALLEST
        )

    def table(self, rows: list[Any]) -> Line:
        header, *others = (" & ".join(map(self.printer.show, row)) for row in rows)
        body = " \\\\\n".join([rf"\hline {others[0]}", *others[1:]])
        source = f"\\begin{{array}}{{{'c' * len(rows[0])}}}\n{header} \\\\\n{body}\n\\end{{array}}"
        return Line(self.formula(source, True), 2.0 * len(rows), width_of(latex_atoms(source)) > self.width)

    def length(self, part: Inline) -> float:
        return LETTER_WIDTH * len(part) if isinstance(part, str) else width_of(latex_atoms(self.printer.show(part)))


class Derived(Spelling):
    """A language that reads LaTeX formulas, but takes letters beyond ASCII as they are."""

    @cached_property
    def printer(self) -> LatexPrinter:
        return LatexPrinter(self.notation.order, self.notation.names, self.notation.log, self.escape)

    def escape(self, text: str) -> str:
        """Words inside a formula."""
        return "".join(SPECIALS.get(character, character) if character.isascii() else character for character in text)
