"""No closed form: state the equations that remain, and what a numeric search must do."""

from dataclasses import dataclass

import sympy as sp

from derive.algebra.bounds import bound_on
from derive.algebra.calculus import derivative
from derive.algebra.nodes import Total
from derive.algebra.notation import Boxed, call, chain, equals, slope
from derive.algebra.sums import resum
from derive.algebra.terms import (
    common_factor,
    depends,
    distribute,
    expand,
    factored_out,
    factors,
    find,
    gather,
    shortest,
    size,
    split,
    substitute,
    terms,
)
from derive.errors import UnsupportedError
from derive.inference.concavity import single_peak
from derive.inference.objective import Objective
from derive.inference.problem import Line, Problem, kinks, score_of
from derive.inference.steps import Step, step

LONGEST_SHOWN = 45


@dataclass(frozen=True)
class Search:
    unknowns: tuple[sp.Symbol, ...]
    objective: sp.Expr
    lower: tuple[sp.Expr, ...]
    upper: tuple[sp.Expr, ...]
    coupled: tuple[sp.Basic, ...]  # constraints that are not bounds on one unknown
    single_peak: bool  # proved; otherwise the search must look for the global maximum
    smooth: bool
    equations: tuple[sp.Expr, ...]  # the score in each real unknown


def numeric_route(objective: Objective, problem: Problem) -> tuple[Search, list[Step]]:
    model, unknowns = problem.work.model, problem.unknowns
    discrete = [unknown for unknown in unknowns if model.is_discrete(unknown)]
    jumps = find(
        problem.objective, (sp.Rel, sp.floor), [unknown for unknown in unknowns if unknown not in model.choices]
    )
    if len(discrete) > 1 or find(sp.Tuple(*jumps), sp.floor) or any(isinstance(each, sp.Eq) for each in jumps):
        raise UnsupportedError(
            "this model has no closed form, and its likelihood moves in steps that the numeric search cannot follow"
        )
    plain = [each for each in problem.constraints if _is_plain(each, problem)]
    boxed = Problem(problem.work, problem.objective, problem.label, unknowns, tuple(plain), problem.known)
    lines = [Line.through(boxed, unknown) for unknown in unknowns]
    real = [unknown for unknown in unknowns if unknown not in model.choices]
    scores = [_compact(score_of(problem, unknown), problem) for unknown in real]
    for unknown, score in zip(real, scores, strict=True):
        problem.work.judge.derivative(problem.objective, unknown, score)
    smooth = not kinks(problem.objective, real)
    reason = single_peak(objective)
    steps = [
        step(
            "gradient" if len(real) > 1 else "differentiate",
            *(equals(slope(problem.label, u), s) for u, s in zip(real, scores, strict=True)),
            unknown=real[0],
        )
    ]
    if len(real) == 1 and smooth:
        newton, falling = _newton(problem, real[0], scores[0])
        steps, reason = [*steps, *newton], (falling if len(unknowns) == 1 else None) or reason
    else:
        steps.append(step("no_closed_form" if smooth else "kinked_search", unknowns=real))
        steps += [_newton_in_several(problem, real, scores)] * smooth
    steps += [step("whole_search", unknown=unknown) for unknown in discrete]
    steps.append(step("one_peak", reason=reason) if reason else step("many_peaks"))
    ends = (tuple(line.end(side) for line in lines if line) for side in (1, -1))
    coupled = tuple(each for each in problem.constraints if each not in plain)
    return Search(
        unknowns,
        problem.objective,
        next(ends),
        next(ends),
        coupled,
        reason is not None,
        smooth and not discrete,
        tuple(scores),
    ), steps


def _is_plain(condition: sp.Basic, problem: Problem) -> bool:
    held = [unknown for unknown in problem.unknowns if depends(condition, [unknown])]
    return (
        len(held) == 1
        and bound_on(held[0], condition, problem.facts_without(*(set(problem.unknowns) - set(held)))) is not None
    )


def _compact(score: sp.Expr, problem: Problem) -> sp.Expr:
    """sum(y*x*(1 - s)) - sum((1 - y)*x*s) -> sum(x*(y - s)), where one sum is shorter than several."""
    forms = [score, gather(expand(score), problem.unknowns)]
    sums = [next((factor for factor in factors(term) if isinstance(factor, Total)), None) for term in terms(score)]
    if all(sums) and len({node.index for node in sums}) == 1:  # type: ignore[union-attr]
        body = expand(sp.Add(*(term / node * node.body for term, node in zip(terms(score), sums, strict=True))))  # type: ignore[union-attr]
        forms.append(resum(sums[0].over(factored_out(body)), problem.work.names, problem.unknowns))  # type: ignore[union-attr]
    return shortest(*forms)


def _newton(problem: Problem, unknown: sp.Symbol, score: sp.Expr) -> tuple[list[Step], Step | None]:
    """The equation with the unknown on the left, Newton's step for it, and whether it has at most one root."""
    work = problem.work
    moving = sp.Add(*(term for term in terms(score) if depends(term, [unknown])))
    shared = split(common_factor(moving)[0], [unknown])[0] if moving.is_Add else split(moving, [unknown])[0]
    scale = shared if problem.facts.positive(shared) else sp.S.One
    left, right = distribute(1 / scale, moving), work.with_means(distribute(-1 / scale, score - moving))
    work.judge.equal(scale * (left - right), score, "the equation")
    curvature = _compact(gather(resum(derivative(left, unknown), work.names, [unknown]), [unknown]), problem)
    work.judge.derivative(left, unknown, curvature)
    function, change = call("g", unknown), call("g'", unknown)
    steps = [
        step(
            "numeric_equation",
            Boxed(equals(*(substitute(side, {unknown: work.hat(unknown)}) for side in (left, right)))),
            unknown=unknown,
        )
    ]
    update = chain(unknown, "<-", unknown - function / change)
    if size(curvature) <= LONGEST_SHOWN:
        steps.append(step("newton", update, equals(change, curvature), function=function))
    else:
        steps.append(step("newton", update, function=function))
    return steps, step("falling_side") if problem.facts.nonpositive(curvature) else None


def _newton_in_several(problem: Problem, unknowns: list[sp.Symbol], scores: list[sp.Expr]) -> Step:
    lines = []
    for row, (unknown, score) in enumerate(zip(unknowns, scores, strict=True)):
        for other in unknowns[row:]:
            entry = _compact(gather(resum(derivative(score, other), problem.work.names, unknowns), unknowns), problem)
            lines.append((equals(slope(problem.label, unknown, other), entry), score, other, entry))
    shown = len(lines) <= 6 and all(size(entry) <= LONGEST_SHOWN // 2 for *_, entry in lines)
    for _, score, other, entry in lines if shown else ():
        problem.work.judge.derivative(score, other, entry)
    return step(
        "newton_with_hessian" if shown else "newton_in_several",
        *(line for line, *_ in lines if shown),
        unknowns=unknowns,
    )
