"""From the objective to the estimator: in closed form where a strategy applies, and numerically for the rest."""

from dataclasses import dataclass, field, replace
from typing import Literal

import sympy as sp

from derive.algebra.nodes import all_of, sqrt
from derive.algebra.notation import equals
from derive.algebra.signs import Facts
from derive.algebra.terms import is_inequality, substitute
from derive.inference.degenerate import rule_out_degeneracy
from derive.inference.elimination import Progress, eliminate, result
from derive.inference.hypotheses import hypothesis_table
from derive.inference.objective import Objective
from derive.inference.search import Search, numeric_route
from derive.inference.steps import Need, NoEstimate, Step, step


@dataclass(frozen=True)
class Solution:
    kind: Literal["closed", "numeric", "none"]
    steps: list[Step]
    hats: dict[sp.Symbol, sp.Symbol] = field(default_factory=dict)  # unknown -> the symbol of its estimate
    definitions: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)  # of the statistics and the estimates
    needs: tuple[Need, ...] = ()  # for the kind "none", the one that no data meet
    search: Search | None = None  # gives the estimates that have no definition
    smooth: bool = False  # every estimate is a root of the score, away from the edges


def solve(objective: Objective) -> Solution:
    problem = objective.problem
    try:
        progress = eliminate(Progress(problem, steps=hypothesis_table(objective)))
        if progress.left.unknowns:
            return _finished(objective, progress)
        solution = _finished(objective, progress)
        conditions = all_of(*(need.condition for need in solution.needs))
        if problem.work.judge.is_maximum(problem.objective, all_of(*problem.constraints), solution.hats, conditions):
            return solution
        # A formula that no sample confirms is not shown; the numeric route does not depend on it.
        problem.work.forget_estimates()
        return _finished(objective, Progress(problem))
    except NoEstimate as proof:
        path = [equals(unknown, value) for unknown, value in proof.path.items()]
        rule = f"no_estimate_{proof.need.failure}" + "_along" * bool(path)
        verdict = step(rule, unknown=proof.need.unknown, edge=proof.need.edge, path=path)
        return Solution("none", [*proof.steps, verdict], needs=(proof.need,))


def _finished(objective: Objective, progress: Progress) -> Solution:
    problem, steps, search = objective.problem, progress.steps, None
    work = problem.work
    hats = {unknown: work.hat(unknown) for unknown in problem.unknowns}
    if progress.left.unknowns:
        rule_out_degeneracy(objective, progress)
        search, searching = numeric_route(objective, progress.left)
        steps += searching
    late = {
        unknown: substitute(value, hats)
        for unknown, value in reversed(progress.values.items())
        if unknown not in progress.stated
    }
    work.definitions |= {hats[unknown]: value for unknown, value in late.items()}
    steps += [
        step(
            "back_substitute" if search is None else "then_the_rest", *(result(problem, *pair) for pair in late.items())
        )
    ] * bool(late)
    roots = [result(problem, name, sqrt(hats[square])) for square, name in work.model.squares.items()]
    steps += [step("square_roots", *roots)] * bool(roots)
    shown = hats | {unknown: progress.values[unknown] for unknown in progress.stated}
    needs = _pruned(
        [replace(need, condition=work.in_means(substitute(need.condition, shown))) for need in progress.needs],
        objective,
    )
    proof = [
        *progress.proof,
        *[step("global_by_turns")] * (len(hats) > 1 and search is None and len(progress.proof) > 1),
    ]
    steps += [step("maximum" if search is None else "eliminated", reasons=proof)] * bool(proof)
    steps += [step("needs" if not proof else "provided", needs=needs)] * bool(needs)
    smooth = progress.smooth and (search is None or search.smooth)
    return Solution("closed" if search is None else "numeric", steps, hats, work.definitions, needs, search, smooth)


def _pruned(needs: list[Need], objective: Objective) -> tuple[Need, ...]:
    """Without the needs that follow from the others."""
    problem = objective.problem
    known = problem.facts_without(*problem.unknowns).conditions
    kept = list({need.condition: need for need in reversed(needs)}.values())[::-1]
    for need in kept[::-1]:
        others = [other.condition for other in kept if other is not need]
        if is_inequality(need.condition) and Facts([*known, *others], problem.work.definitions).holds(need.condition):
            kept.remove(need)
    return tuple(kept)
