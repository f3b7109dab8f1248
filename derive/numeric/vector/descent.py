"""The search for the minimum of a regression's loss: where to start, and which end to keep."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.linalg.lapack import dposv

from derive.numeric.vector.design import Design
from derive.numeric.vector.loss import ROUNDING, SummedLoss
from derive.numeric.vector.newton import Minimum, NoMinimum, minimise, settle, with_kinks
from derive.numeric.vector.thinning import part_stride, roughness

RANDOM_STARTS = 4


def minimum(summed: SummedLoss) -> Minimum:
    """For a convex objective, the first start that works; otherwise the best of all."""
    stage, found, failure = summed.loss.stage, list[Any](), NoMinimum()
    with suppress(NoMinimum):
        if not stage.softness and (stride := part_stride(summed.n, summed.width)) > 2:
            start = minimum(summed.part(stride))  # so that only the last few steps read all the rows
            return _from(summed, start if stage.is_convex else Minimum(start.point))
    for point in _starts(summed):
        try:
            end = Minimum(_unsoftened(summed, point)) if stage.softness else _from(summed, Minimum(point))
        except NoMinimum as error:
            failure = error
            continue
        if stage.is_convex:
            return end
        if not summed.is_rounding(end.point):
            found.append((with_kinks(summed(end.point, 1)[0], end.point, summed.kinks), end))
    if not found:
        raise failure
    return min(found, key=lambda pair: pair[0])[1]


def _from(summed: SummedLoss, start: Minimum) -> Minimum:
    is_convex = summed.loss.stage.is_convex
    rough = roughness(summed.n, summed.width, summed.share > 1) if is_convex else None
    enough = min(0.02, (summed.width / summed.n) ** 0.5) if summed.share > 1 else 0.0  # a part is off by that anyway
    end = minimise(summed, start, summed.kinks, is_convex, rough, summed.loss.noise * summed.n * summed.share, enough)
    # A search sees the curvature vanish only if there was some at its start, as there is where the predictor is 0.
    is_blind = start.first is None and (summed.offset is not None or np.count_nonzero(start.point))
    if (is_blind or summed.loss.may_cancel) and summed.is_on_a_plateau(end.point):
        raise NoMinimum
    return end


def _unsoftened(summed: SummedLoss, point: Any) -> Any:
    y = summed.values[summed.loss.stage.part.data]
    for softness in (y.std() or 1.0) * 10.0 ** -np.arange(13):
        summed.soften(softness)
        point = settle(summed, point, summed.kinks)
    if not np.isfinite(summed(point, 1)[0]):
        raise NoMinimum
    return point


def _starts(summed: SummedLoss) -> Iterator[Any]:
    """Zero suits the usual links. Then come the best constant predictor, and fits to each observation's best."""
    stage = summed.loss.stage
    if stage.is_convex and not stage.softness:
        yield _allowed(summed, np.zeros(summed.width))
    if stage.softness:
        summed.soften(0.0)
    constant, others = _best_constant(summed)
    offset, y = 0 if summed.offset is None else summed.offset, summed.values[stage.part.data]
    targets = [
        np.full(summed.n, constant),
        *(each for each in (y, np.log(y + (y.min() == 0))) if np.isfinite(each).all()),
    ]
    for target in targets:
        yield _allowed(summed, np.append(_fitted(summed.design, target - offset, np.ones(summed.n), 1.0), others))
    random = np.random.default_rng(0)
    for _ in range(0 if stage.is_convex else RANDOM_STARTS):
        shares = random.exponential(size=summed.n) ** 4  # a few rows count for most, as outliers may not
        damping = 1e4 ** random.random(summed.width)  # a prior with heavy tails favours one of two collinear columns
        yield _allowed(summed, np.append(_fitted(summed.design, y - offset, shares + 1e-6, damping), others))


def _fitted(design: Design, target: Any, weights: Any, damping: Any) -> Any:
    """Weighted least squares, with a trace of damping so that collinear columns have a solution too."""
    gram = design.gram(weights)
    gram += np.diag(1e-10 * damping * gram.diagonal() + 1e-300)
    return dposv(gram, design.back(weights * target))[1]


def _allowed(summed: SummedLoss, point: Any) -> Any:
    kinks = summed.kinks
    if not kinks or not kinks.is_bounded:
        return point
    margin = 0.01 * np.minimum(kinks.upper - kinks.lower, 1) * bool(summed.penalties and summed.penalties.curved)
    return np.clip(point, kinks.lower + margin, kinks.upper - margin)


def _best_constant(summed: SummedLoss) -> tuple[float, Any]:
    """Eta and the other unknowns, each in turn from a wide grid."""
    loss, values = summed.loss, summed.of_rows(slice(0, None, max(1, summed.n // 300)))
    y, powers = values[loss.stage.part.data], np.exp(np.arange(-40.0, 41))
    line = np.concatenate([np.arange(-40.0, 41), powers, -powers, [0.25, 0.5, 0.75, y.mean(), np.median(y)]])
    values |= zip(loss.variables, map(np.float64, loss.stage.inside), strict=True)
    for name in loss.variables * 3:
        grid = line if name == loss.variables[0] else np.append(powers, values[name])
        tried = {**values, name: grid[:, None]}
        heights, bulk = loss.value(tried, careful=True)
        heights = heights + ROUNDING * bulk + np.zeros((len(grid), 1))
        for holds in loss.domain(tried) if loss.domain else ():
            heights = np.where(holds, heights, np.inf)
        sums = heights.sum(1)
        values[name] = grid[np.where(np.isfinite(sums), sums, np.inf).argmin()]
    return values[loss.variables[0]], np.array([values[name] for name in loss.variables[1:]])
