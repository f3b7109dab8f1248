"""Steps to a document that is the same for every format: sections of prose, displayed formulas and tables."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import sympy as sp

from derive.algebra.printing.order import Order
from derive.inference.steps import Need, Step, step
from derive.notes.folder import TEMPLATES

Inline = str | sp.Basic  # words, or a formula among them
FIELD = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Block:
    kind: str  # "prose" of inlines, "display" of one formula, or "table" of rows of formulas
    parts: list[Any]


@dataclass(frozen=True)
class Section:
    heading: str
    blocks: list[Block] = field(default_factory=list)


@dataclass(frozen=True)
class Document:
    title: str
    sections: list[Section]
    order: Order


@cache
def sentences() -> dict[str, Any]:
    tables: dict[str, Any] = {}
    for path in sorted((TEMPLATES / "sentences").glob("*.toml")):
        for name, table in tomllib.loads(path.read_text("utf-8")).items():
            tables.setdefault(name, {}).update(table)
    return tables


def compose(steps: list[Step], method: str, order: Order) -> Document:
    words = sentences()["words"][method]
    sections: list[Section] = []
    for each in steps:
        if heading := sentences()["headings"].get(each.rule):
            sections.append(Section(heading))
        blocks = sections[-1].blocks
        if prose := list(_sentence(each, words)):
            if blocks and blocks[-1].kind == "prose":
                blocks[-1].parts.extend([" ", *prose])
            else:
                blocks.append(Block("prose", prose))
        blocks += [Block("display", [line]) for line in each.lines]
        blocks += [Block("table", each.details["table"])] if "table" in each.details else []
    return Document(words["title"], sections, order)


def _sentence(each: Step, words: Mapping[str, str]) -> Iterator[Inline]:
    for at, part in enumerate(FIELD.split(sentences()["steps"][each.rule])):
        if at % 2:
            yield from _inline(each.details[part] if part in each.details else words[part], words)
        elif part:
            yield part


def _inline(value: Any, words: Mapping[str, str]) -> Iterator[Inline]:
    """Steps become sentences, one after another; other lists become 'a, b and c'."""
    if isinstance(value, Need):
        value = step(f"need_{value.failure}", condition=value.condition, unknown=value.unknown, edge=value.edge)
    if isinstance(value, Step):
        yield from _sentence(value, words)
    elif isinstance(value, (list, tuple)):
        for at, item in enumerate(value):
            if at:
                yield " " if isinstance(item, (Step, Need)) else " and " if at == len(value) - 1 else ", "
            yield from _inline(item, words)
    else:
        yield value
