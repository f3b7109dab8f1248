"""The ends of a profile by differential evolution, with a crowd of points for each end.

It needs no derivatives, so it serves at edges, at kinks, for whole numbers and where there are several peaks.
"""

import numpy as np
from numpy.typing import NDArray

from derive.algebra.quadrature import Array
from derive.fitting.chart import Chart
from derive.fitting.surface import Surface
from derive.numeric.kernels.kernel import Withheld

MOST_GENERATIONS = 3000
PATIENCE = 12  # generations without a gain, for each unknown
MOST_WORK = 2 * 10**9  # values passed over
CHEAP = 2000  # a cost at which this search is run whenever it might find more
POLE = 1e4  # how many times its usual size and slope a target has where it is taken to have no bound


def ends_by_evolution(surface: Surface, wanted: NDArray, sides: Array, floors: Array) -> Array:
    """For each wanted target, its farthest value on that side among the points that are not below the floor."""
    width, random = len(surface.point), np.random.default_rng(0)
    shape = (len(wanted), 12 * width)
    if surface.cost * np.prod(shape) * 50 * width > MOST_WORK:
        raise Withheld("the profile is not smooth up to its ends, and the sample is too large to search it")
    chart, each = Chart(surface), np.arange(len(wanted))
    start = sides * surface.targets(surface.point[None])[0, wanted]

    def scored(steps: Array) -> Array:
        points = chart.points(steps.reshape(-1, width))
        objectives = surface.objectives(points).reshape(steps.shape[:2])
        values = surface.targets(points).reshape(*steps.shape[:2], -1)[each, :, wanted] * sides[:, None]
        return np.where((objectives >= floors[:, None]) & ~np.isnan(values), values, -np.inf)

    steps = _scattered(chart, (len(wanted), 400 if surface.cost <= CHEAP else 2 * shape[1]), random)
    fittest = each[:, None], np.argsort(-(scores := scored(steps)), axis=1)[:, : shape[1]]
    usual = np.ma.median(np.ma.masked_invalid(np.abs(scores - start[:, None])), axis=1).filled(np.inf)
    steps, scores, idle, endless = steps[fittest], scores[fittest], 0, np.zeros(len(wanted), bool)
    for _ in range(MOST_GENERATIONS):
        before, tried = scores.max(1), np.clip(_offspring(steps, scores, random), *chart.box)
        better = (gained := scored(tried)) > scores
        steps, scores = np.where(better[:, :, None], tried, steps), np.where(better, gained, scores)
        best, leaders = scores.max(1), steps[each, scores.argmax(1)]
        if (is_far := (best - start > POLE * usual) & (wanted >= width) & ~endless).any():
            # A steep report such as exp(b) gets far too, but only near a pole does its slope outgrow it.
            slopes = np.abs(surface.slopes(chart.points(leaders))[each, wanted]) @ (chart.widths * surface.is_real)
            endless |= is_far & (slopes >= POLE * (best - start))
        is_even = best - np.median(scores, axis=1) <= 1e-7 * np.abs(best - start) + 1e-15 * np.abs(best)
        idle = idle + 1 if (endless | is_even & (best - before <= 1e-9 * np.abs(best - start))).all() else 0
        if idle == PATIENCE * width:
            farthest = np.fmax(np.fmax(sides * _at_edges(chart, leaders, wanted), best), start)
            return sides * np.where(endless, np.inf, farthest)
    raise Withheld("the search for the ends of the profile did not settle")


def _scattered(chart: Chart, shape: tuple[int, int], random: np.random.Generator) -> Array:
    directions = random.standard_normal((*shape, len(chart.centre))) @ chart.correlations().T
    return np.clip(directions * 2 ** random.uniform(-4, 4, (*shape, 1)), *chart.box)


def _offspring(steps: Array, scores: Array, random: np.random.Generator) -> Array:
    """A leader plus a difference within its crowd. Some get noise of any size, so that a crowd cannot stall."""
    shape, crowds = scores.shape, np.arange(len(scores))[:, None]
    leaders = np.argsort(-scores, axis=1)[crowds, random.integers(0, shape[1] // 3, shape)]
    one = random.integers(0, shape[1], shape)
    other = (one + random.integers(1, shape[1], shape)) % shape[1]
    moves = (steps[crowds, one] - steps[crowds, other]) * 2 ** random.uniform(-2, 1.5, (*shape, 1))
    noise = random.standard_normal(steps.shape) * 10 ** random.uniform(-8, 1, (*shape, 1))
    return steps[crowds, leaders] + moves + noise * (random.random((*shape, 1)) < 0.25)


def _at_edges(chart: Chart, steps: Array, wanted: NDArray) -> Array:
    """An unknown that has come to the limit of the chart stands for the edge of the space, or for infinity."""
    surface, points = chart.surface, chart.points(steps)
    is_alone = surface.uses[wanted].sum(1, keepdims=True) == 1
    for limit, edge in ((chart.near, surface.lower), (chart.far, surface.upper)):
        at_edge = np.isfinite(edge) & surface.is_real & (np.abs(points - limit) <= 1e-7 * chart.widths)
        far_out = np.isinf(edge) & is_alone & (np.abs(points - limit) <= 0.01 * np.abs(limit - surface.point))
        points = np.where(at_edge | far_out, edge, points)
    return surface.targets(points)[np.arange(len(points)), wanted]
