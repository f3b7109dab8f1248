"""Whether a student's wrong answer is what the first wrong line leads to."""

from contextlib import suppress

import sympy as sp

from derive.algebra.nodes import log
from derive.algebra.terms import substitute
from derive.algebra.vector.nodes import entry
from derive.algebra.vector.shapes import NoValue
from derive.grading.vector.nodes import Listed
from derive.grading.vector.question import Values
from derive.grading.vector.working import differences, moves
from derive.grading.vector.working.lines import Working
from derive.grading.verdict import Slip

ASIDE = ("second derivative", "update", "condition", "prior", "log-prior")  # no answer is worked out from these alone


def follows(working: Working, slip: Slip, theirs: Values) -> bool | None:
    """`theirs` are the student's estimates for the first sample. Without them, the answer is the last equation."""
    last = next((each.residual for each in working.answers.found.values() if isinstance(each, Slip)), None)
    if slip.residual is None or slip.role in ASIDE or last is None and not theirs:
        return None
    judge = _of_equation if slip.role in ("derivative", "equation") else _of_objective
    with suppress(NoValue):
        return judge(working, slip, theirs, last)
    return None


def _of_equation(working: Working, slip: Slip, theirs: Values, last: sp.Expr | None) -> bool | None:
    balances, residual, zero = working.balances, slip.residual, sp.S.Zero
    if last is not None:
        return abs(moves.factor_of(*(balances.gap(each, zero, balances.elsewhere()) for each in (residual, last)))) > 0
    if working.multipliers.constrains(residual):
        balances.settle(residual, zero, theirs)
        if not working.scope.estimated_in(residual):  # a wrong value for the multiplier
            residual = working.answers.stationary[-1]
    is_judged = set(working.scope.estimated_in(residual)) & theirs.keys()
    return bool(balances.holds(residual, zero, theirs).all()) if is_judged else None


def _of_objective(working: Working, slip: Slip, theirs: Values, last: sp.Expr | None) -> bool | None:
    scope, formula = working.scope, next(working.curves.written_out(slip.residual))
    forms = [formula, *([log(formula)] if slip.role in ("likelihood", "posterior") else [])]
    unknowns = [u for u in scope.unknowns_in(formula) if u in theirs or isinstance(working.answers.found.get(u), Slip)]
    verdicts = []
    for form in forms if unknowns else ():
        with suppress(NoValue):
            if last is None:
                verdicts.append(all(moves.is_level(moves.rises(scope, form, u, theirs)) for u in unknowns))
            else:
                plain = substitute(last, {hat: unknown for unknown, hat in scope.key.hats.items()})
                variable = Listed(*(entry(unknown, *scope.indices_in(last)) for unknown in unknowns))
                verdicts.append(abs(differences.factor(scope, form, [variable], plain)) > 0)
    return any(verdicts) if verdicts else None
