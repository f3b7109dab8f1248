"""Where the root of a linear or quadratic score lies against the edges of the range."""

from dataclasses import dataclass, field

import sympy as sp

from derive.algebra.bounds import above, balanced
from derive.algebra.inverses import limit
from derive.algebra.nodes import any_of
from derive.algebra.terms import ZERO, common_factor, depends, expand, factors, shortest, ungroup
from derive.inference.problem import Line
from derive.inference.steps import Failure, Need
from derive.inference.strategies.polynomial import Polynomial, plainest


@dataclass
class Edges:
    """The score falls through zero once, if the needs hold. The root must still be clipped to `clips`."""

    clips: dict[int, list[sp.Expr]] = field(default_factory=lambda: {1: [], -1: []})  # in the polynomial's variable
    needs: list[Need] = field(default_factory=list)


def edges_of(line: Line, polynomial: Polynomial) -> Edges | None:
    """None if the score cannot be shown to have a single peak."""
    edges, direction = Edges(), polynomial.direction
    leading = direction * ungroup(polynomial.coefficients[-1])
    for side in (1, -1):
        ends = line.bounds[side * direction]
        points = {
            end: limit(polynomial.variable, line.unknown, end, line.facts) for end in [*ends, -side * direction * sp.oo]
        }
        if sp.nan in [points[end] for end in ends or points]:
            return None
        finite = [end for end in ends if points[end] not in (sp.oo, -sp.oo)]
        open_ends = [end for end in finite if line.singularity(end)] if finite else ends or list(points)
        walls = [end for end in finite if end not in open_ends]
        for end in open_ends:
            if points[end] in (sp.oo, -sp.oo):  # far out, the leading term must point inwards
                inwards = -leading if side < 0 or len(polynomial.coefficients) == 2 else leading
                need = _need(
                    line,
                    inwards,
                    True,
                    "flat" if end.is_infinite and not line.bounds[-side * direction] else _failure(end),
                    end,
                )
            else:
                strict = end.is_infinite or line.singularity(end) == "pole"
                need = _need(line, side * direction * polynomial.at(points[end]), bool(strict), _failure(end), end)
            if need is None:
                return None
            shelter = [above(*(wall, end)[:: side * direction], True) for wall in walls]
            edges.needs += [
                Need(any_of(each.condition, *shelter), each.failure, each.unknown, each.edge) for each in need
            ]
        edges.clips[side] = [points[end] for end in walls if not _inwards(line, polynomial, side, points[end])]
        if (
            edges.clips[side]
            and not open_ends
            and len(polynomial.coefficients) == 3
            and not _has_anchor(line, polynomial, side)
        ):
            return None
    if len(polynomial.coefficients) == 3 and line.assumed.direction(leading):  # the formula divides by it
        edges.needs += _need(line, line.assumed.direction(leading) * leading, True, "flat", None) or []
    if len(polynomial.coefficients) == 2:
        is_capped = bool(edges.clips[-1]) and line.assumed.nonpositive(leading) and not line.others
        if (need := _need(line, -leading, not is_capped, "flat", None)) is None:
            return None
        if need and edges.clips[1] and edges.clips[-1] and not line.assumed.nonpositive(leading):
            return None  # between two walls there is a maximum even when the score rises
        edges.needs += need
    clipped = [*edges.clips[1], *edges.clips[-1]]
    return None if clipped and _is_coupled(line, polynomial, clipped) else edges


def _failure(end: sp.Expr) -> Failure:
    return "endless" if end.is_infinite else "unbounded"


def _inwards(line: Line, polynomial: Polynomial, side: int, point: sp.Expr) -> bool:
    return line.assumed.nonnegative(expand(side * polynomial.direction * polynomial.at(point)))


def _has_anchor(line: Line, polynomial: Polynomial, side: int) -> bool:
    """Whether the score points inwards somewhere beyond the wall, so that its other root cannot interfere."""
    leading = polynomial.direction * polynomial.coefficients[-1]
    if line.assumed.positive(side * leading):
        return True
    beyond = [
        point for point in (ZERO, sp.S.One, -sp.S.One) if line.facts.nonnegative(side * (polynomial.variable - point))
    ]
    return any(_inwards(line, polynomial, side, point) for point in beyond)


def _need(line: Line, expr: sp.Expr, strict: bool, failure: Failure, edge: sp.Expr | None) -> list[Need] | None:
    """[] if the inequality is proved, and None if it is false or hangs on the other unknowns."""
    expr = plainest(expr, line)
    if line.assumed.holds(above(expr, 0, strict)):
        return []
    shared, rest = common_factor(shortest(expand(expr), ungroup(expr)))
    parts = [part for part in (*factors(shared), *factors(rest)) if not line.assumed.positive(part)]
    turns = [part for part in parts if line.assumed.negative(part)]
    expr = (-1) ** len(turns) * sp.Mul(*(part for part in parts if part not in turns))
    if line.assumed.holds(above(expr, 0, strict)):
        return []
    if line.assumed.holds(above(-expr, 0, not strict)) or (
        depends(expr, line.others) and not line.assumed.nonnegative(expr)
    ):
        return None
    return [Need(balanced(expr, strict), failure, line.unknown, edge)]


def _is_coupled(line: Line, polynomial: Polynomial, walls: list[sp.Expr]) -> bool:
    """A clipped root that moves with the other unknowns would put a kink into what is left."""
    return depends(sp.Tuple(*polynomial.coefficients, *walls), line.others)
