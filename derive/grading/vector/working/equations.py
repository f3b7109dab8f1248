"""Sides without a label are an identity, or an equation that the estimate satisfies."""

from collections.abc import Iterator
from functools import partial

import sympy as sp

from derive.algebra.nodes import Entry
from derive.grading.nodes import CONSTANT, minus
from derive.grading.reading.statements import Side
from derive.grading.vector.working.answers import Answers
from derive.grading.vector.working.findings import Finding, Line


def findings(answers: Answers, line: Line, is_labelled: bool = False) -> Iterator[Finding]:
    """The forms of a labelled objective may differ by a constant, and were each judged."""
    scope, statement, multipliers = line.scope, line.statement, answers.balances.multipliers
    sides = [side for side in line.sides if scope.is_explicit(side.value)]
    for left, right in zip(sides, sides[1:], strict=False):
        is_loose = right.sign != "=" or CONSTANT in scope.rests_on(sp.Tuple(left.value, right.value))
        is_defining = statement.is_definition and left is statement.sides[0] and left.value != right.value
        is_defining = is_defining and not any(left.value.has(name) for name in multipliers.names)
        if not (is_loose or is_defining or is_labelled and scope.has_data(right.value)):
            judge = partial(_is_right, answers, line, left, right)
            yield line.judged(right, "equation", judge, minus(sides[0].value, right.value))


def _is_right(answers: Answers, line: Line, left: Side, right: Side) -> bool | None:
    scope, balances, pair = line.scope, answers.balances, (left.value, right.value)
    both = sp.Tuple(*pair)
    if not balances.multipliers.held_by(both) and balances.is_identity(*pair):
        return True
    is_claimed = _is_claimed(answers, line, left, right)
    if not balances.settle(*pair):
        return False if is_claimed else None
    is_eligible = scope.has_data(both) and not line.statement.is_definition
    answered = answers.offer(right, *pair, is_claimed) if is_eligible else None
    if answered or balances.holds(*pair).all():
        answers.note_stationary(minus(*pair))
        return True
    is_smooth = all(map(balances.is_interior, scope.unknowns_in(both)))
    return False if is_claimed and (is_smooth or balances.has_sign(both) or answered is False) else None


def _is_claimed(answers: Answers, line: Line, left: Side, right: Side) -> bool:
    """As against y = Xw, a start such as w = 0, or a case that the prose is discussing."""
    scope, statement, multipliers = line.scope, line.statement, answers.balances.multipliers
    both = sp.Tuple(left.value, right.value)
    bare, has_number = [e.base if isinstance(e, Entry) else e for e in both], any(each.is_Number for each in both)
    if line.is_remark(right) or set(bare) & scope.key.words.observed:
        return False
    if multipliers.constrains(both):
        return True
    if statement.is_definition or not scope.estimated_in(both):
        return not has_number and (statement.is_definition or not statement.formula.is_inline)
    is_of_each = any(index.name in "in" for index in scope.indices_in(both))
    is_special = has_number and (is_of_each or any(each.is_Symbol for each in bare))
    return not is_special and (scope.has_data(both) or is_of_each)
