"""One line of working in its context, and what is found about it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry, symbols_in
from derive.algebra.terms import find
from derive.algebra.vector.shapes import NoValue, ShapeError
from derive.grading.nodes import Opaque, holds
from derive.grading.reading.statements import Side, Statement
from derive.grading.reading.syntax import leaves, spelled
from derive.grading.vector.claims import is_remark
from derive.grading.vector.scope import Scope
from derive.grading.verdict import Slip

Finding = Slip | Literal[True] | None  # wrong, right, or not judged
USUAL_LETTERS = "XNMp"  # of the notes; a text may mean something else by the others


def position(statement: Statement) -> int:
    return leaves(statement.sides[0].tree)[0].start_pos or 0


@dataclass(frozen=True)
class Line:
    scope: Scope
    statement: Statement
    sides: list[Side]  # those that have a sure meaning
    sentence: set[str]  # the words that lead up to it, or to the display that it is in
    is_after_results: bool

    def stated(self, head: sp.Expr) -> list[Side]:
        """The sides that say what the head is."""
        name = self.statement.sides[0] if self.statement.is_definition else None
        return [side for side in self.sides if side is not name and side.value != head]

    def is_remark(self, side: Side) -> bool:
        return self.is_after_results or is_remark(self.scope, side, self.sentence)

    def judged(
        self, side: Side, role: str, is_right: Callable[[], bool | None], residual: sp.Expr | None = None
    ) -> Finding:
        """A formula that cannot be worked out is not judged, unless its matrices do not fit."""
        try:
            verdict = is_right()
        except ShapeError:
            verdict = False if self._is_in_matrices(side) else None
        except NoValue:
            verdict = None
        if verdict is None:
            return None
        return True if verdict else Slip(side, role, side.value if residual is None else residual)

    def _is_in_matrices(self, side: Side) -> bool:
        """Only then must the shapes fit: x may be one observation, and X may have the column of an intercept."""
        key, sides = self.scope.key, self.sides if side.value == 0 else [side]
        letters = {leaf for each in sides for leaf in leaves(each.tree)}
        is_plain = [[np.ndim(key.sample_points[0][each]) for each in group] for group in key.coefficients] == [[1]]
        return is_plain and "X" in letters and not letters & {"x", "j", "k"} and not self.scope.strangers_in(side.value)


def has_a_meaning(scope: Scope, side: Side, open_names: set[sp.Symbol], has_numbers: bool) -> bool:
    """Not with a strange name, a numbered entry or a sum from 0, nor with the exercise's numbers put in."""
    value, written = side.value, scope.as_written(side.value)
    borrowed = [name.name for name in symbols_in(written) & scope.key.definitions.keys() if len(name.name) == 1]
    has_numerals = any(leaf.type == "NUMBER" and leaf not in ("0", "1", "2") for leaf in leaves(side.tree))
    return not (
        scope.strangers_in(value) - open_names
        or set(borrowed) - set(USUAL_LETTERS)
        or any(place.is_Number for entry in find(written, Entry) for place in entry.indices)
        or re.search(r"(sum|prod)[a-z]=0", spelled(side.tree))
        or (has_numbers and value != 0 and (has_numerals or not (scope.has_data(value) or holds(value, Opaque))))
    )
