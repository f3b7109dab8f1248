"""Where the root of a linear or quadratic score lies against the edges of the range.

Sides are those of the polynomial's variable: 1 is its lower end and -1 its upper end. A wall is an end at which the
objective is finite, so that the estimate may stop there; at any other end, the score must point inwards.
"""

from dataclasses import dataclass, field, replace

import sympy as sp

from derive.algebra.bounds import above, balanced, beyond
from derive.algebra.collecting import common_factor, expand
from derive.algebra.inverses import limit
from derive.algebra.nodes import all_of, any_of, cases, greatest, least
from derive.algebra.terms import ONE, ZERO, depends, factors, find, is_negated, shortest, ungroup
from derive.errors import Cause
from derive.inference.problem import Line
from derive.inference.steps import Need
from derive.inference.strategies.polynomial import Polynomial, plainest

INFINITE = (sp.oo, -sp.oo)


class _NotShownError(Exception):
    """The score cannot be shown to have a single peak."""


@dataclass
class Edges:
    """If the needs hold, the score falls through zero at most once."""

    walls: dict[int, list[sp.Expr]] = field(default_factory=dict)  # those that the root may pass
    needs: list[Need] = field(default_factory=list)
    falls: sp.Basic = sp.true  # where this fails there is no root, and the objective rises to the one wall

    def best(self, root: sp.Expr) -> sp.Expr:
        clipped = least(greatest(root, *self.walls[1]), *self.walls[-1])
        if self.falls == sp.true:
            return clipped
        return cases(
            (clipped, self.falls), (greatest(*self.walls[1]) if self.walls[1] else least(*self.walls[-1]), sp.true)
        )


def edges_of(line: Line, polynomial: Polynomial) -> Edges | None:
    finder = _Finder(line, polynomial)
    try:
        finder.look()
    except _NotShownError:
        return None
    walls = [*finder.edges.walls[1], *finder.edges.walls[-1]]
    if walls and depends(sp.Tuple(*polynomial.coefficients, *walls), line.others):
        line.problem.at_a_bound.add(line.unknown)  # clipping here would put a kink into what is left
        return None
    return finder.edges


class _Finder:
    def __init__(self, line: Line, polynomial: Polynomial) -> None:
        self.line, self.polynomial, self.facts = line, polynomial, line.assumed
        self.leading = polynomial.direction * ungroup(polynomial.coefficients[-1])
        self.is_linear = len(polynomial.coefficients) == 2
        self.edges, self.is_endless = Edges(), False

    def look(self) -> None:
        for side in (1, -1):
            self._look_at(side)
        if self.is_linear:
            self._look_at_slope()

    def _inwards(self, side: int, point: sp.Expr) -> sp.Expr:
        """What is positive where the score points into the range."""
        if point in INFINITE:
            return -self.leading if side < 0 or self.is_linear else self.leading
        return side * self.polynomial.direction * self.polynomial.at(point)

    def _look_at(self, side: int) -> None:
        line, own_side = self.line, side * self.polynomial.direction
        ends = line.bounds[own_side] or [-own_side * sp.oo]
        points = {end: limit(self.polynomial.variable, line.unknown, end, line.facts) for end in ends}
        if sp.nan in points.values():
            raise _NotShownError
        kinds = {
            end: "pole" if end in INFINITE or point in INFINITE else line.singularity(end)
            for end, point in points.items()
        }
        walls = [end for end in ends if kinds[end] is None]
        for end in (end for end in ends if end not in walls and not (walls and points[end] in INFINITE)):
            self.is_endless |= points[end] in INFINITE
            is_flat = end in INFINITE and points[end] in INFINITE and not line.bounds[-own_side]
            failure: Cause = "flat" if is_flat else "endless" if end in INFINITE else "unbounded"
            shelter = [beyond(wall, end, own_side, True) for wall in walls]
            needs = self._need(self._inwards(side, points[end]), kinds[end] == "pole", failure, end)
            self.edges.needs += [replace(need, condition=any_of(need.condition, *shelter)) for need in needs]
        self.edges.walls[side] = [points[end] for end in walls if not self._points_inwards(side, points[end])]
        for end in (end for end in walls if points[end] in self.edges.walls[side]):
            self._mind_the_wall(side, end, points[end])
        if self.edges.walls[side] and not self.is_linear and not self._has_anchor(side):
            raise _NotShownError

    def _mind_the_wall(self, side: int, end: sp.Expr, point: sp.Expr) -> None:
        """For some data a wall, such as max(x), lies just where the objective is infinite."""
        if doubts := [each for each in self.line.finite_at(end) if not self.facts.holds(each)]:
            has_pole = any(is_negated(power.exp) for power in find(self.line.objective, sp.Pow, [self.line.unknown]))
            is_at_zero = doubts == [above(point, 0, True)]
            inwards = balanced(expand(self._inwards(side, ZERO if is_at_zero else point)), has_pole)
            self.edges.needs.append(Need(any_of(all_of(*doubts), inwards), "unbounded", self.line.unknown, end))

    def _points_inwards(self, side: int, point: sp.Expr) -> bool:
        return self.facts.nonnegative(expand(self._inwards(side, point)))

    def _has_anchor(self, side: int) -> bool:
        """Whether the score points inwards somewhere beyond the wall, so that its other root cannot interfere."""
        beyond_range = (
            p for p in (ZERO, ONE, -ONE) if self.line.facts.nonnegative(side * (self.polynomial.variable - p))
        )
        return self.facts.positive(side * self.leading) or any(self._points_inwards(side, p) for p in beyond_range)

    def _look_at_slope(self) -> None:
        """A line that does not fall has no peak. Between a wall and a finite end, the wall is then the maximum."""
        needs = self._need(-self.leading, True, "flat", None)
        walled = [side for side, walls in self.edges.walls.items() if walls]
        if needs and len(walled) == 2:
            raise _NotShownError
        if needs and walled and not self.is_endless:
            self.edges.falls = needs[0].condition
        else:
            self.edges.needs += needs

    def _need(self, expr: sp.Expr, strict: bool, failure: Cause, edge: sp.Expr | None) -> list[Need]:
        """Nothing if the inequality is proved. It must not be false, nor hang on the other unknowns."""
        expr, facts = plainest(expr, self.line), self.facts
        if facts.holds(above(expr, 0, strict)):
            return []
        parts = [part for each in common_factor(shortest(expand(expr), ungroup(expr))) for part in factors(each)]
        expr = sp.Mul(*(1 if facts.positive(part) else -1 if facts.negative(part) else part for part in parts))
        if facts.holds(above(expr, 0, strict)):
            return []
        if facts.holds(above(-expr, 0, not strict)) or (
            depends(expr, self.line.others) and not facts.nonnegative(expr)
        ):
            raise _NotShownError
        return [Need(balanced(expr, strict), failure, self.line.unknown, edge)]
