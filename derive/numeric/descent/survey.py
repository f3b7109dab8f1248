"""Searches from many starts, and whether they agree on one minimum."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from derive.errors import SearchError
from derive.numeric.descent.newton import Minimum, NoMinimum

ROUNDS = 8  # of scattered starts, once there is more than one peak
MOST_UNSEEN = 0.15  # the chance that one more start finds a new peak
SAME = 1e-9  # a difference between two values of the loss, beside their size
NOT_FOUND = (
    "the search failed: it found no maximum that it could confirm, though there may be one; the objective may be level "
    "in some direction, or keep rising towards a limit of the family"
)


@dataclass
class Peak:
    """Of the likelihood, so a minimum of the loss."""

    point: Any
    loss: float
    visits: int = 1


class Survey:
    """The ends of searches from many starts."""

    def __init__(
        self,
        descend: Callable[[Any], Any],
        total: Callable[[Any], float],
        typical: float,
        noise: float = 0.0,
        is_rounding: Callable[[Any], bool] = lambda _: False,
    ) -> None:
        """`descend` takes a start to a minimum, and `total` gives the loss at a point."""
        self.descend, self.total, self.is_rounding = descend, total, is_rounding
        self.tolerance = SAME * abs(typical) + noise
        self.peaks: list[Peak] = []  # the best first
        self.failure, self.failed_at = NoMinimum(), np.inf  # the search that got lowest without converging

    def explore(self, starts: Iterable[Any]) -> None:
        for start in starts:
            try:
                point = self.descend(start)
            except NoMinimum as failure:
                for reached in (start, failure.point) if failure.point is not None else ():
                    loss = self.total(reached)
                    if loss < self.failed_at and not self.is_rounding(reached):
                        self.failure, self.failed_at = failure, loss
                continue
            if not self.is_rounding(point):
                self._record(Peak(point, self.total(point)))

    def _record(self, new: Peak) -> None:
        """Two ends are one peak if they are level with each other and with the point between them."""
        for peak in self.peaks:
            if self._is_level(peak, new.loss) and self._is_level(peak, self.total((peak.point + new.point) / 2)):
                peak.visits += 1
                return
        self.peaks = sorted([*self.peaks, new], key=lambda each: each.loss)

    def _is_level(self, peak: Peak, loss: float) -> bool:
        return abs(loss - peak.loss) <= self.tolerance + SAME * abs(peak.loss)

    @property
    def has_settled(self) -> bool:
        """No further start is needed while all lead to one peak, or none to any."""
        return len(self.peaks) < 2 and (not self.peaks or self.peaks[0].visits > 2)

    def require_agreement(self) -> None:
        """The share of searches that ended on a peak of their own estimates the chance of a new one (Good-Turing)."""
        visits = [peak.visits for peak in self.peaks]
        if len(visits) > 1 and (visits[0] < 2 or visits.count(1) > MOST_UNSEEN * sum(visits)):
            raise SearchError(
                f"the search failed: {sum(visits)} starts led to {len(visits)} different peaks, so there may be a "
                "higher one that none found; bounds or a prior on the coefficients may settle it"
            )

    def best(self) -> Minimum:
        """A search that failed wins if it got clearly lower, for then no peak found is the maximum."""
        if not self.peaks:
            raise self.failure
        top, *others = self.peaks
        if self.failed_at < top.loss and not self._is_level(top, self.failed_at):
            raise self.failure
        if others and self._is_level(top, others[0].loss):
            raise SearchError("the search failed: it found different peaks of the same height, and cannot choose")
        return Minimum(top.point)
