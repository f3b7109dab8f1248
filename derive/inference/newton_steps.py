"""The equations that are left for a numeric search, and Newton's step for them."""

from dataclasses import replace
from itertools import combinations_with_replacement

import sympy as sp

from derive.algebra.collecting import common_factor, distribute, expand, gather
from derive.algebra.notation import Boxed, call, chain, equals, slope
from derive.algebra.sums import merged_sums, resum
from derive.algebra.terms import shortest, size, split, substitute, terms_in
from derive.inference.claims import Holds
from derive.inference.naming import with_means
from derive.inference.points import Difference
from derive.inference.problem import Problem, score_of
from derive.inference.steps import Step, step

LONGEST_SHOWN, LONGEST_TIDIED = 24, 130


def equation_steps(problem: Problem, scores: dict[sp.Symbol, sp.Expr], smooth: bool) -> tuple[list[Step], bool]:
    """The steps, and whether they show that there is at most one root."""
    if not scores:
        return [], False
    slopes = (problem.claim(equals(slope(problem.label, unknown), score)) for unknown, score in scores.items())
    steps = [step("gradient", *slopes)]
    if not smooth:
        return [*steps, step("kinked_search")], False
    if len(scores) > 1:
        return [*steps, step("no_closed_form"), _newton_in_several(problem, scores)], False
    newton, falls = _newton(problem, *next(iter(scores.items())))
    return steps + newton, falls


def compact(expr: sp.Expr, problem: Problem) -> sp.Expr:
    """sum(y*x*(1 - s)) - sum((1 - y)*x*s) -> sum(x*(y - s)), where one sum is shorter than several."""
    merged = resum(merged_sums(expr), problem.work.names, problem.unknowns)
    return shortest(expr, gather(expand(expr), problem.unknowns), merged) if size(expr) < LONGEST_TIDIED else expr


def _curvature(problem: Problem, score: sp.Expr, unknown: sp.Symbol) -> sp.Expr:
    return compact(score_of(replace(problem, objective=score), unknown), problem)


def _newton(problem: Problem, unknown: sp.Symbol, score: sp.Expr) -> tuple[list[Step], bool]:
    work = problem.work
    moving = terms_in(score, [unknown])
    shared = split(common_factor(moving)[0] if moving.is_Add else moving, [unknown])[0]
    scale = shared if problem.facts.positive(shared) else sp.S.One
    left, (right, means) = distribute(1 / scale, moving), with_means(work, distribute(-1 / scale, score - moving))
    curvature = _curvature(problem, left, unknown)
    function, change = call("g", unknown), call("g'", unknown)
    lines = [chain(unknown, "<-", unknown - function / change)]
    if size(curvature) <= LONGEST_SHOWN:
        lines.append(equals(change, curvature))
    meanings = {function: left - right, change: Difference(left, unknown)}
    becomes = {unknown: unknown - (left - right) / Difference(left, unknown)}
    newton = Holds(sp.Tuple(*lines), meanings, where=problem.region, becomes=becomes)
    equation = problem.equation(Boxed(equals(substitute(left, {unknown: work.hats[unknown]}), right)), score / scale)
    steps = [
        step("numeric_equation", equation, unknown=unknown, means=means),
        step("newton", newton, function=function),
    ]
    return steps, problem.facts.nonpositive(curvature)


def _newton_in_several(problem: Problem, scores: dict[sp.Symbol, sp.Expr]) -> Step:
    """The Hessian is written out if it is short."""
    claims, slopes = [], {slope(problem.label, unknown): score for unknown, score in scores.items()}
    for first, second in combinations_with_replacement(scores, 2):
        if len(scores) > 3 or size(entry := _curvature(problem, scores[first], second)) > LONGEST_SHOWN:
            return step("newton_in_several", unknowns=list(scores))
        claims.append(problem.claim(equals(slope(problem.label, first, second), entry), slopes))
    return step("newton_with_hessian", *claims, unknowns=list(scores))
