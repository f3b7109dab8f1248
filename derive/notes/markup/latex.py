"""LaTeX. The other typeset formats start from its formulas."""

from functools import cached_property
from typing import Any

import sympy as sp

from derive.algebra.printing.escape import SPECIALS, latex_text
from derive.algebra.printing.latex import LatexPrinter
from derive.notes.document import Inline
from derive.notes.lines.atoms import width_of
from derive.notes.lines.latex import set_latex
from derive.notes.lines.measure import latex_atoms
from derive.notes.markup import Line, Markup

NUMBER_WIDTH = 3.0
LETTER_WIDTH = 0.46
INLINE_SHARE = 0.8  # of the line: the widest formula that is left for TeX to break


class Spelling(Markup):
    @cached_property
    def printer(self) -> LatexPrinter:
        return LatexPrinter(self.notation.order, self.notation.names, self.notation.log)

    def words(self, text: str) -> str:
        return latex_text(text).replace("--", "-{}-").replace("--", "-{}-").replace("`", r"\textasciigrave{}")

    def formula(self, source: str, displayed: bool) -> str:
        """A LaTeX formula in this language."""
        return source if displayed else f"${source}$"

    def inline(self, formula: sp.Basic) -> str:
        source = self.printer.show(formula)
        if len(source) > self.width and self.length(formula) > INLINE_SHARE * self.width:
            return self.long_inline(formula)
        return self.formula(source, displayed=False)

    def long_inline(self, formula: sp.Basic) -> str:
        return rf"\linebreak[0]$\fitted{{{set_latex(self.printer.show(formula), self.width - 1).source}}}$"

    def display(self, formula: sp.Basic) -> Line:
        return self.line(self.printer.show(formula), self.width - NUMBER_WIDTH * bool(self.notation.label))

    def line(self, source: str, width: float) -> Line:
        broken = set_latex(source, width)
        return Line(self.formula(broken.source, displayed=True), broken.height, broken.width > width)

    def table(self, rows: list[Any]) -> Line:
        header, *others = (" & ".join(map(self.printer.show, row)) for row in rows)
        body = " \\\\\n".join([rf"\hline {others[0]}", *others[1:]])
        source = f"\\begin{{array}}{{{'c' * len(rows[0])}}}\n{header} \\\\\n{body}\n\\end{{array}}"
        return Line(self.formula(source, True), 2.0 * len(rows), width_of(latex_atoms(source)) > self.width)

    def verbatim(self, text: str) -> str:
        return "\\\\\n".join(rf"\mbox{{}}{self.words(row)}" for row in text.split("\n"))

    def length(self, part: Inline) -> float:
        return LETTER_WIDTH * len(part) if isinstance(part, str) else width_of(latex_atoms(self.printer.show(part)))


class Derived(Spelling):
    """A language that reads LaTeX formulas, but takes letters beyond ASCII as they are."""

    @cached_property
    def printer(self) -> LatexPrinter:
        return LatexPrinter(self.notation.order, self.notation.names, self.notation.log)

    def escape(self, text: str) -> str:
        """Words inside a formula."""
        return "".join(SPECIALS.get(character, character) if character.isascii() else character for character in text)

    def long_inline(self, formula: sp.Basic) -> str:
        return self.formula(self.printer.show(formula), displayed=False)
