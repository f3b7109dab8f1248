"""From a start to the peak above it, and the doubts that remain about where a climb has ended."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from derive.algebra.quadrature import Array
from derive.numeric.newton import Climb, End, Mask, Rows, climb
from derive.numeric.search.starts import survey
from derive.numeric.search.task import Task

CLEARLY = 1e-7  # a difference in the objective that rounding does not explain
SOFTNESSES = [float(f"1e-{power}") for power in range(14)]
FIRM = 1e-4  # a climb must converge at this softness or a smaller one


@dataclass(frozen=True)
class Peaks:
    """Where climbs ended. Each row belongs to one data set."""

    points: Array
    heights: Array
    ends: NDArray[np.int_]
    owners: Rows

    def __getitem__(self, rows: NDArray | slice) -> "Peaks":
        return Peaks(self.points[rows], self.heights[rows], self.ends[rows], self.owners[rows])

    def __add__(self, other: "Peaks") -> "Peaks":
        return Peaks(*(np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def converged(self) -> Mask:
        return self.ends == End.CONVERGED

    @property
    def margins(self) -> Array:
        return CLEARLY + 1e-12 * abs(np.nan_to_num(self.heights, neginf=0))

    def best(self) -> "Peaks":
        """One row a data set, in order. A failed climb wins if it got clearly higher: then no peak is the maximum."""
        if (np.diff(self.owners) > 0).all():
            return self
        order = np.lexsort((-self.ends, self.heights - self.margins * ~self.converged, self.owners))
        return self[order[np.r_[np.diff(self.owners[order]) != 0, True]]]


def ascend(task: Task, points: Array, owners: Rows) -> Peaks:
    """A sprint where that will do, and a careful climb for the rest."""
    if not task.program.is_smooth or not len(owners):
        return climbed(task, points, owners, task.lower[owners], task.upper[owners])
    peaks = Peaks(*task.sprint(points, owners), np.full(len(owners), End.CONVERGED), owners)
    if len(left := np.flatnonzero(np.isnan(peaks.heights))):
        rest = climbed(task, peaks.points[left], owners[left], task.lower[owners[left]], task.upper[owners[left]])
        peaks.points[left], peaks.heights[left], peaks.ends[left] = rest.points, rest.heights, rest.ends
    return peaks


def held_at(task: Task, points: Array, owners: Rows, unknown: int) -> Peaks:
    """Climb in the other unknowns only."""
    lower, upper, held = task.lower[owners], task.upper[owners], np.arange(points.shape[1]) == unknown
    if held.all():
        heights = task.heights(points, owners)
        return Peaks(points, heights, np.where(heights > -np.inf, End.CONVERGED, End.IMPOSSIBLE), owners)
    peaks = climbed(task, points, owners, np.where(held, points, lower), np.where(held, points, upper))
    inside = ((lower <= points) & (points <= upper))[:, unknown]
    return replace(
        peaks, heights=np.where(inside, peaks.heights, -np.inf), ends=np.where(inside, peaks.ends, End.IMPOSSIBLE)
    )


def climbed(task: Task, points: Array, owners: Rows, lower: Array, upper: Array) -> Peaks:
    if not len(owners):
        return Peaks(points, np.zeros(0), np.zeros(0, int), owners)
    if task.stage.is_softened:
        return _hardened(task, points, owners, lower, upper)
    result = climb(partial(_derivatives, task, owners, 0, np.ones(len(owners))), points, lower, upper)
    return _confirmed(task, result, owners)


def _derivatives(
    task: Task, owners: Rows, softness: float, scales: Array, points: Array, rows: Rows
) -> tuple[Array, Array, Array]:
    return task.derivatives(points, owners[rows], softness, scales[rows])


def _confirmed(task: Task, result: Climb, owners: Rows) -> Peaks:
    """Far out on a slope that levels off, rounding can pass for a peak. A true one falls away on both sides."""
    errors = np.sqrt(np.einsum("rii->ri", result.spreads))
    rows, places = np.nonzero((errors > 3 * abs(result.points)) & (result.ends == End.CONVERGED)[:, None])
    if len(rows):
        reach = result.spreads[rows, places] / errors[rows, places, None]
        probes = result.points[rows, None] + reach[:, None] * np.array([[0.05], [-0.05]])
        lower, upper = task.lower[owners[rows], None], task.upper[owners[rows], None]
        inside = ((lower < probes) & (probes < upper) | (reach[:, None] == 0)).all(2)
        heights = task.heights_of_each(probes, owners[rows])
        falls = (heights > -np.inf) & (heights < result.heights[rows, None] - CLEARLY)
        result.ends[rows[(inside & ~falls).any(1)]] = End.ENDLESS
    return Peaks(result.points, result.heights, result.ends, owners)


def _hardened(task: Task, points: Array, owners: Rows, lower: Array, upper: Array) -> Peaks:
    """Follow the peak as the softness goes to 0. Near the end, rounding may stop a climb that has all but arrived."""
    data_sets, rows = np.unique(owners, return_inverse=True)
    sizes = survey(task, data_sets).sizes[rows]
    scales, ends, soft = sizes.max(1), np.full(len(owners), End.STUCK), np.full(len(owners), np.nan)
    start, arrived, rise = points, np.zeros(len(owners), bool), soft
    for softness in SOFTNESSES[0 if task.stage.single_peak else 2 :]:
        result = climb(partial(_derivatives, task, owners, softness, scales), start, lower, upper)
        if softness == FIRM:
            result.ends = _confirmed(task, result, owners).ends
        ends = np.where((softness < FIRM) & (ends == End.CONVERGED), ends, result.ends)
        converged = result.ends == End.CONVERGED
        earlier, points = points, np.where((converged | (softness <= FIRM))[:, None], result.points, points)
        ahead = np.clip(points + (points - earlier) / 10, lower, upper)  # the peak moves in step with the softness
        start = np.where((arrived & converged & (task.heights(ahead, owners) > -np.inf))[:, None], ahead, points)
        rise, soft, arrived = np.fmin(rise, abs(result.heights - soft)), result.heights, converged
    ends[(ends == End.CONVERGED) & ~(rise < 1e-5 * task.length)] = End.UNBOUNDED  # the heights never settled
    zeroed = np.where(abs(points) < 1e-10 * sizes, 0, points)  # a kink or an edge at 0 is hit exactly
    heights, at_zero = task.heights(points, owners), task.heights(zeroed, owners)
    points = np.where((at_zero >= heights - 1e-12)[:, None], zeroed, points)
    return Peaks(points, heights, np.where(heights > -np.inf, ends, np.maximum(ends, End.STUCK)), owners)


def with_blunt_peaks(task: Task, best: Peaks) -> Peaks:
    """A peak such as that of -z**4 has no curvature to settle. It is one if the objective falls on every side."""
    rows = np.flatnonzero(np.isin(best.ends, (End.ENDLESS, End.FLAT)))
    if not len(rows) or task.stage.is_softened:
        return best
    terrain = survey(task, best.owners[rows])
    near = (abs(best.points[rows] - terrain.guess()) < 30 * terrain.sizes).all(1)
    rows, sizes = rows[near], terrain.sizes[near]
    for unknown, side in ((unknown, side) for unknown in range(sizes.shape[1]) for side in (0.1, -0.1)):
        probes = best.points[rows] + side * sizes * (np.arange(sizes.shape[1]) == unknown)
        beside = held_at(task, probes, best.owners[rows], unknown)
        falls = beside.converged & (beside.heights < best.heights[rows] - best.margins[rows])
        rows, sizes = rows[falls], sizes[falls]
    best.ends[rows] = End.CONVERGED
    return best
