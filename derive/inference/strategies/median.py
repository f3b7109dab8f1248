"""A sum of absolute deviations is least at the median."""

import sympy as sp

from derive.algebra.collecting import collect
from derive.algebra.logs import open_powers
from derive.algebra.nodes import Indicator, Median, Total, relation
from derive.algebra.sums import resum
from derive.algebra.terms import ONE, ZERO, depends, split, ungroup
from derive.inference.problem import Line, Optimum
from derive.inference.steps import step


def median(line: Line) -> Optimum | None:
    """-sum(|x[i] - mu|)/b -> mu = median(x)"""
    unknown = line.unknown
    objective = resum(open_powers(line.objective, line.facts, [unknown]), line.work.names, line.problem.unknowns)
    weight, node = split(objective, [unknown])
    if not (isinstance(node, Total) and isinstance(node.body, sp.Abs) and line.facts.negative(weight)):
        return None
    parts = collect(node.body.args[0], [unknown])
    coefficient, start = ungroup(parts.pop(unknown, ZERO)), ungroup(parts.pop(ONE, ZERO))
    direction = line.facts.direction(coefficient) * (0 not in line.facts.sign(coefficient))
    if parts or not direction or depends(coefficient, [node.index]) or depends(start / coefficient, line.others):
        return None
    points = -start / coefficient
    above, below = (node.over(Indicator(relation(sign, points, unknown))) for sign in (sp.Gt, sp.Lt))
    score = sp.Mul(-weight * direction * coefficient, above - below)
    middle = Median(points, *node.args[1:])
    value = line.clipped(middle)
    if depends(value, line.others):
        return None
    steps = [step("between_kinks", line.slope_is(score), unknown=unknown, points=points)]
    steps.append(step("median" if value == middle else "clipped_median", unknown=unknown))
    return Optimum(value, steps, [step("median_ties", count=node.size)])
