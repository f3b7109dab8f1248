"""The conditions at a kink, as for the lasso: equations for the entries that are not 0, and a bound for the others."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry
from derive.algebra.terms import is_inequality
from derive.algebra.vector.shapes import NoValue
from derive.grading.reading.statements import Statement
from derive.grading.vector.nodes import Bars
from derive.grading.vector.working import equations
from derive.grading.vector.working.answers import Answers
from derive.grading.vector.working.balances import Balances
from derive.grading.vector.working.findings import Finding, Line, position

CASE_WORDS = {"if", "when", "case"}


def is_condition(balances: Balances, line: Line) -> bool:
    """An inequality, an equation with a sign in it, or one for the entries of one sign."""
    sides, key = line.statement.sides, line.scope.key
    is_plain = len(sides) == 2 and sides[1].sign == "=" and all(line.scope.is_explicit(side.value) for side in sides)
    has_sign = balances.has_sign(sp.Tuple(*(side.value for side in sides))) or _case_of(line) is not None
    return sides[0].sign != "=" or key.has_kinks and is_plain and has_sign and not line.statement.is_definition


def findings(answers: Answers, line: Line) -> Iterator[Finding]:
    side, balances = line.statement.sides[-1], answers.balances
    if line.statement.sides[0].sign != "=":
        yield line.judged(side, "condition", partial(_bounds_the_slope, balances, line, side.value))
    elif (case := _case_of(line)) is not None and not balances.has_sign(side.value):
        yield line.judged(side, "condition", partial(_holds_in_case, answers, line, case))
    else:
        yield from equations.findings(answers, replace(line, sentence=line.sentence - CASE_WORDS))


def _beside(line: Line, statements: list[Statement]) -> list[Statement]:
    """Those on its line of the text that compare an entry of an unknown with 0, the nearest first."""
    at, own = position(line.statement), line.statement.sides[0].line
    return sorted(
        (each for each in statements if each.sides[0].line == own and _entry_of(line, each) is not None),
        key=lambda each: (position(each) < at, abs(position(each) - at)),
    )


def _entry_of(line: Line, statement: Statement) -> Entry | None:
    first, *rest = [side.value for side in statement.sides]
    left, right = first.args if is_inequality(first) else (first, rest[-1] if rest else None)
    key = line.scope.key
    return left if isinstance(left, Entry) and left.base in {*key.hats, *key.hats.values()} and right == 0 else None


def _case_of(line: Line) -> sp.Basic | None:
    """`... if w_j > 0`"""
    cases = _beside(line, line.scope.work.inequalities) if _entry_of(line, line.statement) is None else []
    return cases[0].sides[0].value if cases and line.statement.sides[0].sign == "=" else None


def _estimates(balances: Balances, formula: sp.Basic, sample: int, count: int) -> Any:
    """The entries that the last so many conditions are about."""
    unknowns = balances.scope.estimated_in(formula)
    entries = [entry for unknown in unknowns for entry in np.ravel(balances.key.sample_points[sample][unknown])]
    if len(entries) < count:
        raise NoValue("there are more conditions than entries")
    return np.array(entries[-count:])


def _holds_in_case(answers: Answers, line: Line, case: sp.Basic) -> bool | None:
    balances, (left, right) = answers.balances, (side.value for side in line.statement.sides)
    sign, verdicts = 1 if case.lts == 0 else -1, list[bool]()
    if not line.scope.has_data(sp.Tuple(left, right)) or balances.multipliers.held_by(sp.Tuple(left, right)):
        return None
    for sample in balances.samples(case):
        holds = np.ravel(balances.holds_in(sample, left, right, {}))
        verdicts += list(holds[np.sign(_estimates(balances, case, sample, holds.size)) == sign])
    answers.signs |= {sign} if all(verdicts) else set()
    if len(answers.signs) == 2:
        answers.found[line.scope.estimated_in(case)[0]] = True
    return all(verdicts) if verdicts else None


def _bounds_the_slope(balances: Balances, line: Line, test: sp.Basic) -> bool | None:
    """|g_j| <= lambda must hold where the estimate is 0, and leave no room where it is not."""
    scope = line.scope
    if not (scope.key.has_kinks and is_inequality(test) and scope.is_explicit(test) and scope.indices_in(test)):
        return None
    if isinstance(test.gts, Bars) and scope.has_data(test.gts):  # the wrong way round, if it is said of the zeros
        return False if _beside(line, scope.work.statements) else None
    if not (isinstance(test.lts, Bars) and scope.has_data(test.lts)):
        return None
    for sample in balances.samples(test):
        ratios = np.ravel(np.divide(*balances.sides(test.lts, test.gts, {}, sample)))
        is_zero = _estimates(balances, test, sample, ratios.size) == 0
        others = ratios[~is_zero & (ratios > 1e-6)]  # an intercept has no penalty
        is_scaled = others.size > 1 and np.ptp(others) < 1e-5 and others[0] > 1 + 1e-5
        if is_scaled or np.any(ratios[is_zero] > 1 + 1e-5) or np.any(others < 1 - 1e-5):
            return False
    return True
