"""Whether two sides are equal: everywhere, or at the estimate."""

from contextlib import suppress
from itertools import accumulate, chain
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry
from derive.algebra.terms import find
from derive.algebra.vector.shapes import NoValue
from derive.grading.extremes import constants_in
from derive.grading.nodes import holds, minus
from derive.grading.vector.nodes import NotFinite
from derive.grading.vector.question import SAMPLES, Sample, Values
from derive.grading.vector.scope import Scope
from derive.grading.vector.working import differences, moves
from derive.grading.vector.working.multipliers import Multipliers

NUDGE = 1e-11  # off a kink


class Balances:
    def __init__(self, scope: Scope, multipliers: Multipliers) -> None:
        self.scope, self.key, self.multipliers = scope, scope.key, multipliers

    def sides(self, left: sp.Expr, right: sp.Expr, at: Values, sample: Sample = 0) -> Any:
        """Two arrays of one shape. Only 0 stands for a whole vector."""
        both = sp.Tuple(left, right)
        row = self.multipliers.first_row(both)
        indices = [index for index in self.scope.indices_in(both) if index not in row]
        one, other = (np.squeeze(self.scope.of(self.scope.table(e, indices, both), at | row, sample)) for e in both)
        if one.shape != other.shape and 0 not in both:
            raise NoValue("the sides differ in shape")
        return (0 * other, other) if left == 0 else (one, 0 * one) if right == 0 else (one, other)

    def gap(self, left: sp.Expr, right: sp.Expr, at: Values, sample: Sample = 0) -> Any:
        return np.subtract(*self.sides(left, right, at, sample))

    def elsewhere(self, sample: int = 0) -> Values:
        """The unknowns at random values, and their hats with them."""
        random = self.key.examples[sample].values
        return self.with_hats({unknown: random[unknown.name] for unknown in self.key.hats})

    def with_hats(self, at: Values) -> Values:
        return at | {self.key.hats[unknown]: value for unknown, value in at.items() if unknown in self.key.hats}

    def is_identity(self, left: sp.Expr, right: sp.Expr) -> bool:
        one, other = self.sides(left, right, self.elsewhere())
        return bool(np.allclose(one, other, 1e-7, 1e-10))

    def settle(self, left: sp.Expr, right: sp.Expr, at: Values | None = None) -> bool:
        """Give an open multiplier the value that the largest entry of the estimate, or of `at`, needs."""
        both = sp.Tuple(left, right)

        def residual() -> float:
            gap = np.ravel(self.gap(left, right, at or {}))
            entries = [
                np.abs(np.ravel(self.key.sample_points[0][unknown])) for unknown in self.scope.estimated_in(both)
            ]
            return float(gap[np.argmax(entries[-1][: gap.size]) if entries and entries[-1].size >= gap.size else -1])

        return self.multipliers.solve(both, residual, afresh=at is not None)

    def holds(self, left: sp.Expr, right: sp.Expr, at: Values | None = None) -> Any:
        """Entry by entry, at the estimate or at `at`. At a kink, a sign may be anything from -1 to 1."""
        samples = [0] if at else self.samples(sp.Tuple(left, right))[:2]  # the third has other sizes
        return np.all([self.holds_in(sample, left, right, at or {}) for sample in samples], 0)

    def samples(self, formula: sp.Basic) -> range:
        """A multiplier has its value for the first only."""
        return range(1 if self.multipliers.held_by(formula) else SAMPLES)

    def holds_in(self, sample: int, left: sp.Expr, right: sp.Expr, at: Values) -> Any:
        sample_point, nudges = (
            self.key.sample_points[sample] | at,
            [NUDGE, -NUDGE] if self.has_sign(sp.Tuple(left, right)) else [0],
        )
        points = [
            self.with_hats({u: sample_point[u] + nudge * (sample_point[u] == 0) for u in self.key.hats})
            for nudge in nudges
        ]
        pairs = np.array([self.sides(left, right, point, sample) for point in points])
        gaps = pairs[:, 0] - pairs[:, 1]
        if not np.isfinite(gaps).any():
            raise NotFinite
        is_bare = 0 in (left, right)
        scale = np.abs(self.gap(left, right, self.elsewhere(sample), sample)) if is_bare else np.nanmax(np.abs(pairs))
        margin = 1e-5 * np.nan_to_num(scale, posinf=0) + 1e-9
        return (gaps.min(0) <= margin) & (gaps.max(0) >= -margin) | self._on_an_edge(left, right, at, sample)

    def holds_widely(self, left: sp.Expr, right: sp.Expr) -> bool:
        """Also where a wide prior or a far bound matters, wherever the estimate is a root of the score."""
        both = sp.Tuple(left, right)
        if self.multipliers.held_by(both) or self.key.has_kinks or self.key.on_simplex:
            return True
        for sample in self.key.extremes(self.scope.as_written(both)):
            with suppress(NoValue):  # a matrix may be singular there
                if self._fails_in(sample, left, right):
                    return False
        return True

    def _fails_in(self, sample: Sample, left: sp.Expr, right: sp.Expr) -> bool:
        """Whether an entry of the gap at a stationary estimate is not small beside that at any point close by."""
        best = {unknown: self.key.sample_point(sample)[unknown] for unknown in self.key.hats}
        ways = [moves.way(self.key, best, best, seed) for seed in range(2)]
        near = [self.with_hats(moves.moved(best, (way, step))) for way in ways for step in (1e-3, -1e-3)]
        one, other = self.sides(left, right, {}, sample)
        scales = chain([0], (np.abs(self.gap(left, right, at, sample)) for at in near))
        if not all(np.any(np.abs(one - other) > 0.01 * s + 1e-9 * np.abs(one)) for s in accumulate(scales, np.maximum)):
            return False
        top, *heights = (self.scope.of(self.key.objective, at, sample) for at in ({}, *near))
        return moves.is_level(np.reshape(heights, (2, 2)) - top)

    def has_false_root(self, left: sp.Expr, right: sp.Expr, unknown: sp.Symbol) -> bool:
        """Whether it holds wherever the unknown is 0 or one of its constants, whatever the data are."""
        constants = constants_in(self.scope.as_written(sp.Tuple(left, right)))
        for value in (0, *constants, *(-constant for constant in constants)):
            at = self.with_hats(self.elsewhere() | {unknown: value + 0 * self.key.sample_points[0][unknown]})
            with suppress(NoValue):
                if not np.any(self.gap(left, right, at)) and np.isfinite(self.scope.of(self.key.objective, at)):
                    return True
        return False

    def _on_an_edge(self, left: sp.Expr, right: sp.Expr, at: Values, sample: int) -> Any:
        """Where a probability is 0, its derivative need not be."""
        both = sp.Tuple(left, right)
        free = set(self.scope.indices_in(both))
        chances = [each for each in find(both, Entry) if each.base in self.key.on_simplex and set(each.indices) == free]
        return self.sides(chances[0], minus(left, right), at, sample)[0] == 0 if chances else False

    def has_sign(self, formula: sp.Basic) -> bool:
        return holds(self.scope.as_written(formula), sp.sign)

    def is_interior(self, unknown: sp.Symbol) -> bool:
        """Whether the estimate is a root of the score, and not at a kink or a bound."""
        key = self.key
        if unknown not in key.interior:
            key.interior[unknown] = not key.has_kinks and moves.is_level(
                moves.rises(self.scope, key.objective, unknown)
            )
        return key.interior[unknown]

    def is_score(self, residual: sp.Expr, variable: sp.Expr) -> bool:
        """It may be set to zero even where it has no root."""
        return abs(differences.factor(self.scope, self.key.objective, [variable], residual)) > 0
