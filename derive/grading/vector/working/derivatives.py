"""Lines that state a gradient or a Hessian, and may set it to zero."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry
from derive.algebra.terms import find, substitute
from derive.algebra.vector.nodes import entry
from derive.algebra.vector.shapes import NoValue
from derive.grading.nodes import holds, over
from derive.grading.reading.statements import Side
from derive.grading.vector.nodes import ANY, LAST, Labelled, Listed, NotFinite, Slope
from derive.grading.vector.scope import Scope
from derive.grading.vector.working import differences, moves
from derive.grading.vector.working.answers import Answers
from derive.grading.vector.working.curves import Curves
from derive.grading.vector.working.findings import Finding, Line

NAMED_BY = {"H": {"hessian", "block"}, "g": {"gradient"}}
SAYS_ZERO = {"zero", "root", "roots", "vanish", "vanishes", "newton", "newton's", "descent", "ascent"}


def head_of(line: Line) -> Side | None:
    """The side that is a derivative. H and g are one where the prose says so, and H also without a closed form."""
    statement, first = line.statement, line.statement.sides[0]
    if rates := [side for side in statement.sides if len(find(side.value, Slope)) == 1 and not side.value.is_Add]:
        return rates[0]
    name, *indices = first.value.args if isinstance(first.value, Entry) else [first.value]
    if not statement.is_definition or not name.is_Symbol or name.name not in NAMED_BY:
        return None
    is_usual = name.name == "H" and not indices and line.scope.key.derivation.kind == "numeric"
    rate = Slope(entry(sp.Symbol(f"∇ {name.name}"), *indices), LAST, *[ANY] * (1 + (name.name == "H")))
    return replace(first, value=rate) if is_usual or line.sentence & NAMED_BY[name.name] else None


def findings(curves: Curves, answers: Answers, line: Line, head: Side) -> Iterator[Finding]:
    [rate], statement = find(head.value, Slope), line.statement
    sides = [side for side in line.stated(head.value) if line.scope.is_explicit(side.value)]
    zero = next((at for at, side in enumerate(sides) if side.value == 0 and at), len(sides))
    is_first, claims = len(rate.args) == 3, [side for side in sides[:zero] if side.value != 0]
    has_zero = is_first and any(side.value == 0 for side in sides)
    is_guessed = rate.label.name == "∇ H" and not line.sentence & NAMED_BY["H"]
    is_scaled = has_zero or is_guessed or any(side.sign == "propto" for side in statement.sides)
    factor = substitute(head.value, {rate: sp.S.One})
    for side in claims:
        claim = side.value if factor == 1 else over(side.value, factor)
        judge = partial(_is_derivative, curves, answers, rate, claim, is_scaled)
        yield line.judged(side, "derivative" if is_first else "second derivative", judge)
    is_said = is_first and line.scope.key.derivation.kind == "numeric" and SAYS_ZERO & set(line.scope.work.words)
    for side in [*claims[-1:], *sides[zero + 1 :]] if has_zero or is_said else ():
        if not line.is_remark(side):
            yield line.judged(side, "equation", partial(_is_stationary, answers, side, rate, has_zero))


def _variables(scope: Scope, rate: Slope, claim: sp.Expr) -> Sequence[sp.Expr]:
    """A gradient that does not name its variable is taken in the unknowns that have its size."""
    key, order = scope.key, len(rate.args[2:])
    if ANY not in rate.args[2:]:
        return rate.args[2:]
    indices = scope.indices_in(rate.args[0]) or scope.indices_in(claim)
    size = scope.of(scope.table(claim, indices), moves.place(key, key.hats, 0.5)).size
    listed = scope.unknowns_in(rate.args[1])
    for group in [listed, *([each] for each in listed or key.hats), *key.coefficients]:
        if group and size == sum(np.size(key.sample_points[0][each]) for each in group) ** order:
            rows = [[index] for index in indices] if len(indices) == order else [[]] * order
            return [Listed(*(entry(each, *row) for each in group)) for row in rows]
    raise NoValue("no unknowns have the size of this derivative")


def _is_derivative(curves: Curves, answers: Answers, rate: Slope, claim: sp.Expr, is_scaled: bool) -> bool | None:
    scope, balances, is_first = curves.scope, answers.balances, len(rate.args) == 3
    moving = set(scope.unknowns_in(sp.Tuple(*rate.args[2:])) or scope.key.hats)
    if moving & set(scope.estimated_in(claim)) and not moving & set(scope.unknowns_in(claim)):
        return None  # its value at the estimate
    if is_first and not balances.settle(claim, sp.S.Zero):
        return False
    verdict = _fits(curves, rate, claim, is_scaled or curves.is_lost)
    indices = scope.indices_in(rate.args[0])
    if (
        verdict
        and not is_scaled
        and rate.label not in scope.rests_on(claim)
        and {*scope.indices_in(claim)} <= {*indices}
    ):
        scope.define(rate.label, scope.table(claim, indices, *rate.args[2:]))  # an update may use it
    if verdict is False and curves.is_lost and holds(rate, Labelled):  # it may be that of a profile
        return False if is_first and not balances.holds(claim, sp.S.Zero).all() else None
    return verdict


def _fits(curves: Curves, rate: Slope, claim: sp.Expr, is_scaled: bool) -> bool | None:
    scope, verdict = curves.scope, None
    variables, (functions, is_exact) = _variables(scope, rate, claim), curves.differentiated(rate.args[1])
    for function in functions if all(map(scope.unknowns_in, variables)) else ():
        with suppress(NotFinite):
            is_free = curves.multipliers.constrains(sp.Tuple(function, claim))
            factor, verdict = differences.factor(scope, function, variables, claim, is_free), False
            if np.isclose(factor, 1, 1e-3) or (is_scaled or not is_exact) and abs(factor) > 0:
                for letter in curves.factors.keys() & {curve.letter for curve in find(rate, Labelled)}:
                    curves.note_factor(letter, curves.factors[letter])
                return True
    return verdict


def _is_stationary(answers: Answers, side: Side, rate: Slope, is_claimed: bool) -> bool | None:
    """Where only the prose sets it to zero, it may be the gradient of a part of the objective."""
    balances, scope = answers.balances, answers.scope
    [variable] = _variables(scope, rate, side.value)
    if not (unknowns := scope.unknowns_in(variable)):
        return None
    if (is_right := answers.offer(side, side.value, sp.S.Zero, is_claimed, unknowns)) or not is_claimed:
        return is_right or None
    is_constrained = bool(scope.key.on_simplex & set(unknowns))
    if (is_constrained or not all(map(balances.is_interior, unknowns))) and not balances.multipliers.held_by(
        side.value
    ):
        return balances.is_score(side.value, variable) or (None if is_constrained else False)
    return bool(balances.holds(side.value, sp.S.Zero).all())
