"""The search for the global maximum: starts, climbs, kinks and whole numbers, and the choice among the peaks."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from derive.algebra.quadrature import Array
from derive.numeric.newton import End, Rows, climb
from derive.numeric.starts import best_starts, heights_at, spreads
from derive.numeric.task import Task

SOFTNESSES = 10.0 ** -np.arange(0, 14)
MOST_KINKS = 1500
CLEARLY = 1e-7  # a difference in the objective that rounding does not explain


@dataclass(frozen=True)
class Peaks:
    """Where climbs ended. Each row belongs to one data set."""

    points: Array
    heights: Array
    ends: NDArray[np.int_]
    owners: Rows

    def __getitem__(self, rows: NDArray) -> "Peaks":
        return Peaks(self.points[rows], self.heights[rows], self.ends[rows], self.owners[rows])

    def __add__(self, other: "Peaks") -> "Peaks":
        return Peaks(*(np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True)))

    def best(self) -> "Peaks":
        """One row a data set. A climb that failed wins if it got clearly higher, for then no peak is the maximum."""
        margin = CLEARLY + 1e-12 * np.abs(np.nan_to_num(self.heights, posinf=0, neginf=0))
        order = np.lexsort((np.where(self.ends == End.CONVERGED, self.heights, self.heights - margin), self.owners))
        return self[order[np.r_[np.diff(self.owners[order]) != 0, True]]]


def find_peaks(task: Task, hints: Array | None = None) -> Peaks:
    """`hints` are the peaks of similar data, from which a climb is short."""
    stage, everyone = task.stage, np.arange(len(task.lower))
    if stage.choices:
        return _over_choices(task, everyone)
    if hints is None and stage.single_peak and len(everyone) > 20:
        first = _climbed(task, *best_starts(task, everyone[:1], 1))
        hints = first.points[first.ends == End.CONVERGED]
    peaks, pending = None, everyone
    if hints is not None and len(hints):
        owners = np.repeat(everyone, len(hints))
        peaks = _climbed(
            task, np.clip(np.tile(hints, (len(everyone), 1)), task.lower[owners], task.upper[owners]), owners
        )
        pending = everyone[peaks.best().ends != End.CONVERGED]
    for count in _start_counts(task):
        if len(pending):
            more = _climbed(task, *best_starts(task, pending, count))
            peaks = more if peaks is None else peaks + more
            pending = everyone[peaks.best().ends != End.CONVERGED]
    assert peaks is not None
    if stage.kinks:
        peaks = _with_kinks(task, peaks, everyone)
    return peaks if stage.whole is None else _at_whole_numbers(task, peaks)


def _start_counts(task: Task) -> tuple[int, ...]:
    if task.stage.single_peak:
        return 1, 4
    return (8 * task.lower.shape[1],) if len(task.lower) <= 20 else (4,)


def _climbed(task: Task, points: Array, owners: Rows, lower: Array | None = None, upper: Array | None = None) -> Peaks:
    lower, upper = (
        given if given is not None else box[owners] for given, box in ((lower, task.lower), (upper, task.upper))
    )
    scales = spreads(task, owners)[:, min(1, len(task.data))] if task.stage.is_softened else np.ones(len(owners))
    ends = np.full(len(owners), End.STUCK)
    for softness in (
        SOFTNESSES[0 if task.stage.kinks or task.stage.single_peak else 3 :] if task.stage.is_softened else [0.0]
    ):
        result = climb(
            lambda at, rows, soft=softness: task.derivatives(at, owners[rows], soft, scales[rows]), points, lower, upper
        )  # type: ignore[misc]
        # Below a softness of 1e-8 rounding may stop a climb; the last one that converged then stands.
        taken = (result.ends == End.CONVERGED) | (not 0 < softness < 1e-8) | (ends != End.CONVERGED)
        points, ends = np.where(taken[:, None], result.points, points), np.where(taken, result.ends, ends)
    if not task.stage.is_softened:
        return _confirmed(task, Peaks(points, result.heights, ends, owners), result.spreads)
    zeroed = np.where(np.abs(points) < 1e-10 * scales[:, None], 0, points)  # a kink or an edge at 0 is hit exactly
    heights, at_zero = task.heights(points, owners), task.heights(zeroed, owners)
    return Peaks(np.where((at_zero >= heights - 1e-12)[:, None], zeroed, points), heights, ends, owners)


def _confirmed(task: Task, peaks: Peaks, spreads: Array) -> Peaks:
    """Far out on a slope that levels off, a climb can seem to converge. A true peak falls away on both sides."""
    errors = np.sqrt(np.einsum("rii->ri", spreads))
    rows, places = np.nonzero((errors > 3 * np.abs(peaks.points)) & (peaks.ends == End.CONVERGED)[:, None])
    if not len(rows):
        return peaks
    owners, reach = peaks.owners[rows], spreads[rows, places] / errors[rows, places, None]
    probes = peaks.points[rows, None] + reach[:, None] * np.array([[0.05], [-0.05]])
    inside = ((task.lower[owners, None] < probes) & (probes < task.upper[owners, None]) | (reach[:, None] == 0)).all(2)
    heights = heights_at(task, probes, owners)
    falls = np.isfinite(heights) & (heights < peaks.heights[rows, None] - CLEARLY)
    ends = peaks.ends.copy()
    ends[rows[(inside & ~falls).any(1)]] = End.ENDLESS
    return replace(peaks, ends=ends)


def _with_kinks(task: Task, peaks: Peaks, owners: Rows) -> Peaks:
    """With one unknown, every kink is a candidate. Where the two best tie and so does their midpoint, that is taken."""
    assert task.kinks
    found = [
        np.broadcast_to(each, (len(owners), np.shape(np.atleast_1d(each))[-1])) for each in task.kinks(*task.context)
    ]
    kinks = np.sort(np.clip(np.concatenate(found, 1), task.lower, task.upper), axis=1)
    while True:
        step = max(1, -(-kinks.shape[1] // MOST_KINKS))
        tried = kinks[:, ::step]
        beside = np.stack([tried, np.nextafter(tried, -np.inf), np.nextafter(tried, np.inf)], 2)  # for jumps
        heights = heights_at(task, beside.reshape(len(owners), -1, 1), owners).reshape(beside.shape).max(2)
        if step == 1:
            break
        window = np.clip(
            (heights.argmax(1)[:, None] * step + np.arange(-20 * step, 20 * step + 1)), 0, kinks.shape[1] - 1
        )
        kinks = np.take_along_axis(kinks, window, 1)
    top = heights.max(1)
    tied = heights >= (top - 1e-13 * np.abs(top))[:, None]
    first, last = np.where(tied, tried, np.inf).min(1), np.where(tied, tried, -np.inf).max(1)
    middle = ((first + last) / 2)[:, None]
    points = np.where((task.heights(middle, owners) >= top - 1e-13 * np.abs(top))[:, None], middle, last[:, None])
    ends = np.where(np.isfinite(top), End.CONVERGED, End.IMPOSSIBLE)
    return peaks + Peaks(points, top + 1e-13 * np.abs(top) + 1e-300, ends, owners)


def _held_at(task: Task, points: Array, owners: Rows) -> Peaks:
    """Climb in the other unknowns, with the whole one held."""
    held = np.arange(points.shape[1]) == task.stage.whole
    if held.all():
        heights = task.heights(points, owners)
        return Peaks(points, heights, np.where(np.isfinite(heights), End.CONVERGED, End.IMPOSSIBLE), owners)
    return _climbed(
        task, points, owners, np.where(held, points, task.lower[owners]), np.where(held, points, task.upper[owners])
    )


def _at_whole_numbers(task: Task, peaks: Peaks) -> Peaks:
    place, failed, peaks = task.stage.whole, peaks[peaks.ends != End.CONVERGED], peaks[peaks.ends == End.CONVERGED]
    for rounded in (np.floor, np.ceil) if len(peaks.owners) else ():
        points = peaks.points.copy()
        points[:, place] = rounded(points[:, place])
        whole = _held_at(task, points, peaks.owners)
        failed += replace(
            whole, heights=whole.heights + (rounded is np.ceil) * 1e-13 * np.abs(np.nan_to_num(whole.heights, neginf=0))
        )
    return failed


def _over_choices(task: Task, everyone: Rows) -> Peaks:
    held, found = np.arange(task.lower.shape[1]) == task.stage.whole, []
    for choice in task.stage.choices:
        allowed = ((task.lower <= choice) & (choice <= task.upper))[:, task.stage.whole]
        box = {"lower": np.where(held, choice, task.lower), "upper": np.where(held, choice, task.upper)}
        peaks = find_peaks(replace(task, stage=replace(task.stage, choices=(), whole=None), **box))  # type: ignore[arg-type]
        found.append(
            replace(
                peaks,
                heights=np.where(allowed[peaks.owners], peaks.heights, -np.inf),
                ends=np.where(allowed[peaks.owners], peaks.ends, End.IMPOSSIBLE),
            )
        )
    return sum(found[1:], found[0])
