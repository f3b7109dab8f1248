"""Scalar models cut out of the text of a vector model, so that the scalar engine can read and solve them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from lark import Tree

from derive.errors import ModelError, Span
from derive.model.syntax import Source

T = TypeVar("T")
Rule = Callable[[Tree], str | Tree | None]  # what replaces a node, or None to look inside it


@dataclass(frozen=True)
class Excerpt:
    text: str
    original: str
    origins: tuple[int, ...]  # for each character, its place in the original

    def read(self, reader: Callable[[str, bool | None], T]) -> T:
        """Apply a reader of scalar models. Its errors underline what the user typed."""
        try:
            return reader(self.text, None)
        except ModelError as error:
            span = error.span
            if span and span.text == self.text:
                ends = [self.origins[min(at, len(self.origins) - 1)] for at in (span.start, span.end - 1)]
                span = Span(self.original, ends[0], max(ends) + 1)
            raise type(error)(error.problem, span, error.hint) from None


def excerpt(source: Source, pieces: Iterable[Tree | str], rule: Rule) -> Excerpt:
    """The pieces in a row: nodes, rewritten by the rule, and new text."""
    characters: list[tuple[str, int]] = []
    for piece in pieces:
        last = characters[-1][1] if characters else 0
        characters += [(c, last) for c in piece] if isinstance(piece, str) else _rewritten(source, piece, rule)
    return Excerpt("".join(c for c, _ in characters), source.text, tuple(at for _, at in characters))


def _rewritten(source: Source, node: Tree, rule: Rule) -> list[tuple[str, int]]:
    span = source.span(node)
    if isinstance(new := rule(node), Tree):
        return [("(", span.start), *_rewritten(source, new, rule), (")", span.end - 1)]
    if new is not None:
        return [(c, span.end - 1 if at == len(new) - 1 else span.start) for at, c in enumerate(new)]
    characters, done = [], span.start
    for child in (child for child in node.children if isinstance(child, Tree)):
        inner = source.span(child)
        characters += [(source.text[at], at) for at in range(done, inner.start)] + _rewritten(source, child, rule)
        done = inner.end
    return characters + [(source.text[at], at) for at in range(done, span.end)]
