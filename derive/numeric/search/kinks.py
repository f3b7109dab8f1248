"""Every kink or jump of the objective is a candidate for its maximum."""

import numpy as np

from derive.algebra.quadrature import Array
from derive.numeric.newton import End, Rows
from derive.numeric.search.ascent import held_at
from derive.numeric.search.peaks import Peaks
from derive.numeric.search.starts import Terrain
from derive.numeric.search.task import Task

MOST_WORK = 30_000_000  # values of the data read in a round; with more kinks than that allows, it closes in on the best
FEWEST_TRIED = 64
TIE = 1e-13


def at_kinks(task: Task, owners: Rows) -> Peaks:
    """For one unknown. Where the best kinks tie, and so does their midpoint, that is taken."""
    kinks, values = _highest_stretch(task, owners)
    top = values.max(1)
    level = (top - TIE * abs(top))[:, None]
    first, last = np.where(values >= level, kinks, np.inf).min(1), np.where(values >= level, kinks, -np.inf).max(1)
    middle = ((first + last) / 2)[:, None]
    points = np.where(task.values(middle, owners)[:, None] >= level, middle, last[:, None])
    return Peaks(
        points,
        top + TIE * (1 + abs(np.nan_to_num(top, neginf=0))),
        np.where(top > -np.inf, End.CONVERGED, End.IMPOSSIBLE),
        owners,
    )


def beside_data(terrain: Terrain, start: Array, unknown: int) -> Peaks:
    """With several unknowns: hold a location just either side of each observation, and climb in the others."""
    places, gap = terrain.places[unknown], 1e-10 * terrain.sizes[:, unknown, None]
    line = np.c_[np.nextafter(places - gap, -np.inf), np.nextafter(places + gap, np.inf)]
    points = start.repeat(line.shape[1], 0)
    points[:, unknown] = line.ravel()
    return held_at(terrain.task, points, terrain.owners.repeat(line.shape[1]), unknown).best()


def _highest_stretch(task: Task, owners: Rows) -> tuple[Array, Array]:
    found = task.listed(task.program.kinks, owners)
    kinks = np.sort(np.clip(np.concatenate(found, 1), task.lower[owners], task.upper[owners]))
    count = FEWEST_TRIED if task.stage.single_peak else max(FEWEST_TRIED, MOST_WORK // task.length)
    while (step := -(-kinks.shape[1] // count)) > 1:
        best = _values(task, kinks[:, ::step], owners).argmax(1)[:, None] * step
        reach = count // 16 * step
        kinks = np.take_along_axis(kinks, np.clip(best + np.arange(-reach, reach + 1), 0, kinks.shape[1] - 1), 1)
    return kinks, _values(task, kinks, owners)


def _values(task: Task, kinks: Array, owners: Rows) -> Array:
    """The objective may jump at a kink, so the higher side counts."""
    sides = [kinks] if task.stage.single_peak else [kinks, np.nextafter(kinks, -np.inf), np.nextafter(kinks, np.inf)]
    return np.max([task.values_of_each(side[:, :, None], owners) for side in sides], 0)
