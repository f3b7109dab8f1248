"""A document through one of the layouts in `templates/`."""

import textwrap
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

import sympy as sp
from jinja2 import Environment, FileSystemLoader

from derive.algebra.printing.escape import latex_text
from derive.algebra.printing.latex import LatexPrinter
from derive.algebra.printing.text import TextPrinter
from derive.files import PathLike, write_whole
from derive.notes.document import Document, Inline, compose
from derive.notes.folder import TEMPLATES

if TYPE_CHECKING:
    from derive.derivation import Derivation

WIDTH = 100


@cache
def _environment() -> Environment:
    """The delimiters are ones that LaTeX does not use."""
    delimiters = {
        "block_start_string": "<%",
        "block_end_string": "%>",
        "variable_start_string": "<<",
        "variable_end_string": ">>",
    }
    comments = {"comment_start_string": "<#", "comment_end_string": "#>"}
    return Environment(
        loader=FileSystemLoader(TEMPLATES),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **delimiters,
        **comments,
    )  # type: ignore[arg-type]


def _prose(parts: list[Inline], words: Callable[[str], str], formula: Callable[[sp.Basic], str]) -> str:
    return (
        " ".join("".join(words(part) if isinstance(part, str) else formula(part) for part in parts).split(" "))
        .replace("  ", " ")
        .strip()
    )


def render(derivation: "Derivation", layout: str) -> str:
    document = compose(derivation.steps, derivation.method, derivation.order)
    return text(document) if layout == "text" else latex(document, layout == "article")


def save(derivation: "Derivation", path: PathLike) -> None:
    write_whole(path, render(derivation, "article"))


def latex(document: Document, standalone: bool) -> str:
    show = LatexPrinter(document.order).show
    template = _environment().get_template("article.tex" if standalone else "fragment.tex")
    return template.render(
        document=document,
        math=show,
        text=latex_text,
        prose=lambda parts: _prose(parts, latex_text, lambda part: f"${show(part)}$"),
    )


def text(document: Document) -> str:
    show = TextPrinter(document.order).show

    def prose(parts: list[Inline]) -> str:
        unbroken = _prose(parts, str, lambda part: show(part).replace(" ", "\0"))
        return textwrap.fill(unbroken, WIDTH, break_long_words=False, break_on_hyphens=False).replace("\0", " ")

    def table(rows: list[list[sp.Basic]]) -> str:
        cells = [list(map(show, row)) for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join("    " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in cells)

    return _environment().get_template("notes.txt").render(document=document, math=show, prose=prose, table=table)
