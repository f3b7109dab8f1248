"""A proof that unknowns are not identifiable: a direction in which no observation's log-density ever changes."""

import numpy as np
import sympy as sp

from derive.algebra.calculus import derivative
from derive.algebra.collecting import collect, denominator, expand
from derive.algebra.notation import Ordered, call, equals, slope
from derive.algebra.rational import factored
from derive.algebra.signs import Facts
from derive.algebra.terms import ONE, ZERO, bracketed, depends, find, is_negated, is_strict, slack, ungroup
from derive.inference.claims import Holds
from derive.inference.objective import Objective
from derive.inference.steps import Need, NoEstimate, step

Direction = dict[sp.Symbol, sp.Expr]  # how fast each unknown moves; those that stay are left out


def rule_out_ties(objective: Objective) -> None:
    if direction := level_direction(objective):
        label = call("ell", *objective.problem.unknowns)
        change = Ordered(*(bracketed(rate) * slope(label, unknown) for unknown, rate in direction.items()))
        claim = Holds(equals(change, 0), {label: objective.log_likelihood})
        need = Need(sp.false, "flat", next(iter(direction)))
        raise NoEstimate([step("tied", claim, unknowns=list(direction))], need)


def level_direction(objective: Objective) -> Direction:
    """Empty unless it is proved, with no point of the space at which it comes to rest or is stopped by a bound."""
    problem = objective.problem
    model, unknowns = problem.work.model, problem.unknowns
    has_jumps = objective.support.edges or find(objective.log_likelihood, (sp.Rel, sp.floor), unknowns)
    if len(unknowns) < 2 or model.priors or model.likelihood is not None or has_jumps:
        return {}
    if model.is_discrete(sp.Tuple(*unknowns)):
        return {}
    scores = [[derivative(density, unknown) for unknown in unknowns] for density in objective.log_densities]
    if _is_seen_to_have_full_rank(scores, objective):
        return {}
    data = [*model.observed, *model.sizes]
    rows = []
    for parts in ([collect(ungroup(score), data) for score in own] for own in scores):
        shapes = dict.fromkeys(shape for part in parts for shape in part)
        rows += [[part.get(shape, ZERO) for part in parts] for shape in shapes]
    rates = _null_vector(rows, len(unknowns), problem.facts)
    direction = {unknown: rate for unknown, rate in zip(unknowns, rates, strict=False) if rate != 0}
    return direction if direction and _never_stops(direction, objective) else {}


@np.errstate(all="ignore")
def _is_seen_to_have_full_rank(scores: list[list[sp.Expr]], objective: Objective) -> bool:
    """The quick way out: at one value of the unknowns, the scores of many observations span every direction."""
    work = objective.problem.work
    first = {name: work.judge.points.of(name)[:1] for name in (*work.model.sought, *work.model.known)}
    points = work.judge.points.moved(first).at_indices(dict.fromkeys(work.model.sizes, 1))
    rows = np.concatenate(
        [np.array(np.broadcast_arrays(*(points.of(s) + np.zeros(1) for s in own))).T for own in scores]
    )
    rows = rows / np.abs(rows).max(1, keepdims=True)
    rows = rows[np.isfinite(rows).all(1)]
    return len(rows) > 0 and np.linalg.matrix_rank(rows, tol=1e-7) == rows.shape[1]


def _null_vector(rows: list[list[sp.Expr]], width: int, facts: Facts) -> list[sp.Expr]:
    """By Gauss-Jordan elimination, without denominators; empty if every column has a pivot."""
    pivots: list[list[sp.Expr]] = []
    rows = [[factored(entry, facts) for entry in row] for row in rows]
    for column in range(width):
        pivot = next((row for row in rows if row[column] != 0), None)
        if pivot is None:
            vector = [*(-row[column] for row in pivots), ONE]
            lead = next(entry for entry in vector if entry != 0)
            scale = denominator(sp.Add(*(entry * sp.Dummy() for entry in vector)))
            scale = -scale if is_negated(lead) else scale
            return [ungroup(factored(entry * scale, facts)) for entry in vector]
        rows.remove(pivot)
        pivot = [factored(entry / pivot[column], facts) for entry in pivot]
        rows, pivots = ([_reduced(row, pivot, column, facts) for row in group] for group in (rows, pivots))
        pivots.append(pivot)
    return []


def _reduced(row: list[sp.Expr], pivot: list[sp.Expr], column: int, facts: Facts) -> list[sp.Expr]:
    return [factored(entry - row[column] * other, facts) for entry, other in zip(row, pivot, strict=True)]


def _never_stops(direction: Direction, objective: Objective) -> bool:
    """Where a scaling comes to rest, at 0, the axes that lead there are level too."""
    problem = objective.problem
    is_scaling = all((rate / unknown).is_number for unknown, rate in direction.items())
    is_moving = any(problem.facts.positive(rate) or problem.facts.negative(rate) for rate in direction.values())
    walls = [slack(each) for each in problem.work.model.stated if not is_strict(each) and depends(each, direction)]
    crossings = (sp.Add(*(rate * derivative(wall, u) for u, rate in direction.items())) for wall in walls)
    return (is_scaling or is_moving) and all(expand(each) == 0 for each in crossings)
