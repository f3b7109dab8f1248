"""What a document says, the same for every format: sections of prose, formulas, tables and figures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import sympy as sp

from derive.algebra.printing.order import Order

Inline: TypeAlias = str | sp.Basic  # words, or a formula among them


class Run(list[Inline]):
    """Inlines that a sentence takes as they are, where a plain list would become 'a, b and c'."""


class Block(NamedTuple):
    """The parts are inlines for "prose", formulas for "display", rows of formulas for "table", a Picture and its
    caption's inlines for "figure", and a derivation and its options for "code", which only a notebook shows."""

    kind: str
    parts: list[Any]


class Picture(NamedTuple):
    name: str
    draw: Callable[[str], bytes]  # takes "pdf", "svg" or "png"


@dataclass(frozen=True, eq=False)
class Notation:
    """How one model's formulas are printed and labelled."""

    order: Order = field(default_factory=Order)
    names: Mapping[str, str] = field(default_factory=dict)
    log: str = "ln"
    label: str = ""  # the start of its equations' labels; without one they have no numbers


@dataclass
class Section:
    heading: str
    notation: Notation
    blocks: list[Block] = field(default_factory=list)
    major: bool = False  # the heading of a problem, not of a step
    new_page: bool = False

    def add(self, kind: str, *parts: Any) -> None:
        """Sentences run on in one paragraph, and formulas in one display."""
        if parts and self.blocks and self.blocks[-1].kind == kind and kind in ("prose", "display"):
            self.blocks[-1].parts.extend([" ", *parts] if kind == "prose" else parts)
        elif parts:
            self.blocks.append(Block(kind, list(parts)))
