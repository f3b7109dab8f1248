"""An objective that does not change with the unknown, where it is not zero."""

from dataclasses import dataclass, field, replace

import sympy as sp

from derive.algebra.collecting import expand
from derive.algebra.nodes import greatest, least
from derive.algebra.notation import chain
from derive.algebra.terms import depends, find
from derive.inference.judge import Judge
from derive.inference.problem import Line, Optimum
from derive.inference.steps import Claim, Need, NoEstimate, step


@dataclass(frozen=True, eq=False)
class _LevelRange(Claim):
    """lower <= unknown <= upper: these are the ends of its range, and the objective is level between them."""

    along: Line = field(kw_only=True)

    def holds(self, judge: Judge) -> bool:
        along = self.along
        is_range = self.line == chain(along.end(1), "<=", along.unknown, "<=", along.end(-1))
        return is_range and along.slope_is(sp.S.Zero).holds(judge)


def flat(line: Line) -> Optimum | None:
    """Every value that the data allow is a maximiser; the midpoint stands for them."""
    unknown, label = line.unknown, line.problem.label
    from_data, is_bounded = _ends_from_data(line), all(line.bounds.values())
    if not any(from_data.values()) and is_bounded and depends(line.end(1) + line.end(-1), line.others):
        return None  # another unknown may yet close the interval
    if not any(from_data.values()) or not is_bounded:
        line.work.judge.require(line.slope_is(sp.S.Zero))
        raise NoEstimate([step("constant", label=label, unknown=unknown)], Need(sp.false, "flat", unknown))
    interval = chain(line.end(1), "<=", unknown, "<=", line.end(-1))
    if unknown in line.work.model.integers:
        value, rule = line.end(-1), "flat_integers"
    else:
        low, high = greatest(*from_data[1] or line.bounds[1]), least(*from_data[-1] or line.bounds[-1])
        stated = {side: [end for end in ends if end not in from_data[side]] for side, ends in line.bounds.items()}
        value, rule = replace(line, bounds=stated).clipped(expand(low / 2 + high / 2)), "flat"
    if find(value, (sp.Max, sp.Min), line.others):
        return None
    return Optimum(value, [step(rule, _LevelRange(interval, along=line), label=label, unknown=unknown)])


def _ends_from_data(line: Line) -> dict[int, list[sp.Expr]]:
    """The ends that the observations set, even those that a bound of the space makes idle."""
    observed = line.work.model.observed
    edges = tuple(each for each in line.problem.constraints if depends(each, observed))
    alone = Line.through(replace(line.problem, constraints=edges), line.unknown) or line
    return {side: [end for end in ends if depends(end, observed)] for side, ends in alone.bounds.items()}
