"""Solve without a bound that ties unknowns together; where the answer breaks it, solve again on its edge."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from derive.algebra.bounds import bound_on
from derive.algebra.nodes import any_of, cases, symbols_in
from derive.algebra.notation import call, equals
from derive.algebra.terms import depends, substitute
from derive.inference.problem import Line, Problem
from derive.inference.progress import Progress
from derive.inference.steps import NoEstimate, step

MAX_BOUNDS, MAX_TRIES = 2, 3  # each bound that is set aside doubles the branches
Solver = Callable[[Progress], Progress]


def relax(progress: Progress, eliminate: Solver) -> bool:
    problem = progress.left
    bounds = [each for each in problem.constraints if depends(each, problem.at_a_bound)]
    if progress.depth == MAX_BOUNDS or problem.work.model.is_discrete(sp.Tuple(*problem.unknowns)):
        return False
    for bound in sorted(bounds, key=lambda each: -len(symbols_in(each)))[:MAX_TRIES]:
        restore = problem.work.checkpoint()
        with suppress(NoEstimate):
            if solved := _on_both_sides(progress, bound, eliminate):
                _join(progress, bound, *solved)
                return True
        restore()
    return False


def _on_both_sides(progress: Progress, bound: sp.Basic, eliminate: Solver) -> tuple[Progress, Progress] | None:
    problem = progress.left
    unknown = next(unknown for unknown in problem.unknowns if depends(bound, [unknown]))
    if bound not in problem.work.model.stated and not progress.depth:
        return None
    edge, _ = bound_on(unknown, bound, problem.facts) or (None, 0)
    if edge is None or Line(problem, unknown, {}).singularity(edge):
        return None
    others = [each for each in problem.constraints if each != bound]
    relaxed = replace(problem, constraints=(*others, *(each for each in _implied_bounds(problem) if each != bound)))
    free = eliminate(Progress(relaxed, depth=progress.depth + 1))
    if free.left.unknowns or not free.only_peak:
        return None
    rest = [other for other in problem.unknowns if other != unknown]
    moved = [substitute(each, {unknown: edge}) for each in others if depends(each, [unknown])]
    left = problem.at({unknown: edge}, call("ell_p", *rest), [each for each in moved if depends(each, rest)])
    steps = [step("on_the_edge", left.profile_of(problem, {unknown: edge}), edge=equals(unknown, edge))]
    held = eliminate(Progress(left, depth=progress.depth + 1, values={unknown: edge}, steps=steps))
    return None if held.left.unknowns else (free, held)


def _implied_bounds(problem: Problem) -> list[sp.Basic]:
    """What the families need still holds without the bound, though the bound may have made it idle."""
    model = problem.work.model
    gone = [*(unknown for unknown in model.sought if unknown not in problem.unknowns), *model.sizes, *model.observed]
    return [each for each in model.implied if depends(each, problem.unknowns) and not depends(each, gone)]


def _join(progress: Progress, bound: sp.Basic, free: Progress, held: Progress) -> None:
    loose, tight = free.resolved(), held.resolved()
    met = substitute(bound.weak, loose)
    progress.steps += [step("without_the_bound", bound=bound), *free.steps, step("bound_met", met=met), *held.steps]
    for branch, values, skipped in ((free, loose, []), (held, tight, [met])):
        progress.needs += [
            replace(need, condition=any_of(substitute(need.condition, values), *skipped)) for need in branch.needs
        ]
    for unknown in reversed(progress.left.unknowns):
        same = loose[unknown] == tight[unknown]
        progress.values[unknown] = loose[unknown] if same else cases((loose[unknown], met), (tight[unknown], sp.true))
    progress.proof.append(step("relaxed_peak", bound=bound))
    progress.only_peak &= held.only_peak
    progress.finish()
