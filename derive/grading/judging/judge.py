"""The claims that a student's text can make, and how their values are had."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
import sympy as sp

from derive.algebra.indexed.shapes import NoValue
from derive.grading.claims import EstimateClaim
from derive.grading.judging.key import Values
from derive.grading.judging.multipliers import Multipliers
from derive.grading.mistakes import Miss
from derive.grading.reading.statements import Side, Statement
from derive.grading.scope import Scope

Slack = Literal["none", "term", "factor", "both"]  # the constants by which two sides may differ
Scale = Literal["none", "mean", "positive", "negative", "any"]  # the factor that an objective may have


class AnswerJudge(ABC):
    """For one text. A formula that does not fit the data raises NoValue."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.key = scope, scope.key

    @cached_property
    def multipliers(self) -> Multipliers:
        return Multipliers(self.scope)

    # Results

    @abstractmethod
    def miss(self, claim: EstimateClaim, side: Side) -> Miss | None:
        """Data on which the side is not the estimate. Rare data are tried too, to within rounding error."""

    @abstractmethod
    def largest_size(self, formula: sp.Expr) -> int:
        """Of the samples on which it can be tried."""

    @abstractmethod
    def estimate(self, claim: EstimateClaim, side: Side, at: Values) -> Any:
        """The value that the side gives the unknown, or None."""

    def is_near(self, claim: EstimateClaim, side: Side) -> bool:
        """Whether it is arithmetic on the exercise's rounded numbers that comes close."""
        return False

    def matches(self, truth: sp.Expr, claim: sp.Expr, slack: Slack) -> bool:
        """As `is_identity`, but as strict as a result needs."""
        return bool(self.is_identity(truth, claim, slack))

    # Lines

    @abstractmethod
    def is_identity(self, truth: sp.Expr, claim: sp.Expr, slack: Slack, within: Statement | None = None) -> bool | None:
        """For all values of the unknowns, or those that the statement is about. None if the truth has no value."""

    @abstractmethod
    def fit(
        self, truth: sp.Expr, claim: sp.Expr, unknown: sp.Symbol, scale: Scale | None, within: Statement
    ) -> float | None:
        """How many times the true objective the claim is, as one unknown moves; None if it is another function.

        Without a scale, both are products, which may differ by any constant factor.
        """

    @abstractmethod
    def holds(self, left: sp.Expr, right: sp.Expr, at: Values | None = None, sample: int | None = None) -> Any:
        """For each entry, whether the sides are equal at the estimate, or at `at`."""

    @abstractmethod
    def is_interior(self, unknown: sp.Symbol) -> bool:
        """Whether there are data on which its estimate is a root of the score, so that equations can be tried."""

    @abstractmethod
    def fault(self, left: sp.Expr, right: sp.Expr, unknowns: Sequence[sp.Symbol], others: list[sp.Expr]) -> str | None:
        """What keeps a true equation from being an answer beside the others: `approximate` or `false-root`."""

    @abstractmethod
    def leads_to(self, source: sp.Expr, last: sp.Expr, objective_of: Sequence[sp.Symbol] = ()) -> bool | None:
        """Whether `last` is zero where the source is, or where the source is level in those unknowns."""

    def has_a_meaning(self, side: Side) -> bool:
        return True

    # Values

    @abstractmethod
    def of(self, formula: sp.Expr, at: Values | None = None, sample: int = 0) -> Any:
        """The unknowns that are not in `at` are at their estimates."""

    @abstractmethod
    def total(self, formula: sp.Expr, at: Values) -> Any:
        """Of an objective, over all observations."""

    def table(self, formula: sp.Expr, indices: Sequence[sp.Symbol], *beside: sp.Expr) -> sp.Expr:
        """With a first axis for each index. The formulas beside it may tell how far an index runs."""
        if indices:
            raise NoValue("nothing tells how far an index runs")
        return formula

    def define(self, name: sp.Symbol, formula: sp.Expr) -> None:
        self.scope.define(name, formula)

    def samples(self, formula: sp.Basic) -> range:
        return range(1)

    def entries(self, left: sp.Expr, right: sp.Expr) -> int:
        """How many numbers an equation has on a side; 0 if an entry of it says nothing."""
        return 1

    def sides(self, left: sp.Expr, right: sp.Expr, at: Values, sample: Any = 0) -> tuple[Any, Any]:
        """Two arrays of one shape. Only 0 stands for a whole vector."""
        both = sp.Tuple(left, right)
        row = self.multipliers.first_row(both)
        indices = [index for index in self.scope.indices_in(both) if index not in row]
        one, other = (np.squeeze(self.of(self.table(each, indices, both), at | row, sample)) for each in both)
        if one.shape != other.shape and 0 not in both:
            raise NoValue("the sides differ in shape")
        return (0 * other, other) if left == 0 else (one, 0 * one) if right == 0 else (one, other)

    def gap(self, left: sp.Expr, right: sp.Expr, at: Values, sample: Any = 0) -> Any:
        return np.subtract(*self.sides(left, right, at, sample))

    def settle(self, left: sp.Expr, right: sp.Expr, at: Values | None = None) -> bool:
        """Give an open multiplier the value that the largest entry of the estimate, or of `at`, needs."""
        both = sp.Tuple(left, right)

        def residual() -> float:
            gap = np.ravel(self.gap(left, right, at or {}))
            entries = [np.abs(np.ravel(self.key.best[unknown])) for unknown in self.scope.estimated_in(both)]
            return float(gap[np.argmax(entries[-1][: gap.size]) if entries and entries[-1].size >= gap.size else -1])

        return self.multipliers.solve(both, residual, afresh=at is not None)
