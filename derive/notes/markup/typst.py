"""Typst, which makes a PDF without TeX."""

import re
from typing import Any

import sympy as sp

from derive.algebra.notation import Boxed
from derive.notes.extras import extra
from derive.notes.markup import Line, latex

tylax = extra("tylax", "pdf")
OPTIONS = tylax.L2TOptions(frac_to_slash=False)  # with slashes, (1/n)(x + y) would read as 1/(n(x + y))
FIXED_SIZE = re.compile(r"\\(?:bigg|Big)[lr](?![a-z])")  # tylax drops these together with their brackets
TOUCHING = re.compile(r"\)(?=[!(|#])")  # Typst would take the ! of x_(i)! into the subscript
BAR = re.compile(r'(?<!")(?:\||bar\.v(?:\.double)?)(?!")')  # between spaces, Typst would space it as a relation
BRACKET = re.compile(r'"[^"]*"|\\.|([()\[\]{}])')
HIDDEN = 0xE000  # punctuation in words crosses tylax as private characters, so that it cannot become code


class Spelling(latex.Derived):
    def words(self, text: str) -> str:
        return f"#{_string(text)};"

    def escape(self, text: str) -> str:
        return re.sub(r"[!-/:-@\[-`{-~]", lambda match: chr(HIDDEN + ord(match[0])), text)

    def formula(self, source: str, displayed: bool) -> str:
        converted = tylax.latex_to_typst(FIXED_SIZE.sub("", source), options=OPTIONS).strip()
        if r"\begin{aligned}" in source:
            converted = r" \ ".join(map(_loose_brackets, converted.split(r" \ ")))
        converted = BAR.sub(r' class("normal", \g<0>) ', TOUCHING.sub(") ", converted))
        converted = re.sub("[\ue000-\ue07f]", lambda match: "\\" + chr(ord(match[0]) - HIDDEN), converted)
        return f"$ {converted} $" if displayed else f"${converted.strip()}$"

    def set_apart(self, source: str) -> str:
        return f"#shown({self.line(source, self.width).text});"

    def display(self, formula: sp.Basic) -> Line:
        if not isinstance(formula, Boxed):
            return super().display(formula)
        line = super().display(formula.args[0])
        line.text = f"$ #boxed({line.text}) $"
        return line

    def table(self, rows: list[Any]) -> Line:
        cells = ", ".join(self.inline(cell) for row in rows for cell in row)
        return Line(f"$ #ruled({len(rows[0])}, {cells}) $")


def _loose_brackets(row: str) -> str:
    """Typst would pair brackets across rows and lose the alignment, so those with no partner here become glyphs."""
    loose: list[re.Match[str]] = []
    for match in BRACKET.finditer(row):
        if match[1] and loose and loose[-1][1] + match[1] in ("()", "[]", "{}"):
            loose.pop()
        elif match[1]:
            loose.append(match)
    for match in reversed(loose):
        row = rf"{row[: match.start()]} lr(\{match[1]}, size: #1.8em){row[match.end() :]}"
    return row


def _string(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
