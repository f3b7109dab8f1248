"""Markdown for GitHub, Jupyter and Quarto."""

import re
from typing import Any

import sympy as sp

from derive.notes.markup import Line, latex

# GitHub reads a formula as Markdown first, which eats a backslash before punctuation and pairs up _ and *.
# It also refuses \operatorname, and pandoc knows neither \cr nor \thinspace.
SAFE_SPELLINGS = [
    (re.compile(pattern), safe)
    for pattern, safe in [
        (r"\\operatorname\*\{arg\\,(max|min)\}", r"\\arg\\\1"),
        (r"\\\{", r"\\lbrace "),
        (r"\\\}", r"\\rbrace "),
        (r"(?<!\\)\\[,;:]", r"\\ "),
        (r"\\!", ""),
        (r"\\\|", r"\\Vert "),
        (r"\\operatorname\*\{([^{}]*)\}", r"\\mathop{\\mathrm{\1}}\\limits"),
        (r"\\operatorname\{([^{}]*)\}", r"\\mathop{\\mathrm{\1}}\\nolimits"),
        (r"\*", r"\\ast "),
        (r"(?<![A-Za-z0-9\\])_|(?<!\\)_(?![A-Za-z0-9])", " _ "),
        (r"\]\(", "] ("),
        (r"\s+", " "),
        (r"(\\ | )+$", ""),
        # GitHub keeps a \\ that ends a line. Indented, the next row cannot pass for an item of a list.
        (r"\\\\ ?", r"\\\\\n    "),
    ]
]
SPECIAL = re.compile(r"[\\`*_#|~@^{}]|^[-+=]|(?:(?<=^\d)|(?<=^\d\d))[.)](?= |$)")
# To MathJax, a backslash before a square bracket opens a formula; a dollar is safe only in an element of its own.
ENTITIES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", "[": "&#91;", "]": "&#93;", "$": "<span>&#36;</span>"}
)


class Spelling(latex.Derived):
    def words(self, text: str) -> str:
        return SPECIAL.sub(r"\\\g<0>", text).translate(ENTITIES)

    def formula(self, source: str, displayed: bool) -> str:
        for pattern, safe in SAFE_SPELLINGS:
            source = pattern.sub(safe, source)
        return source.strip() if displayed else f"${source.strip()}$"

    def stands_apart(self, part: sp.Basic) -> bool:
        """Rows need lines of their own, which only a display has."""
        return super().stands_apart(part) or r"\\" in self.printer.show(part)

    def set_apart(self, source: str) -> str:
        return f"\n\n$$\n{self.line(source, self.width).text}\n$$\n\n"

    def table(self, rows: list[Any]) -> Line:
        header, *others = ([self.inline(cell).replace("|", r"\vert{}") for cell in row] for row in rows)
        return Line("\n".join(f"| {' | '.join(row)} |" for row in [header, [":-:"] * len(header), *others]))
