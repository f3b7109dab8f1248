"""The search for the minimum of a regression's loss, and whether its starts agree on one."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from derive.errors import SearchError
from derive.numeric.vector.edges import edges_of
from derive.numeric.vector.loss import SummedLoss
from derive.numeric.vector.newton import Minimum, NoMinimum, minimise, settle
from derive.numeric.vector.starts import Starts, allowed
from derive.numeric.vector.thinning import part_stride, roughness

ROUNDS = 8  # of scattered starts, once there is more than one peak
MOST_UNSEEN = 0.15  # the chance that one more start finds a new peak
RIVALS = 8  # peaks of a part of the rows that are followed on all of them
SAME = 1e-9  # a difference between two values of the loss, beside their size


def minimum(summed: SummedLoss) -> Minimum:
    if not summed.loss.stage.is_convex:
        return _surveyed(summed).best()
    stage = summed.loss.stage
    with suppress(NoMinimum):
        if not stage.softness and (stride := part_stride(summed.n, summed.width)) > 2:
            return _by_newton(summed, minimum(summed.part(stride)))  # only the last few steps read all the rows
    failure = NoMinimum()
    for point in _convex_starts(summed):
        try:
            return _descended(summed, point)
        except NoMinimum as error:
            failure = error
    raise failure


def _convex_starts(summed: SummedLoss) -> Iterable[Any]:
    """Zero suits the usual links."""
    if summed.loss.stage.softness:
        summed.soften(0.0)
    elif not summed.loss.domain:
        yield allowed(summed, np.zeros(summed.width))
    yield from Starts(summed).central()


@dataclass
class Peak:
    """Of the likelihood, so a minimum of the loss."""

    point: Any
    loss: float
    visits: int = 1


class Survey:
    """The ends of searches from many starts."""

    def __init__(self, summed: SummedLoss, typical: float) -> None:
        self.summed, self.tolerance = summed, SAME * abs(typical) + summed.noise
        self.peaks: list[Peak] = []  # the best first
        self.failure, self.failed_at = NoMinimum(), np.inf  # the search that got lowest without converging

    def explore(self, starts: Iterable[Any]) -> None:
        for start in starts:
            try:
                point = _descended(self.summed, start).point
            except NoMinimum as failure:
                loss = np.inf if failure.point is None else self.summed.total(failure.point)
                if loss < self.failed_at and not self.summed.is_rounding(failure.point):
                    self.failure, self.failed_at = failure, loss
                continue
            if not self.summed.is_rounding(point):
                self._record(Peak(point, self.summed.total(point)))

    def _record(self, new: Peak) -> None:
        """Two ends are one peak if they are level with each other and with the point between them."""
        for peak in self.peaks:
            if self._is_level(peak, new.loss) and self._is_level(peak, self.summed.total((peak.point + new.point) / 2)):
                peak.visits += 1
                return
        self.peaks = sorted([*self.peaks, new], key=lambda each: each.loss)

    def _is_level(self, peak: Peak, loss: float) -> bool:
        return abs(loss - peak.loss) <= self.tolerance + SAME * abs(peak.loss)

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


def _surveyed(summed: SummedLoss) -> Survey:
    if summed.loss.stage.softness:
        summed.soften(0.0)
    elif (stride := part_stride(summed.n, summed.width)) > 2 and (peaks := _surveyed(summed.part(stride)).peaks):
        survey = Survey(summed, 0.0)
        survey.explore(peak.point for peak in peaks[:RIVALS])
        if survey.peaks:
            return survey
    starts = Starts(summed)
    central = list(starts.central())
    survey = Survey(summed, np.nan_to_num(summed.total(central[0]), posinf=0))
    survey.explore(central)
    for _ in range(ROUNDS):
        survey.explore(starts.scattered(survey.peaks[0].point if survey.peaks else central[0]))
        if len(survey.peaks) < 2 and (not survey.peaks or survey.peaks[0].visits > 2):
            break
    survey.require_agreement()
    return survey


def _descended(summed: SummedLoss, start: Any) -> Minimum:
    if summed.loss.stage.softness:
        return Minimum(_unsoftened(summed, start))
    try:
        return _by_newton(summed, Minimum(start))
    except NoMinimum:
        if not (edges := edges_of(summed.loss)) or not summed.total(start) < np.inf:
            raise
    end = edges.minimum(summed, start)
    if summed.is_on_a_plateau(end.point):
        raise NoMinimum(end.point)
    return end


def _by_newton(summed: SummedLoss, start: Minimum) -> Minimum:
    is_convex = summed.loss.stage.is_convex
    rough = roughness(summed.n, summed.width, summed.share > 1) if is_convex else None
    is_start = is_convex and summed.share > 1
    enough = min(0.02, (summed.width / summed.n) ** 0.5) if is_start else 0.0  # a part is off by that anyway
    end = minimise(summed, start, summed.kinks, is_convex, rough, summed.noise, enough)
    # A search sees the curvature vanish only if there was some at its start, as there is where the predictor is 0.
    is_blind = start.first is None and (summed.offset is not None or np.count_nonzero(start.point))
    if (is_blind or summed.loss.may_cancel) and summed.is_on_a_plateau(end.point):
        raise NoMinimum(end.point)
    if summed.loss.domain and not summed.total(end.point) < np.inf:  # the last step is taken untested
        raise NoMinimum
    return end


def _unsoftened(summed: SummedLoss, point: Any) -> Any:
    y = summed.values[summed.loss.stage.part.data]
    for softness in (y.std() or 1.0) * 10.0 ** -np.arange(13):
        summed.soften(softness)
        point = settle(summed, point, summed.kinks)
    if not summed.total(point) < np.inf:
        raise NoMinimum
    return point
