"""A climb on an objective with kinks or coupled bounds: the softened peak is followed as the softness goes to 0."""

import numpy as np
from numpy.typing import NDArray

from derive.algebra.quadrature import Array
from derive.numeric.newton import End, Rows, climb
from derive.numeric.search.peaks import Peaks, confirmed
from derive.numeric.search.starts import survey
from derive.numeric.search.task import Task

SOFTNESSES = [float(f"1e-{power}") for power in range(14)]
FIRM = 1e-4  # below it, rounding may stop a climb that has all but arrived


def by_continuation(task: Task, points: Array, owners: Rows, lower: Array, upper: Array) -> Peaks:
    data_sets, rows = np.unique(owners, return_inverse=True)
    sizes = survey(task, data_sets).sizes[rows]
    start, ends, values = points, np.full(len(owners), End.STUCK), []
    had_converged, is_dropped = np.zeros((2, len(owners)), bool)
    for softness in SOFTNESSES[0 if task.stage.single_peak else 2 :]:  # too soft, and several peaks would merge
        start = np.where(is_dropped[:, None], np.nan, start)
        result = climb(task.derivatives(owners, softness, sizes.max(1)), start, lower, upper)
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
        earlier, points = points, np.where((converged | (softness <= FIRM))[:, None], result.points, points)
        ahead = np.clip(points + (points - earlier) / 10, lower, upper)  # the peak moves in step with the softness
        is_on_path = had_converged & converged & (task.values(ahead, owners) > -np.inf)
        start, had_converged = np.where(is_on_path[:, None], ahead, points), converged
    has_settled = (abs(np.diff(values, axis=0)) < 1e-5 * task.length).any(0)
    return _exact(task, points, owners, np.where((ends == End.CONVERGED) & ~has_settled, End.UNBOUNDED, ends), sizes)


def _exact(task: Task, points: Array, owners: Rows, ends: NDArray[np.int_], sizes: Array) -> Peaks:
    """With the values of the objective itself, and a kink or an edge at 0 hit exactly."""
    zeroed = np.where(abs(points) < 1e-10 * sizes, 0, points)
    values, at_zero = task.values(points, owners), task.values(zeroed, owners)
    points = np.where((at_zero >= values - 1e-12)[:, None], zeroed, points)
    return Peaks(points, values, np.where(values > -np.inf, ends, np.maximum(ends, End.STUCK)), owners)
