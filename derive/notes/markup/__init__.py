"""How each language spells words and formulas. A module here is named in `formats` and defines `Spelling`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sympy as sp

from derive.notes.document import Inline, Notation

SPACES = re.compile(r"\s+")


@dataclass
class Line:
    """A displayed formula, as a layout sees it."""

    text: str
    height: float = 1.0  # in ems
    too_wide: bool = False  # no break was enough, so the layout shrinks or scrolls it
    narrow: str = ""  # the same, broken for a phone
    number: int = 0
    label: str = ""


class Markup:
    def __init__(self, notation: Notation, width: float) -> None:
        self.notation, self.width = notation, width

    def words(self, text: str) -> str:
        """Text that stays text, whatever it holds."""
        raise NotImplementedError

    def inline(self, formula: sp.Basic) -> str:
        raise NotImplementedError

    def display(self, formula: sp.Basic) -> Line:
        raise NotImplementedError

    def table(self, rows: list[Any]) -> Line:
        raise NotImplementedError

    def length(self, part: Inline) -> float:
        """In ems, where a layout counts its lines."""
        return 0

    def prose(self, parts: Iterable[Inline]) -> str:
        return "".join(self.words(part) if isinstance(part, str) else self.inline(part) for part in tidied(parts))


def tidied(parts: Iterable[Inline]) -> list[Inline]:
    """With neighbouring words joined, and single spaces."""
    joined: list[Inline] = [""]
    for part in parts:
        if isinstance(part, str):
            joined[-1] += part
        else:
            joined += [part, ""]
    joined[0] = joined[0].lstrip()
    joined[-1] = joined[-1].rstrip()
    return [printable(SPACES.sub(" ", part)) if isinstance(part, str) else part for part in joined if part != ""]


def printable(text: str) -> str:
    """Without control characters; the joiners that some scripts need stay."""
    return text if text.isprintable() else "".join(c for c in text if c.isprintable() or c in "\u200c\u200d")
