"""An objective with no stationary point: the maximum is at an end of the range, or everywhere on it."""

from dataclasses import replace

import sympy as sp

from derive.algebra.bounds import above, balanced
from derive.algebra.nodes import Best, Total, greatest, least
from derive.algebra.notation import chain, slope
from derive.algebra.rational import factored
from derive.algebra.terms import denominator, depends, distribute, expand, find, split
from derive.inference.problem import Line, Optimum
from derive.inference.steps import Failure, Need, NoEstimate, step


def monotone(line: Line) -> Optimum | None:
    """-n/theta < 0 on theta >= max(x) -> theta = max(x)"""
    unknown, score = line.unknown, line.score
    is_whole_range = set(line.problem.constraints) <= set(line.work.model.conditions)
    direction = 0 if is_whole_range and line.work.judge.takes_both_signs(score) else line.facts.direction(score)
    if not direction or (len(line.bounds[-direction]) > 1 and depends(line.end(-direction), line.others)):
        return None
    end, strict = _end(line, -direction), 0 not in line.facts.sign(score)
    steps = [line.differentiated()]
    sign = chain(slope(line.problem.label, unknown), ("<" if direction < 0 else ">") + "=" * (not strict), 0)
    needs = (
        [Need(each, "unbounded", unknown, end) for each in line.finite_at(end)] if end.is_finite is not False else []
    )
    if end in (sp.oo, -sp.oo) or any(each.condition.gts == each.condition.lts for each in needs):
        if not strict:
            return None
        failure: Failure = "endless" if end in (sp.oo, -sp.oo) else "unbounded"
        raise NoEstimate(
            [*steps, step("always_rising" if direction > 0 else "always_falling", sign=sign)],
            Need(sp.false, failure, unknown, end),
        )
    scale = split(factored(score, line.facts), line.problem.unknowns)[0]
    if 0 in line.outside.sign(scale) and line.outside.direction(scale):
        needs.append(Need(balanced(expand(line.outside.direction(scale) * scale), True), "flat", unknown))
    steps.append(step("rising" if direction > 0 else "falling", sign=sign, unknown=unknown))
    return Optimum(end, steps, needs=needs)


def _end(line: Line, side: int) -> sp.Expr:
    """A fixed edge at which the objective is infinite is left to the needs: max(0, a, b) -> max(a, b)."""
    ends = [
        end for end in line.bounds[side] if not (end.is_number and any(e.gts == e.lts for e in line.finite_at(end)))
    ]
    return replace(line, bounds={side: ends or line.bounds[side]}).end(side)


def ends_only(line: Line) -> Optimum | None:
    """The score keeps one sign, which the data decide: compare the two ends."""
    below = denominator(score := line.opened(line.score))
    if find(score, Total, [line.unknown]) or not (line.bounds[1] and line.bounds[-1]) or line.others:
        return None
    if depends(expand(distribute(below, score)), [line.unknown]) or not _keeps_its_sign(below, line):
        return None
    ends = line.end(1), line.end(-1)
    steps = [line.differentiated(), step("ends_only", unknown=line.unknown)]
    return Optimum(Best(line.objective, line.unknown, *ends), steps, only_peak=False)


def _keeps_its_sign(below: sp.Expr, line: Line) -> bool:
    """A density that has passed its tests is positive, and so is what its logarithm is taken of."""
    logs = [node.args[0] for node in find(line.objective, sp.log)] if line.work.model.likelihood is None else []
    return bool(line.facts.given(*(above(each, 0, True) for each in logs)).direction(below))


def flat(line: Line) -> Optimum | None:
    """Every value that the data allow is a maximiser; the midpoint stands for them."""
    unknown, observed = line.unknown, line.work.model.observed
    from_data = {side: [end for end in _all_ends(line, side) if depends(end, observed)] for side in (1, -1)}
    if not any(from_data.values()):
        if (
            any(depends(each, [unknown]) and depends(each, line.others) for each in line.problem.constraints)
            and line.bounds[1]
            and line.bounds[-1]
        ):
            return None
        raise NoEstimate([step("constant", label=line.problem.label, unknown=unknown)], Need(sp.false, "flat", unknown))
    if not all(line.bounds.values()):
        raise NoEstimate([step("constant", label=line.problem.label, unknown=unknown)], Need(sp.false, "flat", unknown))
    low, high = greatest(*from_data[1] or line.bounds[1]), least(*from_data[-1] or line.bounds[-1])
    if unknown in line.work.model.integers:
        value, rule = line.end(-1), "flat_integers"
    else:
        rest = {side: [end for end in line.bounds[side] if end not in from_data[side]] for side in (1, -1)}
        value, rule = Line(line.problem, unknown, rest).clipped(expand(low / 2 + high / 2)), "flat"
    if find(value, (sp.Max, sp.Min), line.others):
        return None
    interval = chain(line.end(1), "<=", unknown, "<=", line.end(-1))
    return Optimum(value, [step(rule, interval, label=line.problem.label, unknown=unknown)])


def _all_ends(line: Line, side: int) -> list[sp.Expr]:
    """The ends that the observations set, even those that a bound of the space makes idle."""
    edges = tuple(each for each in line.problem.constraints if depends(each, line.work.model.observed))
    alone = Line.through(replace(line.problem, constraints=edges), line.unknown)
    return alone.bounds[side] if alone else line.bounds[side]
