"""A climb on an objective with kinks or coupled bounds: the softened peak is followed as the softness goes to 0."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from derive.algebra.quadrature import Array
from derive.numeric.newton import End, Rows, climb
from derive.numeric.search.peaks import Peaks, confirmed
from derive.numeric.search.starts import Terrain, survey
from derive.numeric.search.task import Task

SOFTNESSES = [float(f"1e-{power}") for power in range(14)]
MARGINS = (0.1, 1e-3, 1e-6)  # the room that a start is to leave, as a share of what it lacks
FIRM = 1e-4  # below it, rounding may stop a climb that has all but arrived


def by_continuation(task: Task, points: Array, owners: Rows, lower: Array, upper: Array) -> Peaks:
    data_sets, rows = np.unique(owners, return_inverse=True)
    terrain = survey(task, data_sets)
    sizes, (smoothed, scales) = terrain.sizes[rows], _in_units_of_kinks(terrain)
    if task.stage.coupled:
        points = _moved_inside(task, points, owners, lower, upper)
    start, ends, values = points, np.full(len(owners), End.STUCK), []
    had_converged, is_dropped = np.zeros((2, len(owners)), bool)
    for softness in SOFTNESSES[0 if task.stage.single_peak else 2 :]:  # too soft, and several peaks would merge
        if softness == FIRM:  # a softened kink that lies on a bound has only half its slope there, and may trap a climb
            room = np.fmin(30 * FIRM * sizes, (upper - lower) / 4)
            inner = np.where(start == lower, lower + room, np.where(start == upper, upper - room, start))
            start = np.where((task.values(inner, owners) > task.values(start, owners))[:, None], inner, start)
        start = np.where(is_dropped[:, None], np.nan, start)
        result = climb(smoothed.derivatives(owners, softness, scales[rows]), start, lower, upper)
        result.points[is_dropped], result.ends[is_dropped] = points[is_dropped], End.STUCK
        found = confirmed(task, result, owners).ends if softness == FIRM else result.ends
        is_ridge = (ends == End.FLAT) & task.stage.single_peak
        ends = np.where(is_ridge | ((softness < FIRM) & (ends == End.CONVERGED)), ends, found)
        values.append(result.values)

        converged = found == End.CONVERGED
        leaders = np.full(len(data_sets), -np.inf)
        np.maximum.at(leaders, rows[converged], result.values[converged])
        if softness > FIRM:  # a climb that crawls along a bound, far below the others, would do so at every softness
            is_dropped |= (found == End.STUCK) & (result.values < leaders[rows] - 1)
        is_taken = converged | (softness <= FIRM)
        if softness < FIRM and task.stage.coupled:  # so near a bound, rounding may put the point outside it
            is_taken &= task.values(result.points, owners) > -np.inf
        earlier, points = points, np.where(is_taken[:, None], result.points, points)
        ahead = np.clip(points + (points - earlier) / 10, lower, upper)  # the peak moves in step with the softness
        is_on_path = had_converged & converged & (task.values(ahead, owners) > -np.inf)
        start, had_converged = np.where(is_on_path[:, None], ahead, points), converged
    has_settled = (abs(np.diff(values, axis=0)) < 1e-5 * task.length).any(0)
    return _exact(task, points, owners, np.where((ends == End.CONVERGED) & ~has_settled, End.UNBOUNDED, ends), sizes)


def _in_units_of_kinks(terrain: Terrain) -> tuple[Task, Array]:
    """The task whose derivatives to take, and for each data set the scale in which its softness is measured."""
    task, guess = terrain.task, terrain.guess()
    beside = np.fmin(guess + terrain.sizes, (guess + task.upper[terrain.owners]) / 2)
    sizes = np.fmax(*(task.turn_sizes(points, terrain.owners) for points in (guess, beside)))
    sizes = np.where((sizes > 0) & (sizes < np.inf), sizes, terrain.sizes.max(1))
    if (sizes.max(0) < 30 * sizes.min(0)).all():
        return task, sizes.max(0)
    widths = np.ones((len(sizes), len(task.lower), 1))
    widths[:, terrain.owners, 0] = sizes
    return replace(task, program=task.program.with_own_widths, context=(*task.context, *widths)), np.ones(len(guess))


def _moved_inside(task: Task, points: Array, owners: Rows, lower: Array, upper: Array) -> Array:
    """The barrier has no value outside the coupled bounds, so a start that breaks one is first brought within it."""
    towards, points = replace(task, program=task.program.towards_the_space), points.copy()
    rows = np.flatnonzero(task.values(points, owners) == -np.inf)
    for margin in MARGINS:
        if not len(rows):
            break
        lack = np.sqrt(-towards.derivatives(owners[rows], 0, np.ones(len(rows)))(points[rows], np.arange(len(rows)))[0])
        scales = np.where(lack > 0, lack, 1)
        points[rows] = climb(
            towards.derivatives(owners[rows], margin, scales), points[rows], lower[rows], upper[rows]
        ).points
        rows = rows[task.values(points[rows], owners[rows]) == -np.inf]
    return points


def _exact(task: Task, points: Array, owners: Rows, ends: NDArray[np.int_], sizes: Array) -> Peaks:
    """With the values of the objective itself, and a kink or an edge at 0 hit exactly."""
    zeroed = np.where(abs(points) < 1e-10 * sizes, 0, points)
    values, at_zero = task.values(points, owners), task.values(zeroed, owners)
    points = np.where((at_zero >= values - 1e-12)[:, None], zeroed, points)
    return Peaks(points, values, np.where(values > -np.inf, ends, np.maximum(ends, End.STUCK)), owners)
