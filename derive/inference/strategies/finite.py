"""A finite set of hypotheses: work out each, and take the best."""

import sympy as sp

from derive.algebra.nodes import Best, all_of, cases
from derive.algebra.terms import depends
from derive.inference.problem import Line, Optimum
from derive.inference.steps import step


def compare_hypotheses(line: Line) -> Optimum | None:
    unknown, model = line.unknown, line.work.model
    if not all(other in model.choices for other in line.others):
        return None
    allowed = [each for each in line.problem.constraints if depends(each, [unknown])]
    height = cases((line.objective, all_of(*allowed)), (-sp.oo, sp.true)) if allowed else line.objective
    value, shown = (Best(each, unknown, *model.choices[unknown]) for each in (height, line.problem.label))
    steps = [step("best_hypothesis", unknown=unknown)]
    return Optimum(value, steps, only_peak=False, shown=shown, meanings={line.problem.label: height})
