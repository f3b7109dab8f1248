"""The search in one unknown: a grid is refined until it shows no new peaks, and the climbs start from those."""

import numpy as np

from derive.algebra.quadrature import Array
from derive.numeric.newton import End
from derive.numeric.search.ascent import ascend
from derive.numeric.search.peaks import Peaks
from derive.numeric.search.starts import Terrain, affordable_parts, along, local_peaks, subdivided

FEWEST_PARTS, MOST_PARTS = 8, 200  # of each gap between the values worth trying, in the first grid
POINTS_PER_PEAK = 8
MOST_WORK = 100_000_000  # values of the data that one grid reads, for each data set
MOST_POINTS = 2_000_000  # for all the data sets together
MOST_CLIMBS = 200


def over_the_range(terrain: Terrain, count: int) -> Peaks:
    task, owners = terrain.task, terrain.owners
    parts = affordable_parts(terrain, 0, MOST_PARTS)
    is_bounded = np.isfinite(task.upper - task.lower)[owners].all()
    has_waves = any(cut.waves for cut in task.program.cuts)
    if task.stage.kinks or not (is_bounded or has_waves):  # kinks are tried one by one
        return ascend(task, *local_peaks(*_grid(terrain, parts), owners, count))
    return _refined(terrain, max(parts // 3, FEWEST_PARTS), np.full(len(owners), -1))


def _refined(terrain: Terrain, parts: int, earlier: Array) -> Peaks:
    """`earlier` is the number of peaks that the last grid showed in each data set."""
    task, owners = terrain.task, terrain.owners
    if len(owners) > 1 and len(owners) * parts * 100 > MOST_POINTS:
        first, second = np.array_split(np.arange(len(owners)), 2)
        return _refined(terrain[first], parts, earlier[first]) + _refined(terrain[second], parts, earlier[second])
    points, values = _grid(terrain, parts)
    counts, length = _peak_counts(values), values.shape[1]
    is_resolved = (counts <= earlier) & (counts * POINTS_PER_PEAK <= length)
    is_last = (earlier >= 0).all() and 3 * length > min(MOST_POINTS, MOST_WORK // task.effort)
    done = is_resolved | is_last
    climbs = min(counts.max() + 2, MOST_CLIMBS)
    peaks = ascend(task, *local_peaks(points[done], values[done], owners[done], climbs))
    peaks.ends[peaks.converged & np.isin(peaks.owners, owners[~is_resolved])] = End.CROWDED
    left = np.flatnonzero(~done)
    return peaks + _refined(terrain[left], 3 * parts - 1, counts[left]) if len(left) else peaks


def _grid(terrain: Terrain, parts: int) -> tuple[Array, Array]:
    return along(terrain, terrain.guess(), 0, subdivided(terrain, 0, parts))


def _peak_counts(values: Array) -> Array:
    """How often each row turns from rising to falling, by more than rounding explains."""
    top = values.max(1, keepdims=True)
    depths = np.nan_to_num(np.round(1e4 * np.log(1 + abs(top) / 100 + (top - values))), posinf=1e9)
    signs = np.sign(-np.diff(depths))
    latest = np.maximum.accumulate(np.where(signs != 0, np.arange(signs.shape[1]), 0), 1)
    return (np.diff(np.take_along_axis(signs, latest, 1)) < 0).sum(1)
