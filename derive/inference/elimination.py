"""Maximise over one unknown at a time. Each move is best for all values of the rest, so the result is global."""

from dataclasses import dataclass, field, replace

import sympy as sp

from derive.algebra.bounds import bound_on
from derive.algebra.nodes import Best, Entry, Reduction, Total, any_of, cases
from derive.algebra.notation import CONSTANT, Boxed, accented, call, equals
from derive.algebra.terms import depends, find, is_inequality, substitute
from derive.inference.problem import Line, Optimum, Problem
from derive.inference.steps import Need, NoEstimate, Step, step
from derive.inference.strategies import maximise_along

MAX_COUPLED_BOUNDS = 3


@dataclass
class Progress:
    """What has been solved, and the problem that is left."""

    left: Problem
    final: bool = True  # the values are the estimates, not those of a relaxed problem
    values: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)  # each may hold the unknowns solved after it
    steps: list[Step] = field(default_factory=list)
    proof: list[Step] = field(default_factory=list)
    needs: list[Need] = field(default_factory=list)
    stated: set[sp.Symbol] = field(default_factory=set)  # unknowns whose result has been shown
    only_peak: bool = True
    smooth: bool = True

    def resolved(self) -> dict[sp.Symbol, sp.Expr]:
        values: dict[sp.Symbol, sp.Expr] = {}
        for unknown, value in reversed(self.values.items()):
            values[unknown] = substitute(value, values)
        return values


def result(problem: Problem, unknown: sp.Symbol, value: sp.Expr) -> Boxed:
    return Boxed(equals(accented(unknown, "hat", "MAP" if problem.work.model.priors else "MLE"), value))


def eliminate(progress: Progress) -> Progress:
    """Go on until every unknown is solved or no strategy applies. Plain moves come before awkward ones."""
    while progress.left.unknowns:
        awkward = None
        for line, optimum in _moves(progress):
            if not _is_awkward(optimum, line):
                _apply(progress, line, optimum)
                break
            awkward = awkward or (not _is_hopeless(optimum, line) and (line, optimum))
        else:
            if _relax(progress) or not awkward:
                break
            _apply(progress, *awkward)
    return progress


def _moves(progress: Progress):  # type: ignore[no-untyped-def]
    problem = progress.left
    observed = problem.work.model.observed
    edges = [each for each in problem.constraints if depends(each, observed)]
    for unknown in sorted(problem.unknowns, key=lambda unknown: not depends(sp.Tuple(*edges), [unknown])):
        finite = unknown in problem.work.model.choices
        line = Line(problem, unknown, {1: [], -1: []}) if finite else Line.through(problem, unknown)
        try:
            optimum = line and maximise_along(line)
        except NoEstimate as proof:
            raise NoEstimate([*progress.steps, *proof.steps], proof.need, dict(progress.values)) from None
        if line and optimum:
            yield line, optimum


def _is_awkward(optimum: Optimum, line: Line) -> bool:
    return bool(find(optimum.value, Total, line.others)) or _is_hopeless(optimum, line)


def _is_hopeless(optimum: Optimum, line: Line) -> bool:
    """A radical or a choice that holds the other unknowns would only make the rest harder."""
    if all(other in line.work.model.choices for other in line.others):
        return False
    roots = [node for node in find(optimum.value, sp.Pow, line.others) if node.exp == sp.S.Half and node.base.is_Add]
    return bool(roots or find(optimum.value, (Best, sp.Piecewise, sp.Max, sp.Min), line.others))


def _apply(progress: Progress, line: Line, optimum: Optimum) -> None:
    problem, unknown, value = line.problem, line.unknown, optimum.value
    is_free = not depends(value, line.others)
    nonempty = line.nonempty()
    progress.needs += [
        Need(each, "empty", unknown) for each in nonempty if not depends(each, line.others)
    ] + optimum.needs
    progress.steps += optimum.steps
    progress.proof += optimum.proof
    progress.only_peak &= optimum.only_peak
    progress.smooth &= optimum.smooth
    if is_free and progress.final:
        progress.steps.append(step("result", result(problem, unknown, optimum.shown or value)))
        progress.stated.add(unknown)
        problem.work.definitions[problem.work.hat(unknown)] = value
        value = value if _is_brief(value) else problem.work.hat(unknown)
    else:
        progress.steps.append(step("piece_best", equals(unknown, optimum.shown or value)))
    progress.values[unknown] = value
    if not line.others:
        progress.left = replace(problem, unknowns=(), constraints=())
        return
    label = substitute(problem.label, {unknown: value}) if is_free else call("ell_p", *line.others)
    proved = [
        need.condition
        for need in optimum.needs
        if is_inequality(need.condition) and not depends(need.condition, line.others)
    ]
    progress.left = left = problem.at(unknown, value, label, [*nonempty, *proved])
    rule = "put_in" if is_free else "profile"
    progress.steps.append(
        step(rule, equals(label, left.objective + CONSTANT), value=equals(unknown, value), others=line.others)
    )


def _is_brief(value: sp.Expr) -> bool:
    return value.is_Atom or (
        isinstance(value, Reduction) and not isinstance(value, Total) and isinstance(value.body, Entry)
    )


def _relax(progress: Progress) -> bool:
    """Solve without a bound that ties unknowns together; where the answer breaks it, solve again on its edge."""
    problem = progress.left
    model = problem.work.model
    bounds = [each for each in problem.constraints if each in model.stated]
    if (
        len(problem.unknowns) < 2
        or not 0 < len(bounds) <= MAX_COUPLED_BOUNDS
        or model.is_discrete(sp.Tuple(*problem.unknowns))
    ):
        return False
    for bound in bounds:
        try:
            solved = _on_both_sides(problem, bound)
        except NoEstimate:
            continue
        if solved:
            _join(progress, bound, *solved)
            return True
    return False


def _on_both_sides(problem: Problem, bound: sp.Basic) -> tuple[Progress, Progress] | None:
    others = tuple(each for each in problem.constraints if each != bound)
    unknown, edge = next(
        (
            (u, found[0])
            for u in problem.unknowns
            if depends(bound, [u]) and (found := bound_on(u, bound, problem.facts))
        ),
        (None, None),
    )
    if unknown is None or Line(problem, unknown, {}).singularity(edge):
        return None
    relaxed = replace(
        problem, constraints=(*others, *(each for each in problem.work.model.implied if _is_plain_bound(each, problem)))
    )
    free = eliminate(Progress(relaxed, final=False))
    if free.left.unknowns or not free.only_peak:
        return None
    rest = [other for other in problem.unknowns if other != unknown]
    moved = [substitute(each, {unknown: edge}) for each in others if depends(each, [unknown])]
    left = problem.at(unknown, edge, call("ell_p", *rest), [each for each in moved if depends(each, rest)])
    steps = [
        step("on_the_edge", equals(left.label, left.objective + CONSTANT), edge=equals(unknown, edge), bound=bound)
    ]
    held = eliminate(Progress(left, final=False, values={unknown: edge}, steps=steps))
    return None if held.left.unknowns else (free, held)


def _is_plain_bound(condition: sp.Basic, problem: Problem) -> bool:
    """What the families need still holds without the bound, though the bound had made it idle."""
    model = problem.work.model
    gone = [unknown for unknown in model.sought if unknown not in problem.unknowns]
    return depends(condition, problem.unknowns) and not depends(condition, [*gone, *model.sizes, *model.observed])


def _join(progress: Progress, bound: sp.Basic, free: Progress, held: Progress) -> None:
    problem = progress.left
    loose, tight = free.resolved(), held.resolved()
    met = substitute(bound.weak, loose)
    progress.steps += [step("without_the_bound", bound=bound), *free.steps, step("bound_met", met=met), *held.steps]
    for branch, values, skipped in ((free, loose, []), (held, tight, [met])):
        progress.needs += [
            replace(need, condition=any_of(substitute(need.condition, values), *skipped)) for need in branch.needs
        ]
    progress.values |= {
        unknown: cases((loose[unknown], met), (tight[unknown], sp.true))
        if loose[unknown] != tight[unknown]
        else loose[unknown]
        for unknown in problem.unknowns
    }
    progress.proof.append(step("relaxed_peak", bound=bound))
    progress.only_peak &= held.only_peak
    progress.left = replace(problem, unknowns=(), constraints=())
