"""Whether a student's answer is what the first wrong line leads to."""

from collections.abc import Iterator
from contextlib import suppress

import sympy as sp

from derive.algebra.indexed.shapes import NoValue
from derive.algebra.nodes import Indicator, log
from derive.algebra.terms import find
from derive.grading.judging import moves
from derive.grading.judging.key import Values
from derive.grading.lines.working import WorkedLines
from derive.grading.mistakes import close
from derive.grading.verdict import Slip

# No answer is worked out from these alone.
ASIDE = ("second derivative", "update", "condition", "prior", "log-prior", "formula")


def follows(working: WorkedLines, slip: Slip, theirs: Values) -> bool | None:
    """`theirs` are the student's estimates. Without them, the answer is the last equation.

    None where it cannot be told, as at an edge or where the line has no value at the student's estimate.
    """
    if slip.residual is None or slip.role in ASIDE or find(slip.residual, Indicator, working.key.sought):
        return None
    verdicts: list[bool | None] = []
    for last in [None] if theirs else working.answers.last_equations():
        with suppress(NoValue):
            formula = next(working.curves.written_out(slip.residual))
            if slip.role not in ("derivative", "equation", "result"):
                verdicts += _of_objective(working, formula, slip.role, theirs, last)
            elif last is None:
                verdicts.append(_of_equation(working, formula, theirs))
            else:
                verdicts.append(working.judge.leads_to(formula, last))
    return any(verdicts) if set(verdicts) - {None} else None


def _of_equation(working: WorkedLines, residual: sp.Expr, theirs: Values) -> bool | None:
    judge, scope = working.judge, working.scope
    if judge.multipliers.constrains(residual):
        judge.settle(residual, sp.S.Zero, theirs)
        if not scope.estimated_in(residual) and working.answers.stationary:  # a wrong value for the multiplier
            residual = working.answers.stationary[-1]
    is_judged = set(scope.estimated_in(residual)) & theirs.keys()
    return bool(judge.holds(residual, sp.S.Zero, theirs).all()) if is_judged else None


def _of_objective(
    working: WorkedLines, formula: sp.Expr, role: str, theirs: Values, last: sp.Expr | None
) -> Iterator[bool | None]:
    """It leads to an estimate by being level there, in the unknowns that came out wrong."""
    judge, scope = working.judge, working.scope
    if last is None:
        wrong = [unknown for unknown, value in theirs.items() if not close(value, working.key.best[unknown]).all()]
    else:
        found = [u for u, each in working.answers.found.items() if isinstance(each, Slip) and each.residual == last]
        wrong = found or scope.estimated_in(last)
    unknowns = [unknown for unknown in scope.unknowns_in(formula) if unknown in wrong]
    forms = [formula, log(formula)] if role in ("likelihood", "density", "posterior") else [formula]
    for form in forms if unknowns else ():
        with suppress(NoValue):
            if last is None:
                yield all(moves.is_level(moves.rises(judge, form, unknown, theirs)) for unknown in unknowns)
            else:
                yield judge.leads_to(form, last, unknowns)
