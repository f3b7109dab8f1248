"""The search for the minimum of a regression's loss."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from derive.numeric.descent.newton import Minimum, NoMinimum, minimise, settle
from derive.numeric.descent.survey import ROUNDS, Survey
from derive.numeric.descent.thinning import part_stride, roughness
from derive.numeric.kernels.linear.edges import edges_of
from derive.numeric.kernels.linear.loss import SummedLoss
from derive.numeric.kernels.linear.starts import Starts, allowed

RIVALS = 8  # peaks of a part of the rows that are followed on all of them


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


def _survey(summed: SummedLoss, typical: float) -> Survey:
    return Survey(
        lambda start: _descended(summed, start).point, summed.total, typical, summed.noise, summed.is_rounding
    )


def _surveyed(summed: SummedLoss) -> Survey:
    if summed.loss.stage.softness:
        summed.soften(0.0)
    elif (stride := part_stride(summed.n, summed.width)) > 2 and (peaks := _surveyed(summed.part(stride)).peaks):
        survey = _survey(summed, 0.0)
        survey.explore(peak.point for peak in peaks[:RIVALS])
        if survey.peaks:
            return survey
    starts = Starts(summed)
    central = list(starts.central())
    survey = _survey(summed, np.nan_to_num(summed.total(central[0]), posinf=0))
    survey.explore(central)
    for _ in range(ROUNDS):
        survey.explore(starts.scattered(survey.peaks[0].point if survey.peaks else central[0]))
        if survey.has_settled:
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
