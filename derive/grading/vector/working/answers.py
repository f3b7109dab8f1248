"""Where there is no closed form, an equation answers for the unknowns that have as many entries."""

from typing import Any, Literal

import numpy as np
import sympy as sp

from derive.algebra.nodes import symbols_in
from derive.grading.nodes import minus
from derive.grading.reading.statements import Side
from derive.grading.vector.nodes import Listed
from derive.grading.vector.question import Values
from derive.grading.vector.working import moves
from derive.grading.vector.working.balances import Balances
from derive.grading.verdict import Slip

ON_BOUNDS = {"bound", "bounds", "clipped", "constraint", "constraints", "kkt"}


class Answers:
    def __init__(self, balances: Balances) -> None:
        self.balances, self.scope, self.key = balances, balances.scope, balances.key
        self.found: dict[sp.Symbol, Slip | Literal[True]] = {}  # by the last equation for each unknown
        self.signs: set[int] = set()  # of the entries whose condition at a kink has been given
        self.stationary: list[sp.Expr] = []  # the right equations that tie a multiplier to an unknown
        self._fingerprints: dict[sp.Symbol, Any] = {}

    def note_stationary(self, residual: sp.Expr) -> None:
        is_tied = self.balances.multipliers.constrains(residual) and self.scope.unknowns_in(residual)
        self.stationary += [residual] if is_tied else []

    def offer(
        self, side: Side, left: sp.Expr, right: sp.Expr, is_claimed: bool, unknowns: list[sp.Symbol] | None = None
    ) -> bool | None:
        """Whether it holds at the estimate; None if it is no estimating equation. Only a claim can be wrong."""
        self.note_stationary(minus(left, right))
        groups = self._groups(left, right, unknowns) if self.key.derivation.kind == "numeric" else []
        if not groups:
            return None
        found = self._by_unknown(left, right, self._likeliest(groups, left, right))
        if all(found.values()) and not self.balances.holds_widely(left, right):
            found = dict.fromkeys(found, False)
        elif all(found.values()) and any(self.balances.has_false_root(left, right, unknown) for unknown in found):
            for unknown in found:  # the line is true, but it does not tell which root is meant
                self.found.setdefault(unknown, Slip(side, "equation", minus(left, right)))
            return True
        is_partial = self.key.has_kinks and any(found.values())  # an intercept has a condition of its own
        for unknown, is_right in found.items():
            if is_right or is_claimed and not is_partial:
                self.found[unknown] = is_right or Slip(side, "equation", minus(left, right))
        return is_partial or all(found.values())

    def _groups(self, left: sp.Expr, right: sp.Expr, unknowns: list[sp.Symbol] | None) -> list[list[sp.Symbol]]:
        both, gap = sp.Tuple(left, right), self.balances.gap(left, right, self.balances.elsewhere())
        if self.key.model.index in self.scope.indices_in(both) or not np.all(np.abs(gap) > 1e-9):
            return []
        held = self.scope.estimated_in(both)
        groups = [unknowns] if unknowns else [*([unknown] for unknown in held), *self.key.coefficients, held]
        return [group for group in groups if gap.size == sum(np.size(self.key.sample_points[0][u]) for u in group)]

    def _by_unknown(self, left: sp.Expr, right: sp.Expr, group: list[sp.Symbol]) -> dict[sp.Symbol, bool]:
        """Whether it holds in the entries of each. The score will do at kinks, and at bounds that the text minds."""
        balances, ends = self.balances, np.cumsum([np.size(self.key.sample_points[0][unknown]) for unknown in group])
        parts = np.split(np.ravel(balances.holds(left, right)), ends[:-1])
        found = {unknown: bool(part.all()) for unknown, part in zip(group, parts, strict=True)}
        if all(found.values()) or all(map(balances.is_interior, group)) or self.scope.indices_in(minus(left, right)):
            return found
        is_minded = (
            balances.has_sign(minus(left, right)) if self.key.has_kinks else ON_BOUNDS & {*self.scope.work.words}
        )
        return (
            dict.fromkeys(group, True) if is_minded and balances.is_score(minus(left, right), Listed(*group)) else found
        )

    def _likeliest(self, groups: list[list[sp.Symbol]], left: sp.Expr, right: sp.Expr) -> list[sp.Symbol]:
        """One equation could be for any single number. It is for a new one only if it says something new."""
        numbers = [group[0] for group in groups if len(group) == 1 and not np.ndim(self.key.sample_points[0][group[0]])]
        if not numbers:
            return groups[0]
        own = self._fingerprint(left, right)
        same = [u for u, old in self._fingerprints.items() if u in numbers and abs(moves.factor_of(own, old)) > 0]
        hatted = [unknown for unknown in numbers if self.key.hats[unknown] in symbols_in(left)]
        unknown = (same or hatted or [u for u in numbers if self.found.get(u) is not True] or numbers)[0]
        self._fingerprints[unknown] = own
        return [unknown]

    def _fingerprint(self, left: sp.Expr, right: sp.Expr) -> Any:
        """How an equation changes around the estimate. It is the same, but for a factor, after rearranging."""
        at = {unknown: self.key.sample_points[0][unknown] for unknown in self.key.hats}

        def gap(point: Values) -> float:
            return float(self.balances.gap(left, right, self.balances.with_hats(point)).sum())

        return np.array([moves.change(gap, at, moves.way(self.key, at, at, seed)) for seed in range(4)])
