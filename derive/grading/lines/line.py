"""One line of working in its context, and what is found about it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import sympy as sp

from derive.algebra.indexed.shapes import NoValue, ShapeError
from derive.grading import hedges
from derive.grading.claims import EstimateClaim
from derive.grading.judging.judge import AnswerJudge
from derive.grading.judging.key import Key
from derive.grading.lines.answers import Answers
from derive.grading.reading.statements import Side, Statement
from derive.grading.reading.syntax import leaves
from derive.grading.results import Results
from derive.grading.scope import Scope
from derive.grading.verdict import Slip

if TYPE_CHECKING:
    from derive.grading.lines.curves import Curves

Finding = Slip | Literal[True] | None  # wrong, right, or not judged
# After these words, a formula is only related to the curve that is named.
RELATED = {"ratio", "proportional", "equivalent", "mean", "mode", "term"}
RELATED |= {"maximising", "maximizing", "minimising", "minimizing"}


def position(statement: Statement) -> int:
    return leaves(statement.sides[0].tree)[0].start_pos or 0


@dataclass(frozen=True)
class WorkedLine:
    judge: AnswerJudge
    results: Results
    curves: "Curves"  # what the lines before it have stated
    answers: Answers  # the estimating equations so far
    statement: Statement
    sides: list[Side]  # those that have a sure meaning
    sentence: set[str]  # the words that lead up to it, or to the display that it is in
    claim: EstimateClaim | None
    is_after_results: bool

    @property
    def scope(self) -> Scope:
        return self.judge.scope

    @property
    def key(self) -> Key:
        return self.judge.key

    @property
    def announced(self) -> str | None:
        """What the prose says that the formula is."""
        words = self.statement.formula.words
        roles = [word for word in words[-7:] if word in ("likelihood", "posterior", "derivative", "score")]
        return roles[-1] if roles and words[-1] in ("is", ":", "equals") and not RELATED & set(words) else None

    def stated(self, head: sp.Expr) -> list[Side]:
        """The sides that say what the head is."""
        first, *others = self.statement.sides
        name = first if self.statement.is_definition and others else None
        return [side for side in self.sides if side is not name and side.value != head]

    def around_zero(self, sides: list[Side]) -> tuple[list[Side], list[Side]]:
        """In `head = a = b = 0 = c`, the forms a and b; and what is set to zero, which is b and c."""
        first = self.statement.sides[0]
        zero = next((at for at, side in enumerate(sides) if side.value == 0 and side is not first), len(sides))
        forms = [side for side in sides[:zero] if side.value != 0]
        return forms, [*forms[-1:], *sides[zero + 1 :]]

    def is_remark(self, side: Side) -> bool:
        is_aside = self.is_after_results or hedges.is_remark(side, self.sentence, self.key.has_prior)
        return self.key.allowances.asides and is_aside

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
        key, sides = self.key, self.sides if side.value == 0 else [side]
        letters = {leaf for each in sides for leaf in leaves(each.tree)}
        is_plain = [[len(key.shape(each)) for each in group] for group in key.coefficients] == [[1]]
        return is_plain and "X" in letters and not letters & {"x", "j", "k"} and not self.scope.strangers_in(side.value)
