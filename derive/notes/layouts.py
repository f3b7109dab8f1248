"""Sections through a layout in `templates/`, or through the user's own."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from derive.files import PathLike
from derive.notes.document import Block, Notation, Section
from derive.notes.formats import Format
from derive.notes.markup import Line, Markup

LINE_HEIGHT = 1.25
FIGURE_HEIGHT = 16


@dataclass
class Piece:
    """A block as a layout sees it: everything in it is already written in the layout's language."""

    kind: str
    text: str = ""  # prose, code, or a figure's caption
    lines: list[Line] = field(default_factory=list)  # of a display or a table
    image: str = ""  # a figure's file name, or its bytes in base 64 where the format embeds them
    height: float = 0  # in ems


@dataclass
class Part:
    """A section as a layout sees it."""

    heading: str
    blocks: list[Piece]
    major: bool = False
    new_page: bool = False


class Pages(NamedTuple):
    source: str
    files: dict[str, bytes]  # the figures that it names


def lay_out(title: str, sections: list[Section], form: Format, template: PathLike | None, stem: str) -> Pages:
    setter = _Setter(form, re.sub(r"[^A-Za-z0-9]+", "-", stem).strip("-") or "figure")
    parts = [setter.part(section) for section in sections]
    if not (form.template or template):
        return Pages(plain_text(setter.heading(title), parts), {})  # so that the terminal does not wait for Jinja2
    from derive.notes.templating import fill

    return Pages(fill(form, template, title=setter.heading(title), sections=parts), setter.files)


def plain_text(title: str, sections: list[Part]) -> str:
    def rows(section: Part) -> list[str]:
        blocks = (block.text or "\n".join(line.text for line in block.lines) for block in section.blocks)
        return [section.heading, *blocks]

    paragraphs = [title, *("\n".join(filter(None, rows(section))) for section in sections)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


@cache
def _spelling(markup: str) -> type[Markup]:
    return import_module(f"derive.notes.markup.{markup}").Spelling


class _Setter:
    def __init__(self, form: Format, stem: str) -> None:
        self.form, self.stem = form, stem
        self.markups: dict[Notation, Markup] = {}
        self.equations: Counter[str] = Counter()  # by label, so a derivation that occurs twice goes on counting
        self.files: dict[str, bytes] = {}
        self.plain = self._markup(Notation())

    def heading(self, text: str) -> str:
        return self.plain.prose([text])

    def part(self, section: Section) -> Part:
        markup = self._markup(section.notation)
        blocks = [block for block in section.blocks if block.kind != "code" or ".ipynb" in self.form.endings]
        pieces = [piece for block in blocks for piece in self._pieces(block, markup)]
        return Part(self.heading(section.heading), pieces, section.major, section.new_page)

    def _markup(self, notation: Notation) -> Markup:
        if notation not in self.markups:
            self.markups[notation] = _spelling(self.form.markup)(notation, self.form.width)
        return self.markups[notation]

    def _pieces(self, block: Block, markup: Markup) -> list[Piece]:
        match block.kind:
            case "prose":
                return [Piece("prose", markup.prose(block.parts), height=self._height(block.parts, markup))]
            case "display":
                lines = [self._numbered(markup.display(formula), markup.notation.label) for formula in block.parts]
                return [Piece("display", lines=lines)]
            case "table":
                return [Piece("table", lines=[markup.table(block.parts)])]
            case "figure":
                return [self._figure(block, markup)] if self.form.picture else []
        from derive.notes.cells import code_cells

        return [Piece("code", cell) for cell in code_cells(*block.parts)]

    def _height(self, parts: list[Any], markup: Markup) -> float:
        """Only slides ask for it."""
        if self.form.template != "beamer.tex":
            return 0
        return LINE_HEIGHT * math.ceil((3 + sum(map(markup.length, parts))) / self.form.width)

    def _numbered(self, line: Line, label: str) -> Line:
        if label:
            self.equations[label] += 1
            line.number, line.label = self.equations.total(), f"{label}:{self.equations[label]}"
        return line

    def _figure(self, block: Block, markup: Markup) -> Piece:
        from base64 import b64encode

        picture, *caption = block.parts
        content, name = picture.draw(self.form.picture), f"{self.stem}-{picture.name}.{self.form.picture}"
        if name in self.files:
            name = name.replace(".", f"-{len(self.files) + 1}.")
        if not self.form.embeds:
            self.files[name] = content
        image = b64encode(content).decode() if self.form.embeds else name
        return Piece("figure", markup.prose(caption), image=image, height=FIGURE_HEIGHT + self._height(caption, markup))
