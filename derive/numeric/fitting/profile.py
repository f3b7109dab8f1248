"""The least and the greatest value of each target among the points whose height is within a drop of the top."""

import numpy as np
from numpy.typing import NDArray

from derive.algebra.quadrature import Array
from derive.numeric.fitting.chart import Chart
from derive.numeric.fitting.surface import Surface, WithheldError, inverted

MOST_JUMPS = 30
MOST_GENERATIONS = 1500
MOST_WORK = 10**9  # values passed over by a search without derivatives
CHEAP = 2000  # a cost at which that search is run whenever it might find more


def profile_ends(surface: Surface, drops: Array) -> Array:
    """Of shape (targets, 2)."""
    wanted, sides = np.repeat(np.arange(len(drops)), 2), np.tile([-1.0, 1.0], len(drops))
    floors, ends = surface.top - drops[wanted], np.full(len(wanted), np.nan)
    is_cheap = surface.cost <= CHEAP
    if surface.is_smooth and surface.is_regular:
        ends = _by_jumps(surface, surface.covariance, wanted, sides, floors)
    elif not (surface.is_smooth or is_cheap or surface.whole or surface.choices):
        ends = _by_jumps(surface, _spread_over_kinks(surface), wanted, sides, floors)
    doubtful = np.isnan(ends).reshape(-1, 2).any(1)[wanted] & (wanted >= len(surface.point))
    doubtful |= np.isnan(ends) | (is_cheap and not surface.single_peak and len(surface.point) == 1)
    if doubtful.any():
        found = _by_evolution(surface, wanted[doubtful], sides[doubtful], floors[doubtful])
        ends[doubtful] = sides[doubtful] * np.fmax(sides[doubtful] * found, sides[doubtful] * ends[doubtful])
    return ends.reshape(-1, 2)


def _spread_over_kinks(surface: Surface) -> Array:
    """Many small kinks bend like a curve. Its curvature is the change in the gradient across the peak."""
    offsets = np.diag(Chart(surface).widths)
    ahead, behind = (surface.derivatives(surface.point + side * offsets)[1] for side in (1, -1))
    curvature = (behind - ahead) / (2 * np.diag(offsets)[:, None])
    return inverted((curvature + curvature.T)[None] / 2)[0][0]


def _by_jumps(surface: Surface, spread: Array, wanted: NDArray, sides: Array, floors: Array) -> Array:
    """Jump to the end that the local quadratic has, until that is where one stands; nan if that does not come about."""
    rows, ends = np.arange(len(wanted)), np.full(len(wanted), np.nan)
    points = np.tile(surface.point, (len(rows), 1))
    heights, gradients = np.full(len(rows), surface.top), np.zeros_like(points)
    spreads = np.broadcast_to(spread, (len(rows), *spread.shape))
    first = surface.slopes(surface.point[None])[0, wanted]
    tolerance = (1e-12 if surface.is_smooth else 1e-3) + 1e-15 * abs(surface.top)
    for _ in range(MOST_JUMPS):
        slopes = surface.slopes(points)[np.arange(len(rows)), wanted[rows]]
        uphill, outwards = (np.einsum("rij,rj->ri", spreads, each) for each in (gradients, slopes))
        room = np.maximum(2 * (heights - floors[rows]) + (gradients * uphill).sum(1), 0)
        push = sides[rows] * np.sqrt(room / (slopes * outwards).sum(1))
        steps = uphill + push[:, None] * outwards
        done = ((gradients + push[:, None] * slopes) * steps).sum(1) < tolerance
        trusted = done & (room > 0) & (slopes * first[rows] >= 0).all(1)  # a target that turns has other ends
        values = surface.targets(points + steps)[np.arange(len(rows)), wanted[rows]]
        ends[rows[trusted]] = values[trusted]
        going = ~done & np.isfinite(steps).all(1)
        if not going.any():
            break
        rows, points = rows[going], _inside(surface, points[going], steps[going], floors[rows[going]])
        heights, gradients, hessians = surface.derivatives(points)
        spreads = inverted(-hessians)[0] if surface.is_smooth else spreads[going]
    return ends


def _inside(surface: Surface, points: Array, steps: Array, floors: Array) -> Array:
    """Shorten each step until it stays in the space, and not far below its floor."""
    pending, steps = np.arange(len(points)), steps.copy()
    for _ in range(8):
        low = 2 * floors[pending] - surface.top - 1
        if not len(pending := pending[~(surface.heights(points[pending] + steps[pending]) > low)]):
            return points + steps
        steps[pending] /= 2
    steps[pending] = np.nan
    return points + steps


def _by_evolution(surface: Surface, wanted: NDArray, sides: Array, floors: Array) -> Array:
    """Differential evolution, a crowd for each end. It needs only heights, so it takes edges, kinks and integers."""
    width, random = len(surface.point), np.random.default_rng(0)
    shape = (len(wanted), 6 if width == 1 else 15 * width)
    if surface.cost * np.prod(shape) * 40 * width > MOST_WORK:
        raise WithheldError("the profile is not smooth up to its ends, and the sample is too large to search it")
    chart, crowds = Chart(surface), np.arange(len(wanted))[:, None]

    def scored(steps: Array) -> Array:
        """For points that are high enough, how far out they are; -inf for the others."""
        points = chart.points(steps.reshape(-1, width))
        heights = surface.heights(points).reshape(steps.shape[:2])
        values = surface.targets(points).reshape(*steps.shape[:2], -1)[crowds[:, 0], :, wanted] * sides[:, None]
        return np.where((heights >= floors[:, None]) & ~np.isnan(values), values, -np.inf)

    tries = (len(wanted), 400 if surface.cost <= CHEAP else 2 * shape[1])
    steps = random.standard_normal((*tries, width)) @ chart.correlations().T * 2 ** random.uniform(-3, 4, (*tries, 1))
    steps = np.clip(steps, *chart.box)
    order = np.argsort(-(scores := scored(steps)), axis=1)[:, : shape[1]]
    steps, scores = steps[crowds, order], scores[crowds, order]
    start = sides * surface.targets(surface.point[None])[0, wanted]
    for _ in range(MOST_GENERATIONS):
        best = scores.max(1)
        if (best - np.median(scores, axis=1) <= 1e-9 * np.abs(best - start) + 1e-15 * np.abs(best)).all():
            break
        leaders = steps[crowds, np.argsort(-scores, axis=1)[crowds, random.integers(0, shape[1] // 3, shape)]]
        one, other = (steps[crowds, random.integers(0, shape[1], shape)] for _ in range(2))
        tried = np.clip(leaders + 2 ** random.uniform(-2, 1.5, (*shape, 1)) * (one - other), *chart.box)
        better = (gained := scored(tried)) >= scores
        steps, scores = np.where(better[:, :, None], tried, steps), np.where(better, gained, scores)
    else:
        raise WithheldError("the search for the ends of the profile did not settle")
    values = _at_edges(chart, steps[crowds[:, 0], scores.argmax(1)], wanted)
    return sides * np.fmax(np.fmax(sides * values, scores.max(1)), start)


def _at_edges(chart: Chart, steps: Array, wanted: NDArray) -> Array:
    """An unknown that has come to the limit of the chart stands for the edge of the space, or for infinity."""
    surface, points = chart.surface, chart.points(steps)
    is_alone = surface.uses[wanted].sum(1, keepdims=True) == 1
    is_real = ~np.isin(np.arange(points.shape[1]), [*surface.whole, *surface.choices])
    for limit, edge in ((chart.near, surface.lower), (chart.far, surface.upper)):
        is_there = np.abs(points - limit) <= np.where(
            np.isfinite(edge), 1e-7 * chart.widths, 0.01 * np.abs(limit - surface.point)
        )
        points = np.where(is_there & np.where(np.isfinite(edge), is_real, is_alone), edge, points)
    return surface.targets(points)[np.arange(len(points)), wanted]
